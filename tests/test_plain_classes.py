"""Compiling a class never changes what Python would compute, and a mistake names its line."""

import inspect
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import osasim
from osasim.experiments.check_code import PolicyError
from osasim.streams import Role, generator
from tests.playing import assert_mean

BAND = {"channels": {"p01": [0.2, 0.1, 0.4], "p11": [0.8, 0.9, 0.6]}, "slots": 90, "replications": 3}
MADE = []


class Mean:
    def __init__(self):
        self.total, self.count = 0, 0

    def add(self, value, weight=1):
        self.total += weight * value
        self.count += weight


class Widening:
    """An integer that becomes a float, a truth value that becomes an integer, and another object."""

    STEP = 0.3

    def __init__(self):
        self.level, self.flag, self.mean, self.unused = 0, False, Mean(), ["a list"]

    @property
    def sum(self):
        return self.level + self.flag + self.mean.total

    def answer(self, slot, rng):
        self.level += self.STEP**slot
        self.flag = slot
        self.mean.add(0.5, weight=2)
        return self.sum


class SameFields(Widening):
    def answer(self, slot, rng):
        return self.level - slot


class Aliasing:
    def __init__(self):
        self.one = self.other = np.zeros(2)

    def answer(self, slot, rng):
        self.one += 1
        return self.other[1]


class Drawing:
    def __init__(self):
        self.chances = np.array([0.2, 0.5, 0.3])

    def answer(self, slot, rng):
        whole = rng.integers(7) + 10 * rng.integers(2, slot + 5) + 100 * rng.choice(3, p=self.chances) + rng.choice(5)
        return whole + rng.choice(self.chances) + rng.random() + rng.geometric(0.2) + rng.exponential(2.0)


class Overflowing:
    def answer(self, slot, rng):
        return min(2**slot, 1024)


class NegativePower:
    def answer(self, slot, rng):
        return 2**-slot


class TruthSums:
    def __init__(self):
        self.values = np.ones(2)

    def answer(self, slot, rng):
        return 1.0 * ((self.values[0] > 0) + (self.values[1] > 0))


class Rebinding:
    def __init__(self):
        self.values = np.zeros(2, int)

    def answer(self, slot, rng):
        before = self.values
        self.values = self.values + 0.5
        return before[0]


class SmallIntegers:
    def __init__(self):
        self.values = np.array([200], np.uint8)

    def answer(self, slot, rng):
        return self.values[0] + self.values[0]


class Sorting:
    def __init__(self):
        self.values = np.zeros(40)

    def answer(self, slot, rng):
        self.values[slot % 40] = slot % 3
        return np.argsort(-self.values)[5]


class Listing:
    def __init__(self):
        self.seen = []

    def answer(self, slot, rng):
        self.seen.append(slot)
        return sum(self.seen)


class Distributions:
    def __init__(self):
        self.shapes, self.gain = np.array([0.5, 4.0]), np.zeros(1, complex)

    def answer(self, slot, rng):
        self.gain[0] = 0.5 * self.gain[0] + 1j * rng.normal(scale=2) + rng.uniform(-1, 1)
        counts = rng.binomial(20 * slot, 0.4) + rng.poisson(slot) + rng.geometric(0.1) + rng.integers(9, size=2)[1]
        return self.gain[0].real + self.gain[0].imag + counts + rng.beta(self.shapes, self.shapes)[1]


class Overlapping:
    def __init__(self):
        self.values = np.ones(4)

    def answer(self, slot, rng):
        self.values[1:] += self.values[:-1]
        return self.values[3]


class Rounding:
    def answer(self, slot, rng):
        return round(slot * 0.015 + 0.005, 2)


class Answers:
    """Shows what a class answers as the rate of a channel."""

    def __init__(self, kind):
        self.inner = kind()

    def step(self, band):
        band.rate[0] = abs(self.inner.answer(band.slot, band.rng))


def line_of(kind, text):
    lines, first = inspect.getsourcelines(kind)
    return f"{Path(__file__).name}, line {first + next(place for place, line in enumerate(lines) if text in line)}"


