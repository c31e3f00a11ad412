"""The order of simultaneous events.

SimPy would take them in the order in which they were scheduled. Here each belongs to a phase, and within one tick:

1. transmissions and ACKs end, and their packets leave the queue;
2. the warm-up or the run ends;
3. primary users come and go;
4. deadlines pass, and then packets arrive;
5. radios choose, sense and start sending.

So every interval holds its first tick and not its last, and radios that start on the same tick collide.
"""

from collections.abc import Generator
from typing import Any, TypeVar

import simpy

# Priorities 0 and 1 are SimPy's own, and mean "at once".
END, MEASURE, PRIMARY, ARRIVE, ACT = range(2, 7)

Result = TypeVar("Result")
Steps = Generator[simpy.Event, Any, Result]
"""A process, or a part of one to `yield from`."""


class Wake(simpy.Event):
    """SimPy's `Timeout`, with a phase."""

    def __init__(self, env: simpy.Environment, delay: int, phase: Any) -> None:
        self.env, self.callbacks, self._value, self._ok = env, [], None, True
        env.schedule(self, phase, delay)
