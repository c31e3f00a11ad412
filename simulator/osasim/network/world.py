"""What all the users of one replication share."""

from collections.abc import Iterator

import simpy

from osasim.log import Event
from osasim.network.carrier import Carrier
from osasim.network.counters import Delays
from osasim.network.medium import Neighbourhoods, Receiver
from osasim.network.primaries import make_primaries
from osasim.network.settings import Settings
from osasim.scenario import Scenario
from osasim.streams import Role, generator
from osasim.ticks import one_by_one, ticks


class World:
    def __init__(self, scenario: Scenario, replication: int, log: list[Event] | None, own_code: bool) -> None:
        self.scenario, self.replication, self.log, self.own_code = scenario, replication, log, own_code
        self.env = simpy.Environment()
        self.slot = ticks(scenario.slot_length)
        self.measured = range(scenario.warmup_slots * self.slot, scenario.slots * self.slot)
        self.primaries = make_primaries(scenario, replication, self.measured)
        self.settings, self.delays = Settings.of(scenario), Delays()
        mac, graph, users = scenario.mac, scenario.graph, scenario.users
        self.receivers = Neighbourhoods(graph.disturbed_by, lambda: Receiver(users.collision == "one-wins"))
        self.carriers = Neighbourhoods(graph.hears, lambda: Carrier(self.env, ticks(mac.backoff_slot), ticks(mac.difs)))
        joins, leaves = (slots.clip(max=scenario.slots).tolist() for slots in users.stays())
        self.stays = [range(first * self.slot, last * self.slot) for first, last in zip(joins, leaves, strict=True)]
        self.qualities = users.qualities(scenario.band.size)

    def uniforms(self, role: Role, user: int) -> Iterator[float]:
        yield from one_by_one(generator(self.scenario.seed, role, user, self.replication).random)
