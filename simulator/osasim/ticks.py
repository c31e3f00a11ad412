"""Continuous time as whole numbers, so that sums of times are exact and simultaneous events truly coincide."""

TICKS = 10**9
"""Ticks to the unit of time: a second or, in a scenario without `slot_time`, a slot."""
MAX_DURATION = 10**9
NEVER = 4 * TICKS * MAX_DURATION
"""Later than any run ends, and small enough to add to any tick of a run."""


def ticks(time: float) -> int:
    return round(min(time * TICKS, NEVER))
