import copy
import pickle
import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test

import osasim
from osasim.envs import as_policy, parallel_env, sb3_env

NAME = "osasim.envs:SpectrumAccess-v0"
BAND = {"channels": {"p01": [0.2, 0.1, 0.4], "p11": [0.8, 0.9, 0.6]}, "slots": 12, "replications": 6, "seed": 3}


def simulated(scenario, policy):
    return osasim.run(scenario | {"policies": [policy]}).replications["reward"].tolist()


@pytest.mark.parametrize("observation", ["belief", "history"])
def test_gymnasium_accepts_the_environment(observation):
    check_env(gymnasium.make(NAME, scenario=BAND | {"sensing": {"per_slot": 2}}, observation=observation).unwrapped)


def test_pettingzoo_accepts_the_environment():
    scenario = BAND | {"users": {"count": 3, "joins": [0, 0, 4]}}
    parallel_api_test(parallel_env(scenario), num_cycles=30)
    parallel_seed_test(lambda: parallel_env(scenario))


def test_users_that_choose_one_channel_collide():
    env = parallel_env({"channels": {"count": 2, "p01": 1, "p11": 1}, "users": {"count": 3}})
    env.reset()
    assert env.step({"user_0": 0, "user_1": 1, "user_2": 0})[1] == {"user_0": 0, "user_1": 1, "user_2": 0}


def test_episodes_are_the_replications_of_a_run():
    env, totals = gymnasium.make(NAME, scenario=BAND), []
    for episode in range(6):
        (belief, _), total, over = env.reset(seed=None if episode else BAND["seed"]), 0, False
        while not over:
            belief, reward, _, over, _ = env.step(belief.argmax())
            total += reward
        totals.append(total)
    assert totals == simulated(BAND, "myopic") == simulated(BAND, as_policy(np.argmax))
    env.reset()
    with pytest.raises(osasim.InputError, match="0 to 2"):
        env.step(3)


def rewards_on_channel_0(env, slots):
    return [env.step(0)[1] for _ in range(slots)]


def test_unseeded_environments_meet_their_own_histories():
    scenario = BAND | {"slots": 200, "channels": {"count": 2, "p01": 0.5, "p11": 0.5}}
    original = gymnasium.make(NAME, scenario=scenario)
    envs = [original, copy.deepcopy(original), gymnasium.make(NAME, scenario=scenario), copy.deepcopy(original)]
    for env, seed in zip(envs, [None, None, None, BAND["seed"]], strict=True):
        env.reset(seed=seed)
    assert len({tuple(rewards_on_channel_0(env, 200)) for env in envs}) == 4


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_of_an_environment_carries_on_alone(clone):
    scenario = BAND | {"slots": 3000, "sensing": {"false_alarm": 0.2, "switching_cost": 0.5}}
    envs = gymnasium.make_vec(NAME, 64, scenario=scenario)
    envs.reset()
    for slot in range(2100):  # Past the first block of history.
        envs.step([slot % 3] * 64)
    twin = clone(envs)
    first, second = ([np.append(*env.step([1] * 64)[:2]) for _ in range(905)] for env in (twin, envs))
    np.testing.assert_array_equal(first, second)


def test_the_vector_environment_equals_scoring_the_agent_as_a_policy():
    def win_stay(history):
        return (np.abs(history[0]).argmax() + (history[0].sum() < 0) + (history[1].sum() < 0)) % 3

    scenario = BAND | {"sensing": {"switching_cost": 0.25}}
    envs = gymnasium.make_vec(NAME, 3, scenario=scenario, observation="history", history=2)
    (seen, _), rewards = envs.reset(seed=BAND["seed"]), []
    for _ in range(25):
        assert seen in envs.observation_space
        seen, reward, *_ = envs.step([win_stay(each) for each in seen])
        rewards.append(reward)
    totals = [*np.sum(rewards[:12], axis=0), *np.sum(rewards[13:], axis=0)]
    assert totals == simulated(scenario, as_policy(win_stay, "history", 2))


def test_scores_choose_twenty_of_a_hundred_channels():
    scenario = {
        "channels": {"model": "random", "count": 100},
        "sensing": {"per_slot": 20},
        "slots": 30,
        "replications": 3,
    }
    env, total = gymnasium.make(NAME, scenario=scenario, action="scores"), 0
    check_env(env.unwrapped)
    belief, _ = env.reset(seed=0)
    for _ in range(30):
        belief, reward, _, _, info = env.step(belief)
        total += reward
        assert (len(set(info["channel"])), info["acked"].sum()) == (20, reward)
    batches = []
    agent = as_policy(lambda beliefs: batches.append(len(beliefs)) or beliefs, action="scores", batched=True)
    assert total == simulated(scenario, "myopic")[0]
    assert (
        simulated(scenario, "myopic")
        == osasim.run(scenario | {"policies": [agent]}, jobs=1).replications["reward"].tolist()
    )
    assert batches == [3] * 30


def test_an_agent_may_stay_silent_and_is_told_its_outcomes():
    def costly(acked, sent):
        return acked - 0.25 * sent

    env = parallel_env(
        {"channels": {"count": 2, "p01": 1, "p11": 1}, "users": {"count": 2}, "reward": costly}, silent=True
    )
    env.reset()
    for silence in (2, osasim.SILENT):
        _, rewards, _, _, infos = env.step({"user_0": 0, "user_1": silence})
        assert rewards == {"user_0": 0.75, "user_1": 0}
        assert (infos["user_0"]["throughput"], infos["user_1"]["channel"].tolist()) == (1, [osasim.SILENT])
    _, rewards, _, _, infos = env.step({"user_0": 1, "user_1": 1})
    assert (rewards["user_0"], infos["user_1"]["collided"].tolist()) == (-0.25, [True])


class Doubling:
    """Its integer outgrows compiled code in mid-episode."""

    def step(self, band):
        band.rate[0] = (2**band.slot % 7 + band.rng.integers(3)) * (1 - band.sent[0])


def test_an_environment_plays_a_channel_class_as_run_does():
    scenario = {"channels": {"model": Doubling, "count": 1}, "slots": 100, "replications": 1}
    env = gymnasium.make(NAME, scenario=scenario, observation="history")
    env.reset(seed=0)
    rewards = rewards_on_channel_0(env, 20) + rewards_on_channel_0(copy.deepcopy(env), 80)
    assert rewards == osasim.trajectories(scenario | {"policies": ["random"]})["reward"].tolist()


def test_stable_baselines_learns_on_the_vector_environment():
    ppo = pytest.importorskip("stable_baselines3").PPO
    scenario = {"channels": {"count": 3, "p01": 0.1, "p11": 0.9}, "slots": 50}
    model = ppo("MlpPolicy", sb3_env(32, scenario), n_steps=32, batch_size=256, learning_rate=0.003, gamma=0.5, seed=1)
    agent = as_policy(lambda seen: model.predict(seen, deterministic=True)[0], batched=True)
    model.learn(20_000)
    assert np.mean(simulated(scenario, agent)) > 0.95 * np.mean(simulated(scenario, "myopic"))


def test_the_example_agent_learns_to_beat_myopic():
    results = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "train_agent.py"))["results"]
    assert (
        results.rows("differences", "throughput").set_index(["policy", "versus"]).loc["Q-learning", "myopic"]["ci_low"]
        > 0
    )
