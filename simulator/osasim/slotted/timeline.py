"""The first slots of replication 0, for the timeline figure."""

from typing import Any

import numpy as np

from osasim.compiling.steps import Program
from osasim.policies.beliefs import belief_updates
from osasim.scenario import Scenario
from osasim.scenario.listed import ListedPolicy
from osasim.schema import Floats
from osasim.sensing.outcome import ACKED, OBSERVED, SENSED, seen_rate
from osasim.slotted.recording import Recording

_SLOTS, _CHANNELS, _POLICIES = 40, 10, 12
_MOST_STATES = 10_000


def watchers(scenario: Scenario, policies: list[ListedPolicy]) -> list[Recording | None]:
    shown = policies[:_POLICIES] if scenario.band.size * scenario.users.count <= _MOST_STATES else []
    return [None if listed.needs_network(scenario) else Recording.blank(scenario, _SLOTS, 1) for listed in shown]


def table(scenario: Scenario, listed: ListedPolicy, recording: Recording) -> dict[str, Any]:
    """The beliefs are those of user 0, and the choices those of all users."""
    chosen, outcome, rate = recording.chosen[:, 0], recording.outcome[:, 0], recording.rate[:, 0]
    choice = np.full(rate.shape, "", dtype=object)
    for name, flag in (("failure", SENSED), ("success", ACKED)):
        looks = np.nonzero(outcome & flag)
        choice[looks[0], chosen[looks]] = name
    busiest = np.sort(np.argsort(-(choice != "").sum(axis=0), kind="stable")[:_CHANNELS])
    slot, channel = (each.ravel() for each in np.meshgrid(range(len(rate)), busiest, indexing="ij"))
    return {
        "policy": np.full(len(slot), listed.label, object),
        "slot": slot,
        "channel": channel,
        "idle": np.where(scenario.problem.markov, rate[slot, channel] > 0, np.nan),
        "belief": beliefs(scenario, listed, recording)[slot, channel],
        "choice": choice[slot, channel],
    }


def beliefs(scenario: Scenario, listed: ListedPolicy, recording: Recording) -> Floats:
    """[slot, channel] what user 0 believed when it chose, or would have if its policy kept beliefs."""
    group, rate = listed.groups[0], recording.rate[:, 0]
    if not scenario.problem.markov or group.policy.oracle:
        return (rate > 0).astype(float) if group.policy.oracle else rate
    radio, believed = group.radio(scenario.seed, range(1), [0]), np.zeros_like(rate)
    rates = group.problem.model.rates  # type: ignore[attr-defined]
    # The run itself has most likely compiled that step already.
    certain = group.problem.perfect_sensing and group.problem.users == 1 and (recording.outcome & OBSERVED).all()
    (update,) = Program(belief_updates(group.problem, radio, bool(certain))).stages
    for slot, (chosen, outcome) in enumerate(zip(recording.chosen[:, 0, 0], recording.outcome[:, 0, 0], strict=True)):
        believed[slot], radio.chosen[:, 0], radio.outcome[:, 0] = radio.belief[:, 0], chosen, outcome
        if rates:
            radio.rate[:, 0] = [*map(seen_rate, outcome, rate[slot, chosen], rates.missed[chosen])]
        update(0, 1)
    return believed
