"""Points of a sweep that differ only in their Markov chains, side by side in one batch of lanes.

The batch is one trial whose replications are those of the first point, then those of the second, and so on.
"""

import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from osasim.channels.arms import AffineArms
from osasim.channels.chain_sampler import Regime, markov_occupancy
from osasim.channels.markov import MarkovChannels
from osasim.metrics.scores import Scores
from osasim.scenario import Scenario
from osasim.scenario.listed import ListedPolicy
from osasim.scenario.ranges import can_be_busy
from osasim.schema import Table
from osasim.slotted.lanes import block_for, blocks_of
from osasim.slotted.trial import Trial
from osasim.streams import Role, stream_keys

_OTHER_KEYS = [name for name in Scenario.model_fields if name not in ("channels", "sweep", "figure")]


def likeness(scenario: Scenario) -> Any:
    """What points must agree on to share a batch, or None. A table that is not swept is one object at all of them."""
    plain = all(type(group) is MarkovChannels and not group.changes for group in scenario.channels)
    if not plain or scenario.needs_network or scenario.reward or scenario.own_metrics or scenario.users.come_and_go:
        return None
    values = map(vars(scenario).get, _OTHER_KEYS)
    keys = [id(value) if isinstance(value, Table | list) and value else value for value in values]
    return *keys, scenario.problem.model.bandwidth.tobytes(), can_be_busy(scenario)  # type: ignore[attr-defined]


def shared_steps(listed: ListedPolicy) -> Any:
    """The same for a policy, which must then be the same whatever the chains are."""
    for policy, problem, *_ in listed.groups:
        if not (policy.learner or policy.chain_free) or policy.is_open or problem.misinformed:
            return None
    return tuple(
        (policy.choose, policy.learn, policy.plans and pickle.dumps(policy.plan)) for policy, *_ in listed.groups
    )


def run_points(
    scenarios: Sequence[Scenario], policies: Sequence[ListedPolicy], replications: range
) -> list[list[Scores]]:
    """For each policy, the scores at each point."""
    first, count = scenarios[0], len(replications)
    # [field, channel, point]
    arms = np.array([scenario.problem.arms for scenario in scenarios]).transpose(1, 2, 0)
    by_lane = AffineArms(*np.tile(arms.repeat(count, axis=2), first.users.count))
    numbers: Any = np.tile(replications, len(scenarios))
    words, rows = block_for(first, len(numbers))
    trials = [Trial(first, listed, numbers, words, rows, arms=by_lane) for listed in policies]
    # To the sampler, a channel at each point is a channel of its own.
    p01, p11, start = (each.ravel() for each in arms[:3])
    keys = stream_keys(first.seed, Role.CHANNEL, range(first.band.size), replications).repeat(len(scenarios), axis=0)
    fill = markov_occupancy([Regime(0, start, start), Regime(1, p01, p11)], keys)
    for start, stop in blocks_of(fill, first.slots, words.reshape(len(words), -1, count)):
        for trial in trials:
            trial.ledger.block_start[0] = start
            trial.play(start, stop)
            trial.meters.add(trial.ledger, stop - start)
    parts = [slice(point * count, (point + 1) * count) for point in range(len(scenarios))]
    return [list(map(trial.scores().some, parts)) for trial in trials]
