"""What is made of a slot's throughput: the cost of switching, and the scenario's own reward."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from osasim.compiling import adapter, inline
from osasim.compiling.steps import ROW, Call, call
from osasim.plugins.functions import compilable
from osasim.scenario import Scenario
from osasim.scenario.objectives import RewardFacts
from osasim.schema import Floats, Integers
from osasim.sensing.outcome import ACKED, COLLIDED, IDLE, SENSED, SENT, SWITCHED, aged
from osasim.slotted.ledger import Ledger


def rewards(scenario: Scenario, ledger: Ledger) -> list[Call]:
    problem, lanes, calls = scenario.problem, len(ledger.present), []
    if problem.switching_cost or "switches" in scenario.metric_names or problem.reward_range:
        sensed_in, turns = np.full((problem.channels, lanes), -1), np.zeros(lanes, np.int64)
        calls.append(call(_charge_switches, float(problem.switching_cost), sensed_in, turns, ledger, ROW))
    if problem.age_weights is not None:
        calls.append(call(_charge_ages, problem.age_weights, np.zeros((problem.channels, lanes)), ledger, ROW))
    elif scenario.reward:
        function, places, parameters = scenario.reward_function
        bandwidth = getattr(problem.model, "bandwidth", 1.0) * scenario.users.qualities(problem.channels)
        arguments = (function, compilable(parameters)), np.ascontiguousarray(bandwidth), np.zeros(lanes)
        calls.append(call(_reward_with(_picker(places)), *arguments, ledger, ROW))
    return calls


@inline
def _charge_switches(cost: float, sensed_in: Integers, turns: Integers, ledger: Ledger, row: int) -> None:
    """A turn is a slot in which the user senses, so a radio stays tuned through a silence."""
    chosen, outcome = ledger.chosen[row], ledger.outcome[row]
    for lane in range(len(turns)):
        turn = turns[lane]
        for pick in range(len(chosen)):
            if outcome[pick, lane] & SENSED:
                switched = sensed_in[chosen[pick, lane], lane] != turn - 1
                outcome[pick, lane] |= switched * SWITCHED
                ledger.throughput[row, lane] -= cost * switched
                ledger.earned[pick, lane] -= cost * switched
                sensed_in[chosen[pick, lane], lane], turns[lane] = turn, turn + 1


@inline
def _charge_ages(weights: Floats, age: Floats, ledger: Ledger, row: int) -> None:
    """The reward is minus the weighted age of the channels, and a look earns the age that it takes off."""
    reward = ledger.reward[row]
    for pick in range(len(ledger.earned)):
        for lane in range(len(reward)):
            channel, acked = ledger.chosen[row, pick, lane], ledger.outcome[row, pick, lane] & ACKED != 0
            ledger.earned[pick, lane] = weights[channel] * age[channel, lane] * acked
            age[channel, lane] *= not acked
    for lane in range(len(reward)):
        reward[lane] = 0
    for channel in range(len(age)):
        for lane in range(len(reward)):
            age[channel, lane] += ledger.present[lane]
            reward[lane] -= weights[channel] * age[channel, lane] * ledger.present[lane]


@cache
def _picker(places: tuple[int, ...]) -> Callable[[tuple[Any, ...]], tuple[Any, ...]]:
    if not places:
        return inline(lambda values: ())
    earlier, last = _picker(places[:-1]), places[-1]
    return inline(lambda values: (*earlier(values), values[last]))


@cache
def _reward_with(pick_arguments: Callable[..., tuple[Any, ...]]) -> Callable[..., None]:
    @adapter
    def reward(own: tuple[Any, Any], bandwidth: Floats, age: Floats, ledger: Ledger, row: int) -> None:
        """The function is called for each channel sensed, and once for a user that sensed none."""
        (function, parameters), outcome = own, ledger.outcome[row]
        for lane in range(len(age)):
            total, every, user = 0.0, 0, lane // ledger.replications
            for pick in range(len(outcome)):
                every |= int(outcome[pick, lane])
            age[lane] = aged(age[lane], every) * ledger.present[lane]
            for pick in range(len(outcome) if ledger.present[lane] else 0):
                flags, channel = int(outcome[pick, lane]), int(np.int64(ledger.chosen[row, pick, lane]))
                if flags & SENSED or not (pick or every):
                    facts = RewardFacts(
                        flags & ACKED != 0,
                        flags & SENT != 0,
                        flags & COLLIDED != 0,
                        flags & (SENT | IDLE) == SENT,
                        flags & SWITCHED != 0,
                        float(ledger.rate[pick, lane]) if flags else 0.0,
                        int(age[lane]),
                        flags != 0,
                        float(bandwidth[user, channel]) if flags else 0.0,
                        user,
                        int(ledger.block_start[0] + row),
                    )
                    ledger.earned[pick, lane] = earned = 1.0 * function(*pick_arguments(facts[:] + parameters))
                    total += earned
            if not abs(total) < np.inf:
                raise FloatingPointError  # Python will play it again, and say where.
            ledger.reward[row, lane] = total

    return reward
