"""Compiling a plain class never changes what Python would compute, and a mistake in one names its line."""

import inspect
import math
from pathlib import Path

import numpy as np
import pytest

import osasim
from osasim.streams import Role, generator

BAND = {"channels": {"p01": [0.2, 0.1, 0.4], "p11": [0.8, 0.9, 0.6]}, "slots": 90, "replications": 3}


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
