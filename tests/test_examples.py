"""The examples of users' own code, each against a closed form or an independent loop."""

import ast
import math
from pathlib import Path

import numpy as np
import pytest

import osasim
from tests.playing import assert_mean, histories

EXAMPLES = Path(__file__).parents[1] / "examples"
NAMES = {
    "sliding_window": ("policy", "SlidingWindow"),
    "tdma": ("policy", "Tdma"),
    "follower": ("model", "Follower"),
    "semi_markov": ("model", "SemiMarkov"),
    "peak_age": ("metric", "PeakAge"),
    "energy": ("reward", "net_of_energy"),
}


def example(file):
    return f"{EXAMPLES / file}.py:{NAMES[file][1]}"


def compiled_run(**tables):
    results = osasim.run(tables)
    assert not [note for note in results.notes if "plain Python" in note]
    return results.replications


@pytest.mark.parametrize("file", NAMES)
def test_each_is_short_and_passes_the_checker(file, records):
    text = (EXAMPLES / f"{file}.py").read_text()
    imported = {
        node.names[0].name for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Import | ast.ImportFrom)
    }
    assert len(text.splitlines()) <= 25
    assert imported <= {"osasim", "numpy", "math"}
    checks = records(f"check-{NAMES[file][0]}", example(file))
    assert [(each["holds"], each["detail"]) for each in checks] == [(True, "")] * len(checks)


def test_a_long_lone_replication_has_the_numbers_of_one_among_others(monkeypatch):
    """Its steps are compiled for one lane and joined into one loop."""
    tables = {
        "channels": {"model": example("semi_markov"), "count": 3},
        "policies": [example("sliding_window"), "myopic"],
        "metrics": [example("peak_age")],
        "slots": 300,
    }
    together = compiled_run(**tables, replications=3).query("replication == 0")
    monkeypatch.setattr("osasim.slotted.trial._MANY_LOOKS", 0)
    assert compiled_run(**tables, replications=1).to_dict("list") == together.to_dict("list")


def test_the_sliding_window_is_that_of_a_plain_loop():
    tables = {"channels": {"p01": [0.2, 0.5, 0.4], "p11": [0.8, 0.6, 0.7]}, "slots": 400, "replications": 3}
    totals = []
    for idle in histories(osasim.load(tables), 3).transpose(2, 0, 1):
        looks = []
        for slot in range(400):
            recent = [[reward for channel, reward in looks[-30:] if channel == each] for each in range(3)]
            index = [
                np.mean(own) + math.sqrt(math.log(min(slot, 30)) / len(own)) if own else math.inf for own in recent
            ]
            looks.append((np.argmax(index), int(idle[slot, np.argmax(index)])))
        totals.append(sum(reward for _, reward in looks))
    assert (
        compiled_run(**tables, policies=[{"name": example("sliding_window"), "window": 30}])["reward"].tolist()
        == totals
    )


def test_random_access_against_a_follower():
    values = compiled_run(channels={"model": example("follower"), "count": 4}, policies=["random"], slots=5000)
    assert_mean(values["throughput"], 4 / 5)


def test_the_semi_markov_channel_has_its_share_and_its_periods():
    tables = {"channels": {"model": example("semi_markov"), "count": 1, "longest": 5}, "policies": ["random"]}
    assert_mean(compiled_run(**tables, slots=20_000, replications=20)["throughput"], 3 / (3 + 3))
    periods = np.diff(np.flatnonzero(np.diff(osasim.trajectories(tables | {"slots": 2000})["idle"])))
    assert (set(periods[::2]), set(periods[1::2])) == ({1, 2, 3, 4, 5}, {3})


def test_peak_age_is_the_mean_time_between_updates():
    band = {"count": 1, "p01": 0.25, "p11": 0.25}
    results = osasim.run({"channels": band, "policies": ["random"], "metrics": [example("peak_age")], "slots": 5000})
    assert_mean(results.replications["PeakAge"], 1 / 0.25)
    assert results.plot("PeakAge", x="policy").axes[0].get_xlabel() == "Peak age (slots)"


def test_the_energy_aware_reward_leaves_the_throughput_physical():
    idle, false_alarm, miss, slots = 0.6, 0.1, 0.2, 2000
    band, sensing = {"count": 4, "p01": idle, "p11": idle}, {"false_alarm": false_alarm, "miss": miss}
    reward = {"name": example("energy"), "penalty": 2}
    values = compiled_run(channels=band, sensing=sensing, policies=["random"], reward=reward, slots=slots)
    acked, hit = idle * (1 - false_alarm), (1 - idle) * miss
    assert_mean(values["throughput"], acked)
    assert_mean(values["reward"], slots * (acked - 0.2 * (acked + hit) - 2 * hit) - (slots - 1) * 0.05 * 3 / 4)


def test_tdma_fills_the_channel_without_collisions_or_switches():
    tables = {"channels": {"count": 2, "p01": 1, "p11": 1}, "users": {"count": 4}, "slots": 400, "replications": 2}
    values = compiled_run(**tables, policies=[example("tdma")], metrics=["age"], sensing={"switching_cost": 1})
    expected = {"throughput": 1, "user_collisions": 0, "switches": 0, "fairness": 1, "throughput_user_3": 0.25}
    assert values[list(expected)].iloc[1].to_dict() == expected
    assert values["age"][0] == pytest.approx(2.5, abs=0.01)


def test_an_own_metric_and_reward_are_drawn_unasked():
    own = {"metrics": [example("peak_age")], "reward": example("energy"), "policies": ["random"], "replications": 3}
    assert {"reward", "PeakAge", "throughput"} <= set(osasim.run(osasim.load("quickstart", own)).figures())
