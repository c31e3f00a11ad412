"""Independent channels that each follow a chain of several states, of which sensing reveals only the rate."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from osasim.channels.alias_tables import AliasTables, alias_motion, place_in_row, transition
from osasim.channels.arms import FiniteArms, long_run_law
from osasim.channels.finite import InlineOrFile, transition_matrix
from osasim.channels.group import Chain, Draw, Motion
from osasim.channels.models import Rates
from osasim.channels.stepped import Moving, SteppedChannels
from osasim.compiling import inline
from osasim.compiling.steps import ROW, call
from osasim.errors import InputError
from osasim.schema import Floats, Integers, NonNegative, Probability
from osasim.streams import Role, random_bits

MAX_STATES = 256
HIDDEN_STATES = "the channels have hidden states"


@inline
def _step(tables: AliasTables, cells: tuple[Any, Any, Any, Floats], block_start: Integers, row: int) -> None:
    """The cells are flat, with all the channels of all the replications."""
    (keys, state, drawn, rate), slot = cells, block_start[0] + row
    for cell in range(len(state)):
        drawn[cell] = place_in_row(tables, random_bits(keys[cell], slot))
    for cell in range(len(state)):
        state[cell] = following = transition(tables, 0, state[cell], False, drawn[cell])[0]
        rate[cell] = tables.rewards[following >> tables.shift]


class HiddenMarkovChannels(SteppedChannels):
    model: Literal["hidden-markov"] = "hidden-markov"
    transitions: InlineOrFile[list[list[float]]]
    """P(next state | state), with a row for each state; or the path of a .npy or .csv file; or a sparse table."""
    state_rates: Annotated[list[NonNegative], Field(min_length=1, max_length=MAX_STATES, alias="rates")]
    """What a success pays in each state, in bandwidths. 0 is busy."""
    start: list[Probability] | None = None
    """The probability of each state in the first slot. The default is the stationary distribution."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        states = len(transition_matrix(self.transitions))
        for key, values in (("rates", self.state_rates), ("start", self.start)):
            if values is not None and len(values) != states:
                raise InputError(f"{key} has {len(values)} values for {states} states; give one for each")
        if self.start is not None and abs(sum(self.start) - 1) > 1e-3:
            raise InputError(f"start sums to {sum(self.start):g}; it must sum to 1")
        self.hidden  # noqa: B018
        return self

    @cached_property
    def hidden(self) -> tuple[Floats, Floats, Floats]:
        start = self._long_run[0] if self.start is None else np.divide(self.start, sum(self.start))
        if self.start is None and np.ptp(self._long_run, axis=0).max() > 1e-6:
            raise InputError("some states never reach each other, so there is no unique stationary law; give start")
        return transition_matrix(self.transitions), np.array(self.state_rates), start

    @cached_property
    def _long_run(self) -> Floats:
        """The share of time in each state, from each state."""
        return long_run_law(transition_matrix(self.transitions))

    @cached_property
    def _motion(self) -> Motion:
        """Of an arm that is never played. The start is the row of one more state, which comes before slot 0."""
        transitions, rates, start = self.hidden
        rows, pay = np.pad(np.vstack([transitions, start]), [(0, 0), (0, 1)]), np.append(rates, 0)
        sizes, first = np.array([len(pay)]), np.array([len(rates)])
        return alias_motion(FiniteArms(np.array([[rows] * 2]), np.array([[pay] * 2]), sizes, np.zeros(1, int), first))

    def start_moving(self, draw: Draw, block_start: Integers) -> Moving:
        keys = draw.keys(Role.CHANNEL).T.copy()
        rate, state = np.ones(keys.shape), np.full(keys.size, self._motion.start[0])
        cells = keys.ravel(), state, np.zeros(keys.size, np.uint64), rate.ravel()
        step = call(_step, self._motion.tables, cells, block_start, ROW)
        return Moving(step, rate, np.zeros(keys.shape, np.int64), keys.T)

    @property
    def is_separable(self) -> bool:
        return True

    def chain(self, slot_time: float | None) -> Chain:
        """The long-run frequencies with which idle follows busy, and idle follows idle."""
        transitions, rates, start = self.hidden
        share, idle_next = start @ self._long_run, transitions @ (rates > 0)
        p01, p11 = (
            np.average(idle_next, weights=share * states) if share @ states > 0 else share @ (rates > 0)
            for states in (rates == 0, rates > 0)
        )
        return Chain(*(np.full(self.size, each).clip(0, 1) for each in (p01, p11, start @ (rates > 0))))

    def idle_share(self, slots: int, slot_time: float | None) -> Floats:
        _, rates, start = self.hidden
        return np.full(self.size, start @ self._long_run @ (rates > 0))

    @property
    def rates(self) -> Rates:
        _, rates, start = self.hidden
        usable = rates[rates > 0] if rates.any() else np.ones(1)
        weights = (start @ self._long_run)[rates > 0]
        mean = np.average(usable, weights=weights if weights.any() else None)
        return Rates(*(np.full(self.size, each) for each in (mean, usable.max(), usable.min())))

    @property
    def mismatch(self) -> str:
        return HIDDEN_STATES
