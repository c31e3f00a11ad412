"""Points of a sweep that differ only in their Markov chains, side by side in one batch of lanes.

The batch is one trial whose replications are those of the first point, then those of the second, and so on.
"""

import pickle
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from osasim.channels.arms import AffineArms, markov_arms
from osasim.channels.chain_sampler import Regime, markov_occupancy
from osasim.channels.group import Chain
from osasim.metrics.scores import Scores
from osasim.scenario import Scenario
from osasim.scenario.listed import ListedPolicy
from osasim.slotted.lanes import block_for, blocks_of
from osasim.slotted.trial import Trial
from osasim.streams import Role, stream_keys


def shared_steps(scenario: Scenario, listed: ListedPolicy) -> Hashable:
    """What a policy must have in common at the points of a batch, or None if it cannot be part of one."""
    for policy, problem, *_ in listed.groups:
        if not (policy.learner or policy.chain_free) or policy.is_open or problem is not scenario.problem:
            return None
    return tuple(
        (policy.choose, policy.learn, policy.note, policy.plans and pickle.dumps(policy.plan))
        for policy, *_ in listed.groups
    )


def run_points(
    scenario: Scenario, chains: Chain, policies: Sequence[ListedPolicy], replications: range
) -> list[Scores]:
    """`chains` are by [channel, point], and take the place of the scenario's own."""
    (channels, points), count = chains.start.shape, len(replications)
    p01, p11, start = (each.ravel() for each in chains)
    bandwidth = scenario.problem.model.arms.reward_slope.repeat(points)
    arms = np.reshape(markov_arms(p01, p11, bandwidth, start), (-1, channels, points))
    by_lane = AffineArms(*np.tile(arms, scenario.users.count).repeat(count, axis=2))
    numbers: Any = np.tile(replications, points)
    words, rows = block_for(scenario, len(numbers))
    trials = [Trial(scenario, listed, numbers, words, rows, arms=by_lane) for listed in policies]
    # To the sampler, a channel at each point is a channel of its own.
    keys = stream_keys(scenario.seed, Role.CHANNEL, range(channels), replications).repeat(points, axis=0)
    fill = markov_occupancy([Regime(0, start, start), Regime(1, p01, p11)], keys)
    for first, last in blocks_of(fill, scenario.slots, words.reshape(len(words), -1, count)):
        for trial in trials:
            trial.ledger.block_start[0] = first
            trial.play(first, last)
            trial.meters.add(trial.ledger, last - first)
    return [trial.scores() for trial in trials]
