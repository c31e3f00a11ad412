"""What a MAC is: a plain class whose handlers are given the `station`, and each return the radio's next action.

| Handler | Called when | If it is left out |
|---|---|---|
| `ready` | a packet waits, and the radio has nothing to do | `sense()` |
| `sensed` | `sense` or `hold` has ended with a look | `send()` if the channel is clear, else `hold()` |
| `woke` | `sleep` or `listen` has ended | `sense()` |
| `backed_off` | `back_off` has ended | as for `sensed` |
| `sent` | `send` has ended | `rest()` |

Times are in ticks, `TICKS` to a second or, without `slot_time`, to a slot.
"""

from typing import NamedTuple

from osasim.compiling import inline
from osasim.ticks import NEVER, TICKS

__all__ = [
    "NEVER",
    "TICKS",
    "Action",
    "Station",
    "back_off",
    "give_up",
    "hold",
    "listen",
    "rest",
    "send",
    "sense",
    "sleep",
]

REST, GIVE_UP, SLEEP, LISTEN, SENSE, HOLD, BACK_OFF, SEND = range(8)
EVENT, NOW, CHANNEL, WAITING, FAILURES, CLEAR, SENT, ACKED, COLLIDED, QUIET = range(10)
"""The places of the facts, as the handlers pass them."""


class Station(NamedTuple):
    now: int
    channel: int
    """The one that the radio is tuned to, or -1."""
    waiting: int
    """The packets that it holds."""
    failures: int
    """Of the next packet."""
    clear: bool
    """The last look allows sending, and no primary user has been detected since."""
    sent: bool
    """Something was sent since the last look."""
    acked: bool
    collided: bool
    quiet: int
    """The ticks for which no user has been heard on the channel, or -1 while one is."""
    random: float
    """A fresh uniform number."""


class Action(NamedTuple):
    kind: int
    first: int
    second: int
    third: int


@inline
def rest() -> Action:
    """Do nothing until a packet waits, which may be at once."""
    return Action(REST, 0, 0, 0)


@inline
def give_up() -> Action:
    """Drop the next packet, and rest."""
    return Action(GIVE_UP, 0, 0, 0)


@inline
def sleep(ticks: float) -> Action:
    return Action(SLEEP, int(min(ticks, NEVER)), 0, 0)


@inline
def listen(ticks: float) -> Action:
    """Like `sleep`, but the radio draws power and may detect a primary user's return."""
    return Action(LISTEN, int(min(ticks, NEVER)), 0, 0)


@inline
def sense(after: int = 0) -> Action:
    """Sleep so long, ask the policy for a channel if a new slot has begun, tune and look. With no packet, rest."""
    return Action(SENSE, int(after), 0, 0)


@inline
def hold() -> Action:
    """Listen until the primary user leaves or the policy may choose again, and then `sense`."""
    return Action(HOLD, 0, 0, 0)


@inline
def back_off(steps: float, listening: bool = False) -> Action:
    """Wait for `difs` of quiet and then so many idle steps. If the radio was `listening`, earlier quiet counts."""
    return Action(BACK_OFF, int(steps), int(listening), 0)


@inline
def send(packets: int = 1, until: int = NEVER, lead: int = 0) -> Action:
    """Send until a packet fails or none is left. One that does not fit goes in part. `lead` is a signal ahead of it."""
    return Action(SEND, int(min(until, NEVER)), int(packets), int(lead))


@inline
def window(least: int, most: int, failures: int) -> int:
    """Of a binary exponential backoff."""
    return min(least << min(failures, 30), most)
