"""From what each radio would send to what gets through, and what it pays."""

from typing import Any, NamedTuple

import numpy as np

from osasim.compiling import inline
from osasim.compiling.steps import ROW, Call, call
from osasim.elementary import piece
from osasim.scenario import Scenario
from osasim.schema import Floats
from osasim.sensing.outcome import ACKED, COLLIDED, IDLE, OBSERVED, SENT, ack_feedback, survivor, without
from osasim.slotted.ledger import Ledger, looks_of
from osasim.slotted.world import Needs
from osasim.streams import Role, Streams, uniform


class _Contention(NamedTuple):
    keys: Any  # [replication]
    one_wins: bool
    crowd: Any  # [replication, channel] scratch: users that chose it
    senders: Any  # likewise: users that sent on it
    winner: Any  # likewise: the user that gets through


def access(scenario: Scenario, streams: Streams, missed_rate: Floats, ledger: Ledger, needs: Needs) -> list[Call]:
    problem, users, acks_only = scenario.problem, scenario.users, scenario.sensing.feedback == "ack"
    bandwidth = np.ascontiguousarray(problem.model.bandwidth * users.qualities(problem.channels))  # type: ignore[attr-defined]
    calls = [call(_use_widest, bandwidth, missed_rate, acks_only, ledger, ROW)] * problem.uses_one
    if needs.contention:
        keys = streams.keys(Role.CONTENTION, [0])[0]
        contention = _Contention(
            keys, users.collision == "one-wins", *np.zeros((3, len(keys), problem.channels), np.int32)
        )
        calls.append(call(_contend, contention, ledger, ROW))
    calls += [call(_hear_acks_only, users.collision_flag, ledger, ROW)] * acks_only
    distinct = bandwidth if np.ptp(bandwidth, axis=1).any() else bandwidth[:, :1].copy()
    return [*calls, call(_pay, distinct, ledger.earned if needs.rewards else None, ledger, ROW)]


@inline
def _rank(bandwidth: Floats, missed_rate: Floats, ledger: Ledger, row: int, pick: int, lane: int) -> Any:
    channel = np.int64(ledger.chosen[row, pick, lane])
    rate = ledger.rate[pick, lane] if ledger.outcome[row, pick, lane] & IDLE else missed_rate[channel]
    return bandwidth[lane // ledger.replications, channel] * rate, -channel


@inline
def _use_widest(bandwidth: Floats, missed_rate: Floats, acks_only: bool, ledger: Ledger, row: int) -> None:
    """Go down the channels by what they pay, then by number, and send on the first that allows it."""
    outcome = ledger.outcome[row]
    for lane in range(len(ledger.present)):
        used = (-np.inf, np.int64(0))
        for pick in range(len(outcome)):
            rank = _rank(bandwidth, missed_rate, ledger, row, pick, lane)
            if outcome[pick, lane] & SENT and rank > used:
                used = rank
        for pick in range(len(outcome)):
            if _rank(bandwidth, missed_rate, ledger, row, pick, lane) < used:
                outcome[pick, lane] = without(outcome[pick, lane], SENT | ACKED | acks_only * OBSERVED)


@inline
def _contend(contention: _Contention, ledger: Ledger, row: int) -> None:
    (keys, one_wins, crowd, senders, winner), slot = contention, ledger.block_start[0] + row
    users, picks = len(ledger.users), ledger.chosen.shape[1]
    for user in range(users):
        for pick in range(picks):
            chosen, outcome, contending = _looks_of(ledger, row, user, pick)
            for replication in range(ledger.replications):
                # Arithmetic, since branches on who sent would be toss-ups.
                place, sent = (replication, chosen[replication]), outcome[replication] & SENT != 0
                rivals, position = senders[place], (slot * users + user) * picks + pick
                # Reservoir sampling: the n-th sender wins with chance 1/n.
                wins = one_wins and uniform(keys[replication], position) * (rivals + 1) < 1
                winner[place] += sent * (survivor(winner[place], user, rivals, one_wins, wins) - winner[place])
                crowd[place], senders[place] = crowd[place] + contending[replication], rivals + sent
    for user in range(users):
        for pick in range(picks):
            chosen, outcome, contending = _looks_of(ledger, row, user, pick)
            for replication in range(ledger.replications):
                through = (outcome[replication] & ACKED != 0) & (winner[replication, chosen[replication]] == user)
                lost = (crowd[replication, chosen[replication]] > 1) & contending[replication] & (not through)
                outcome[replication] = without(outcome[replication], int(lost) * ACKED) | int(lost) * COLLIDED
    for user in range(users):
        for pick in range(picks):
            chosen = _looks_of(ledger, row, user, pick)[0]
            for replication in range(ledger.replications):
                crowd[replication, chosen[replication]] = senders[replication, chosen[replication]] = 0


@inline
def _looks_of(ledger: Ledger, row: int, user: int, pick: int) -> tuple[Any, Any, Any]:
    """By replication."""
    return (*looks_of(ledger, row, pick, user), piece(ledger.contending[pick], user, ledger.replications))


@inline
def _hear_acks_only(collision_flag: bool, ledger: Ledger, row: int) -> None:
    outcome = ledger.outcome[row]
    for pick in range(len(outcome)):
        for lane in range(outcome.shape[1]):
            outcome[pick, lane] = ack_feedback(outcome[pick, lane], collision_flag, not ledger.contending[pick, lane])


@inline
def _pay(bandwidths: Floats, by_look: Floats | None, ledger: Ledger, row: int) -> None:
    """`bandwidths` has one column if all are alike. Without `by_look`, which is `ledger.earned`, every rate is 1."""
    replications, differ = ledger.replications, bandwidths.shape[1] > 1
    for user in range(len(bandwidths)):
        total, bandwidth = piece(ledger.throughput[row], user, replications), bandwidths[user]
        for pick in range(len(ledger.rate)):
            (channels, outcomes), common = looks_of(ledger, row, pick, user), bandwidth[0]
            rate = piece(ledger.rate[pick], user, replications)
            each = piece(ledger.earned[pick], user, replications)
            for replication in range(replications):
                earned = bandwidth[channels[replication]] if differ else common
                earned *= np.int32(outcomes[replication] // ACKED & 1)
                if by_look is not None:
                    each[replication] = earned = earned * rate[replication]
                total[replication] = total[replication] + earned if pick else earned
