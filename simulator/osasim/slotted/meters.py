"""The built-in metrics of a slotted run. A meter is one class here, named in `METERS`, and gives some metrics.

Each reads the ledger block by block. Sums of floats run slot by slot within a lane, so that no result depends
on the size of blocks or on the number of lanes.
"""

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any

import numpy as np

from osasim.compiling import kernel
from osasim.elementary import add_up
from osasim.errors import InputError, suggestion
from osasim.metrics import Mean, Measured, Metric, Ratio, common
from osasim.metrics.scores import curve_slots
from osasim.scenario import Scenario
from osasim.scenario.ranges import can_be_busy, can_hit_primary, reward_metrics
from osasim.schema import Floats, Integers
from osasim.sensing.outcome import COLLIDED, IDLE, SENSED, SENT, SWITCHED, aged
from osasim.slotted.ledger import Ledger


class Meter(ABC):
    def __init__(self, scenario: Scenario, replications: int) -> None:
        self.scenario = scenario
        self.lanes = scenario.users.count * replications

    @staticmethod
    def called_for(scenario: Scenario) -> bool:
        """Whether it is reported without being named in `metrics`."""
        return False

    @abstractmethod
    def add(self, ledger: Ledger, rows: int) -> None: ...

    @abstractmethod
    def samples(self) -> Measured: ...

    def by_user(self, by_lane: Any) -> Any:
        return by_lane.reshape(self.scenario.users.count, -1)

    def over_users(self, by_lane: Any) -> Any:
        return _over_users(by_lane, self.scenario.users.count)


