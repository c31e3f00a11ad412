"""The slotted engine, one slot at a time, with the choices made outside it."""

import secrets
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from gymnasium import spaces

from osasim.channels.arms import FiniteArms, arm_of
from osasim.compiling import bind, inline
from osasim.engines.ledger import Ledger
from osasim.engines.lineup import Contender, Team
from osasim.engines.metrics import Switches
from osasim.engines.slot import State, Steps
from osasim.engines.slotted import block_for, blocks
from osasim.engines.trial import Trial
from osasim.envs.agents import Interface, Observation
from osasim.errors import InputError
from osasim.policies.policy import learn_nothing
from osasim.scenario.loading import Source, load
from osasim.schema import Floats


class Episodes:
    """An episode is a replication, so an agent meets the very histories that `osasim run` gives that seed.

    Observations and rewards have a row for each lane: all the copies of user 0, then those of user 1.
    """

    def __init__(self, source: Source, copies: int, observation: Observation, history: int) -> None:
        self.scenario, self.copies = load(source), copies
        if self.scenario.sweep or self.scenario.needs_network:
            raise InputError(
                "an environment is one scenario in slotted time: it takes no sweep, on-off channels, traffic or MAC"
            )
        problem = self.scenario.problem
        self.interface = Interface(problem, observation, history)
        team = Team(self.interface.policy(learn_nothing, compiled=True), problem, list(range(problem.users)), False)
        self._contender = Contender("agent", [team])
        self._replications: range | None = None
        self.slot = self.scenario.slots

    def action_space(self) -> spaces.Discrete:
        return spaces.Discrete(len(self.interface.actions))

    def observation_space(self) -> spaces.Box:
        arms = self.scenario.problem.arms
        if self.interface.remembers:
            low, high = -1.0, 1.0
        elif self.scenario.problem.markov:
            low, high = 0.0, 1.0
        elif isinstance(arms, FiniteArms):
            low, high = 0.0, arms.states.max()
        else:
            tau = self.scenario.problem.laws.drift
            outside = [tau(arm_of(arms, channel), start) for channel, start in enumerate(arms.start)]
            states = np.concatenate([arms.s_min, arms.s_max, arms.start, outside])
            low, high = states.min(), states.max()
        return spaces.Box(np.float32(low), np.float32(high), self.interface.shape, np.float32)

    @property
    def over(self) -> bool:
        return self.slot == self.scenario.slots

    def reset(self, seed: int | None) -> Any:
        """A seed starts again from its replication 0; without one, the next replications follow.

        An environment that was never given a seed draws one, so that no two meet the same histories.
        """
        first = self._replications.stop if seed is None and self._replications else 0
        if not first:
            self.scenario = self.scenario.replace({"seed": secrets.randbits(63) if seed is None else int(seed)})
        self._replications, self.slot = range(first, first + self.copies), 0
        self._begin(self._replications)
        return self._observe()

    def _begin(self, replications: range) -> None:
        self._block = (0, 0)
        words, rows = block_for(self.scenario, self.copies)
        self._trial = Trial(self.scenario, self._contender, replications, words, rows)
        self._blocks = blocks(self.scenario, replications, words)
        self._switches = Switches(self.scenario, self.copies)
        self._play = bind(_whole_slot(self._trial.steps), self._trial.state)

    def __getstate__(self) -> dict[str, Any]:
        """Without compiled code and the source of the histories, which are made again."""
        kept = {name: value for name, value in vars(self).items() if name not in ("_trial", "_blocks", "_play")}
        return kept | {"state": self._trial.state if self._replications else None}

    def __setstate__(self, kept: dict[str, Any]) -> None:
        state = kept.pop("state")
        vars(self).update(kept)
        if self._replications:
            self._begin(self._replications)
            while self._block != kept["_block"]:
                self._block = next(self._blocks)
            self._switches = kept["_switches"]
            for array, saved in zip(_arrays(self._trial.state), _arrays(state), strict=True):
                if array.flags.writeable:
                    array[...] = saved

    def step(self, actions: Any) -> tuple[Any, Floats]:
        if self.over:
            raise InputError("no episode is under way; call reset")
        state = self._trial.state
        self.interface.act(state.agents[0].radio, actions)
        if self.slot == self._block[1]:
            self._block = next(self._blocks)
            state.ledger.block_start[0] = self.slot
        row = self.slot - self._block[0]
        self._play(row)
        if self.scenario.sensing.switching_cost:
            chosen, outcome, reward = (each[row : row + 1] for each in state.ledger[:3])
            self._switches.add(Ledger(chosen, outcome, reward, np.array([self.slot])))
        self.slot += 1
        return self._observe(), state.ledger.reward[row].copy()

    @property
    def present(self) -> Any:
        return self._trial.state.agents[0].radio.present

    def _observe(self) -> Any:
        if self.slot in self._trial.turnovers:
            self._trial.seat_users(self.slot)
        agent = self._trial.state.agents[0]
        return self.interface.observe(agent.radio, agent.memory)


def _arrays(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return [array for part in value for array in _arrays(part)]
    return [value] if isinstance(value, np.ndarray) else []


@cache
def _whole_slot(steps: Steps) -> Callable[[State, int], None]:
    decide, resolve, absorb = steps

    @inline
    def play(state: State, row: int) -> None:
        decide(state, row)
        resolve(state, row)
        absorb(state, row)

    return play
