"""A policy's own steps, run on every outcome instead of a sampled one. Each lane is one state of the system.

A state is a row of integers: the bytes of the true beliefs, and of all that the radio remembers.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from osasim.channels.arms import FiniteArms
from osasim.compiling.steps import Call, Program, StoppedError
from osasim.errors import TooLargeError
from osasim.evaluation.state_index import StateIndex, UsesChance
from osasim.policies.radio import NO_CHANNEL, Radio, lane_arrays, take_lanes
from osasim.problem import Problem
from osasim.scenario.listed import UserGroup
from osasim.schema import Floats, Integers
from osasim.sensing.outcome import IDLE, SEEN_BUSY, SEEN_IDLE
from osasim.solvers.arm_step import FAILURE, SUCCESS, drifted, step
from osasim.solvers.budget import require_memory

_MOST_REVEALED = 7
_TRIAL_LANES = 32


class Branches(NamedTuple):
    reward: Floats  # [state] expected in this slot
    chosen: Any  # [pick, state]
    parent: Integers  # [branch]
    chance: Floats  # [branch]
    rows: Any  # [branch, column]


class Brancher:
    def __init__(self, problem: Problem, group: UserGroup) -> None:
        self.problem, self.told, self.policy = problem, group.problem, group.policy
        sensor, policy = problem.sensor, group.policy
        acks_follow = problem.feedback == "ack" or (
            problem.perfect_sensing and (sensor.send_if_idle == 1).all() and not problem.uses_one
        )
        pay_follows = acks_follow and problem.markov and not problem.switching_cost
        if policy.send or (policy.uses_acks and not acks_follow) or (policy.uses_rewards and not pay_follows):
            raise TooLargeError("it goes by more than its observations; osasim run estimates its value")
        # Instances are copied for every branch, which compiled code would not make quicker.
        self.in_python = not policy.compiled or policy.has_instances
        # A policy with no beliefs and a small memory makes a finite chain with the true states, but not with beliefs.
        forgetful = policy.stationary and not (policy.uses_beliefs or policy.learner)
        self._reveals = forgetful and problem.markov and problem.channels <= _MOST_REVEALED
        self._index = StateIndex()
        self._radio = group.radio(0, range(1 if self.in_python else _TRIAL_LANES))
        self._memory = self.policy.memory(self._radio)

    def start(self) -> tuple[Floats, Any]:
        """The chances and rows of the first states."""
        truth = np.repeat(self.problem.arms.start[:, None], len(self._radio.slot), axis=1)
        rows = self._pack(truth, self._radio, self._memory)
        if (rows != rows[0]).any():
            raise UsesChance
        _, chance, truth = self._spread(truth[:, :1], np.zeros((self.problem.channels, 1), bool), first=True)
        lanes = np.zeros(len(chance), np.int64)
        return chance, self._pack(truth, take_lanes(self._radio, lanes), take_lanes(self._memory, lanes))

    def branch(self, rows: Any, slot: int) -> Branches:
        truth, radio, memory = self._unpack(rows, slot)
        tuned = radio.chosen.copy()
        self._run(self.policy.choosing(radio, memory), radio)
        if (radio.chosen >= len(truth)).any():
            raise TooLargeError("it is silent in some slots; osasim run estimates its value")
        chosen = radio.chosen.astype(np.int64)
        switches = ((tuned[0] != NO_CHANNEL) & (chosen[:, None] != tuned).all(axis=1)).sum(axis=0)
        reward = self._reward(truth, chosen) - self.problem.switching_cost * switches

        parent, chance, good = self._hear(truth, chosen)
        played = np.zeros((len(truth), len(parent)), bool)
        np.put_along_axis(played, chosen[:, parent], True, axis=0)
        source, odds, truth = self._spread(_moved(self.problem, truth[:, parent], chosen[:, parent], good), played)
        parent, chance, good = parent[source], chance[source] * odds, good[:, source]

        radio, memory = take_lanes(radio, parent), self._take_memory(memory, parent)
        radio = radio._replace(model=radio.model._replace(replications=len(parent)))
        radio.outcome[:] = np.where(good, SEEN_IDLE, SEEN_BUSY) & ~IDLE
        if self.policy.uses_beliefs:
            radio.belief[:] = _moved(self.told, radio.belief, chosen[:, parent], good) if self.told.markov else truth
        if self.policy.uses_rewards:
            radio.rate[:], radio.reward[:] = good, good * self.problem.model.arms.reward_slope[chosen[:, parent]]
        self._run(self.policy.calls(self.policy.learn, radio, memory), radio)
        return Branches(reward, chosen, parent, chance, self._pack(truth, radio, memory))

    def _run(self, calls: list[Call], radio: Radio) -> None:
        try:
            Program(calls, own_code=not self.in_python).stages[0](0, 1)
        except StoppedError:  # Only a score function is compiled here, and scoring again changes nothing.
            Program(calls, own_code=False).stages[0](0, 1)
        if radio.draws.any():
            raise UsesChance

    def _reward(self, truth: Floats, chosen: Integers) -> Floats:
        arms, states = self.problem.arms, np.take_along_axis(truth, chosen, axis=0)
        if isinstance(arms, FiniteArms):
            resting = arms.rewards[arms.kind[:, None], 0, truth.astype(int)].sum(axis=0)
            return resting + np.diff(arms.rewards[arms.kind[chosen], :, states.astype(int)])[..., 0].sum(axis=0)
        widest_first = np.lexsort((chosen, -arms.reward_slope[chosen]), axis=0)
        look = step(
            self.problem, np.take_along_axis(chosen, widest_first, 0), np.take_along_axis(states, widest_first, 0)
        )
        return look.earning[0] + (look.earning[1:] * np.cumprod(1 - look.sends[:-1], axis=0)).sum(axis=0)

    def _hear(self, truth: Floats, chosen: Integers) -> tuple[Integers, Floats, Any]:
        """Every possible pattern of observations: its state, its chance, and [pick, pattern] which is a success."""
        parent, chance = np.arange(truth.shape[1]), np.ones(truth.shape[1])
        if isinstance(self.problem.arms, FiniteArms):
            return parent, chance, np.zeros(chosen.shape, bool)
        good = np.zeros((0, len(parent)), bool)
        for if_good in step(self.problem, chosen, np.take_along_axis(truth, chosen, axis=0)).success:
            source, observation, odds = self._outcomes(np.column_stack([1 - if_good, if_good])[parent])
            parent, chance, good = parent[source], chance[source] * odds, np.vstack([good[:, source], observation == 1])
        return parent, chance, good

    def _spread(self, truth: Floats, played: Any, first: bool = False) -> tuple[Integers, Floats, Floats]:
        """Branch on the next state of every arm, where that is what a lane holds."""
        arms, parent, chance = self.problem.arms, np.arange(truth.shape[1]), np.ones(truth.shape[1])
        for channel in range(len(truth) if self._reveals or (isinstance(arms, FiniteArms) and not first) else 0):
            if isinstance(arms, FiniteArms):
                law = arms.transitions[arms.kind[channel], played[channel, parent] * 1, truth[channel].astype(int)]
            else:
                law = np.column_stack([1 - truth[channel], truth[channel]])
            source, state, odds = self._outcomes(law)
            parent, chance, truth = parent[source], chance[source] * odds, truth[:, source]
            truth[channel] = state
        return parent, chance, truth

    def _outcomes(self, law: Floats) -> tuple[Integers, Integers, Floats]:
        source, outcome = np.nonzero(law > 0)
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
        truth = np.empty_like(radio.belief)
        for array in self._arrays(truth, radio, memory):
            stored = np.dtype(np.int32) if array.dtype == object else array.dtype
            width = array.size // len(rows) * stored.itemsize
            numbers = octets[:, taken : (taken := taken + width)].copy().view(stored).T.reshape(array.shape)
            array[:] = self._index.copies(numbers) if array.dtype == object else numbers
        radio.slot[:] = slot
        return truth, radio._replace(model=radio.model._replace(replications=len(rows))), memory


def _moved(problem: Problem, beliefs: Floats, chosen: Integers, success: Any) -> Floats:
    """The beliefs in the next slot. Finite arms are left for `_spread`."""
    if isinstance(problem.arms, FiniteArms):
        return beliefs
    moved = drifted(problem, np.arange(len(beliefs))[:, None], beliefs)
    after = step(problem, chosen, np.take_along_axis(beliefs, chosen, axis=0)).after
    np.put_along_axis(moved, chosen, np.where(success, after[SUCCESS], after[FAILURE]), axis=0)
    return moved
