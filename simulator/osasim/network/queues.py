"""A user's packets, from their arrival until they are delivered or lost.

First come, first served, and a packet that is being sent still takes up its place. A line that nobody leaves early
is replayed: its packets are drawn a second time as they leave it, so even an unstable one takes no memory.
"""

from typing import Any

from osasim.compiling import inline
from osasim.network import notes
from osasim.network.clock import NOTHING, READY, RESTING, WIDEN_LINES, due_at, hand_over, set_timer, tell
from osasim.network.notes import count_delay, delay_bin, note
from osasim.network.sources import draw_next, size_of
from osasim.network.state import Net
from osasim.ticks import NEVER

FREE, TRIED, TAKEN = range(3)


@inline
def on_arrival(net: Net, user: int) -> None:
    clock, station, source = net.clock[0], net.stations[user], net.sources[user, 0]
    if station.saturated:
        # It has a packet for each channel that it can send on, and gets another when one leaves.
        for _ in range(1 if clock.uses_one else clock.picks):
            _replace(net, user)
        return
    if station.replays and not station.line:
        net.sources[user, 1] = source
    admit(net, user, 0.0 if station.replays else size_of(net, user, source.number))
    draw_next(net, user, source)
    set_timer(net, clock.first_arrival + user, source.tick)


@inline
def _replace(net: Net, user: int) -> None:
    source = net.sources[user, 0]
    source.number += 1
    admit(net, user, size_of(net, user, source.number))


@inline
def admit(net: Net, user: int, size: float) -> None:
    station, now = net.stations[user], net.clock[0].now
    net.counts[user].arrivals += 1
    note(net, notes.ARRIVED, -1, user, 0)
    if station.held >= net.groups[station.group].capacity:
        net.counts[user].lost_to_buffer += 1
        note(net, notes.LOST_TO_BUFFER, -1, user, 0)
        return
    count_held(net, user, 1)
    station.line += 1
    if not station.replays:
        waiting = net.lines[user, (station.head + station.line - 1) & (net.lines.shape[1] - 1)]
        waiting.arrival, waiting.length = now, size
        if station.line == net.lines.shape[1]:
            hand_over(net, WIDEN_LINES, user, NOTHING)
    _watch(net, user, now)
    if station.doing == RESTING:
        tell(net, user, READY)


@inline
def count_held(net: Net, user: int, change: int) -> None:
    clock, station, counts = net.clock[0], net.stations[user], net.counts[user]
    if station.held:
        elapsed = float(clock.now - station.counted_until)
        counts.queue_area += station.held * elapsed
        counts.backlogged += elapsed
    station.held, station.counted_until = station.held + change, clock.now
    if station.watched:
        count_all_held(net, change)


@inline
def count_all_held(net: Net, change: int) -> None:
    clock = net.clock[0]
    area = clock.held * float(clock.now - clock.held_since)
    clock.held_area += area
    clock.held_squares += clock.held * area
    clock.held, clock.held_since = clock.held + change, clock.now


@inline
def oldest_tried(net: Net, user: int) -> int:
    picks, oldest = net.clock[0].picks, -1
    for place in range(user * picks, (user + 1) * picks):
        packet = net.packets[place]
        if packet.state == TRIED and (oldest < 0 or packet.arrival < net.packets[oldest].arrival):
            oldest = place
    return oldest


@inline
def has_packet(net: Net, user: int) -> bool:
    return net.stations[user].line > 0 or oldest_tried(net, user) >= 0


@inline
def _first_in_line(net: Net, user: int) -> int:
    station = net.stations[user]
    return net.sources[user, 1].tick if station.replays else net.lines[user, station.head].arrival


@inline
def _leave_line(net: Net, user: int) -> float:
    """Gives the packet's size."""
    station = net.stations[user]
    station.line -= 1
    if station.replays:
        size = size_of(net, user, net.sources[user, 1].number)
        if station.line:
            draw_next(net, user, net.sources[user, 1])
        return size
    size = net.lines[user, station.head].length
    station.head = (station.head + 1) & (net.lines.shape[1] - 1) if station.line else 0
    return size


@inline
def take(net: Net, user: int) -> int:
    place = oldest_tried(net, user)
    if place < 0:
        place = user * net.clock[0].picks
        while net.packets[place].state != FREE:
            place += 1
        packet = net.packets[place]
        packet.arrival, packet.failures, packet.reward = _first_in_line(net, user), 0, 0.0
        packet.unsent = _leave_line(net, user)
    net.packets[place].state = TAKEN
    return place


@inline
def _expiry(net: Net, user: int, arrival: int) -> int:
    """A user's leaving is a deadline for all its packets."""
    station = net.stations[user]
    return min(arrival + station.patience, station.closes)


@inline
def _watch(net: Net, user: int, arrival: int) -> None:
    """The timer may be early, if the packet that it was set for has left."""
    expiry, timer = _expiry(net, user, arrival), net.clock[0].first_deadline + user
    if expiry < NEVER and expiry < due_at(net, timer):
        set_timer(net, timer, expiry)


@inline
def on_deadline(net: Net, user: int) -> None:
    clock, place = net.clock[0], oldest_tried(net, user)
    if place < 0 and not net.stations[user].line:
        return
    arrival = net.packets[place].arrival if place >= 0 else _first_in_line(net, user)
    expiry = _expiry(net, user, arrival)
    if expiry <= clock.now:
        if place >= 0:
            net.packets[place].state = FREE
        else:
            _leave_line(net, user)
        net.counts[user].lost_to_deadline += 1
        count_held(net, user, -1)
        note(net, notes.LOST_TO_DEADLINE, -1, user, clock.now - arrival)
    set_timer(net, clock.first_deadline + user, max(expiry, clock.now))


@inline
def hand_back(net: Net, user: int, packet: Any, channel: int, whole: bool, given_up: bool) -> None:
    """A packet that was taken is delivered on the channel if it is `whole`, is lost, or waits for another try."""
    clock, counts, station = net.clock[0], net.counts[user], net.stations[user]
    expiry, delay = _expiry(net, user, packet.arrival), clock.now - packet.arrival
    if whole and expiry >= clock.now:
        event, place = notes.DELIVERED, delay_bin(delay)
        for own in (counts, net.counts[len(net.stations) + channel]):
            own.delivered += 1
            own.delivered_reward += packet.reward
            own.delay += delay
        count_delay(net, station.group, place)
        if clock.user_rows:
            count_delay(net, clock.user_rows + user, place)
            count_delay(net, clock.channel_rows + channel, place)
    elif given_up:
        event = notes.LOST_TO_RETRIES
        counts.lost_to_retries += 1
    elif expiry <= clock.now:
        event = notes.LOST_TO_DEADLINE
        counts.lost_to_deadline += 1
    else:
        packet.state = TRIED
        _watch(net, user, packet.arrival)
        return
    packet.state = FREE
    count_held(net, user, -1)
    note(net, event, -1, user, delay)
    if station.saturated:
        _replace(net, user)
