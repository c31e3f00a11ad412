"""Putting a network together and running it."""

from collections.abc import Callable

import numpy as np

from osasim.log import Event, Log
from osasim.metrics.scores import Scores, curve_slots
from osasim.network.clock import MEASURE, PRIMARY, Steps, Wake
from osasim.network.counters import snapshot
from osasim.network.report import Report, Totals
from osasim.network.rotation import rotation
from osasim.network.slotted_access import periodic, slotted
from osasim.network.station import Station
from osasim.network.unslotted_access import unslotted
from osasim.network.world import World
from osasim.scenario import Scenario
from osasim.scenario.listed import ListedPolicy, UserGroup
from osasim.solvers.periodic import Access, best_access


class Network:
    """One listed in a scenario that needs the network."""

    def __init__(self, scenario: Scenario, listed: ListedPolicy) -> None:
        self.scenario, self.listed = scenario, listed
        self.report = Report(scenario)
        self._groups = sorted((user, group) for group in listed.groups for user in group.users)
        self._rules: dict[tuple[float, bytes], Access] = {}

    def run(self, replication: int, advance: Callable[[int], None], log: Log | None, own_code: bool) -> Scores:
        if log:
            log.events, log.slots = [], 0
        world = World(self.scenario, replication, log.events if log else None, own_code)
        stations = self._start(world)
        marks = curve_slots(self.scenario.slots).tolist()
        totals, reached = [], 0
        for slot in sorted({self.scenario.warmup_slots, *marks}):
            while log and world.log is not None and log.slots < slot:
                log.slots = min(log.slots + 1 + log.slots // 10, slot)
                _run_until(world, stations, log.slots)
                world.log = None if log.is_enough(log.slots, log.events) else log.events
            _run_until(world, stations, slot)
            advance(slot - reached)
            reached = slot
            if slot == self.scenario.warmup_slots:
                at_start = snapshot([station.counters for station in stations])
                world.delays.clear()
            if slot in marks:
                totals.append(sum(station.counters.reward for station in stations))
        for primary in world.primaries:
            primary.look_ahead(world.measured.stop, world.measured.stop)
        at_end = snapshot([station.counters for station in stations])
        counts = Totals(at_end - at_start, at_end, sum(station.queue.held for station in stations))
        curve, programs = np.array(totals)[:, None], [station.chooser.program for station in stations]
        notes = tuple(dict.fromkeys(note for program in programs for note in program.notes))
        return Scores(self.report.samples(world, counts), curve, curve, notes, in_python=True)

    def _start(self, world: World) -> list[Station]:
        stations = [Station(world, group, user) for user, group in self._groups]
        for station, (_, group) in zip(stations, self._groups, strict=True):
            world.env.process(self._mac(station, group))
        if world.log is not None:
            for channel in range(len(world.primaries)):
                world.env.process(_announce_changes(world, channel, world.log))
        return stations

    def _mac(self, station: Station, group: UserGroup) -> Steps[None]:
        if (cap := group.policy.collision_cap) is None:
            return slotted(station) if self.scenario.mac.keeps_to_slots else unslotted(station)
        quality = station.world.qualities[station.user]
        if (key := (cap, quality.tobytes())) not in self._rules:
            self._rules[key] = best_access(rotation(self.scenario, quality), cap)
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
        if world.log is None:
            return
        if (state := "idle" if primary.idle_at(now) else "busy") != announced:
            log.append(Event(now, "channel", announced := state, channel))
        last, now = now, primary.unchanged_until(now)
