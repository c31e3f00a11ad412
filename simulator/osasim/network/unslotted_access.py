"""The MACs that start whenever they can: CSMA/CA, and sending as soon as the channel is found idle."""

import math

from osasim.network.clock import ACT, Steps, Wake
from osasim.network.link import Link
from osasim.network.station import CLEAR, Station, found_busy
from osasim.sensing.outcome import SENT
from osasim.ticks import NEVER, ticks


def unslotted(station: Station) -> Steps[None]:
    env, mac, length = station.env, station.world.scenario.mac, station.world.slot
    contends, stays, vacation = mac.protocol == "csma", mac.handoff == "stay", mac.vacation
    earliest, observed_slot, blocked, channels = station.stay.start, -1, False, []
    while (start := station.next_chance(earliest)) < station.stay.stop:
        yield Wake(env, start - env.now, ACT)
        if not station.queue.ready(start):
            continue
        if start // length > observed_slot and not blocked:
            channels = station.choose(start // length)
        link, (flags,) = station.links[channels[0]], (yield from station.sense(channels))
        observed_slot = env.now // length
        if flags & CLEAR and contends:
            flags = yield from _contend(station, link, flags)
        if flags & CLEAR and station.queue.ready(env.now):
            flags = yield from station.send(link, flags, NEVER)
        earliest = env.now + (ticks(-vacation * math.log1p(-next(station.chances))) if vacation and flags & SENT else 0)
        if not flags & CLEAR:
            observed_slot = env.now // length
            if stays and not link.sounds_idle(env.now):
                yield from station.wait_for_primary(link)
            elif not (stays and flags & SENT):
                earliest = max(earliest, (observed_slot + 1) * length)
        station.report(0, flags, observed_slot)
        blocked = stays and not flags & CLEAR


def _contend(station: Station, link: Link, flags: int) -> Steps[int]:
    """Binary exponential backoff. It is given up if, at its end, the primary user is found to have returned."""
    env, mac, carrier = station.env, station.world.scenario.mac, station.world.carriers.of(station.user, link.channel)
    start, was_idle = env.now, link.sounds_idle(env.now)
    if not carrier.senders and carrier.quiet_since < start:
        yield Wake(env, carrier.difs, ACT)  # It has not heard the quiet that came before it.
    window = min(mac.cw_min << min(station.queue.failures, mac.cw_max.bit_length()), mac.cw_max)
    yield carrier.countdown(int(next(station.chances) * window))
    station.listened("backed off", link, start)
    return found_busy(flags) if was_idle and not link.sounds_idle(env.now) else flags
