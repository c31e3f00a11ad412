"""A policy's own steps, run on every outcome instead of a sampled one. Each lane is one state of the system.

A state is a row of integers: the bytes of the true beliefs, and of all that the radio remembers.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from osasim.compiling.steps import Call, Program, StoppedError
from osasim.errors import TooLargeError
from osasim.evaluation.state_index import StateIndex, UsesChance
from osasim.evaluation.true_arms import ScalarStates, true_arms
from osasim.policies.radio import NO_CHANNEL, Radio, as_one_user, lane_arrays, take_lanes
from osasim.problem import Problem
from osasim.scenario.listed import UserGroup
from osasim.schema import Floats, Integers
from osasim.sensing.outcome import IDLE, SEEN_BUSY, SEEN_IDLE, SENSED, SENT
from osasim.solvers.arm_step import FAILURE, LOST, SUCCESS, tells_losses, tries_in_turn
from osasim.solvers.budget import require_memory

_MOST_REVEALED = 7
_TRIAL_LANES = 32


class Branches(NamedTuple):
    reward: Floats  # [state] expected in this slot
    chosen: Any  # [pick, state]
    beliefs: Floats  # [channel, state] P(idle), or the arm's state
    parent: Integers  # [branch]
    chance: Floats  # [branch]
    rows: Any  # [branch, column]


class Brancher:
    def __init__(
        self, problem: Problem, group: UserGroup, reads_only_rates: bool = False, most_work: float = np.inf
    ) -> None:
        """`most_work` limits the branches of one slot, times the channels."""
        self._most_work = most_work
        self.problem, self.told, self.policy = problem, group.problem, group.policy
        sensor, policy = problem.sensor, group.policy
        acks_follow = (problem.feedback == "ack" and not problem.uses_one) or (
            problem.perfect_sensing and (sensor.send_if_idle == 1).all() and not problem.uses_one
        )
        pay_follows = reads_only_rates or (acks_follow and problem.markov and not problem.switching_cost)
        if policy.send or (policy.uses_acks and not acks_follow) or (policy.uses_rewards and not pay_follows):
            raise TooLargeError("it goes by more than its observations; osasim run estimates its value")
        # Instances are copied for every branch, which compiled code would not make quicker.
        self.in_python = not policy.compiled or policy.has_instances
        # A policy with no beliefs and a small memory makes a finite chain with the true states, but not with beliefs.
        forgetful = policy.stationary and not (policy.uses_beliefs or policy.learner)
        self.arms = true_arms(problem, reveal=forgetful and problem.channels <= _MOST_REVEALED)
        # A radio's own beliefs never tell a lost transmission from one held back.
        self.beliefs = ScalarStates(replace(self.told, use="all")) if self.told.markov else None
        self._index = StateIndex()
        self._radio = group.radio(0, range(1 if self.in_python else _TRIAL_LANES))
        self._memory = self.policy.memory(self._radio)

    def start(self) -> tuple[Floats, Any]:
        """The chances and rows of the first states."""
        truth = np.repeat(self.arms.start[:, None], len(self._radio.slot), axis=1)
        rows = self._pack(truth, self._radio, self._memory)
        if (rows != rows[0]).any():
            raise UsesChance
        _, chance, truth = self._spread(truth[:, :1], None)
        lanes = np.zeros(len(chance), np.int64)
        return chance, self._pack(truth, take_lanes(self._radio, lanes), take_lanes(self._memory, lanes))

    def branch(self, rows: Any, slot: int) -> Branches:
        truth, radio, memory = self._unpack(rows, slot)
        tuned = radio.chosen.copy()
        self.arms.inform(radio, truth, self.told)
        self._run(self.policy.choosing(radio, memory), radio)
        if (radio.chosen >= self.problem.channels).any():
            raise TooLargeError("it is silent in some slots; osasim run estimates its value")
        chosen = radio.chosen.astype(np.int64)
        switches = ((tuned[0] != NO_CHANNEL) & (chosen[:, None] != tuned).all(axis=1)).sum(axis=0)
        ranked = self.arms.in_turn(chosen)
        reward, laws = self.arms.sense(truth, np.take_along_axis(chosen, ranked, 0))

        parent, chance, seen = self._observations(laws)
        seen, picked = np.take_along_axis(seen, ranked.argsort(axis=0)[:, parent], 0), chosen[:, parent]
        beliefs = self.arms.summary(truth)
        source, odds, truth = self._spread(self.arms.moved(truth[:, parent], picked, seen), picked)
        parent, chance, seen, picked = parent[source], chance[source] * odds, seen[:, source], picked[:, source]

        radio, memory = as_one_user(take_lanes(radio, parent)), self._take_memory(memory, parent)
        lost = (seen == LOST) & tells_losses(self.problem)
        heard = np.where(lost, FAILURE, seen).clip(max=SUCCESS)
        radio.outcome[:] = np.array([SENSED, SEEN_BUSY, SEEN_IDLE & ~IDLE])[heard] | lost * SENT
        if self.policy.uses_beliefs:
            radio.belief[:] = self.beliefs.moved(radio.belief, picked, heard) if self.beliefs else truth
            self.arms.inform(radio, truth, self.told)
        if self.policy.uses_rewards:
            radio.rate[:] = self.arms.rates(picked, seen)
            radio.reward[:] = radio.rate * self.problem.model.bandwidth[picked]  # type: ignore[attr-defined]
        self._run(self.policy.calls(self.policy.learn, radio, memory), radio)
        reward = reward - self.problem.switching_cost * switches
        return Branches(reward, chosen, beliefs, parent, chance, self._pack(truth, radio, memory))

    def _run(self, calls: list[Call], radio: Radio) -> None:
        try:
            Program(calls, own_code=not self.in_python).stages[0](0, 1)
        except StoppedError:  # Only a score function is compiled here, and scoring again changes nothing.
            Program(calls, own_code=False).stages[0](0, 1)
        if radio.draws.any():
            raise UsesChance

    def _observations(self, laws: Floats) -> tuple[Integers, Floats, Integers]:
        """Every possible pattern of observations: its state, its chance, and the observations as [pick, pattern]."""
        parent, chance = np.arange(laws.shape[1]), np.ones(laws.shape[1])
        seen = np.zeros((0, len(parent)), np.int64)
        for law in laws:
            passed_over: Any = tries_in_turn(self.problem) & (seen > FAILURE).any(axis=0)
            source, observation, odds = self._outcomes(
                np.column_stack([passed_over, law[parent] * ~passed_over[:, None]])
            )
            parent, chance, seen = parent[source], chance[source] * odds, np.vstack([seen[:, source], observation])
        return parent, chance, seen

    def _spread(self, truth: Floats, chosen: Integers | None) -> tuple[Integers, Floats, Floats]:
        """Branch on the next state of every arm, where that is what a lane holds. Nothing is chosen at the start."""
        parent, chance = np.arange(truth.shape[1]), np.ones(truth.shape[1])
        for channel in range(self.problem.channels):
            played = None if chosen is None else (chosen == channel).any(axis=0)[parent]
            if (law := self.arms.next_state(channel, truth[channel], played)) is None:
                break
            source, state, odds = self._outcomes(law)
            parent, chance, truth = parent[source], chance[source] * odds, truth[:, source]
            truth[channel] = state
        return parent, chance, truth

    def _outcomes(self, law: Floats) -> tuple[Integers, Integers, Floats]:
        source, outcome = np.nonzero(law > 0)
        if len(source) * self.problem.channels > self._most_work:
            raise TooLargeError("its states multiply too fast")
        require_memory(len(source) * self.problem.channels * 200)
        return source, outcome, law[source, outcome]

    def _take_memory(self, memory: Any, lanes: Integers) -> Any:
        taken = take_lanes(memory, lanes)
        for array in lane_arrays(taken):
            if array.dtype == object:
                array[:] = self._index.copies(self._index.numbers(array))
        return taken

    def _arrays(self, truth: Floats, radio: Radio, memory: Any) -> Iterator[Any]:
        yield from (truth, radio.belief, radio.chosen, radio.outcome, *lane_arrays(memory))

    def _pack(self, truth: Floats, radio: Radio, memory: Any) -> Any:
        lanes, parts = truth.shape[1], []
        for array in self._arrays(truth, radio, memory):
            numbers = self._index.numbers(array) if array.dtype == object else array
            parts.append(numbers.reshape(-1, lanes).T.copy().view(np.uint8))
        padding = np.zeros((lanes, -sum(part.shape[1] for part in parts) % 4), np.uint8)
        return np.hstack([*parts, padding]).view(np.int32)

    def _unpack(self, rows: Any, slot: int) -> tuple[Floats, Radio, Any]:
        lanes, octets, taken = np.zeros(len(rows), np.int64), rows.view(np.uint8), 0
        radio, memory = take_lanes(self._radio, lanes), take_lanes(self._memory, lanes)
        truth = np.empty((len(self.arms.start), len(rows)))
        for array in self._arrays(truth, radio, memory):
            stored = np.dtype(np.int32) if array.dtype == object else array.dtype
            width = array.size // len(rows) * stored.itemsize
            numbers = octets[:, taken : (taken := taken + width)].copy().view(stored).T.reshape(array.shape)
            array[:] = self._index.copies(numbers) if array.dtype == object else numbers
        radio.slot[:] = slot
        return truth, as_one_user(radio), memory
