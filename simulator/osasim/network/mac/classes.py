"""MACs as plain classes, built-in or a user's own. The same step calls them from compiled code and from Python."""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba.extending import overload

from osasim.compiling import adapter, inline, only_in_python
from osasim.compiling.own_code import Objects
from osasim.compiling.steps import ROW, Call, call
from osasim.errors import InputError
from osasim.network import mac
from osasim.network.clock import BACKED_OFF, READY, SENSED, WOKE
from osasim.network.mac import Action, Station, hold, rest, send, sense
from osasim.network.mac.aloha import Aloha
from osasim.network.mac.csma import Csma
from osasim.network.mac.ieee_802_11 import Dcf
from osasim.network.mac.ieee_802_15_4 import LowRateWpan
from osasim.network.mac.lbt import ListenBeforeTalk
from osasim.network.mac.slotted import Slotted
from osasim.network.mac.tdma import Tdma
from osasim.network.mac.unslotted import Unslotted
from osasim.network.state import Net
from osasim.plugins.classes import PlainClass, named
from osasim.plugins.entry import own_code
from osasim.plugins.parameters import argument_names
from osasim.scenario import Scenario
from osasim.scenario.groups import Group
from osasim.scenario.mac import Mac
from osasim.schema import Floats, Integers
from osasim.ticks import NEVER, ticks

BUILT_IN = {
    "slotted": Slotted,
    "aloha": Aloha,
    "tdma": Tdma,
    "unslotted": Unslotted,
    "csma": Csma,
    "802.11": Dcf,
    "802.15.4": LowRateWpan,
    "lbt": ListenBeforeTalk,
}
_HANDLERS = ("ready", "woke", "sensed", "backed_off", "sent")
_FACTS = ("channels", "users", "user", "members", "member", "slot", "sensing", "contested", "collision_flag")
_LONGEST_BACKOFF = 2**30


def mac_class(table: Mac) -> PlainClass:
    """This runs a user's file."""
    if not table.is_own:
        return _built_in(table.protocol)
    source = own_code(table.protocol)
    # The keys that time the countdown are the engine's, and the class's too if it asks.
    given = {
        key: value
        for key, value in table.parameters.items()
        if key not in ("backoff_slot", "difs") or key in argument_names(source)
    }
    try:
        plain = PlainClass(source, given, dict.fromkeys(_HANDLERS, ("station",)), _FACTS)
        plain.require(*_HANDLERS)
    except InputError as error:
        raise InputError(f"{table.title}: {error}") from error.__cause__
    return plain


@cache
def _built_in(protocol: str) -> PlainClass:
    """Its keys are checked already, and may differ between users, so they come as facts."""
    source = BUILT_IN[protocol]
    return PlainClass(source, {}, dict.fromkeys(_HANDLERS, ("station",)), argument_names(source))


def mac_step(net: Net, scenario: Scenario, group: Group, plain: PlainClass) -> Call:
    """With new instances for the group's users."""
    users, keys = scenario.users, {} if group.mac.is_own else group.mac.parameters
    shared = {
        "channels": scenario.band.size,
        "users": users.count,
        "members": len(group.users),
        "slot": ticks(scenario.slot_length),
        "sensing": ticks(scenario.sensing.time),
        "contested": users.count > 1 and users.collision == "all-lose",
        "collision_flag": users.collision_flag,
    }
    instances = plain.instances(
        shared | {"user": user, "member": member} | {key: group.own(value, user) for key, value in keys.items()}
        for member, user in enumerate(group.users)
    )
    step = _step(tuple(map(plain.has, _HANDLERS)))
    return call(step, instances, group.users.start, net.exchange, net.chance, ROW)


@inline
def _sense(own: Any, station: Station) -> Action:
    return sense()


@inline
def _send_if_clear(own: Any, station: Station) -> Action:
    return send() if station.clear else hold()


@inline
def _rest(own: Any, station: Station) -> Action:
    return rest() if station.clear and station.sent else hold()


_DEFAULTS = _sense, _sense, _send_if_clear, _send_if_clear, _rest
_CALLS = (
    adapter(lambda own, station: own.ready(station)),
    adapter(lambda own, station: own.woke(station)),
    adapter(lambda own, station: own.sensed(station)),
    adapter(lambda own, station: own.backed_off(station)),
    adapter(lambda own, station: own.sent(station)),
)


@cache
def _step(has: tuple[bool, ...]) -> Callable[..., None]:
    ready, woke, sensed, backed_off, sent = (_CALLS[n] if own else _DEFAULTS[n] for n, own in enumerate(has))

    @adapter
    def step(instances: Objects, first: int, facts: Integers, chance: Floats, user: int) -> None:
        own, event = instances[user - first], facts[mac.EVENT]
        station = Station(
            int(facts[mac.NOW]),
            int(facts[mac.CHANNEL]),
            int(facts[mac.WAITING]),
            int(facts[mac.FAILURES]),
            bool(facts[mac.CLEAR]),
            bool(facts[mac.SENT]),
            bool(facts[mac.ACKED]),
            bool(facts[mac.COLLIDED]),
            int(facts[mac.QUIET]),
            float(chance[0]),
        )
        if event == READY:
            action = ready(own, station)
        elif event == WOKE:
            action = woke(own, station)
        elif event == SENSED:
            action = sensed(own, station)
        elif event == BACKED_OFF:
            action = backed_off(own, station)
        else:
            action = sent(own, station)
        if not _is_valid(action):
            _refuse(own, event, action)
        facts[0], facts[1], facts[2], facts[3] = action.kind, action.first, action.second, action.third

    return step


def _is_valid(action: Any) -> bool:
    return isinstance(action, Action) and _is_in_range(action)


@inline
def _is_in_range(action: Action) -> bool:
    most = _LONGEST_BACKOFF if action.kind == mac.BACK_OFF else NEVER
    packets = action.kind != mac.SEND or action.second > 0
    return 0 <= action.kind <= mac.SEND and 0 <= action.first <= most and packets and 0 <= action.third <= NEVER


@overload(_is_valid, jit_options={"forceinline": True})
def _only_an_action_compiles(action):  # type: ignore[no-untyped-def]
    return (lambda action: _is_in_range(action)) if getattr(action, "instance_class", None) is Action else None


@only_in_python
def _refuse(own: Any, event: int, action: Any) -> None:
    fault = "an action whose time or count is out of range" if isinstance(action, Action) else repr(action)
    raise InputError(
        f"{named(own, _HANDLERS[event])} returned {fault}; it must return an action of osasim.network.mac, "
        "such as sense() or sleep(1000)"
    )
