"""One channel as one user meets it."""

from osasim.network.world import World
from osasim.ticks import TICKS


class Link:
    def __init__(self, world: World, user: int, channel: int) -> None:
        scenario, graph = world.scenario, world.scenario.graph
        self.channel, self.primary = channel, world.primaries[channel]
        self.hears_primary = graph.primary_hears is None or channel in graph.primary_hears[user]
        self.meets_primary = graph.primary_conflicts is None or channel in graph.primary_conflicts[user]

        false_alarm, miss, trusting, defiant = (float(each[channel]) for each in scenario.problem.sensor[:4])
        self.chances = false_alarm, miss, trusting, defiant
        self.perfect = self.chances == (0, 0, 1, 0)

        self.rate = float(scenario.band.bandwidth[channel] * world.qualities[user, channel])
        self.speed = self.rate / TICKS if scenario.traffic.packet_bits else 1.0
        """How much of a packet one tick sends."""

        self.receiver, self.receivers = world.receivers.of(user, channel), world.receivers.reached_by(user, channel)
        self.carriers = world.carriers.reached_by(user, channel) if scenario.mac.protocol == "csma" else []

    def sounds_idle(self, now: int) -> bool:
        """What a perfect detector would say."""
        return not self.hears_primary or self.primary.idle_at(now)

    def primary_returns(self, now: int, end: int) -> int:
        """When a radio that sends until `end` hears the primary user come back, or else `end`."""
        if not (self.hears_primary and self.primary.idle_at(now)):
            return end
        return min(end, self.primary.unchanged_until(now, min(end, self.primary.measured.stop)))

    def start_sending(self, rank: float) -> None:
        for receiver in self.receivers:
            receiver.begin(rank)
        for carrier in self.carriers:
            carrier.occupy()

    def stop_sending(self, rank: float) -> bool:
        """Whether another user spoiled it. The carriers stay occupied until the ACK is over."""
        for receiver in self.receivers:
            receiver.active -= 1
        return self.receiver.winning_rank != rank


class Links(dict[int, Link]):
    """By channel, each made when it is first used."""

    def __init__(self, world: World, user: int) -> None:
        self.world, self.user = world, user

    def __missing__(self, channel: int) -> Link:
        return self.setdefault(channel, Link(self.world, self.user, channel))
