import pytest

import osasim
from osasim.solvers.closed_forms.myopic import throughput_bounds
from osasim.solvers.conditions import OWN_PROOF, PAPER


def verdicts(channels, **keys):
    table = osasim.check({"channels": channels, "slots": 4, **keys}).set_index("condition")
    return table["holds"].to_dict(), table["detail"].iloc[-1]


def test_a_markov_channel_inside_the_theorem():
    holds, verdict = verdicts({"count": 4, "p01": 0.2, "p11": 0.8})
    assert all(holds.values())
    assert PAPER in verdict


def test_the_bound_turns_at_the_golden_ratio_and_ahmad_covers_the_rest():
    assert verdicts({"count": 4, "p01": 0.1, "p11": 0.718})[0]["bound"]
    holds, verdict = verdicts({"count": 4, "p01": 0.1, "p11": 0.719})
    assert {name for name, held in holds.items() if not held} == {"bound", PAPER}
    assert verdict == f"proved by {OWN_PROOF}, and by Ahmad et al. 2009"


def test_an_affine_arm_outside_the_bound_is_credited_to_our_proof_alone():
    arms = {"model": "affine", "count": 3, "p_min": 0.1, "p_max": 0.9, "tau": {"intercept": 0.05, "slope": 0.9}}
    assert verdicts(arms)[1] == f"proved by {OWN_PROOF}"
    assert PAPER in verdicts(arms, discount=0.5)[1]
    assert verdicts(arms, sensing={"per_slot": 2})[1].startswith("by search")
    assert verdicts(arms | {"start": [1.05, 0.5, 0.5]})[0][OWN_PROOF]
    assert not verdicts(arms | {"start": [1.1, 0.5, 0.5]})[0][OWN_PROOF]


def test_the_search_finds_the_counterexample_and_a_large_case_is_unknown(command, records):
    verdict = records("check", "counterexample")[-1]
    assert (verdict["holds"], "loses 0.00110437" in verdict["detail"]) == (False, True)
    many = "check", "counterexample", "--set", "channels={count=40,p01=0.9,p11=0.1}"
    assert records(*many)[-1]["holds"] is None
    assert "unknown" in command(*many).output


@pytest.mark.parametrize(("count", "discount", "proved"), [(3, 1, True), (4, 1, False), (4, 0.5, True)])
def test_negative_correlation(count, discount, proved):
    holds, verdict = verdicts({"count": count, "p01": 0.9, "p11": 0.1}, discount=discount)
    assert (holds["C1"], holds["C3"], verdict.startswith("proved")) == (False, True, proved)


def test_nothing_is_proved_for_different_channels_or_curved_laws():
    assert verdicts({"p01": [0.2, 0.3], "p11": 0.8})[1].startswith("by search")
    laws = {"tau": lambda s: s / 2, "p": lambda s: s**2, "reward": lambda s: s}
    holds, verdict = verdicts({"model": "nonlinear", "start": [0.1, 0.2], **laws})
    assert (holds["C1"], holds["C2"], verdict.startswith("proved")) == (True, False, False)


@pytest.mark.parametrize(
    ("count", "false_alarm", "condition", "proved"),
    [(2, 0.06, True, True), (3, 0.06, True, False), (2, 0.063, False, False)],
)
def test_the_false_alarm_condition(count, false_alarm, condition, proved):
    holds, verdict = verdicts(
        {"count": count, "p01": 0.2, "p11": 0.8}, sensing={"false_alarm": false_alarm, "feedback": "ack"}
    )
    assert (holds["false alarm"], verdict.startswith("proved")) == (condition, proved)


@pytest.mark.parametrize(
    ("p01", "p11", "channels", "bounds"),
    [
        (0.2, 0.8, 5, (0.703851, 0.714286)),
        (0.1, 0.8, 5, (0.590435, 0.625)),
        (0.8, 0.2, 5, (0.673850, 0.679860)),
        (0.9, 0.1, 5, (0.761269, 0.803396)),
        (0.1, 0.8, 2, (0.488889, 0.488889)),
    ],
)
def test_throughput_bounds(p01, p11, channels, bounds):
    assert throughput_bounds(p01, p11, channels) == pytest.approx(bounds, abs=1e-6)
