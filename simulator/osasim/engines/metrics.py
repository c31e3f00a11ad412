"""What is measured in a slotted run. A meter is one class here, named in `METERS`, and gives some metrics.

Each sees the ledger block by block. Sums of floats run slot by slot within a lane, so that no result depends
on the size of blocks or on the number of lanes.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from osasim.compiling import kernel
from osasim.engines.ledger import Ledger
from osasim.errors import InputError, suggestion
from osasim.metrics import Mean, Measured, Metric, Ratio, common
from osasim.scenario import Scenario
from osasim.schema import Floats, Integers
from osasim.sensing.outcome import ACKED, COLLIDED, IDLE, PRESENT, SENT

CURVE_POINTS = 100


def curve_slots(slots: int) -> Integers:
    """After how many slots the running total is noted: every slot of a short run, else evenly spread."""
    points = min(slots, CURVE_POINTS)
    return np.arange(1, points + 1) * slots // points


class Scores(NamedTuple):
    """The results of one contender."""

    samples: Measured
    totals: Floats  # [point of `curve_slots`, replication] the undiscounted reward so far

    @property
    def values(self) -> dict[str, Floats]:
        """What each replication saw of each metric."""
        return {metric.name: own.seen(metric) for metric, own in self.samples.items()}


def reward_metrics(scenario: Scenario) -> tuple[Metric, Metric, Metric]:
    """Throughput, the discounted total and fairness, with the ranges that the scenario allows."""
    problem, slots, discount = scenario.problem, scenario.slots, scenario.discount
    throughput, reward, fairness = common.THROUGHPUT, common.REWARD, common.FAIRNESS._replace(low=1 / problem.users)
    if problem.switching_cost:
        fairness = common.FAIRNESS
    if problem.markov:
        looks, quality = problem.users * problem.per_slot, 1 if problem.quality is None else problem.quality.max()
        low, high = 0 - looks * problem.switching_cost, float(looks * quality * problem.arms.reward_slope.max())  # type: ignore[union-attr]
        weight = slots if discount == 1 else (1 - discount**slots) / (1 - discount)
        throughput = throughput._replace(low=low, high=high)
        reward = reward._replace(low=low * weight, high=high * weight)
    return throughput, reward, fairness


class Meter(ABC):
    def __init__(self, scenario: Scenario, replications: int) -> None:
        self.scenario = scenario
        self.lanes = scenario.users.count * replications

    @staticmethod
    def called_for(scenario: Scenario) -> bool:
        """Whether it is reported without being named in `metrics`."""
        return False

    @abstractmethod
    def add(self, ledger: Ledger) -> None: ...

    @abstractmethod
    def samples(self) -> Measured: ...

    def by_user(self, by_lane: Any) -> Any:
        return by_lane.reshape(self.scenario.users.count, -1)

    def over_users(self, by_lane: Any) -> Any:
        return self.by_user(by_lane).cumsum(axis=0)[-1]  # Unlike `sum`, this adds in one fixed order.


class Switches(Meter):
    """Channels sensed that were not sensed in the slot before, per slot. It also charges their cost."""

    def __init__(self, scenario: Scenario, replications: int) -> None:
        super().__init__(scenario, replications)
        self.sensed_until = np.full((scenario.band.size, self.lanes), -1)
        self.present_until = np.full(self.lanes, -1)
        self.count = np.zeros(self.lanes, np.int64)

    @staticmethod
    def called_for(scenario: Scenario) -> bool:
        return scenario.sensing.switching_cost > 0

    def add(self, ledger: Ledger) -> None:
        _count_switches(ledger, self.scenario.sensing.switching_cost, self.sensed_until, self.present_until, self.count)

    def samples(self) -> Measured:
        return {common.SWITCHES: Mean(self.over_users(self.count) / self.scenario.slots)}


@kernel
def _count_switches(ledger: Ledger, cost: float, sensed_until: Any, present_until: Any, count: Any) -> None:
    for row in range(len(ledger.chosen)):
        slot = ledger.block_start[0] + row
        for lane in range(len(count)):
            if ledger.outcome[row, 0, lane] & PRESENT:
                for channel in ledger.chosen[row, :, lane]:
                    switched = present_until[lane] == slot and sensed_until[channel, lane] != slot
                    count[lane] += switched
                    ledger.reward[row, lane] -= cost * switched
                    sensed_until[channel, lane] = slot + 1
                present_until[lane] = slot + 1


class Rewards(Meter):
    """Throughput and discounted reward; with several users, each one's throughput and Jain's index."""

    def __init__(self, scenario: Scenario, replications: int) -> None:
        super().__init__(scenario, replications)
        self.marks = curve_slots(scenario.slots)
        self.totals = np.zeros((len(self.marks), self.lanes))
        self.running = np.zeros((2, self.lanes))
        self.weight = 1.0

    @staticmethod
    def called_for(scenario: Scenario) -> bool:
        return True

    def add(self, ledger: Ledger) -> None:
        self.weight = _add_rewards(ledger, self.scenario.discount, self.weight, self.running, self.marks, self.totals)

    def samples(self) -> Measured:
        total, discounted = self.running
        slots = self.scenario.slots
        throughput, reward, fairness = reward_metrics(self.scenario)
        samples: Measured = {
            throughput: Mean(self.over_users(total) / slots),
            reward: Mean(self.over_users(discounted)),
        }
        if (users := self.scenario.users.count) > 1:
            squares = users * self.over_users(total**2)
            # Users that all earn nothing are treated alike.
            jain = np.divide(self.over_users(total) ** 2, squares, np.ones_like(squares), where=squares > 0)
            samples[fairness] = Mean(jain)
            each = throughput._replace(low=throughput.low / users, high=throughput.high / users)
            samples |= {each.of_user(user): Mean(own / slots) for user, own in enumerate(self.by_user(total))}
        return samples

    def curve(self) -> Floats:
        return self.totals.reshape(len(self.marks), self.scenario.users.count, -1).cumsum(axis=1)[:, -1]


@kernel
def _add_rewards(ledger: Ledger, discount: float, weight: float, running: Floats, marks: Any, totals: Floats) -> float:
    total, discounted = running[0], running[1]
    mark = 0
    while marks[mark] <= ledger.block_start[0]:
        mark += 1
    for row in range(len(ledger.reward)):
        reward = ledger.reward[row]
        for lane in range(len(total)):
            total[lane] += reward[lane]
            discounted[lane] += weight * reward[lane]
        weight = weight * discount if weight > 1e-290 else 0.0  # Denormal numbers are slow.
        if ledger.block_start[0] + row + 1 == marks[mark]:
            for lane in range(len(total)):
                totals[mark, lane] = total[lane]
            mark += 1
    return weight


class _FlagCount(Meter):
    """How many looks have `flags` among the bits of `mask`."""

    def __init__(self, scenario: Scenario, replications: int) -> None:
        super().__init__(scenario, replications)
        self.counts: dict[tuple[int, int], Any] = {}

    def tally(self, ledger: Ledger, mask: int, flags: int) -> None:
        found = np.count_nonzero(ledger.outcome & mask == flags, axis=(0, 1))
        self.counts[mask, flags] = self.counts.get((mask, flags), 0) + found

    def total(self, mask: int, flags: int) -> Floats:
        return self.over_users(self.counts[mask, flags]).astype(float)

    def per_slot(self, metric: Metric, events: Floats) -> Measured:
        looks = self.scenario.users.count * self.scenario.sensing.per_slot
        return {metric._replace(high=looks): Ratio(events, np.full_like(events, self.scenario.slots))}


class PrimaryCollisions(_FlagCount):
    """Transmissions on a busy channel: per slot, and per look at a busy channel, which the cap limits."""

    @staticmethod
    def called_for(scenario: Scenario) -> bool:
        return bool(scenario.problem.sensor.miss.any() or scenario.problem.sensor.send_if_seen_busy.any())

    def add(self, ledger: Ledger) -> None:
        self.tally(ledger, SENT | IDLE, SENT)
        self.tally(ledger, PRESENT | IDLE, PRESENT)

    def samples(self) -> Measured:
        collisions, busy_looks = self.total(SENT | IDLE, SENT), self.total(PRESENT | IDLE, PRESENT)
        possible = bool(self.scenario.problem.sensor.send_if_busy.any()) and can_be_busy(self.scenario)
        per_slot = self.per_slot(common.PRIMARY_COLLISIONS.possible_if(possible), collisions)
        return per_slot | {common.SEND_IF_BUSY.possible_if(possible): Ratio(collisions, busy_looks)}


def can_be_busy(scenario: Scenario) -> bool:
    arms: Any = scenario.problem.arms
    always_idle = scenario.problem.markov and (arms.s_max == 1).all() and (arms.start == 1).all()
    return bool(scenario.band.departures) or not always_idle


class UserCollisions(_FlagCount):
    """Looks without an ACK at a channel that another user chose too, per slot."""

    @staticmethod
    def called_for(scenario: Scenario) -> bool:
        return scenario.users.count > 1

    def add(self, ledger: Ledger) -> None:
        self.tally(ledger, COLLIDED, COLLIDED)

    def samples(self) -> Measured:
        metric = common.USER_COLLISIONS.possible_if(self.called_for(self.scenario))
        return self.per_slot(metric, self.total(COLLIDED, COLLIDED))


class Age(Meter):
    """The mean age of information in slots: 1 after a slot with an ACK, and growing by 1 after any other."""

    def __init__(self, scenario: Scenario, replications: int) -> None:
        super().__init__(scenario, replications)
        self.age, self.total, self.slots = np.zeros((3, self.lanes))

    def add(self, ledger: Ledger) -> None:
        _add_ages(ledger, self.age, self.total, self.slots)

    def samples(self) -> Measured:
        age = Metric("age", "Age of information", "slots", 1, self.scenario.slots, "ratio")
        return {age: Ratio(self.over_users(self.total), self.over_users(self.slots))}


@kernel
def _add_ages(ledger: Ledger, age: Floats, total: Floats, slots: Floats) -> None:
    for row in range(len(ledger.outcome)):
        for lane in range(len(age)):
            flags = 0
            for pick in range(ledger.outcome.shape[1]):
                flags |= ledger.outcome[row, pick, lane]
            if flags & PRESENT:
                age[lane] = 1 if flags & ACKED else age[lane] + 1
                total[lane] += age[lane]
                slots[lane] += 1


# Switches come before rewards, which they reduce.
METERS: dict[str, type[Meter]] = {
    "switches": Switches,
    "throughput": Rewards,
    "primary_collisions": PrimaryCollisions,
    "user_collisions": UserCollisions,
    "age": Age,
}


class Scorecard:
    """All the metrics of one trial."""

    def __init__(self, scenario: Scenario, replications: int) -> None:
        for name in set(scenario.metrics) - {*METERS, "reward", "regret"}:
            raise InputError(f"metrics: unknown metric {name!r}; {suggestion(name, [*METERS, 'regret'])}")
        self.meters = [
            meter(scenario, replications)
            for name, meter in METERS.items()
            if name in scenario.metrics or meter.called_for(scenario)
        ]

    def add(self, ledger: Ledger) -> None:
        for meter in self.meters:
            meter.add(ledger)

    def scores(self) -> Scores:
        rewards = next(meter for meter in self.meters if isinstance(meter, Rewards))
        samples = rewards.samples()
        for meter in self.meters:
            samples |= {} if meter is rewards else meter.samples()
        return Scores(samples, rewards.curve())
