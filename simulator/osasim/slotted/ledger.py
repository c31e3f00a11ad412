"""The record of a block of slots. The steps write it, the metrics read it, and no policy can reach it."""

from typing import Any, NamedTuple

import numpy as np

from osasim.compiling import inline
from osasim.elementary import piece
from osasim.policies.cells import aligned
from osasim.schema import Floats, Integers


class Ledger(NamedTuple):
    """A row is a slot of the block. Lane `user * replications + replication` is one user in one replication."""

    chosen: Any  # [row, pick, lane] channel, or 0 where none was sensed
    outcome: Any  # [row, pick, lane] flags of `osasim.sensing.outcome`
    throughput: Floats  # [row, lane] what the ACKs paid, less any switching cost
    reward: Floats  # [row, lane] the same array, unless the scenario sets its own reward
    block_start: Integers  # [1] the slot in row 0
    users: Integers  # their numbers
    replications: int
    # The rest are of the present slot.
    present: Any  # [lane]
    contending: Any  # [pick, lane] the user senses the channel, and has not chosen to hold back
    rate: Floats  # [pick, lane] the true rate there; like `earned`, kept only where something reads it
    earned: Floats  # [pick, lane] that look's part of the reward

    @classmethod
    def blank(cls, rows: int, picks: int, users: int, replications: int, own_reward: bool) -> "Ledger":
        lanes = users * replications
        throughput = aligned((rows, lanes))
        return cls(
            aligned((rows, picks, lanes), np.uint32),
            np.zeros((rows, picks, lanes), np.uint8),
            throughput,
            np.zeros_like(throughput) if own_reward else throughput,
            np.zeros(1, np.int64),
            np.arange(users),
            replications,
            np.ones(lanes, np.bool_),
            np.ones((picks, lanes), np.bool_),
            np.zeros((picks, lanes)),
            np.zeros((picks, lanes)),
        )


@inline
def looks_of(ledger: Ledger, row: int, pick: int, user: int) -> tuple[Any, Any]:
    """The channels and the outcomes, by replication."""
    chosen, outcome = ledger.chosen[row, pick], ledger.outcome[row, pick]
    return piece(chosen, user, ledger.replications), piece(outcome, user, ledger.replications)
