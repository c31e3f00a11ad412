"""One listed policy playing some replications. Every engine plays these same steps, in this order:

1. decide: the band moves, and each policy chooses its channels.
2. resolve: radios sense and send, and the world says what came of it.
3. update: each radio hears its outcome, moves its beliefs on and learns; then the metrics read the slot.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from osasim.channels.arms import AffineArms
from osasim.channels.group import Words
from osasim.compiling.steps import Program
from osasim.metrics.scores import Scores
from osasim.policies.cutoffs import MOST_RANKS_BY_INSERTION
from osasim.policies.policy import Policy
from osasim.policies.radio import NO_CHANNEL, lane_arrays
from osasim.scenario import Scenario
from osasim.scenario.listed import ListedPolicy, UserGroup
from osasim.slotted.ledger import Ledger
from osasim.slotted.meters import Meters
from osasim.slotted.observed import make_observed
from osasim.slotted.own_metrics import OwnMetrics
from osasim.slotted.radios import Radios
from osasim.slotted.recording import Recording
from osasim.slotted.rewards import rewards
from osasim.slotted.spectrum import make_spectrum
from osasim.slotted.world import Needs
from osasim.streams import Role, Streams

_MANY_LOOKS, _FEW_LANES = 5 * 10**5, 8
"""In so few replications, with so many looks in all, the steps are compiled for that very number and joined."""
_SMALL_JOB = 10**7


def is_large(scenario: Scenario, gain: int = 1) -> bool:
    """A small job is better off with the steps that others have compiled. The numbers are the same either way.

    `gain` is how many times more than usual is to be had from new ones. A few lanes cost as much as a vector of them.
    """
    lanes = max(scenario.replications * scenario.users.count, _FEW_LANES)
    return gain * scenario.slots * lanes * (scenario.band.size + 16) > _SMALL_JOB


def _quickened(scenario: Scenario, group: UserGroup) -> UserGroup:
    worth_it = group.policy.quicker and is_large(scenario, group.policy.quicker_by)
    return group._replace(policy=(worth_it and group.policy.quicker()) or group.policy)  # type: ignore[misc]


def _order(scenario: Scenario, policies: list[Policy], replications: int) -> str:
    """Of the [channel, lane] arrays: see `osasim.policies.cells`."""
    channels, lanes = scenario.band.size, replications * scenario.users.count
    few_picks = scenario.problem.per_slot * scenario.users.count <= MOST_RANKS_BY_INSERTION
    across = channels >= (12 if lanes < 16 else 256 if lanes >= 64 and few_picks else 64)
    able = all(policy.any_order for policy in policies)
    return "F" if across and able and is_large(scenario, 10 if lanes < 16 else 1) else "C"


def _changeable(value: Any, seen: set[int]) -> Iterator[Any]:
    """The arrays in nested tuples, each once."""
    if id(value) not in seen:
        seen.add(id(value))
        if isinstance(value, tuple):
            for part in value:
                yield from _changeable(part, seen)
        elif isinstance(value, np.ndarray) and value.flags.writeable:
            yield value


class Trial:
    """`words` is the occupancy that the engine keeps filled, and `rows` the slots in one of its blocks.

    Without `own_code`, users' code runs in Python. With `split`, the first step is a stage of its own. `brief` says
    that slots will be played one at a time. With `sparse`, it draws the occupancy itself, into a single word.
    `arms` are by [channel, lane], where lanes have chains of their own.
    """

    def __init__(
        self,
        scenario: Scenario,
        listed: ListedPolicy,
        replications: range,
        words: Words,
        rows: int,
        *,
        recording: Recording | None = None,
        own_code: bool = True,
        split: bool = False,
        brief: bool = False,
        sparse: bool = False,
        arms: AffineArms | None = None,
    ) -> None:
        self.scenario, self.listed, self.recording = scenario, listed, recording
        self._own_code, self._split, self._brief = own_code, split, brief or split
        groups = [_quickened(scenario, group) for group in listed.groups]
        problem, policies, count = scenario.problem, [group.policy for group in groups], len(replications)
        order = _order(scenario, policies, count)
        whole = recording is not None and len(recording.reward) == scenario.slots
        needs = Needs(
            silence=problem.come_and_go or any(policy.may_be_silent for policy in policies),
            rewards=whole
            or problem.real_valued
            or problem.uses_one
            or bool(scenario.reward)
            or any(each.uses_rewards for each in policies),
            contention=problem.users > 1 and not (policies[0].stationary and listed.keeps_users_apart(scenario)),
            rates=any(entry.is_own for entry in scenario.metrics) or (recording is not None and not problem.markov),
        )
        self.ledger = ledger = Ledger.blank(rows, problem.per_slot, problem.users, count, bool(scenario.reward))
        self._streams, self._words = Streams(scenario.seed, replications), words
        world = (make_spectrum if problem.markov else make_observed)(
            scenario, self._streams, words, ledger, needs._replace(sparse=sparse, order=order, arms=arms)
        )
        radios = [group.radio(scenario.seed, replications, order=order) for group in groups]
        for radio in radios:
            self._streams.keep(radio.key.reshape(-1, count), Role.POLICY, radio.model.members)
        for radio in radios if arms else ():
            radio.belief[:] = arms.start[:, : len(radio.slot)]  # type: ignore[union-attr]
        self.radios = [Radios(*each, each[0].policy.memory(each[1])) for each in zip(groups, radios, strict=True)]
        self._own_metrics = OwnMetrics(scenario, count, world.rate, ledger)
        choose, send, learn = (
            [each for radios in self.radios for each in step(radios, scenario, world, ledger)]
            for step in (Radios.choose, Radios.send, Radios.learn)
        )
        self.decide = [*world.begin, *choose]
        self.act = [*world.sense, *send, *world.resolve, *rewards(scenario, ledger), *learn, *self._own_metrics.calls]
        self.act += [recording.call(words, world.rate, ledger)] if recording else []
        self.rate = world.rate
        self._joins, self._leaves = scenario.users.stays()
        self.turnovers = {0, *self._joins.tolist(), *self._leaves.tolist()} if problem.come_and_go else set()
        """The slots before which `seat_users` must be called."""

    @cached_property
    def program(self) -> Program:
        count, (picks, lanes) = self.ledger.replications, self.ledger.rate.shape
        # The last few of many replications are seldom worth it.
        looks = self.scenario.slots * picks * lanes / (1 if self.scenario.replications <= _FEW_LANES else 16)
        few = count <= _FEW_LANES and lanes <= 4 * _FEW_LANES and looks > _MANY_LOOKS
        lone = (1, count, lanes) if few else ()
        stages = (self.decide, self.act) if self._split else (self.decide + self.act,)
        return Program(*stages, lone=lone, own_code=self._own_code, brief=self._brief)

    @cached_property
    def meters(self) -> Meters:
        return Meters(self.scenario, self.ledger.replications)

    def keep_start(self) -> None:
        """Allow `restart`. It must not have played yet, nor hold any of a user's objects."""
        ledger = self.ledger
        spared = [self._words, ledger.chosen, ledger.outcome, ledger.throughput, ledger.reward]
        for (policy, *_), radio, memory in self.radios:
            spared += [policy.plan, memory, radio.model, radio.score]
            spared += [] if policy.uses_beliefs or policy.oracle else [radio.belief, radio.quality]
        given = tuple(each.arguments for each in self.decide + self.act)
        self._start = [(array, array.copy("K")) for array in _changeable(given, set(map(id, spared)))]

    def restart(self, replications: range) -> None:
        """For as many others. It is much quicker than a new trial, whose memory would be cold."""
        for array, start in self._start:
            array[...] = start
        self._streams.move_to(replications)
        for (policy, *_), radio, memory in self.radios:
            policy.forget(radio, memory)

    def play(self, first: int, last: int) -> None:
        """Play a range of slots within the ledger's block."""
        block_start, (play,) = int(self.ledger.block_start[0]), self.program.stages
        for start, stop in self._stretches(first, last):
            play(start - block_start, stop - block_start)

    def _stretches(self, first: int, last: int) -> Iterator[tuple[int, int]]:
        cuts = sorted(slot for slot in self.turnovers if first < slot < last)
        for start, stop in pairwise([first, *cuts, last]):
            if start in self.turnovers:
                self.seat_users(start)
            yield start, stop

    def seat_users(self, slot: int) -> None:
        """An absent user's policy may run on unheard, and starts afresh when the user joins."""
        present = (self._joins <= slot) & (slot < self._leaves)
        self.ledger.present.reshape(len(present), -1)[:] = present[:, None]
        for (policy, *_), radio, memory in self.radios:
            radio.present[:] = present[radio.user]
            joining = np.flatnonzero(self._joins[radio.user] == slot)
            radio.chosen[:, joining] = NO_CHANNEL
            if slot and len(joining) and not policy.central:
                radio.slot[joining] = radio.outcome[:, joining] = 0
                fresh = () if policy.has_instances else lane_arrays(policy.memory(radio))
                for array, start in zip(lane_arrays(memory), fresh, strict=False):
                    array[..., joining] = start[..., joining]

    def scores(self) -> Scores:
        if self._own_metrics.instances:
            self.program.copy_back()
        samples, totals, rewards = self.meters.results()
        return Scores(
            samples | self._own_metrics.samples(), totals, rewards, tuple(self.program.notes), self.program.in_python
        )
