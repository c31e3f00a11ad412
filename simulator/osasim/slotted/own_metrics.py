"""Metrics that are plain classes. Each replication has its own instance, which is shown every slot."""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np

from osasim import SILENT
from osasim.compiling import adapter, inline
from osasim.compiling.objects import read_only
from osasim.compiling.own_code import Objects
from osasim.compiling.steps import ROW, Call, call
from osasim.errors import InputError, blame
from osasim.metrics import Mean, Measured, Metric
from osasim.plugins.classes import named
from osasim.scenario import Scenario
from osasim.schema import Floats, Integers
from osasim.sensing.outcome import ACKED, COLLIDED, SENSED, SENT
from osasim.slotted.ledger import Ledger


class Slot(NamedTuple):
    """What `observe` is given. The arrays are filled again in the next slot."""

    number: int
    chosen: Integers
    """[user, pick] a channel, or `SILENT`."""
    acked: Integers
    """[user] on how many channels; so too `collided` and `sent`."""
    collided: Integers
    sent: Integers
    reward: Floats
    """[user]"""
    rate: Floats
    """[channel]"""


class OwnMetrics:
    def __init__(self, scenario: Scenario, replications: int, rate: Floats | None, ledger: Ledger) -> None:
        facts = [scenario.band.facts | {"channels": scenario.band.size, "slots": scenario.slots}] * replications
        self.instances = {name: plain.instances(facts) for name, plain in scenario.own_metrics.items()}
        self.calls: list[Call] = []
        if self.instances:
            shape = replications, scenario.users.count
            chosen = np.zeros((*shape, scenario.sensing.per_slot), np.int64)
            slots = Slot(0, chosen, *np.zeros((3, *shape), np.int64), np.zeros(shape), rate)  # type: ignore[call-arg]
            shown = Slot(0, *map(read_only, slots[1:]))
            self.calls = [call(_summarise, slots, ledger, ROW)]
            self.calls += [call(_observe, each, shown, ledger.block_start, ROW) for each in self.instances.values()]

    def samples(self) -> Measured:
        """`value` always runs in Python."""
        return {
            Metric(name, getattr(each[0], "label", name), getattr(each[0], "unit", "")): Mean(
                np.array([*map(_value, each)])
            )
            for name, each in self.instances.items()
        }


def _value(metric: object) -> float:
    try:
        value = metric.value()  # type: ignore[attr-defined]
    except Exception as error:
        blame(error)
        raise
    if not isinstance(value, Real | np.bool_ | None):
        raise InputError(f"{named(metric, 'value')} returned {value!r}; it must return one number, or NaN for none")
    return math.nan if value is None else float(value)


@inline
def _summarise(slots: Slot, ledger: Ledger, row: int) -> None:
    """The arrays of `slots` have the replication as a first axis."""
    for replication in range(ledger.replications):
        for user in range(slots.reward.shape[1]):
            lane, acked, collided, sent = user * ledger.replications + replication, 0, 0, 0
            for pick in range(len(ledger.rate)):
                flags = ledger.outcome[row, pick, lane]
                slots.chosen[replication, user, pick] = (
                    np.int64(ledger.chosen[row, pick, lane]) if flags & SENSED else SILENT
                )
                acked, collided, sent = (
                    acked + (flags & ACKED != 0),
                    collided + (flags & COLLIDED != 0),
                    sent + (flags & SENT != 0),
                )
            slots.acked[replication, user], slots.collided[replication, user] = acked, collided
            slots.sent[replication, user], slots.reward[replication, user] = sent, ledger.reward[row, lane]


@adapter
def _observe(metrics: Objects, slots: Slot, block_start: Integers, row: int) -> None:
    _, chosen, acked, collided, sent, reward, rate = slots
    for each in range(len(reward)):
        slot = Slot(
            int(block_start[0] + row), chosen[each], acked[each], collided[each], sent[each], reward[each], rate[each]
        )
        metrics[each].observe(slot)
