"""One slot on arms whose states are in plain view."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from osasim.channels.group import ObservedArms
from osasim.channels.models import Model
from osasim.compiling import inline
from osasim.compiling.steps import ROW, call
from osasim.policies.radio import Radio
from osasim.scenario import Scenario
from osasim.schema import Floats
from osasim.sensing.outcome import SEEN_BUSY, SEEN_IDLE
from osasim.slotted.ledger import Ledger
from osasim.slotted.world import Needs, World, place_rates
from osasim.streams import Role, stream_keys, uniform


class _Arms(NamedTuple):
    tables: Any
    state: Floats  # [channel, lane]
    keys: Any  # [channel, lane]
    played: Any  # [channel, lane] scratch, like the rest
    success: Any
    reward: Floats


def make_observed(scenario: Scenario, replications: range, words: Any, ledger: Ledger, needs: Needs) -> World:
    model, group = scenario.problem.model, scenario.band.observed[0]
    keys = stream_keys(scenario.seed, Role.CHANNEL, range(scenario.band.size), replications)
    state = np.repeat(model.arms.start[:, None], len(replications), axis=1)
    played, success = np.zeros((2, *keys.shape), np.bool_)
    arms = _Arms(_tables(type(group), model), state, keys, played, success, np.zeros_like(state))
    rate = np.zeros(keys.shape[::-1])
    return World(
        [call(place_rates, state.T, rate, 0)] * needs.rates,
        [],
        [call(_play_with(group.transition()), arms, ledger, ROW)],
        lambda radio: [],
        lambda problem, radio: [call(_show_states, state, radio)],
        rate,
        np.zeros(0),
    )


@lru_cache(maxsize=1)
def _tables(group: type[ObservedArms], model: Model) -> Any:
    return group.tables(model.arms)


@cache
def _play_with(transition: Callable[..., Any]) -> Callable[..., None]:
    @inline
    def play(arms: _Arms, ledger: Ledger, row: int) -> None:
        chosen, outcome, total = ledger.chosen[row], ledger.outcome[row], ledger.throughput[row]
        slot = ledger.block_start[0] + row
        for lane in range(len(total)):
            total[lane] = 0
        for pick in range(len(chosen)):
            for lane in range(len(total)):
                arms.played[chosen[pick, lane], lane] |= ledger.contending[pick, lane]
        for channel in range(len(arms.state)):
            state, keys = arms.state[channel], arms.keys[channel]
            played, success, reward = arms.played[channel], arms.success[channel], arms.reward[channel]
            for lane in range(len(total)):
                drawn = uniform(keys[lane], slot)
                state[lane], reward[lane], success[lane] = transition(
                    arms.tables, channel, state[lane], played[lane], drawn
                )
                total[lane] += reward[lane]
                played[lane] = False
        for pick in range(len(chosen)):
            for lane in range(len(total)):
                channel, plays = chosen[pick, lane], ledger.contending[pick, lane]
                outcome[pick, lane] = (SEEN_IDLE if arms.success[channel, lane] else SEEN_BUSY) * plays
                ledger.rate[pick, lane] = ledger.earned[pick, lane] = arms.reward[channel, lane] * plays

    return play


@inline
def _show_states(state: Floats, radio: Radio) -> None:
    for channel in range(len(state)):
        for lane in range(len(radio.slot)):
            radio.belief[channel, lane] = state[channel, lane]
