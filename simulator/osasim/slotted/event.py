"""The SimPy engine for slotted scenarios: channels, the sensing scheduler and the radio are processes.

Time is in whole ticks, three to a slot, so the order of simultaneous events is never left to chance:
channels change on the first tick, the scheduler chooses on the second, and the radio acts on the third.
"""

from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np
import simpy
from simpy.events import NORMAL

from osasim.channels.group import WORD, unpack
from osasim.log import Event, Log, describe_failure
from osasim.metrics.scores import Scores
from osasim.scenario import Scenario
from osasim.scenario.listed import ListedPolicy
from osasim.sensing.outcome import ACKED, IDLE, SENSED, SENT
from osasim.slotted.lanes import blocks
from osasim.slotted.recording import Recording
from osasim.slotted.trial import Trial
from osasim.ticks import ticks

TICKS_PER_SLOT = 3
_SCHEDULER_TICK, _RADIO_TICK = 1, 2
_BLOCK_WORDS = 16

Process = Generator[simpy.Event, Any, None]


def run_events(
    scenario: Scenario,
    listed: ListedPolicy,
    replication: int,
    advance: Callable[[int], None],
    watcher: Log | Recording | None,
    own_code: bool,
) -> Scores:
    return _Replication(scenario, listed, replication, watcher, own_code).run(advance)


class _Timer(simpy.Event):
    """A `Timeout` that one process sets again and again, which saves a third of an event's cost."""

    def __init__(self, env: simpy.Environment) -> None:
        super().__init__(env)
        self._ok, self._value = True, None

    def after(self, delay: int) -> simpy.Event:
        self.callbacks = []
        self.env.schedule(self, NORMAL, delay)
        return self


class _Replication:
    def __init__(
        self,
        scenario: Scenario,
        listed: ListedPolicy,
        replication: int,
        watcher: Log | Recording | None,
        own_code: bool,
    ) -> None:
        self.scenario, self.log = scenario, None
        if isinstance(watcher, Log):
            self.log = watcher.events = []
        self.replications = range(replication, replication + 1)
        self.idle_now = np.zeros((1, scenario.band.size, 1), np.uint64)
        self.rows = min(_BLOCK_WORDS * WORD, scenario.slots)
        recording = watcher if isinstance(watcher, Recording) else None
        self.trial = Trial(
            scenario,
            listed,
            self.replications,
            self.idle_now,
            self.rows,
            recording=recording,
            own_code=own_code,
            split=True,
        )
        self.stepped = dict.fromkeys(channel for _, numbers in scenario.band.stepped for channel in numbers)
        self.env = simpy.Environment()

    def run(self, advance: Callable[[int], None]) -> Scores:
        if self.scenario.band.sensed:
            words = np.zeros((_BLOCK_WORDS, self.scenario.band.size, 1), np.uint64)
            self.env.process(self._band(words))
        self.env.process(self._scheduler())
        self.env.process(self._radio(advance))
        self.env.run()
        return self.trial.scores()

    def _band(self, words: Any) -> Process:
        """Draws a block of history at a time, and has a process for each channel act it out."""
        for first, last in blocks(self.scenario, self.replications, words):
            for channel, history in enumerate(unpack(words, last - first)[:, :, 0].T):
                if channel not in self.stepped:
                    self.env.process(self._channel(channel, history, first))
            yield self.env.timeout((last - first) * TICKS_PER_SLOT)

    def _channel(self, channel: int, history: Any, first: int) -> Process:
        """Wakes only when the primary user comes or goes."""
        state, timeout, log = self.idle_now.reshape(-1).view(np.int64).data, _Timer(self.env).after, self.log
        idle = -state[channel] if first else 1 - int(history[0])
        changes = np.flatnonzero(np.diff(history, prepend=idle))
        for wait in (np.diff(changes, prepend=0) * TICKS_PER_SLOT).tolist():
            yield timeout(wait)
            idle = 1 - idle
            state[channel] = -idle  # Every bit of the word.
            if log is not None:
                log.append(Event(self._slot_start, "channel", "idle" if idle else "busy", channel))

    def _scheduler(self) -> Process:
        """It also moves the channels that a plain class steps, since those may react to the slot before."""
        trial, timeout, rows, (decide, _) = self.trial, _Timer(self.env).after, self.rows, self.trial.program.stages
        was_idle: dict[int, bool] = {}
        yield timeout(_SCHEDULER_TICK)
        for first in range(0, self.scenario.slots, rows):
            trial.ledger.block_start[0] = first
            for row in range(min(rows, self.scenario.slots - first)):
                if first + row in trial.turnovers:
                    trial.seat_users(first + row)
                decide(row, row + 1)
                for channel in self.stepped if self.log is not None else ():
                    if (idle := trial.rate[0, channel] > 0) != was_idle.get(channel):  # type: ignore[index]
                        self.log.append(Event(self._slot_start, "channel", "idle" if idle else "busy", channel))  # type: ignore[union-attr]
                    was_idle[channel] = idle
                yield timeout(TICKS_PER_SLOT)

    def _radio(self, advance: Callable[[int], None]) -> Process:
        trial, timeout, (_, act) = self.trial, _Timer(self.env).after, self.trial.program.stages
        yield timeout(_RADIO_TICK)
        for first in range(0, self.scenario.slots, self.rows):
            for row in range(rows := min(self.rows, self.scenario.slots - first)):
                act(row, row + 1)
                if self.log is not None:
                    self.log.extend(self._radio_events(row))
                if row == rows - 1:  # Before the scheduler begins the next block.
                    trial.meters.add(trial.ledger, rows)
                    advance(rows)
                yield timeout(TICKS_PER_SLOT)

    @property
    def _slot_start(self) -> int:
        return int(self.env.now) // TICKS_PER_SLOT * ticks(self.scenario.slot_length)

    def _radio_events(self, row: int) -> Iterator[Event]:
        ledger = self.trial.ledger
        looks = [
            (user, int(ledger.chosen[row, pick, user]), flags)
            for (user, pick), flags in np.ndenumerate(ledger.outcome[row].T)
            if flags & SENSED
        ]
        for user, channel, _ in looks:
            yield Event(self._slot_start, "scheduler", "sense", channel, user)
        for user, channel, flags in looks:
            yield Event(self._slot_start, "radio", _describe(flags), channel, user)


def _describe(flags: int) -> str:
    if flags & ACKED:
        return "delivered"
    if flags & SENT:
        return describe_failure(by_primary=not flags & IDLE)
    return "stayed silent"
