"""A Markov model of a band that a plain class moves, fitted to a run in which the users sense at random."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from osasim.channels.models import Rates, Truth
from osasim.compiling.steps import StoppedError
from osasim.problem import Problem
from osasim.scenario import Scenario
from osasim.scenario.entries import PolicyEntry
from osasim.scenario.listed import ListedPolicy, make_group
from osasim.schema import Floats
from osasim.slotted.lanes import block_for, blocks
from osasim.slotted.recording import Recording
from osasim.slotted.trial import Trial

_SLOTS, _MOST_SLOTS, _MOST_STATES, _MOST_REPLICATIONS = 20_000, 10**6, 10**7, 200
_FIRST_REPLICATION = 2**40  # beyond any that is scored


def fit_to_pilot(scenario: Scenario) -> Problem:
    problem, band, rate = scenario.problem, scenario.band, _pilot_rates(scenario)
    model: Any = problem.model
    idle, own = rate > 0, np.concatenate([np.full(group.size, not group.is_known) for group in band.sensed])
    share, before, after = idle.mean(axis=(0, 1)), idle[:-1], idle[1:]

    def mean(values: Any, where: Any, otherwise: Any) -> Floats:
        count = where.sum(axis=(0, 1))
        return np.where(count > 0, (values * where).sum(axis=(0, 1)) / np.maximum(count, 1), otherwise)

    fitted = {"p01": mean(after, ~before, share), "p11": mean(after, before, share), "start": share}
    seen = Rates(mean(rate, idle, 1.0), np.where(share > 0, rate.max(axis=(0, 1)), 1.0), model.rates.missed)
    model = replace(
        model,
        rates=Rates(*np.where(own, seen, model.rates)),
        **{name: np.where(own, values, getattr(model, name)) for name, values in fitted.items()},
    )
    known = problem.truth()  # type: ignore[misc]
    truth = Truth(np.where(own, share, known.idle_share), known.change_slots, np.where(own, share, known.idle_shares))
    return replace(problem, model=model, truth=lambda: truth)


def _pilot_rates(scenario: Scenario) -> Floats:
    """[slot, replication, channel]"""
    states = max(scenario.band.size, scenario.users.count * scenario.sensing.per_slot)
    slots = min(scenario.slots, _MOST_SLOTS, max(_MOST_STATES // states, 2))
    count = max(min(_SLOTS // slots, _MOST_REPLICATIONS, _MOST_STATES // states // slots), 1)
    bare = scenario.fresh(metrics=[], reward=None)
    group = make_group(bare, bare.problem, PolicyEntry(name="random"), list(range(scenario.users.count)))
    recording, replications = Recording.blank(bare, slots, count), range(_FIRST_REPLICATION, _FIRST_REPLICATION + count)
    words, rows = block_for(bare, count)

    def play(own_code: bool) -> None:
        trial = Trial(
            bare, ListedPolicy("random", [group]), replications, words, rows, recording=recording, own_code=own_code
        )
        for first, last in takewhile(lambda block: block[0] < slots, blocks(bare, replications, words)):
            trial.ledger.block_start[0] = first
            trial.play(first, min(last, slots))

    try:
        play(own_code=True)
    except StoppedError:
        play(own_code=False)
    return recording.rate
