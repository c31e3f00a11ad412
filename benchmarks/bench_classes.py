"""Plain classes, through `osasim.run`, against hand-written Numba loops of the same models."""

import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import numpy as np

import osasim
from benchmarks.harness import Figure, seconds

CHANNELS, WINDOW, EPSILON, LONGEST, BUSY = 10, 200, 0.1, 9, 3
P01, P11 = np.linspace(0.1, 0.4, CHANNELS), np.linspace(0.6, 0.9, CHANNELS)
EXAMPLES = Path(__file__).parents[1] / "examples"


class WinStay:
    def __init__(self):
        self.channel = -1

    def choose(self, view):
        return view.rng.integers(view.channels) if self.channel < 0 else self.channel

    def observe(self, look):
        self.channel = look.channel if look.acked else -1


class EpsilonGreedy:
    def __init__(self, channels):
        self.looks, self.mean = np.zeros(channels), np.zeros(channels)

    def choose(self, view):
        return view.rng.integers(view.channels) if view.rng.random() < EPSILON else self.mean.argmax()

    def observe(self, look):
        self.looks[look.channel] += 1
        self.mean[look.channel] += (look.reward - self.mean[look.channel]) / self.looks[look.channel]


@numba.njit(inline="always")
def _first_states(rng):
    return rng.random(CHANNELS) < P01 / (P01 + 1 - P11)


@numba.njit(inline="always")
def _move(idle, rng):
    for channel in range(CHANNELS):
        idle[channel] = rng.random() < (P11[channel] if idle[channel] else P01[channel])


@numba.njit(error_model="numpy")
def win_stay(slots, replications, rng):
    total = 0
    for _ in range(replications):
        idle, channel = _first_states(rng), -1
        for _ in range(slots):
            if channel < 0:
                channel = int(rng.random() * CHANNELS)
            total += idle[channel]
            channel = channel if idle[channel] else -1
            _move(idle, rng)
    return total


@numba.njit(error_model="numpy")
def epsilon_greedy(slots, replications, rng):
    total = 0
    for _ in range(replications):
        idle, looks, mean = _first_states(rng), np.zeros(CHANNELS), np.zeros(CHANNELS)
        for _ in range(slots):
            channel = int(rng.random() * CHANNELS) if rng.random() < EPSILON else mean.argmax()
            looks[channel] += 1
            mean[channel] += (idle[channel] - mean[channel]) / looks[channel]
            total += idle[channel]
            _move(idle, rng)
    return total


@numba.njit(error_model="numpy")
def sliding_window(slots, replications, rng):
    total = 0
    for _ in range(replications):
        idle, looks, successes = _first_states(rng), np.zeros(CHANNELS), np.zeros(CHANNELS)
        channels, rewards = np.full(WINDOW, -1), np.zeros(WINDOW)
        for slot in range(slots):
            log_time, best, highest = math.log(min(max(slot, 1), WINDOW)), 0, -1.0
            for channel in range(CHANNELS):
                count = looks[channel]
                index = successes[channel] / count + math.sqrt(log_time / count) if count else math.inf
                if index > highest:
                    best, highest = channel, index
            place = slot % WINDOW
            if channels[place] >= 0:
                looks[channels[place]] -= 1
                successes[channels[place]] -= rewards[place]
            channels[place], rewards[place] = best, idle[best]
            looks[best] += 1
            successes[best] += idle[best]
            total += idle[best]
            _move(idle, rng)
    return total


@numba.njit(error_model="numpy")
def semi_markov(slots, replications, rng):
    """Under myopic sensing, told the chain with the same mean periods."""
    total, p01, p11 = 0.0, 1 / BUSY, 1 - 2 / (LONGEST + 1)
    for _ in range(replications):
        rate, left, belief = np.ones(CHANNELS), np.zeros(CHANNELS, np.int64), np.full(CHANNELS, p01 / (p01 + 1 - p11))
        for _ in range(slots):
            for channel in range(CHANNELS):
                if left[channel] == 0:
                    rate[channel] = 1 - rate[channel]
                    left[channel] = 1 + int(rng.random() * LONGEST) if rate[channel] else BUSY
                left[channel] -= 1
            best = belief.argmax()
            total += rate[best]
            belief[best] = rate[best]
            for channel in range(CHANNELS):
                belief[channel] = p01 + (p11 - p01) * belief[channel]
    return total


def cases():
    markov = {"p01": P01, "p11": P11}
    told = {"name": "myopic", "assumes": {"p01": 1 / BUSY, "p11": 1 - 2 / (LONGEST + 1)}}
    yield "win-stay", win_stay, markov, WinStay
    yield "epsilon-greedy", epsilon_greedy, markov, EpsilonGreedy
    yield "sliding-window UCB", sliding_window, markov, f"{EXAMPLES}/sliding_window.py:SlidingWindow"
    yield (
        "semi-Markov channels",
        semi_markov,
        {"model": f"{EXAMPLES}/semi_markov.py:SemiMarkov", "count": CHANNELS},
        told,
    )


def ratio(name, loop, channels, policy, replications, total=4 * 10**7):
    slots = total // replications
    tables = {"channels": channels, "policies": [policy], "replications": replications}
    osasim.run(tables | {"slots": slots})
    loop(1, 1, np.random.default_rng(0))
    found = []
    own = seconds(lambda: found.append(osasim.run(tables | {"slots": slots}, jobs=1).summary["mean"][0]))
    by_hand = seconds(lambda: found.append(loop(slots, replications, np.random.default_rng(0)) / total))
    assert abs(found[0] - found[-1]) < 0.005, (name, found)
    speeds = f"{total / own / 1e6:.1f} against {total / by_hand / 1e6:.1f} M slots/s"
    return Figure(
        f"{name}, {replications:,} replication{'s' * (replications > 1)}: times the loop", by_hand / own, 1, speeds
    )


def after_an_edit():
    with tempfile.TemporaryDirectory() as folder:
        source = (EXAMPLES / "sliding_window.py").read_text()
        Path(folder, "own.toml").write_text(
            'policies = ["own.py:SlidingWindow"]\nchannels = { count = 5, p01 = 0.2, p11 = 0.8 }'
        )

        def run(edit):
            Path(folder, "own.py").write_text(source.replace("np.inf", str(edit)))
            command = [sys.executable, "-m", "osasim", "run", "own.toml"]
            start = time.perf_counter()
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            return time.perf_counter() - start

        run("np.inf")
        unedited = min(run("np.inf") for _ in range(3))
        edited = min(run(float(time.time_ns())) for _ in range(3))
    detail = f"{edited:.1f} s against {unedited:.1f} s"
    return Figure("`osasim run` after an edit to a class: more seconds", edited - unedited, 2, detail, at_most=True)


def measure():
    for case in cases():
        yield from (ratio(*case, replications) for replications in (1, 1000))
    yield after_an_edit()
