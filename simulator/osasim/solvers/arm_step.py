"""What one slot does to an affine or nonlinear arm, for whole arrays of states."""

from typing import Any, NamedTuple

import numpy as np

from osasim.channels.arms import AFFINE_LAWS, AffineArms, Laws, arm_of
from osasim.errors import InputError
from osasim.problem import Problem
from osasim.schema import Floats

UNOBSERVED, FAILURE, SUCCESS = range(3)


class ArmStep(NamedTuple):
    earning: Floats  # the expected reward of a look
    sends: Floats  # P(the radio sends on it, and so passes over narrower channels); 0 unless it uses only one
    success: Floats  # its probability
    after: Floats  # [observation, ...] the next state


def step(problem: Problem, channel: Any, state: Floats) -> ArmStep:
    """`channel` is a number, or an array that broadcasts against `state`."""
    assert isinstance(problem.arms, AffineArms)
    arm, sensor, never = arm_of(problem.arms, channel), problem.sensor, np.zeros_like(state)
    drift, success, reward = _on_arrays(problem.laws)
    if not problem.markov:
        after = np.stack([drift(arm, state), never + arm.s_min, never + arm.s_max])
        return ArmStep(reward(arm, state), never, success(arm, state).clip(0, 1), after)
    if_idle, if_busy = sensor.reads_idle_if_idle[channel], sensor.reads_idle_if_busy[channel]
    idle = np.stack([state * (1 - if_idle), state * if_idle])
    chance = idle + np.stack([(1 - state) * (1 - if_busy), (1 - state) * if_busy])
    posterior = np.divide(idle, chance, out=np.stack([never, never + 1]), where=chance > 0)
    sends = state * sensor.send_if_idle[channel] + (1 - state) * sensor.send_if_busy[channel]
    return ArmStep(
        reward(arm, state) * sensor.send_if_idle[channel],
        sends if problem.uses_one else never,
        chance[1].clip(0, 1),
        drift(arm, np.stack([state, *posterior])),
    )


def drifted(problem: Problem, channel: Any, state: Floats) -> Floats:
    return _on_arrays(problem.laws).drift(arm_of(problem.arms, channel), state)  # type: ignore[arg-type]


def state_of_rest(intercept: Floats, slope: Floats, start: Floats) -> Floats:
    """The fixed point of each affine drift. One that never moves rests at its start."""
    return np.divide(intercept, 1 - slope, out=start.copy(), where=slope != 1)


def _on_arrays(laws: Laws) -> Laws:
    return laws if laws == AFFINE_LAWS else Laws(*(np.vectorize(law, [float], excluded={0}) for law in laws))


def require_independent_looks(problem: Problem) -> None:
    if problem.uses_one and problem.feedback == "ack":
        raise InputError(
            'exact values do not cover sensing.use = "one" with sensing.feedback = "ack", where the observation of one '
            'channel depends on the others; use feedback = "sensor", or simulate another policy'
        )
