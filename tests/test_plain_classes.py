"""Plain classes of all four kinds: their instances, how they combine, and the checker."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import osasim
from osasim.experiments.check_code import PolicyError
from tests.playing import assert_mean
from tests.test_same_as_python import BAND, per_packet

MADE = []


class Counted:
    def __init__(self, kind):
        MADE.append(kind)

    def choose(self, view):
        return 0

    def step(self, band):
        pass

    def observe(self, seen):
        pass

    def value(self):
        return 0


@pytest.mark.parametrize("engine", ["slotted", "event"])
def test_no_instance_is_made_that_was_not_asked_for(engine):
    MADE.clear()
    tables = {
        "policies": [{"name": Counted, "kind": "policy"}],
        "metrics": [{"name": Counted, "kind": "metric"}],
        "channels": {"model": Counted, "kind": "model", "count": 2},
        "users": {"count": 2, "joins": [0, 9]},
    }
    assert "timeline" in osasim.run(BAND | tables, engine=engine).tables
    assert pd.Series(MADE).value_counts().to_dict() == {"policy": 6, "metric": 3, "model": 3}
    MADE.clear()
    osasim.run(BAND | {"policies": tables["policies"], "slots": 5})
    assert "activity" in osasim.run(BAND | {"policies": tables["policies"], "mac": {"protocol": "aloha"}}).tables
    assert len(MADE) == 6


class Polite:
    """Senses channel 0, and sends on every other slot, whatever it saw."""

    def __init__(self, user):
        self.user, self.earned = user, 0.0

    def choose(self, view):
        return 0

    def send(self, look):
        return look.slot % 2 == self.user

    def observe(self, look):
        assert look.reward == 2.0 * look.acked


def test_a_policy_decides_whether_to_send():
    band = {"count": 1, "p01": 0.7, "p11": 0.7, "bandwidth": 2}
    tables = {"channels": band, "users": {"count": 2}, "policies": [Polite], "metrics": ["primary_collisions"]}
    values = osasim.run(tables).replications
    assert_mean(values["throughput"], 1.4)
    assert (values["user_collisions"] == 0).all()
    assert np.allclose(values["primary_collisions"], 1 - values["throughput"] / 2)
    capped = osasim.run(tables | {"sensing": {"collision_cap": 0.1}}).replications
    assert_mean(capped["primary_collisions"], 0.3 * 0.1)


class Few:
    def choose(self, view):
        return np.arange(view.slot % 3)


def test_a_policy_may_choose_fewer_channels_than_it_could():
    table = osasim.trajectories(BAND | {"policies": [Few], "sensing": {"per_slot": 2}, "slots": 3}, [4, 0])
    assert table["channel"].fillna(-1).tolist() == [-1, 0, 0, 1] * 2
    assert table["replication"].tolist() == [4] * 4 + [0] * 4


OWN = """
import numpy as np

class Sticky:
    def __init__(self, patience=1):
        self.patience, self.misses, self.channel = patience, 0, 0
    def choose(self, view):
        if self.misses >= self.patience:
            self.channel, self.misses = view.rng.integers(view.channels), 0
        return self.channel
    def observe(self, look):
        self.misses += look.reward <= 0

class Fading:
    def __init__(self, scale=1.0):
        self.scale = scale
    def step(self, band):
        for channel in range(len(band.rate)):
            band.rate[channel] = 0.0 if band.sent[channel] > 1 else band.rng.exponential(self.scale)

class Total:
    def __init__(self):
        self.total = 0
    def observe(self, slot):
        self.total += slot.reward.sum()
    def value(self):
        return self.total

def costly(acked, rate, sent, age, cost=0.1):
    return acked * rate - cost * sent - 0.01 * age
"""
STUDY = """
slots = 60
replications = 4
policies = ["own.py:Sticky", "myopic", "ucb"]
metrics = ["own.py:Total"]
reward = "own.py:costly"
users = { count = 2 }
sensing = { false_alarm = 0.1, miss = 0.1 }
channels = [{ model = "own.py:Fading", count = 2 }, { count = 1, p01 = 0.3, p11 = 0.8 }]
[sweep]
"channels.0.scale" = [1, 2.5]
"policies.Sticky.patience" = [2]
"reward.cost" = [0.2]
"""


def test_all_four_kinds_combine_with_sweeps_resuming_engines_and_dask():
    from distributed import Client, LocalCluster

    Path("own.py").write_text(OWN)
    Path("study.toml").write_text(STUDY)
    results = osasim.run("study.toml")
    table = results.replications
    assert np.allclose(table["Total"], table["reward"])
    assert [note for note in results.notes if not note.startswith("best-fixed")] == [
        "myopic: it is told a chain fitted to a pilot run of random access"
    ]
    osasim.run(osasim.load("study.toml", {"replications": 2}), "folder")
    others = [osasim.run("study.toml", "folder"), osasim.run("folder/scenario.toml", engine="event")]
    with (
        LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        others.append(osasim.run("study.toml", scheduler=client))
    for other in others:
        pd.testing.assert_frame_equal(table, other.replications, check_exact=True)
    looks = osasim.trajectories("study.toml", range(4))
    totals = looks.groupby(["channels.0.scale", "policy", "replication"], sort=False)["reward"].sum()
    assert np.allclose(totals, table["reward"])


def test_commands_that_run_no_policy_do_not_run_a_channel_model(command):
    Path("own.py").write_text("open('ran', 'w').close()\n" + OWN)
    Path("study.toml").write_text('reward = "own.py:costly"\nchannels = { model = "own.py:Fading", count = 2 }')
    for name in ("bound", "index"):
        assert "the channels follow Fading" in command(name, "study.toml", exit_code=2).output
    assert "proved" not in command("check", "study.toml").output
    assert not Path("ran").exists()


def test_a_model_that_is_assumed_needs_no_pilot():
    MADE.clear()
    policy = {"name": "myopic", "assumes": {"p01": 0.2, "p11": 0.9}}
    results = osasim.run(BAND | {"channels": {"model": Counted, "kind": "model", "count": 2}, "policies": [policy]})
    assert (results.notes, len(MADE)) == (["myopic: it is told the chain that it assumes"], 3)


def test_no_policy_changes_the_numbers_of_another():
    tables = BAND | {"sensing": {"false_alarm": 0.2, "miss": 0.1}}
    others = [{"name": "periodic", "collision_cap": 0.05}, "ucb", Counted("policy")]
    alone, together = (osasim.run(tables | {"policies": ["myopic", *more]}).replications for more in ([], others))
    pd.testing.assert_frame_equal(alone.iloc[:, 1:], together[alone.columns].iloc[:3, 1:], check_exact=True)


def test_the_checker_finds_faults_in_every_kind():
    calls = []

    class Unseeded:
        def step(self, band):
            band.rate[0] = np.random.default_rng().random()

    class Leaking:
        def observe(self, slot):
            calls.append(slot.number)

        def value(self):
            return len(calls)

    class Boasting:
        stationary = True

        def choose(self, view):
            return view.slot % 2

    for check, code, fault in [
        (osasim.check_model, Unseeded, "same seed"),
        (osasim.check_metric, Leaking, "same seed"),
        (osasim.check_reward, per_packet, "ZeroDivisionError"),
        (osasim.check_policy, Boasting, "goes by the slot"),
    ]:
        with pytest.raises(PolicyError, match=fault):
            check(code)
