"""What a frame does to everyone else: the only seam between the MACs and the radio channel.

`begin` and `end` are told of every frame and of every reply to one. They decide what is received, and tell the
carriers what they hear. This medium is a conflict graph. Users with the same neighbours share a place, so where
everyone hears everyone a frame costs the same however many users there are.
"""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from osasim.compiling import inline
from osasim.network.carrier import occupy, release
from osasim.network.state import CARRIER, LISTENING, RECEIVER, Net
from osasim.scenario import Scenario
from osasim.sensing.outcome import survivor
from osasim.ticks import ticks

_RECEIVERS, _HEARERS, _HEARERS_OF_REPLY = range(3)


@inline
def begin(net: Net, user: int, number: int, reply: bool) -> None:
    """Sender `number`, or with `reply` its receiver, goes on the air."""
    sender, starts, one_wins = net.senders[number], net.reach_starts, net.clock[0].one_wins
    spreads = net.groups[net.stations[user].group].spreads
    for entry in range(starts[_RECEIVERS, user], starts[_RECEIVERS, user + 1]):
        receiver = net.receivers[net.reach[entry], sender.channel]
        # A receiver keeps the spread frame that it is locked to through one other such frame, but not while it replies.
        tolerant = spreads and not reply and receiver.active == receiver.spread == 1
        wins = sender.rank > receiver.winning_rank if one_wins else receiver.locked < 0
        receiver.winning_rank = survivor(receiver.winning_rank, sender.rank, receiver.active, one_wins | tolerant, wins)
        receiver.locked = number if receiver.locked < 0 else receiver.locked
        receiver.active, receiver.spread = receiver.active + 1, receiver.spread + spreads
    for entry in range(starts[_HEARERS + reply, user], starts[_HEARERS + reply, user + 1]):
        occupy(net, net.reach[entry], sender.channel, number)
    if reply:
        own = net.carriers[net.stations[user].place, sender.channel]
        sender.starts = own.starts if own.senders == 1 else -2


@inline
def end(net: Net, user: int, number: int, reply: bool, reserved: int, if_garbled: int) -> bool:
    """Whether another user spoiled it. The last arguments are those of `release`."""
    sender, starts, spreads = net.senders[number], net.reach_starts, net.groups[net.stations[user].group].spreads
    for entry in range(starts[_RECEIVERS, user], starts[_RECEIVERS, user + 1]):
        receiver = net.receivers[net.reach[entry], sender.channel]
        receiver.locked = -1 if receiver.locked == number else receiver.locked
        receiver.active, receiver.spread = receiver.active - 1, receiver.spread - spreads
    for entry in range(starts[_HEARERS + reply, user], starts[_HEARERS + reply, user + 1]):
        release(net, net.reach[entry], sender.channel, number, reserved, if_garbled)
    if reply:  # It is lost if the user heard anything else meanwhile, or more than one frame if it is spread.
        return net.carriers[net.stations[user].place, sender.channel].starts - sender.starts > spreads
    return is_spoiled(net, user, number)


@inline
def is_spoiled(net: Net, user: int, number: int) -> bool:
    sender = net.senders[number]
    return net.receivers[net.receiver_of[user], sender.channel].winning_rank != sender.rank


def lay_out(net: Net, scenario: Scenario) -> None:
    """Give each user its places, and the lists of those that it reaches."""
    graph, users, channels = scenario.graph, range(scenario.users.count), scenario.band.size
    replying = {user for user in users if net.groups["reply_gap"][net.stations["group"][user]] >= 0}
    # A reply comes from the receiver, so it reaches those who can reach that.
    replies: list[set[int]] = [set() for _ in users]
    for user in replying if graph.disturbed_by else ():
        for other in graph.disturbed_by[user]:  # type: ignore[index]
            replies[other].add(user)
    listeners: list[Any] = []
    for group in scenario.groups:
        keys = group.mac.parameters
        # These count a step as it begins, and so also the one in which the channel turns busy.
        eager = group.mac.protocol == "lbt" or bool(group.mac.edca)
        timing = ticks(keys.get("backoff_slot", 0)), ticks(keys.get("difs", 0)), eager
        listeners += [
            (graph.hears and graph.hears[user], graph.disturbed_by and frozenset(replies[user]), timing)
            if group.mac.senses_carrier
            else None
            for user in group.users
        ]
    disturbers = [graph.disturbed_by[user] if graph.disturbed_by else None for user in users]
    receivers = _numbered(disturbers)
    carriers = _numbered(filter(None, listeners))
    lists = [
        *_reached(receivers, users),
        *_reached([heard for heard, _, _ in carriers], users),
        *_reached([heard for _, heard, _ in carriers], users),
    ]
    starts = np.cumsum([0, *map(len, lists)])
    net.reach = np.array([place for each in lists for place in each], np.int64)
    net.reach_starts = np.array([starts[kind * len(users) :][: len(users) + 1] for kind in range(3)])
    net.receiver_of = np.array([receivers[each] for each in disturbers])
    net.stations["place"] = [carriers.get(each, -1) for each in listeners]
    net.receivers = np.zeros((len(receivers), channels), RECEIVER)
    net.carriers = np.zeros((len(carriers), channels), CARRIER)
    net.carriers["first"] = net.receivers["locked"] = -1
    net.listening = np.array([timing for _, _, timing in carriers], LISTENING)


def _numbered(items: Iterable[Hashable]) -> dict[Any, int]:
    return {item: place for place, item in enumerate(dict.fromkeys(items))}


def _reached(places: Iterable[frozenset[int] | None], users: range) -> list[list[int]]:
    """For each user, the places that name it, or that name no one and so mean everyone."""
    reached: list[list[int]] = [[] for _ in users]
    for place, senders in enumerate(places):
        for user in users if senders is None else senders:
            reached[user].append(place)
    return reached
