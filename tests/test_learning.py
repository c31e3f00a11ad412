"""One user that does not know the channels."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

import osasim
from osasim import InputError, Scenario
from osasim.compiling.steps import Program, call
from osasim.errors import TooLargeError
from osasim.policies.cutoffs import find_ranked
from osasim.policies.learning import divergence
from osasim.policies.learning.posterior import posterior_means, sample_models
from osasim.policies.radio import make_radio
from osasim.policies.ranking import choose_best, choose_one_best, rank_channels
from osasim.sensing.outcome import SENSED_IDLE
from osasim.studies.experiment import set_up
from tests.playing import assert_mean, record, values

UNEQUAL = {"p01": [0.1, 0.1, 0.5, 0.1, 0.1], "p11": [0.8, 0.7, 0.9, 0.6, 0.5]}
STICKY = {"p01": [0.01, 0.04, 0.03, 0.02, 0.01], "p11": [0.97, 0.99, 0.99, 0.99, 0.98]}
LEARNERS = ["ucb", "kl-ucb", "thompson", "online-myopic", "online-whittle", "rca", "dsee"]


def solved_divergence_bound(mean, allowed):
    def excess(upper):
        return special.rel_entr(mean, upper) + special.rel_entr(1 - mean, 1 - upper) - allowed

    return optimize.brentq(excess, mean, 1 - 1e-15, xtol=1e-15) if mean < 1 and excess(1 - 1e-15) > 0 else 1.0


@given(looks=st.sampled_from([2, 3, 10, 1000, 10**6, 10**9]), share=st.floats(0, 1), budget=st.floats(0.1, 100))
def test_divergence_bound(looks, share, budget):
    for mean in (round(share * looks) / looks, 1 / looks, 1 - 1 / looks):
        expected = solved_divergence_bound(mean, budget / looks)
        given, found = (np.float64(mean), np.sqrt(budget / looks)), 0.0
        with np.errstate(all="ignore"):
            for step in (divergence.first_guess, *[divergence.improved] * divergence.STEPS, divergence.bound_from):
                found = step(*given, found)
        assert found - mean == pytest.approx(expected - mean, rel=1e-5, abs=1e-14)


@pytest.mark.parametrize(
    ("policy", "bound"),
    [("ucb", lambda mean, allowed: mean + np.sqrt(2 * allowed)), ("kl-ucb", solved_divergence_bound)],
)
def test_confidence_bounds_choose_as_their_formulas_do(policy, bound):
    bandwidth = np.array([2, 3, 1, 2.5, 1.5])
    run = record(policy, slots=200, channels=UNEQUAL | {"bandwidth": bandwidth}, sensing={"per_slot": 2})
    looks, successes = np.zeros((2, 5))
    for slot, chosen in enumerate(run.chosen[:, :, 0]):
        upper = [bound(won / n, np.log(2 * slot) / n) if n else np.inf for won, n in zip(successes, looks, strict=True)]
        score = bandwidth * upper
        assert score[chosen].min() >= np.sort(score)[-2] - 1e-6
        looks[chosen] += 1
        successes[chosen] += run.idle[slot, chosen]


def test_a_learner_corrects_for_its_detector():
    """Channel 0 is seen idle more often, and is idle less often."""
    tables = {"channels": {"p01": [0.2, 0.6], "p11": [0.2, 0.6]}, "sensing": {"miss": [0.6, 0]}}
    assert record("kl-ucb", slots=2000, **tables).chosen[1000:].mean() > 0.9


def radio_for(channels, picks, lanes, **options):
    tables = {"channels": {"count": channels, "p01": 0.2, "p11": 0.8}, "sensing": {"per_slot": picks}}
    return make_radio(osasim.load(tables).problem, 0, range(lanes), **options)


@given(
    channels=st.integers(1, 150),
    share=st.floats(0, 1),
    levels=st.sampled_from([1, 3, 1000]),
    order=st.sampled_from("CF"),
    seed=st.integers(0, 99),
)
def test_ranking_agrees_with_sorting(channels, share, levels, order, seed):
    """Over several slots, since each leaves a guess for the next."""
    rng, picks = np.random.default_rng(seed), max(1, round(share**3 * channels))
    radio, ranks, ranking = (
        radio_for(channels, picks, 3, order=order),
        rng.integers(picks, size=3),
        np.zeros(channels, int),
    )
    (choose,) = Program([call(choose_best if picks > 1 else choose_one_best, radio)]).stages
    for _ in range(4):
        radio.score[:] = score = rng.choice([np.inf, -np.inf, *rng.normal(size=levels)], (channels, 3))
        falling = np.argsort(-score, axis=0, kind="stable")
        choose(0, 1)
        assert (radio.chosen == np.sort(falling[:picks], axis=0)).all()
    with np.errstate(over="ignore"):
        find_ranked(radio, picks, ranks)
    rank_channels(score[:, 0], ranking)
    assert (radio.top[picks] == score[falling[ranks, range(3)], range(3)]).all()
    assert (ranking == falling[:, 0]).all()


@pytest.mark.parametrize("order", "CF")
def test_random_ties_favour_no_channel(order):
    radio = radio_for(6, 3, 3000, random_ties=True, order=order)
    radio.score[:] = [[1.0], [2], [1], [0], [1], [1]]
    Program([call(choose_best, radio)]).stages[0](0, 1)
    assert np.bincount(radio.chosen.ravel()) / 3000 == pytest.approx([0.5, 1, 0.5, 0, 0.5, 0.5], abs=0.035)


@pytest.mark.parametrize(("false_alarm", "miss"), [(0, 0), (0.2, 0.1)])
def test_posterior_matches_the_forward_algorithm_run_slot_by_slot(false_alarm, miss):
    grid_values, sensing = [0.1, 0.4, 0.7, 0.95], {"false_alarm": false_alarm, "miss": miss}
    run = record({"name": "thompson", "grid": grid_values}, slots=120, channels=UNEQUAL, sensing=sensing)
    grid, (posterior, _) = run.agent.group.policy.plan.grid, run.agent.memory
    models, good = np.array(list(itertools.product(grid_values, repeat=2))), np.array([miss, 1 - false_alarm])
    for channel in range(5):
        likelihood = []
        for p01, p11 in models:
            joint = np.array([1 - p11, p01]) / (1 - p11 + p01)
            for chosen, outcome in zip(run.chosen.ravel(), run.outcome.ravel(), strict=True):
                joint = joint @ [[1 - p01, p01], [1 - p11, p11]]
                joint *= 1 if chosen != channel else good if outcome & SENSED_IDLE else 1 - good
            likelihood.append(joint.sum())
        expected = np.array(likelihood) / sum(likelihood)
        assert posterior.weight[:, channel, 0] / posterior.total[channel, 0] == pytest.approx(expected, abs=1e-12)
        assert posterior_means(grid, posterior, channel, 0)[:2] == pytest.approx(expected @ models)
        drawn = np.zeros((1000, 5), int)
        for step, models_drawn in enumerate(drawn):
            sample_models(grid, posterior, 0, np.full(5, (step + 0.5) / 1000), models_drawn)
        assert np.bincount(drawn[:, channel], minlength=16) / 1000 == pytest.approx(expected, abs=0.0011)


def test_episodic_thompson_keeps_its_model_for_an_episode():
    policy = {"name": "thompson", "episode": 20, "follows": "fixed"}
    chosen = record(policy, slots=200, ties="first", channels=UNEQUAL).chosen.reshape(10, 20)
    assert (chosen == chosen[:, :1]).all() and len(np.unique(chosen)) > 1


@pytest.mark.parametrize("policy", ["online-myopic", "online-whittle"])
def test_online_estimates_find_the_chains(policy):
    run = record({"name": policy, "grid": 8}, slots=1200, channels={"count": 2, "p01": 0.85, "p11": 0.15})
    _, guess = run.agent.memory
    assert np.hstack([guess.p01, guess.p11]) == pytest.approx(np.array([[0.85, 0.15]] * 2), abs=0.1)
    assert run.reward.mean() > 0.62  # Knowing them earns 0.675, and staying put 0.5.


def test_thompson_comes_close_to_knowing_the_chains():
    """Knowing them earns 0.6719 a slot, and the best fixed channel 0.5."""
    found = values("thompson", slots=5000, replications=16, channels={"count": 3, "p01": 0.8, "p11": 0.2})
    assert found["throughput"].mean() > 0.65
    assert found["regret"].max() < 0


def test_rca_counts_only_whole_cycles():
    idle = np.array([[1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0], [0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0]]).T
    run = record(
        {"name": "rca", "exploration": 50}, idle, slots=14, ties="first", channels={"count": 2, "p01": 0.5, "p11": 0.5}
    )
    # Channel 0 regenerates on idle: 1 0 0 | 1. Channel 1 does on busy: 0 1 | 0, then 0 | 0. Channel 0 again: 1 | 1.
    assert run.chosen.ravel()[:11].tolist() == [0, 0, 0, 0, 1, 1, 1, 1, 1, 0, 0]
    assert run.agent.memory[0][0].estimates.looks[0] == 4


def test_dsee_epochs():
    idle = np.tile([0, 1], (60, 1))
    run = record({"name": "dsee", "exploration": 1.5}, idle, slots=60, channels={"count": 2, "p01": 0.5, "p11": 0.5})
    # 1 <= 1.5 ln 3, so it explores again; 5 > 1.5 ln t holds until t = 28.
    assert run.chosen.ravel().tolist() == [0, 1] + [0] * 4 + [1] * 4 + [1] * (2 + 8 + 32) + [0] * 8


@pytest.mark.parametrize(("policy", "regret", "error"), [("rca", 1406, 29), ("ucb", 656, 19)])
def test_regret_on_the_channels_of_tekin_and_liu(policy, regret, error):
    """Their rewards are 1 and 0.1, so their constant L = 10 is 10 / 0.81 here, and their regret 0.9 of ours."""
    found = values({"name": policy, "exploration": 10 / 0.81}, slots=100_000, replications=64, channels=UNEQUAL)
    assert 0.9 * found["regret"].mean() == pytest.approx(regret, abs=3 * error)


def test_regret_against_the_best_fixed_channel_is_negative_on_bursty_channels():
    found = values("myopic", slots=100_000, replications=64, channels=STICKY, metrics="regret")
    assert_mean(0.9 * found["regret"], -15977)


def test_known_model_whittle_of_jung_and_tewari():
    channels = {"p01": [0.1, 0.2, 0.5, 0.5, 0.1, 0.2, 0.7, 0.9], "p11": [0.4, 0.1, 0.2, 0.8, 0.7, 0.8, 0.5, 0.8]}
    reward = values("whittle", slots=100, replications=20_000, channels=channels, sensing={"per_slot": 3})["reward"]
    assert reward.mean() == pytest.approx(218.6, abs=0.5)


def test_the_benchmark_is_chosen_by_the_true_means():
    channels = {"p01": [0.6, 0.4], "p11": [0.6, 0.4], "changes": [{"slot": 10, "p01": [0, 1], "p11": [0, 1]}]}
    assert set(record("fixed", slots=100, channels=channels).chosen.flat) == {0}
    assert set(record("best-fixed", slots=100, channels=channels).chosen.flat) == {1}


@pytest.mark.parametrize(
    ("tables", "label"),
    [
        ({}, None),
        ({"policies": ["myopic", "ucb"]}, "best-fixed"),
        ({"metrics": "regret"}, "best-fixed"),
        ({"regret_against": "genie"}, "genie"),
    ],
)
def test_when_regret_is_reported(tables, label):
    assert getattr(set_up(Scenario(channels=UNEQUAL, **tables)).benchmark, "label", None) == label


def test_a_wrong_model_is_acted_on():
    """Believing in the opposite correlation turns 0.65 into 0.35."""
    policy = {"name": "myopic", "assumes": {"p01": 0.8, "p11": 0.2}}
    assert_mean(values(policy, slots=20_000, channels={"count": 2, "p01": 0.2, "p11": 0.8})["throughput"], 0.35)


@pytest.mark.parametrize("policy", LEARNERS)
def test_learners_make_no_use_of_the_model(policy):
    entry = {"name": policy} | ({"grid": 3} if policy.startswith(("thompson", "online")) else {})
    told_truth = record(entry, slots=80, channels=UNEQUAL)
    misled = record(entry | {"assumes": {"p01": 0.9, "p11": 0.05}}, slots=80, channels=UNEQUAL)
    assert (told_truth.chosen == misled.chosen).all()


def test_a_posterior_too_large_is_refused():
    with pytest.raises(TooLargeError, match="coarser grid"):
        set_up(Scenario(channels={"count": 5000, "p01": 0.2, "p11": 0.8}, policies={"name": "thompson", "grid": 200}))


@pytest.mark.parametrize("grid", [1, 2.5, 1000, [0.5], [0.5, 1.0]])
def test_bad_grids_are_refused(grid):
    with pytest.raises(InputError, match="grid = "):
        set_up(Scenario(channels=UNEQUAL, policies={"name": "thompson", "grid": grid}))


def test_a_users_score_may_read_the_counts_and_be_a_truth_value():
    def stay_while_idle(last_seen, age):
        return last_seen * age == 1

    found = values(stay_while_idle, slots=2000, channels={"count": 1000, "p01": 0.2, "p11": 0.8}, replications=16)
    assert_mean(found["throughput"], 0.5 / (0.2 + 0.5))


def test_a_learner_says_that_assumes_has_no_effect():
    policies = ["ucb", *({"name": name, "assumes": {"p01": 0.9}} for name in ("kl-ucb", "myopic"))]
    results = osasim.run({"channels": UNEQUAL, "slots": 10, "replications": 2, "policies": policies})
    assert [note.split(":")[0] for note in results.notes if "no effect" in note] == ["kl-ucb"]
