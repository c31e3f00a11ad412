"""The long-run throughput of myopic sensing on equal channels, after Zhao, Krishnamachari and Liu (2008)."""

from typing import Any

from osasim.channels.arms import stationary_belief
from osasim.problem import Problem
from osasim.solvers.conditions import equal_channels


def two_channel_throughput(p01: float, p11: float) -> float:
    idle = stationary_belief(p01, p11)
    return idle + abs(p11 - p01) * idle * (1 - idle)


def throughput_bounds(p01: float, p11: float, channels: int) -> tuple[float, float]:
    """Lower and upper bounds for one channel sensed in a slot. Up to two channels, both are the exact value."""
    idle, memory, p10, p00 = stationary_belief(p01, p11), p11 - p01, 1 - p11, 1 - p01
    if channels <= 2 or idle in (0, 1):
        exact = idle if channels == 1 else two_channel_throughput(p01, p11)
        return exact, exact
    if memory >= 0:
        on_return = idle * (1 - memory**channels)
        after_longer_stay = idle * (1 - memory ** (channels + 1) * p10 / (1 - p11 * memory))
        return on_return / (on_return + (1 - after_longer_stay + on_return) * p10), idle / (p10 + idle)

    def decay(power: int) -> float:
        return (1 - idle) * (1 / (2 - p01) - p01 * memory**power / (1 - (memory * p00) ** 2))

    busy_in_two = 1 - (p01 + memory * p11)
    scale = busy_in_two * (1 + p01) + p01 * (1 - p00 * decay(4))
    return 1 - busy_in_two / (scale - p01 * decay(2 * channels - 1)), 1 - busy_in_two / (scale - p01 * decay(6))


def myopic_lower_bound(p01: float, p11: float, channels: float) -> float:
    return throughput_bounds(p01, p11, int(channels))[0]


def myopic_upper_bound(p01: float, p11: float, channels: float) -> float:
    return throughput_bounds(p01, p11, int(channels))[1]


def myopic_throughput_bounds(problem: Problem) -> tuple[float, float] | None:
    """The bounds in units of reward, or None for a problem that they do not cover."""
    arms: Any = problem.arms
    plain = problem.markov and problem.per_slot == 1 and not problem.mismatches and not problem.switching_cost
    if not (plain and not problem.model.hidden and problem.perfect_sensing and equal_channels(problem)):
        return None
    p01, p11 = float(arms.s_min[0]), float(arms.s_max[0])
    if abs(p11 - p01) == 1:  # Such a chain never forgets how it started.
        return None
    lower, upper = throughput_bounds(p01, p11, problem.channels)
    reward = float(arms.reward_slope[0] * problem.sensor.send_if_idle[0])
    return lower * reward, upper * reward
