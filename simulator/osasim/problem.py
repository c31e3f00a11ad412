"""The decision problem as a radio is told it: the one input of every solver and policy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from osasim.channels.arms import AFFINE_LAWS, AffineArms, FiniteArms, Laws
from osasim.channels.pattern import Pattern
from osasim.schema import Floats
from osasim.sensing.sensor import Sensor


@dataclass(frozen=True, eq=False)
class Problem:
    arms: AffineArms | FiniteArms
    sensor: Sensor
    slots: int
    per_slot: int = 1
    discount: float = 1.0
    laws: Laws = AFFINE_LAWS
    """With other laws, only `s_min`, `s_max` and `start` of the arms have a meaning."""
    markov: bool = True
    """The arms are beliefs about two-state channels.

    Then s_min is p01, s_max is p11, and reward_slope is the bandwidth, less the share spent on sensing.
    """
    feedback: Literal["sensor", "ack"] = "sensor"
    use: Literal["all", "one"] = "all"
    """With "one", the radio sends only on the widest of the sensed channels that it may send on."""
    switching_cost: float = 0.0
    """Charged for each channel sensed now that was not sensed in the slot before. The first slot is free."""
    users: int = 1
    collision: Literal["all-lose", "one-wins"] = "all-lose"
    collision_flag: bool = True
    """Whether a user learns that another chose its channel."""
    come_and_go: bool = False
    """Users join or leave during the run."""
    quality: Floats | None = None
    """[user, channel] multiples of the bandwidth, unless all are 1."""
    pattern: Pattern | None = None
    """How the channels move together, when the whole band follows one fixed pattern."""
    idle_share: Callable[[], Floats] | None = None
    """How often each channel is truly idle. No radio knows it: it is for the benchmark of regret."""
    departures: tuple[str, ...] = ()
    """How the simulated system differs from one user facing these arms, such as "channels replay a trace".

    While there is any, a value computed from the arms is not the value of the simulation.
    """
    misinformed: bool = False
    """A policy's `assumes` has put other arms in place of the true ones."""

    @property
    def channels(self) -> int:
        return len(self.arms.start)

    @property
    def uses_one(self) -> bool:
        """The radio senses several channels, and sends on one at most."""
        return self.use == "one" and self.per_slot > 1

    @property
    def reward_if_idle(self) -> Floats:
        """What a look at each two-state channel earns on average when it is idle, for a user of quality 1."""
        return self.arms.reward_slope * self.sensor.send_if_idle  # type: ignore[union-attr]

    @property
    def perfect_sensing(self) -> bool:
        """Every look reveals the channel's state."""
        return bool((self.sensor.good_news_if_idle == 1).all() and not self.sensor.good_news_if_busy.any())
