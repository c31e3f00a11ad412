"""What a policy is, and what it declares of itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from osasim.compiling.steps import Call, holds_own_code
from osasim.policies.radio import Radio, lane_arrays
from osasim.policies.ranking import choosing
from osasim.problem import Problem
from osasim.schema import Floats
from osasim.solvers.budget import Budget
from osasim.solvers.horizon import Evaluation, Horizon

Step = Callable[[Radio, Any, Any], None]
"""An `inline` function of (radio, plan, memory) that works on all lanes."""


def no_memory(radio: Radio) -> tuple[()]:
    return ()


def wipe(memory: Any) -> None:
    """The `reset` of a memory that starts as zeros."""
    for array in lane_arrays(memory):
        array.fill(0)


@dataclass(frozen=True, eq=False)
class Policy:
    """A rule, made ready for one problem.

    Each step is compiled once. So numbers belong in `plan`, never in a closure, and a function that makes closures
    is cached.
    """

    choose: Step
    """Fills `radio.chosen` with different channels or, with `scores`, fills `radio.score`."""
    learn: Step | None = None
    """Reads `radio.outcome`, after the beliefs have moved on and before `radio.slot` does."""
    plan: Any = ()
    """Numbers and tables that never change, shared by all lanes and threads."""
    memory: Callable[[Radio], Any] = no_memory
    """Makes a tuple of the arrays that do change, each with the lane as its last axis. Tuples may nest."""
    reset: Callable[[Any], None] | None = None
    """Makes its memory as good as new, where that is quicker than to make it again."""
    send: Step | None = None
    """After sensing, sets or clears `SENT` in `radio.outcome`."""
    power: Callable[[Any], Floats] | None = None
    """From its memory, the array in which `choose` leaves the most milliwatts that each lane is to send with."""
    scores: bool = False
    """The channels with the highest scores are sensed, under the scenario's rule for ties."""
    any_order: bool = False
    """Its steps are as quick on [channel, lane] arrays in Fortran order: see `osasim.policies.cells`."""
    quicker: Callable[[], "Policy | None"] | None = None
    """Makes a policy with the same choices, which is quicker in a long run that skips no slot."""
    quicker_by: int = 1
    """How many times more that saves than usual, so that it is worth compiling for a shorter run."""
    uses_beliefs: bool = True
    uses_rewards: bool = False
    """It reads `radio.reward` or `radio.rate`."""
    uses_acks: bool = False
    plans: bool = False
    """It was built from the model, though it may keep no beliefs."""
    learner: bool = False
    """It is not told p01 and p11. Its ties are random by default, and its regret is reported."""
    chain_free: bool = False
    """On Markov channels it knows p01, p11 and the start only through `radio.belief` and, if it `plans`, its plan.

    Unless it `plans`, such a policy or a learner is built once for all the chains of a sweep.
    """
    oracle: bool = False
    """It knows what no radio could: `radio.belief` holds the true states."""
    central: bool = False
    """One controller acts for all its users: its memory's last axis is the replication, and outlasts any user."""
    assigns: bool = False
    """It gives its users different channels, while there are enough."""
    may_be_silent: bool = False
    has_instances: bool = False
    """Its memory holds objects. It leaves an absent user's alone, and so needs no new one when the user joins."""
    stationary: bool = False
    """Its choices follow from its beliefs and memory, whatever the slot's number."""
    myopic: bool = False
    """On equal channels it is the myopic policy, so what is known of that holds for it."""
    value: Callable[[Problem, Horizon, Budget], Evaluation | None] | None = None
    """Its exact value on the true problem, where that is quicker than running its steps on every outcome."""
    index: Callable[[Floats], Floats] | None = None
    """The score that it ranks Markov channels by, from beliefs [point, channel], if that rises with the belief."""
    remade: Callable[[Problem], "Policy"] | None = None
    """Where each score follows from that channel's belief alone, makes it again for just some of the channels."""
    collision_cap: float | None = None
    """It asks the network to send by the rule of `osasim.solvers.periodic`, under this cap."""
    memory_bytes: int = 0
    """For each lane, if it is far more than a few numbers a channel. The engine then runs fewer lanes at once."""
    compiled: bool = True
    """Otherwise its steps are called from Python."""
    note: str = ""
    """Anything that a reader of its results must know."""

    @property
    def is_open(self) -> bool:
        """It runs a class or a function that the engine knows nothing of."""
        return self.has_instances or not self.compiled or holds_own_code(self.plan)

    @property
    def needs_model(self) -> bool:
        return self.plans or self.learner or (self.uses_beliefs and not self.oracle)

    def forget(self, radio: Radio, memory: Any) -> None:
        if self.reset:
            return self.reset(memory)
        for array, start in zip(lane_arrays(memory), lane_arrays(self.memory(radio)), strict=True):
            if isinstance(array, np.ndarray):
                array[...] = start
        return None

    def calls(self, step: Step | None, radio: Radio, memory: Any) -> list[Call]:
        return [Call(step, (radio, self.plan, memory), not self.compiled)] if step else []

    def choosing(self, radio: Radio, memory: Any) -> list[Call]:
        return self.calls(self.choose, radio, memory) + (choosing(radio) if self.scores else [])
