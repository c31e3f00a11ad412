"""The same handlers run from SimPy, where they can be joined by a user's own processes."""

from collections.abc import Callable, Generator
from functools import cache, partial
from typing import Any

import numpy as np
import simpy

from osasim.errors import InputError, blame
from osasim.network import loop
from osasim.network.clock import ARRIVE
from osasim.network.world import World
from osasim.plugins.entry import own_code, short_name
from osasim.streams import Role, generator
from osasim.ticks import TICKS, ticks


class Scheduler:
    """SimPy holds the time, and an event of its own for the earliest of the network's timers."""

    def __init__(self, world: World) -> None:
        self.world, self.env, clock = world, simpy.Environment(), world.net.clock.view(np.recarray)[0]
        self._earliest = np.asarray(world.net.timers).view(np.int64)[2:4].data  # its tick and its number
        self._phase_of = cache(partial(loop.phase_of, clock))
        self._alarm, self._events, self._paused = simpy.Event(self.env), 0, False
        for place, name in enumerate(world.scenario.processes or ()):
            self._start(own_code(name), place)

    def _start(self, function: Any, place: int) -> None:
        steps = _blaming(lambda: function(self.env, NetworkView(self, place)))
        if not isinstance(steps, Generator):
            raise InputError(
                f"processes: {short_name(function)} must be a function of (env, network) that yields events"
            )
        self.env.process(steps)

    def run_until(self, tick: int, progress: Callable[[int], None], stride: int) -> None:
        self.world.intervene(loop.SET_PAUSE, tick)
        self._paused = False
        self.set_alarm()
        with np.errstate(over="ignore"):
            while not self._paused:
                _blaming(lambda: self._step(stride))
                progress(self.world.now)
        self.world.empty_log()

    def _step(self, steps: int) -> None:
        step = self.env.step
        while steps and not self._paused:
            step()
            steps -= 1

    def set_alarm(self) -> None:
        if self._alarm.callbacks:
            self._alarm.callbacks.clear()
        alarm = self._alarm = simpy.Event(self.env)
        alarm._ok, alarm._value, alarm.callbacks = True, None, [self._ring]
        due, timer = self._earliest
        self.env.schedule(alarm, self._phase_of(timer), due - self.env.now)  # type: ignore[arg-type]

    def _ring(self, alarm: simpy.Event) -> None:
        self._events += 1
        self._paused = self.world.play(self._events)
        if self._paused:
            self.world.play(self._events)
        else:
            self.set_alarm()

    def arrive(self, user: int, size: float) -> None:
        clock = self.world.net.clock
        clock["now"], clock["phase"] = self.env.now, ARRIVE
        self.world.intervene(loop.INJECT, user, size)
        self.world.play(self._events)
        self.set_alarm()


class NetworkView:
    """What a user's process is given. `env.now` is in ticks."""

    def __init__(self, scheduler: Scheduler, place: int) -> None:
        world = scheduler.world
        self._scheduler, self._net = scheduler, world.net
        self.users, self.channels = world.scenario.users.count, world.scenario.band.size
        self.rng = generator(world.scenario.seed, Role.SCENARIO, place, world.replication)

    def timeout(self, time: float) -> simpy.Event:
        """An event after so many seconds or, without `slot_time`, slots."""
        return self._scheduler.env.timeout(ticks(time))

    @property
    def time(self) -> float:
        return self._scheduler.env.now / TICKS

    def arrive(self, user: int, bits: float | None = None) -> None:
        """Give a user a packet, of the mean size unless another is named."""
        station = self._net.stations[self._known(user, self.users, "user")]
        sized, now = self._net.groups["sized"][station["group"]], self._scheduler.env.now
        if station["saturated"]:
            raise InputError(f'processes: user {user} is saturated; give it arrivals = "poisson" and rate = 0')
        if bits is not None and not (sized and 0 < bits < np.inf):
            raise InputError(f"processes: bits = {bits} must be positive, and needs traffic.packet_bits")
        if now != int(now):
            raise InputError(f"processes: env.now = {now} is no whole tick; wait with network.timeout(seconds)")
        if station["joins"] <= now < station["leaves"]:
            self._scheduler.arrive(int(user), float(station["length"] if bits is None else bits))

    def held(self, user: int) -> int:
        return int(self._net.stations["held"][self._known(user, self.users, "user")])

    def busy(self, channel: int) -> bool:
        return bool(self._net.channels["busy"][self._known(channel, self.channels, "channel")])

    def _known(self, number: int, count: int, thing: str) -> int:
        if number not in range(count):
            raise InputError(f"processes: there is no {thing} {number!r}; they are 0 to {count - 1}")
        return int(number)


def _blaming(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except Exception as error:
        # SimPy raises a copy of what a process raised.
        blame(error.__cause__ if type(error.__cause__) is type(error) else error)
        raise
