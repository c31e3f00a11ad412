"""One slot on arms whose states are in plain view."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from osasim.channels.group import Motion, ObservedArms
from osasim.channels.models import Model
from osasim.compiling import inline
from osasim.compiling.steps import ROW, call
from osasim.elementary import add_up
from osasim.policies.cells import each_cell, filled, filled_like
from osasim.scenario import Scenario
from osasim.schema import Floats
from osasim.sensing.outcome import SEEN_BUSY, SEEN_IDLE
from osasim.slotted.ledger import Ledger
from osasim.slotted.world import Needs, World
from osasim.streams import Role, Streams, random_bits, stream_keys


class _Arms(NamedTuple):
    tables: Any
    state: Any  # [channel, lane]
    keys: Any  # [channel, lane]
    drawn: Any  # [channel, lane] scratch, like the rest
    reward: Floats  # [channel, lane]
    following: Any  # [pick, lane]


def make_observed(scenario: Scenario, streams: Streams, words: Any, ledger: Ledger, needs: Needs) -> World:
    motion, channels = _motion(type(scenario.band.observed[0]), scenario.problem.model), range(scenario.band.size)
    state = filled((len(channels), ledger.replications), motion.start[:, None], needs.order)
    keys = stream_keys(scenario.seed, Role.CHANNEL, channels, streams.replications)
    keys = streams.keep(filled_like(state, keys), Role.CHANNEL, channels)
    scratch = filled_like(state, np.uint64(0)), filled_like(state), ledger.rate.astype(state.dtype)
    arms, rate, show = _Arms(motion.tables, state, keys, *scratch), np.zeros(keys.shape[::-1]), _show_by(motion.shown)
    return World(
        [call(show, rate.T, arms)] * needs.rates,
        [],
        [call(_play_with(motion.chance, motion.transition, motion.pays_at_rest), arms, ledger, ROW)],
        lambda radio: [],
        lambda problem, radio: [call(show, radio.belief, arms)],
        rate,
        np.zeros(0),
    )


@lru_cache(maxsize=1)
def _motion(group: type[ObservedArms], model: Model) -> Motion:
    return group.motion(model)


@cache
def _show_by(shown: Callable[..., float]) -> Callable[..., None]:
    return each_cell(inline(lambda arms, _, channel, lane: shown(arms.tables, channel, arms.state[channel, lane])))


@cache
def _play_with(chance: Callable[..., Any], transition: Callable[..., Any], pays_at_rest: bool) -> Callable[..., None]:
    @inline
    def drawn(facts: tuple[_Arms, int], _: None, channel: int, lane: int) -> Any:
        return chance(facts[0].tables, random_bits(facts[0].keys[channel, lane], facts[1]))

    @inline
    def move(arms: _Arms, channel: Any, lane: int, played: bool) -> Any:
        return transition(arms.tables, channel, arms.state[channel, lane], played, arms.drawn[channel, lane])

    draw = each_cell(drawn)
    rest = each_cell(inline(lambda arms, _, channel, lane: move(arms, channel, lane, False)[0]))
    earn_at_rest = each_cell(inline(lambda arms, _, channel, lane: move(arms, channel, lane, False)[1]))

    @inline
    def play(arms: _Arms, ledger: Ledger, row: int) -> None:
        """All arms move as if at rest, and then the few that were played are put right."""
        chosen, outcome, total = ledger.chosen[row], ledger.outcome[row], ledger.throughput[row]
        draw(arms.drawn, (arms, ledger.block_start[0] + row))
        if pays_at_rest:
            earn_at_rest(arms.reward, arms)
        for pick in range(len(chosen)):
            for lane in range(len(total)):
                channel, plays = chosen[pick, lane], ledger.contending[pick, lane]
                arms.following[pick, lane], reward, success = move(arms, channel, lane, True)
                outcome[pick, lane] = (SEEN_BUSY + success * (SEEN_IDLE - SEEN_BUSY)) * plays
                ledger.rate[pick, lane] = ledger.earned[pick, lane] = reward * plays
        rest(arms.state, arms)
        for pick in range(len(chosen)):
            for lane in range(len(total)):
                if ledger.contending[pick, lane]:
                    arms.state[chosen[pick, lane], lane] = arms.following[pick, lane]
                    if pays_at_rest:
                        arms.reward[chosen[pick, lane], lane] = ledger.earned[pick, lane]
        if pays_at_rest:
            add_up(arms.reward, total)
        else:
            add_up(ledger.earned, total)

    return play
