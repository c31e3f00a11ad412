"""The optimal policy: it tracks each channel's node, and looks the joint state up in a solver's rulebook."""

from typing import Any, NamedTuple

import numpy as np

from osasim.compiling import inline
from osasim.errors import TooLargeError
from osasim.policies.policy import Policy, register
from osasim.policies.radio import NO_CHANNEL, Radio
from osasim.problem import Problem
from osasim.schema import Positive
from osasim.sensing.outcome import GOOD_NEWS, INFORMED
from osasim.solvers.arm_step import BAD, GOOD, NO_NEWS
from osasim.solvers.budget import Budget
from osasim.solvers.horizon import Horizon
from osasim.solvers.optimal.arm_graph import Nodes
from osasim.solvers.optimal.optimum import find_optimum
from osasim.solvers.optimal.rulebook import Rulebook, consult

_WIDEST_GAP = 0.01  # of the optimum: a policy that may lose more does not deserve the name


class Tracking(NamedTuple):
    node: Any  # [channel, lane]
    keys: Any  # [channel, lane] scratch, like the rest
    order: Any  # [place, lane]
    row: Any  # [column, lane]


@register("dp")
def dp(problem: Problem, tolerance: Positive = 0.001, time_limit: Positive = 20.0) -> Policy:
    """The optimal policy, by dynamic programming; over long runs, a stationary one that is certified near it."""
    horizon = Horizon(problem.slots, problem.discount)
    try:
        book = find_optimum(problem, horizon, tolerance, Budget.of_seconds(time_limit))
        _, upper = book.earns
        if book.value.gap > max(horizon.allowed_gap(tolerance), _WIDEST_GAP * abs(upper)):
            raise TooLargeError(f"the best policy in reach may lose {book.value.gap:.3g} of a reward of {upper:.3g}")
    except TooLargeError as error:
        raise TooLargeError(f"{error}; use fewer channels or slots, or the policy lookahead or whittle") from None

    def memory(radio: Radio) -> Tracking:
        node = np.repeat(book.nodes.start[:, None], len(radio.slot), axis=1).astype(np.int32)
        return Tracking(node, *(np.zeros((len(node) + more, len(radio.slot)), np.int32) for more in (0, 0, 1)))

    return Policy(
        _follow, _track, plan=book, memory=memory, uses_beliefs=book.nodes.in_plain_view, note=_note(problem, book)
    )


def _note(problem: Problem, book: Rulebook) -> str:
    if mismatch := [*problem.departures, *["assumes differs from the channels"] * problem.misinformed]:
        alone = "; each user plans as if it were alone" * (problem.users > 1)
        reasons = " and ".join(mismatch)
        return f"it may be far from optimal, since it plans on a model that is not true here: {reasons}{alone}"
    if book.value.exact:
        return ""
    return (
        f"the exact optimal policy is out of reach, so it follows a certified {'' if book.slots else 'stationary '}"
        f"one: on its model that earns a reward of at least {book.value.lower:.7g}, "
        f"and no policy more than {book.value.upper:.7g}"
    )


@inline
def copy_of(nodes: Nodes, node: int, radio: Radio, channel: int, lane: int) -> int:
    """The copy of a node that says whether sensing the channel would be a switch."""
    switches = nodes.copies > 1 and radio.chosen[0, lane] != NO_CHANNEL
    for pick in range(len(radio.chosen) if switches else 0):
        switches &= radio.chosen[pick, lane] != channel
    return node * nodes.copies + switches


@inline
def _follow(radio: Radio, book: Rulebook, tracking: Tracking) -> None:
    nodes, keys, order, row = book.nodes, tracking.keys[:, 0], tracking.order[:, 0], tracking.row[:, 0]
    for lane in range(len(radio.slot)):
        for channel in range(len(keys)):
            node = tracking.node[channel, lane]
            if nodes.in_plain_view:
                node = nodes.first[channel] + int(radio.belief[channel, lane])
            keys[channel] = copy_of(nodes, node, radio, channel, lane)
        row[-1] = max(book.slots - radio.slot[lane], 0)
        consult(book, keys, order, row, radio.chosen[:, lane])


@inline
def _track(radio: Radio, book: Rulebook, tracking: Tracking) -> None:
    node, news = tracking.node, tracking.keys
    for channel in range(len(node)):
        for lane in range(len(radio.slot)):
            news[channel, lane] = NO_NEWS
    for pick in range(len(radio.chosen)):
        for lane in range(len(radio.slot)):
            if radio.outcome[pick, lane] & INFORMED:
                news[radio.chosen[pick, lane], lane] = GOOD if radio.outcome[pick, lane] & GOOD_NEWS else BAD
    for channel in range(len(node)):
        for lane in range(len(radio.slot)):
            node[channel, lane] = book.nodes.after[news[channel, lane], node[channel, lane]]
