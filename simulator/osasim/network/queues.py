"""A user's packets, from their arrival until they are delivered or lost."""

from bisect import insort
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from osasim.log import Event
from osasim.network.clock import ARRIVE, Steps, Wake
from osasim.network.counters import Counters
from osasim.network.sources import Arrival, arrivals, sizes
from osasim.network.world import World
from osasim.ticks import NEVER, ticks


@dataclass(slots=True)
class Packet:
    arrival: int
    unsent: float  # in the unit of `Arrival`
    reward: float = 0.0  # earned by the parts that got through
    failures: int = 0


class Replay:
    """A line that nobody leaves early. It draws its packets a second time, so even an unstable one takes no memory."""

    def __init__(self, again: Iterator[Arrival]) -> None:
        self._again, self._length = again, 0

    def __len__(self) -> int:
        return self._length

    def append(self, arrival: Arrival) -> None:
        self._length += 1

    def popleft(self) -> Arrival:
        self._length -= 1
        return next(self._again)


class Queue:
    """First come, first served. A packet that is being sent still takes up its place."""

    def __init__(self, world: World, user: int, counters: Counters) -> None:
        traffic, stay = world.scenario.traffic, world.stays[user]
        self.world, self.env, self.user, self.counters = world, world.env, user, counters
        self.held = self._counted_until = 0
        self.next_arrival = stay.start
        self._capacity = traffic.buffer or NEVER
        self._patience = ticks(traffic.deadline) if traffic.deadline else NEVER
        self._closes = stay.stop if stay.stop < world.measured.stop and not traffic.saturated else NEVER
        self._expiring = min(self._patience, self._closes) < NEVER
        self._begun: list[Packet] = []  # tried already, oldest first
        self._line: deque[Arrival] | Replay = deque()
        self._endless = sizes(world.scenario, user, world.replication) if traffic.saturated else None
        if self._endless:
            self.env.process(self._fill(self._endless))
            return
        draw = partial(arrivals, world.scenario, user, world.replication, stay)
        if not (traffic.buffer or self._expiring):
            self._line = Replay(draw())
        self.env.process(self._source(draw()))

    def _source(self, packets: Iterator[Arrival]) -> Steps[None]:
        now = 0
        for arrival in packets:
            tick = self.next_arrival = arrival[0]
            if tick > now or not now:
                yield Wake(self.env, tick - now, ARRIVE)
            now = tick
            self._admit(arrival)

    def _fill(self, endless: Iterator[float]) -> Steps[None]:
        """A saturated user has a packet for each channel that it can send on, and gets another when one leaves."""
        yield Wake(self.env, self.next_arrival, ARRIVE)
        sensing = self.world.scenario.sensing
        for _ in range(sensing.per_slot if sensing.use == "all" else 1):
            self._admit((self.next_arrival, next(endless)))

    def _admit(self, arrival: Arrival) -> None:
        now = arrival[0]
        if self._expiring:
            self._expire(now)
        self.counters.arrivals += 1
        self._note(now, "source", "arrived")
        if self.held < self._capacity:
            self._count(now, 1)
            self._line.append(arrival)
        else:
            self.counters.lost_to_buffer += 1
            self._note(now, "queue", "lost: buffer")

    def ready(self, now: int) -> bool:
        """Whether there is a packet to take."""
        if self._expiring:
            self._expire(now)
        return bool(self._begun or self._line)

    @property
    def failures(self) -> int:
        """Those of the next packet."""
        return self._begun[0].failures if self._begun else 0

    def take(self) -> Packet:
        return self._begun.pop(0) if self._begun else Packet(*self._line.popleft())

    def put_back(self, packet: Packet, now: int) -> None:
        if self._expiring and self._expiry(packet.arrival) <= now:
            self.counters.lost_to_deadline += 1
            self._remove(packet, now, "lost: deadline")
        else:
            insort(self._begun, packet, key=attrgetter("arrival"))

    def give_up(self, packet: Packet, now: int) -> None:
        self.counters.lost_to_retries += 1
        self._remove(packet, now, "lost: retries")

    def deliver(self, packet: Packet, now: int) -> None:
        if self._expiring and self._expiry(packet.arrival) < now:
            self.put_back(packet, now)
            return
        counters, delay = self.counters, now - packet.arrival
        counters.delivered += 1
        counters.delivered_reward += packet.reward
        counters.delay += delay
        self.world.delays.add(delay)
        self._remove(packet, now, "delivered")

    def settle(self, now: int) -> None:
        """Bring the counters up to date."""
        self.ready(now)
        self._count(now, 0)

    def _remove(self, packet: Packet, now: int, event: str) -> None:
        if self._expiring:
            self._expire(now)
        self._count(now, -1)
        self._note(now, "queue", event, now - packet.arrival)
        if self._endless:
            self._admit((now, next(self._endless)))

    def _expiry(self, arrival: int) -> int:
        """A user's leaving is a deadline for all its packets."""
        return min(arrival + self._patience, self._closes)

    def _expire(self, now: int) -> None:
        """Deadlines are no events: the packets that missed theirs are taken out, as of then, when next it matters."""
        while self._begun or self._line:
            arrival = self._begun[0].arrival if self._begun else self._line[0][0]  # type: ignore[index]
            if (expiry := self._expiry(arrival)) > now:
                break
            self.take()
            self.counters.lost_to_deadline += 1
            self._count(expiry, -1)
            self._note(expiry, "queue", "lost: deadline", expiry - arrival)

    def _count(self, now: int, change: int) -> None:
        if self.held:
            elapsed = now - self._counted_until
            self.counters.queue_area += self.held * elapsed
            self.counters.backlogged += elapsed
        self.held += change
        self._counted_until = now

    def _note(self, tick: int, process: str, event: str, duration: int = 0) -> None:
        if self.world.log is not None:
            self.world.log.append(Event(tick, process, event, None, self.user, duration))
