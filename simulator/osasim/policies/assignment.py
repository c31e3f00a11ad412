"""Giving the users of one controller different channels. The arrays' last axis is the replication."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from osasim.compiling import inline, subroutine
from osasim.policies.features import is_tuned
from osasim.policies.radio import NO_CHANNEL, Radio
from osasim.policies.ranking import select_best
from osasim.problem import Problem
from osasim.schema import Floats

_LARGEST_SCORE = 1e6  # stands in for an infinite one, when scores are at most about 1
_BACKUP_SHARE = 1e-6  # what a look beyond the first is worth to a user that sends on only one channel
_SPARE, _FREE, _TAKEN = range(3)


class Workspace(NamedTuple):
    score: Floats  # [channel, replication] what each channel is worth to a user of quality 1
    top: Floats  # [rank, replication] scratch
    offered: Any  # [rank, replication] scratch: the best channels
    status: Any  # [channel, replication] scratch: spare unless offered, and then free or taken


class Terms(NamedTuple):
    """How a user's gain from a channel differs from its score times the user's quality."""

    switching_cost: float
    uses_one: bool


Assign = Callable[[Radio, Workspace, Terms], None]


def make_workspace(radio: Radio) -> Workspace:
    replications = radio.model.replications
    by_channel, by_rank = (len(radio.belief), replications), (len(radio.top), replications)
    return Workspace(
        np.zeros(by_channel),
        np.zeros(by_rank),
        np.zeros(by_rank, np.uint32),
        np.zeros(by_channel, np.uint8),
    )


def assigner(problem: Problem, switching_cost: float = 0.0) -> tuple[Assign, Terms]:
    """The `inline` function that fills `radio.chosen` from `workspace.score`, and its last argument."""
    terms = Terms(switching_cost, problem.uses_one)
    alike = problem.quality is None and not any(terms)
    return _share_out if alike else _match, terms


def overflow_note(problem: Problem) -> str:
    if problem.users * problem.per_slot <= problem.channels:
        return ""
    note = "there can be more looks than channels, so the surplus crowds onto the least valuable ones"
    return note if assigner(problem, problem.switching_cost)[0] is _share_out else f"{note}, which may not be best"


@inline
def _crowding(radio: Radio) -> tuple[int, int]:
    """The users present, and the fewest channels that they must all share to have the rest to themselves."""
    users = 0
    for member in range(len(radio.model.members)):
        users += radio.present[member * radio.model.replications]
    surplus = users * len(radio.chosen) - len(radio.score)
    return users, -(-surplus // (users - 1)) if surplus > 0 else 0


@inline
def _offer_best(radio: Radio, workspace: Workspace, count: int) -> None:
    if count:
        select_best(radio, workspace.score, workspace.top, workspace.offered[:count])
    for channel in range(len(workspace.status)):
        for replication in range(radio.model.replications):
            workspace.status[channel, replication] = _SPARE
    for rank in range(count):
        for replication in range(radio.model.replications):
            workspace.status[workspace.offered[rank, replication], replication] = _FREE


@inline
def _share_out(radio: Radio, workspace: Workspace, terms: Terms) -> None:
    """Deal the best channels to users that value them alike. Whoever holds one already keeps it."""
    replications, lanes, picks = radio.model.replications, len(radio.slot), len(radio.chosen)
    users, shared = _crowding(radio)
    count = min(users * picks, len(workspace.score) - shared)
    _offer_best(radio, workspace, count)
    for replication in range(replications):
        status, offered, rank = workspace.status[:, replication], workspace.offered[:, replication], 0
        for pick in range(picks):
            for lane in range(replication, lanes, replications):
                held = radio.chosen[pick, lane]
                if radio.present[lane] and pick < picks - shared and held != NO_CHANNEL and status[held] == _FREE:
                    status[held] = _TAKEN
                else:
                    radio.chosen[pick, lane] = NO_CHANNEL
        for pick in range(picks):
            for lane in range(replication, lanes, replications):
                while rank < count and status[offered[rank]] == _TAKEN:
                    rank += 1
                if rank < count and radio.present[lane] and radio.chosen[pick, lane] == NO_CHANNEL:
                    radio.chosen[pick, lane], status[offered[rank]] = offered[rank], _TAKEN
    _place_other_looks(radio, workspace, shared)


@inline
def _place_other_looks(radio: Radio, workspace: Workspace, shared: int) -> None:
    """A user's last looks, if they have no channel, go to the spare ones. An absent user's may go anywhere."""
    replications, picks = radio.model.replications, len(radio.chosen)
    for replication in range(replications):
        spare = -1
        for pick in range(picks):
            if pick >= picks - shared:
                spare += 1
                while workspace.status[spare, replication] != _SPARE:
                    spare += 1
            for lane in range(replication, len(radio.slot), replications):
                if radio.chosen[pick, lane] == NO_CHANNEL:
                    radio.chosen[pick, lane] = spare if radio.present[lane] else pick


@subroutine
def _match(radio: Radio, workspace: Workspace, terms: Terms) -> None:
    """The assignment with the highest total gain. Its rows are looks; a column that is no free channel means none."""
    replications, picks, channels = radio.model.replications, len(radio.chosen), len(workspace.score)
    users, shared = _crowding(radio)
    if shared:
        _offer_best(radio, workspace, channels - shared)
    first_lanes = np.nonzero(radio.present[::replications])[0]
    loss = np.empty((users * picks, max(channels, users * picks)))
    work, links = np.empty((3, loss.shape[1] + 1)), np.empty((3, loss.shape[1] + 1), np.int64)
    for replication in range(replications):
        for look in range(len(loss)):
            lane, pick = first_lanes[look // picks] * replications + replication, look % picks
            for column in range(loss.shape[1]):
                if shared and (column >= channels or workspace.status[column, replication] == _SPARE):
                    loss[look, column] = np.inf if pick < picks - shared else 0.0
                else:
                    loss[look, column] = -_gain(radio, workspace.score[column, replication], terms, column, pick, lane)
        match_cheapest(loss, work, links)
        for lane in range(replication, len(radio.slot), replications):
            for pick in range(picks):
                radio.chosen[pick, lane] = NO_CHANNEL
        for channel in range(channels):
            matched = links[0, channel]
            if matched >= 0 and not (shared and workspace.status[channel, replication] == _SPARE):
                radio.chosen[matched % picks, first_lanes[matched // picks] * replications + replication] = channel
    _place_other_looks(radio, workspace, shared)


@inline
def _gain(radio: Radio, score: float, terms: Terms, channel: int, pick: int, lane: int) -> float:
    gain = (score if score < np.inf else _LARGEST_SCORE) * radio.quality[channel, lane]
    gain *= _BACKUP_SHARE if terms.uses_one and pick else 1.0
    return gain + terms.switching_cost if terms.switching_cost and is_tuned(radio, (), channel, lane) else gain


@inline
def match_cheapest(loss: Floats, work: Floats, links: Any) -> None:
    """Put in `links[0]` the row matched to each column, or -1. It is the Hungarian method: kernels cannot call SciPy.

    `loss` has no more rows than columns. `work` and `links` are [3, columns + 1].
    """
    row_price, column_price, slack = work[0], work[1], work[2]
    row_on, came_from, reached = links[0], links[1], links[2]
    root = loss.shape[1]  # a column that holds each new row until a path is found for it
    for column in range(root + 1):
        row_price[column], column_price[column], row_on[column] = 0, 0, -1
    for new_row in range(len(loss)):
        for column in range(root + 1):
            slack[column], reached[column] = np.inf, 0
        row_on[root], end = new_row, root
        while row_on[end] >= 0:
            reached[end], row, nearest, step = 1, row_on[end], 0, np.inf
            for column in range(root):
                if not reached[column]:
                    reduced = loss[row, column] - row_price[row] - column_price[column]
                    if reduced < slack[column]:
                        slack[column], came_from[column] = reduced, end
                    if slack[column] < step or (slack[column] == step and row_on[column] < 0 <= row_on[nearest]):
                        nearest, step = column, slack[column]
            for column in range(root + 1):
                if reached[column]:
                    row_price[row_on[column]] += step
                    column_price[column] -= step
                slack[column] -= step
            end = nearest
        while end != root:
            row_on[end] = row_on[came_from[end]]
            end = came_from[end]
