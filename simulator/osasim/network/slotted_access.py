"""The MACs that keep to the slots: listen before talk, ALOHA, and periodic sensing under a collision cap."""

import math

from osasim.network.clock import ACT, Steps, Wake
from osasim.network.link import Link
from osasim.network.sources import own
from osasim.network.station import CLEAR, Station, found_busy
from osasim.sensing.outcome import ACKED, SENSED_IDLE
from osasim.solvers.periodic import Access
from osasim.ticks import NEVER


def slotted(station: Station) -> Steps[None]:
    """Sense at the start of each slot that has a packet waiting, and send for the rest of it."""
    env, scenario, length = station.env, station.world.scenario, station.world.slot
    aloha, stays = scenario.mac.protocol == "aloha", scenario.mac.handoff == "stay"
    probability = own(scenario.mac.probability, station.user)
    if probability is None:
        probability = scenario.band.size / scenario.users.count
    several = _send_on_all if scenario.sensing.use == "all" else _send_on_widest
    earliest, blocked, channels = station.stay.start, False, []
    while True:
        slot = -(-station.next_chance(earliest) // length) + (_slots_passed(station, probability) if aloha else 0)
        if (start := slot * length) >= station.stay.stop:
            return
        yield Wake(env, start - env.now, ACT)
        earliest = start + length
        if not station.queue.ready(start):
            continue
        if not blocked:
            channels = station.choose(slot)
        looks = yield from station.sense(channels)
        if env.now >= earliest:  # Switching took more than the slot.
            slot = env.now // length
            earliest = (slot + 1) * length
        if len(channels) > 1:
            yield from several(station, channels, looks, slot, aloha)
            continue
        link, flags = station.links[channels[0]], looks[0]
        if flags & CLEAR:
            flags = yield from _fill_slot(station, link, flags, earliest, aloha)
        station.report(0, flags, slot)
        if blocked := stays and not flags & CLEAR:
            yield from station.wait_for_primary(link)


def _slots_passed(station: Station, probability: float) -> int:
    """One geometric draw stands for a coin in every slot."""
    if not 0 < probability < 1:
        return 0 if probability else NEVER
    return int(min(math.log1p(-next(station.chances)) / math.log1p(-probability), NEVER))


def _fill_slot(station: Station, link: Link, flags: int, slot_end: int, once: bool = False) -> Steps[int]:
    """Send packet after packet until one fails or the slot is over."""
    env, limit = station.env, slot_end - station.settings.ack
    last_start = limit - station.settings.header - 1
    while env.now <= last_start and station.queue.ready(env.now):
        flags = yield from station.send(link, flags, limit)
        if once or not flags & ACKED or env.now > last_start:
            break
        yield Wake(env, 0, ACT)
        if station.settings.hands_off and not link.sounds_idle(env.now):
            return found_busy(flags)
    return flags


def _widest_first(station: Station, channels: list[int]) -> list[int]:
    return sorted(range(len(channels)), key=lambda pick: (-station.links[channels[pick]].rate, channels[pick]))


def _send_on_all(station: Station, channels: list[int], looks: list[int], slot: int, once: bool) -> Steps[None]:
    slot_end = (slot + 1) * station.world.slot

    def send_on(pick: int) -> Steps[None]:
        flags = looks[pick]
        if flags & CLEAR:
            flags = yield from _fill_slot(station, station.links[channels[pick]], flags, slot_end, once)
        station.report(pick, flags, slot)

    yield station.env.all_of([station.env.process(send_on(pick)) for pick in _widest_first(station, channels)])


def _send_on_widest(station: Station, channels: list[int], looks: list[int], slot: int, once: bool) -> Steps[None]:
    slot_end, used = (slot + 1) * station.world.slot, False
    for pick in _widest_first(station, channels):
        flags, passed_over = looks[pick], used
        if flags & CLEAR and not used:
            flags, used = (yield from _fill_slot(station, station.links[channels[pick]], flags, slot_end, once)), True
        station.report(pick, flags, slot, passed_over)


def periodic(station: Station, access: Access) -> Steps[None]:
    """Sense in every slot, packet or not, and send where the linear programme's rule says."""
    env, length = station.env, station.world.slot
    last_seen: dict[int, bool] = {}
    for turn, start in enumerate(station.stay[::length], station.user):
        if start < env.now:
            last_seen.clear()  # A look is missed, so the results are no longer as old as the rule supposes.
            continue
        yield Wake(env, start - env.now, ACT)
        channels = station.choose(start // length)
        for pick, flags in enumerate((yield from station.sense(channels))):
            last_seen[channels[pick]] = bool(flags & SENSED_IDLE)
        rule = access.bold if next(station.chances) < access.boldness else access.cautious
        for channel, result in rule.preferences[turn % len(rule.preferences)] if station.queue.ready(env.now) else ():
            if last_seen.get(channel) == result:
                yield from station.tune([channel])
                yield from _fill_slot(station, station.links[channel], CLEAR, start + length)
                break