def _over_users(by_lane: Any, users: int) -> Any:
    """Along the last axis. Unlike `sum`, this adds in one fixed order."""
    if users == 1:
        return by_lane
    by_user = by_lane.reshape(-1, users, by_lane.shape[-1] // users).astype(float, copy=False)
    total = np.empty((len(by_user), by_user.shape[-1]))
    _add_users(by_user, total)
    return total.reshape(*by_lane.shape[:-1], -1)


@kernel
def _add_users(by_user: Floats, total: Floats) -> None:
    for row in range(len(total)):
        add_up(by_user[row], total[row])


class _Sums:
    """Of one column of the ledger: the total, the discounted total, and the total at each point of the curve."""

    def __init__(self, scenario: Scenario, lanes: int) -> None:
        self.scenario, self.marks, self.weight = scenario, curve_slots(scenario.slots), 1.0
        self.running, self.totals = np.zeros((2, lanes)), np.zeros((len(self.marks), lanes))

    def add(self, rewards: Floats, first: int) -> None:
        self.weight = _add(rewards, first, self.scenario.discount, self.weight, self.running, self.marks, self.totals)

    def curve(self) -> Floats:
        return _over_users(self.totals, self.scenario.users.count)


@kernel
def _add(
    rewards: Floats, first: int, discount: float, weight: float, running: Floats, marks: Any, totals: Floats
) -> float:
    total, discounted = running[0], running[1]
    mark = 0
    while marks[mark] <= first:
        mark += 1
    # With one lane the sums stay in registers, since each would otherwise wait for its own last store.
    lone, own, own_discounted = len(total) == 1, total[0], discounted[0]
    for row in range(len(rewards)):
        reward = rewards[row]
        if lone:
            total[0], discounted[0] = own, own_discounted = own + reward[0], own_discounted + weight * reward[0]
        else:
            for lane in range(len(total)):
                total[lane] += reward[lane]
            for lane in range(len(total) if discount < 1 else 0):
                discounted[lane] += weight * reward[lane]
        if discount < 1:
            weight = weight * discount if weight > 1e-290 else 0.0  # Denormal numbers are slow.
        if first + row + 1 == marks[mark]:
            for lane in range(len(total)):
                totals[mark, lane] = total[lane]
            mark += 1
    return weight


class Rewards(Meter):
    """Throughput and discounted reward; with several users, each one's throughput and Jain's index."""

    def __init__(self, scenario: Scenario, replications: int) -> None:
        super().__init__(scenario, replications)
        self.throughput = _Sums(scenario, self.lanes)
        self.reward = _Sums(scenario, self.lanes) if scenario.reward else self.throughput

    def add(self, ledger: Ledger, rows: int) -> None:
        self.throughput.add(ledger.throughput[:rows], ledger.block_start[0])
        if self.reward is not self.throughput:
            self.reward.add(ledger.reward[:rows], ledger.block_start[0])

    def samples(self) -> Measured:
        total, slots = self.throughput.running[0], self.scenario.slots
        rewards, discounted = self.reward.running[0], self.reward.running[int(self.scenario.discount < 1)]
        throughput, reward, fairness = reward_metrics(self.scenario)
        samples: Measured = {
            throughput: Mean(self.over_users(total) / slots),
            reward: Mean(self.over_users(discounted).copy()),
        }
        if self.scenario.problem.age_weights is not None:
            joins, leaves = (each.clip(max=slots) for each in self.scenario.users.stays())
            present = np.full(self.lanes // len(joins), float((leaves - joins).sum()))
            age = Metric("channel_age", "Age of information of the channels", "slots", 1, slots, "ratio")
            samples[age] = Ratio(-self.over_users(rewards), present)
        if (users := self.scenario.users.count) > 1:
            squares = users * self.over_users(total**2)
            # Users that all earn nothing are treated alike.
            jain = np.divide(self.over_users(total) ** 2, squares, np.ones_like(squares), where=squares > 0)
            samples[fairness] = Mean(jain)
            each = throughput._replace(low=throughput.low / users, high=throughput.high / users)
            samples.update(zip(_of_each_user(each, users), map(Mean, self.by_user(total) / slots), strict=True))
        return samples


@lru_cache(maxsize=4)
def _of_each_user(metric: Metric, users: int) -> list[Metric]:
    return [*map(metric.of_user, range(users))]


class _FlagCount(Meter):
    """For each pair in `counted`, how many looks have the second's flags among the bits of the first."""

    counted: tuple[tuple[int, int], ...]

    def __init__(self, scenario: Scenario, replications: int) -> None:
        super().__init__(scenario, replications)
        # Room for several looks of each lane, so that the loop is long however few the lanes are.
        self.counts = np.zeros((len(self.counted), -(-256 // self.lanes) * self.lanes), np.int64)

    def add(self, ledger: Ledger, rows: int) -> None:
        for (mask, flags), counts in zip(self.counted, self.counts, strict=True):
            _count(ledger.outcome[:rows].ravel(), mask, flags, counts)

    def totals(self) -> list[Floats]:
        return [self.over_users(each.reshape(-1, self.lanes).sum(axis=0)).astype(float) for each in self.counts]

    def per_slot(self, metric: Metric, events: Floats) -> Measured:
        looks = self.scenario.users.count * self.scenario.sensing.per_slot
        return {metric._replace(high=looks): Ratio(events, np.full_like(events, self.scenario.slots))}


@kernel
def _count(outcomes: Any, mask: int, flags: int, counts: Integers) -> None:
    for first in range(0, len(outcomes), len(counts)):
        own = outcomes[first : first + len(counts)]
        for place in range(len(own)):
            counts[place] += own[place] & mask == flags


class Switches(_FlagCount):
    """Channels sensed that were not sensed the time before, per slot."""

    counted = ((SWITCHED, SWITCHED),)

    @staticmethod
    def called_for(scenario: Scenario) -> bool:
        return scenario.sensing.switching_cost > 0

    def samples(self) -> Measured:
        return {common.SWITCHES: Mean(self.totals()[0] / self.scenario.slots)}


class PrimaryCollisions(_FlagCount):
    """Transmissions on a busy channel: per slot, and per look at a busy channel, which the cap limits."""

    counted = ((SENT | IDLE, SENT), (SENSED | IDLE, SENSED))
    called_for = staticmethod(can_hit_primary)

    def samples(self) -> Measured:
        collisions, busy_looks = self.totals()
        possible = bool(self.scenario.problem.sensor.send_if_busy.any()) and can_be_busy(self.scenario)
        per_slot = self.per_slot(common.PRIMARY_COLLISIONS.possible_if(possible), collisions)
        return per_slot | {common.SEND_IF_BUSY.possible_if(possible): Ratio(collisions, busy_looks)}


class UserCollisions(_FlagCount):
    """Looks without an ACK at a channel that another user chose too, per slot."""

    counted = ((COLLIDED, COLLIDED),)

    @staticmethod
    def called_for(scenario: Scenario) -> bool:
        return scenario.users.count > 1

    def samples(self) -> Measured:
        return self.per_slot(common.USER_COLLISIONS.possible_if(self.called_for(self.scenario)), self.totals()[0])


class Age(Meter):
    """The mean age of information of the users, in slots."""

    def __init__(self, scenario: Scenario, replications: int) -> None:
        super().__init__(scenario, replications)
        self.age, self.total = np.zeros((2, self.lanes))
        self.joins, self.leaves = (
            each.clip(max=scenario.slots).repeat(replications) for each in scenario.users.stays()
        )

    def add(self, ledger: Ledger, rows: int) -> None:
        first = ledger.block_start[0]
        _add_ages(ledger.outcome[:rows], self.joins - first, self.leaves - first, self.age, self.total)

    def samples(self) -> Measured:
        age = Metric("age", "Age of information", "slots", 1, self.scenario.slots, "ratio")
        return {age: Ratio(self.over_users(self.total), self.over_users(self.leaves - self.joins).astype(float))}


@kernel
def _add_ages(outcome: Any, joins: Integers, leaves: Integers, age: Floats, total: Floats) -> None:
    for row in range(len(outcome)):
        for lane in range(len(age)):
            flags = 0
            for pick in range(outcome.shape[1]):
                flags |= outcome[row, pick, lane]
            if joins[lane] <= row < leaves[lane]:
                age[lane] = aged(age[lane], flags)
                total[lane] += age[lane]


METERS: dict[str, type[Meter]] = {
    "switches": Switches,
    "primary_collisions": PrimaryCollisions,
    "user_collisions": UserCollisions,
    "age": Age,
}


class Meters:
    """All those of one trial."""

    def __init__(self, scenario: Scenario, replications: int) -> None:
        names = set(scenario.metric_names)
        for name in names - {*METERS, "throughput", "reward", "regret"}:
            raise InputError(f"metrics: unknown metric {name!r}; {suggestion(name, [*METERS, 'throughput', 'regret'])}")
        self.rewards = Rewards(scenario, replications)
        wanted = (meter for name, meter in METERS.items() if name in names or meter.called_for(scenario))
        self.meters = [self.rewards, *(meter(scenario, replications) for meter in wanted)]

    def add(self, ledger: Ledger, rows: int) -> None:
        for meter in self.meters:
            meter.add(ledger, rows)

    def results(self) -> tuple[Measured, Floats, Floats]:
        """The samples, and the curves of the throughput and of the reward."""
        samples = {metric: each for meter in self.meters for metric, each in meter.samples().items()}
        throughput, reward = self.rewards.throughput, self.rewards.reward
        return samples, (totals := throughput.curve()), totals if reward is throughput else reward.curve()