@pytest.mark.parametrize(
    ("kind", "line_to_change"),
    [
        (Widening, None),
        (SameFields, None),
        (Aliasing, None),
        (Drawing, None),
        (Overlapping, None),
        (Rounding, "round"),
        (Distributions, None),
        (Overflowing, "2**slot"),
        (NegativePower, "2**-slot"),
        (TruthSums, "return"),
        (Rebinding, "+ 0.5"),
        (SmallIntegers, "uint8"),
        (Sorting, "argsort"),
        (Listing, "= []"),
    ],
)
def test_the_numbers_are_those_of_python(kind, line_to_change):
    tables = BAND | {"channels": {"model": Answers, "kind": kind, "count": 1}, "policies": ["random"]}
    instance, rng = kind(), generator(0, Role.CHANNEL, 0, 2)
    with np.errstate(over="ignore"):
        expected = [abs(float(instance.answer(slot, rng))) for slot in range(90)]
    assert osasim.trajectories(tables, 2)["rate"].tolist() == expected
    results = osasim.run(tables)
    assert results.replications["reward"][2] == sum(expected)
    assert [line_of(kind, line_to_change) in note for note in results.notes] == [True] * bool(line_to_change)


class PastTheEnd:
    def __init__(self):
        self.values = np.zeros(50, int)

    def choose(self, view):
        return self.values[view.slot]


class NoDistribution:
    def choose(self, view):
        return int(view.rng.normal(0, 70 - view.slot) > 0)


class NoInteger(PastTheEnd):
    def choose(self, view):
        self.values[0] = math.inf if view.slot == 70 else 0.0
        return 0


class Dividing:
    def choose(self, view):
        return int(1 / (view.slot - 70) > 0)


class Logarithm:
    def choose(self, view):
        return int(math.log(view.slot) > 1)


class Unset:
    def choose(self, view):
        if view.slot < 5:
            best = 1
        return best


class TooFar:
    def choose(self, view):
        return view.slot


class Fractional:
    def choose(self, view):
        return view.slot / 100


class BadStart:
    def __init__(self, channels):
        self.values = np.zeros(-channels)

    def choose(self, view):
        return 0


class NoView:
    def choose(self):
        return 0


class NegativeRate:
    def step(self, band):
        band.rate[1] -= 0.3


class NoNumber:
    def observe(self, slot):
        pass

    def value(self):
        return "many"


class WrongUser:
    def observe(self, slot):
        assert slot.acked[1] >= 0

    def value(self):
        return 0


def per_packet(acked, sent):
    return acked / sent


@pytest.mark.parametrize("engine", ["slotted", "event"])
@pytest.mark.parametrize(
    ("key", "code", "line", "cause"),
    [
        ("policies", PastTheEnd, "view.slot]", "IndexError"),
        ("policies", Dividing, "return", "ZeroDivisionError"),
        ("policies", NoDistribution, "return", "scale < 0"),
        ("policies", NoInteger, "math.inf", "OverflowError"),
        ("policies", Logarithm, "return", "ValueError"),
        ("policies", Unset, "return", "UnboundLocalError"),
        ("policies", TooFar, "def choose", "returned 3 in slot 3"),
        ("policies", Fractional, "def choose", "returned 0.0"),
        ("policies", BadStart, "zeros", "ValueError"),
        ("policies", NoView, "def choose", "must take (self, view)"),
        ("channels", NegativeRate, "def step", "in slot 3"),
        ("metrics", NoNumber, "def value", "returned 'many'"),
        ("metrics", WrongUser, "assert", "IndexError"),
        ("reward", per_packet, "return", "ZeroDivisionError"),
    ],
)
def test_a_mistake_names_its_file_and_line(key, code, line, cause, engine):
    given = {"model": code, "count": 3} if key == "channels" else code
    with pytest.raises(osasim.InputError) as refusal:
        osasim.run(BAND | {"policies": ["random"], key: given}, engine=engine)
    assert line_of(code, line) in str(refusal.value)
    assert cause in str(refusal.value)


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
