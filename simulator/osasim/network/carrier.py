"""The countdown of CSMA/CA, without an event for each of its steps."""

from heapq import heappop, heappush
from itertools import count

import simpy

from osasim.network.clock import ACT, Wake


class Carrier:
    """One channel as it sounds to users with the same neighbours, whose backoffs therefore freeze and run together.

    It counts the idle steps so far, each listed waits for some value of that count, and one alarm is set for the
    earliest of them.
    """

    def __init__(self, env: simpy.Environment, step: int, difs: int) -> None:
        self.env, self.step, self.difs = env, step, difs
        self.senders = 0
        self.quiet_since = 0
        self._steps_before = 0  # the count when the present quiet began
        self._waiting: list[tuple[int, int, simpy.Event]] = []
        self._tickets = count()
        self._alarm: Wake | None = None
        self._due = self._target = 0

    def countdown(self, steps: int) -> simpy.Event:
        """An event for when so many more idle steps have passed."""
        done = simpy.Event(self.env)
        target = self._steps_before + steps + (0 if self.senders else self._steps_begun())
        heappush(self._waiting, (target, next(self._tickets), done))
        if not self.senders and (self._alarm is None or target < self._target):
            self._set_alarm()
        return done

    def occupy(self) -> None:
        if not self.senders:
            self._steps_before += self._steps_begun()
            # Noticing a carrier takes one step, so a backoff that ends sooner still does.
            if self._due - self.env.now >= self.step:
                self._cancel_alarm()
        self.senders += 1

    def release(self) -> None:
        self.senders -= 1
        if not self.senders:
            self.quiet_since = self.env.now  # type: ignore[assignment]
            self._set_alarm()

    def _steps_begun(self) -> int:
        return max(0, -((self.quiet_since + self.difs - self.env.now) // self.step))  # type: ignore[return-value]

    def _set_alarm(self) -> None:
        self._cancel_alarm()
        if self._waiting:
            self._target = self._waiting[0][0]
            self._due = self.quiet_since + self.difs + max(0, self._target - self._steps_before) * self.step
            self._alarm = Wake(self.env, self._due - self.env.now, ACT)  # type: ignore[arg-type]
            self._alarm.callbacks.append(self._ring)

    def _cancel_alarm(self) -> None:
        if self._alarm is not None:
            self._alarm.callbacks.clear()
            self._alarm = None

    def _ring(self, alarm: simpy.Event) -> None:
        self._alarm = None
        while self._waiting and self._waiting[0][0] <= self._target:
            heappop(self._waiting)[2].succeed()
        if not self.senders:  # Those who won may yet hold back.
            self._set_alarm()
