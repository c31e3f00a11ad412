"""The first slots of some replications in full, noted while they are played."""

from typing import Any, NamedTuple

import numpy as np

from osasim.channels.group import Words
from osasim.compiling import inline
from osasim.compiling.steps import ROW, Call, call
from osasim.scenario import Scenario
from osasim.schema import Floats
from osasim.slotted.ledger import Ledger
from osasim.slotted.spectrum import is_idle


class Recording(NamedTuple):
    chosen: Any  # [slot, replication, user, pick]
    outcome: Any  # [slot, replication, user, pick] flags of `osasim.sensing.outcome`
    earned: Floats  # [slot, replication, user, pick] as in the ledger
    reward: Floats  # [slot, replication, user]
    rate: Floats  # [slot, replication, channel] the true rates or, for observed arms, their states

    @classmethod
    def blank(cls, scenario: Scenario, slots: int, replications: int) -> "Recording":
        looks = (min(slots, scenario.slots), replications, scenario.users.count, scenario.sensing.per_slot)
        rate = np.zeros((*looks[:2], scenario.band.size))
        return cls(np.zeros(looks, np.int64), np.zeros(looks, np.uint8), np.zeros(looks), np.zeros(looks[:3]), rate)

    def call(self, words: Words, rate: Floats | None, ledger: Ledger) -> Call:
        return call(_record, self, words, np.zeros((0, 0)) if rate is None else rate, ledger, ROW)


@inline
def _record(recording: Recording, words: Words, rate: Floats, ledger: Ledger, row: int) -> None:
    slot = ledger.block_start[0] + row
    for replication in range(recording.reward.shape[1] if slot < len(recording.reward) else 0):
        for user in range(recording.reward.shape[2]):
            lane = user * ledger.replications + replication
            recording.reward[slot, replication, user] = ledger.reward[row, lane]
            for pick in range(len(ledger.rate)):
                look = slot, replication, user, pick
                recording.chosen[look], recording.outcome[look] = (
                    ledger.chosen[row, pick, lane],
                    ledger.outcome[row, pick, lane],
                )
                recording.earned[look] = ledger.earned[pick, lane]
        for channel in range(recording.rate.shape[2]):
            true = rate[replication, channel] if len(rate) else is_idle(words, row, channel, replication)
            recording.rate[slot, replication, channel] = true
