"""Putting a network together and running it."""

from collections.abc import Callable

import numpy as np

from osasim.engines.lineup import Contender, Team
from osasim.engines.log import Event
from osasim.engines.metrics import Scores, curve_slots
from osasim.engines.network.clock import MEASURE, PRIMARY, Steps, Wake
from osasim.engines.network.report import Counts, Report
from osasim.engines.network.rotation import rotation
from osasim.engines.network.slotted_access import periodic, slotted
from osasim.engines.network.station import Station
from osasim.engines.network.tally import snapshot
from osasim.engines.network.unslotted_access import unslotted
from osasim.engines.network.world import World
from osasim.policies.periodic import CappedAccess
from osasim.scenario import Scenario
from osasim.solvers.periodic import Access, best_access


class Network:
    """One contender in a scenario that needs the network."""

    def __init__(self, scenario: Scenario, contender: Contender) -> None:
        self.scenario, self.contender = scenario, contender
        self.report = Report(scenario)
        self._teams = sorted((user, team) for team in contender.teams for user in team.users)
        self._rules: dict[tuple[float, bytes], Access] = {}

    def run(self, replication: int, advance: Callable[[int], None], log: list[Event] | None = None) -> Scores:
        world = World(self.scenario, replication, log)
        stations = self._start(world)
        marks = curve_slots(self.scenario.slots).tolist()
        totals, reached = [], 0
        for slot in sorted({self.scenario.warmup_slots, *marks}):
            _run_until(world, stations, slot)
            advance(slot - reached)
            reached = slot
            if slot == self.scenario.warmup_slots:
                at_start = snapshot([station.tally for station in stations])
                world.delays.clear()
            if slot in marks:
                totals.append(sum(station.tally.reward for station in stations))
        for primary in world.primaries:
            primary.look_ahead(world.measured.stop, world.measured.stop)
        at_end = snapshot([station.tally for station in stations])
        counts = Counts(at_end - at_start, at_end, sum(station.queue.held for station in stations))
        return Scores(self.report.samples(world, counts), np.array(totals)[:, None])

    def opening(self, is_enough: Callable[[int, list[Event]], bool]) -> tuple[int, list[Event]]:
        """Some first slots of replication 0, and their log. It stops soon after the two are enough."""
        log: list[Event] = []
        world, slots = World(self.scenario, 0, log), 0
        stations = self._start(world)
        while slots < self.scenario.slots and not is_enough(slots, log):
            slots = min(slots + 1 + slots // 10, self.scenario.slots)
            _run_until(world, stations, slots)
        return slots, log

    def _start(self, world: World) -> list[Station]:
        stations = [Station(world, team, self.contender.label, user) for user, team in self._teams]
        for station, (_, team) in zip(stations, self._teams, strict=True):
            world.env.process(self._mac(station, team))
        if world.log is not None:
            for channel in range(len(world.primaries)):
                world.env.process(_announce_changes(world, channel, world.log))
        return stations

    def _mac(self, station: Station, team: Team) -> Steps[None]:
        if not isinstance(plan := team.policy.plan, CappedAccess):
            return slotted(station) if self.scenario.mac.keeps_to_slots else unslotted(station)
        quality = station.world.qualities[station.user]
        if (key := (plan.collision_cap, quality.tobytes())) not in self._rules:
            self._rules[key] = best_access(rotation(self.scenario, quality), plan.collision_cap)
        return periodic(station, self._rules[key])


def _run_until(world: World, stations: list[Station], slot: int) -> None:
    tick = slot * world.slot
    world.env.run(Wake(world.env, tick - int(world.env.now), MEASURE))
    if tick in (world.measured.start, world.measured.stop):
        for station in stations:
            station.queue.settle(tick)


def _announce_changes(world: World, channel: int, log: list[Event]) -> Steps[None]:
    primary, now, last, announced = world.primaries[channel], 0, 0, ""
    while True:
        yield Wake(world.env, now - last, PRIMARY)
        if (state := "idle" if primary.idle_at(now) else "busy") != announced:
            log.append(Event(now, "channel", announced := state, channel))
        last, now = now, primary.unchanged_until(now)
