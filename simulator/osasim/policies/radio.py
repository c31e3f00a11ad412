"""All that a policy can see and touch.

Policies run on many lanes at once, so that the inner loops vectorise. A lane is one user in one replication,
and is the last axis of every array that changes. A user's lanes lie side by side.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from osasim import SILENT
from osasim.compiling import inline
from osasim.policies.cells import aligned, filled
from osasim.policies.marks import make_marks
from osasim.problem import Problem
from osasim.schema import Floats, Integers
from osasim.sensing.sensor import Sensor
from osasim.streams import Role, stream_keys, uniform

NO_CHANNEL = np.uint32(2**32 - 1)
"""What `Radio.chosen` holds before the first slot."""

NOT_SENSING = np.uint32(SILENT % 2**32)
"""What it holds for a silent user."""

SPARE_RANKS = 4
"""Rows of `Radio.top` beyond one for each look."""

Lanes = TypeVar("Lanes", bound=tuple[Any, ...])


class RadioModel(NamedTuple):
    """What all lanes share."""

    arms: Any
    sensor: Sensor
    slots: int
    users: int  # in the whole scenario
    members: Integers  # the users that have lanes here
    replications: int  # lanes for each of them
    switching_cost: float
    random_ties: bool
    mean_rate: Floats  # [channel] while idle; the arms' rewards allow for it
    shortlist: Any  # [channel] scratch, for `choose_best` in one lane at a time
    sorting: Floats  # [2, channel] likewise


class Radio(NamedTuple):
    model: RadioModel
    belief: Floats  # [channel, lane] P(idle) in the coming slot; for observed arms, their state
    quality: Floats  # [channel, lane] this user's multiple of the arm's reward, with the rate that it expects now
    chosen: Any  # [pick, lane] the channels to sense; on entering `choose`, those of the last slot
    outcome: Any  # [pick, lane] flags of `osasim.sensing.outcome` for those channels
    rate: Floats  # [pick, lane] what sensing showed, for a policy that `uses_rewards`
    reward: Floats  # [pick, lane] what the look earned, likewise
    slot: Integers  # [lane] slots since the user joined
    present: Any  # [lane] the user has joined and has not left
    user: Integers  # [lane]
    key: Any  # [lane] the user's own random stream
    draws: Integers  # [lane] numbers taken from it so far
    score: Floats  # [channel, lane] scratch, for `choose_best`
    top: Floats  # [rank, lane] scratch, for `choose_best`
    marks: Any  # [word, lane] likewise
    sure: Any  # [word, lane] likewise


def make_radio(
    problem: Problem,
    seed: int,
    replications: range,
    users: Sequence[int] = (0,),
    *,
    random_ties: bool = False,
    order: Any = "C",
) -> Radio:
    """A radio before its first slot. `order` is that of its [channel, lane] arrays."""
    user = np.repeat(np.asarray(users, np.int64), len(replications))
    by_channel, by_pick = (problem.channels, len(user)), (problem.per_slot, len(user))
    return Radio(
        RadioModel(
            problem.arms,
            problem.sensor,
            problem.slots,
            problem.users,
            np.array(users, np.int64),
            len(replications),
            float(problem.switching_cost),
            random_ties,
            rates.mean if (rates := getattr(problem.model, "rates", None)) else np.ones(0),
            np.zeros(problem.channels, np.uint32),
            np.zeros((2, problem.channels)),
        ),
        belief=filled(by_channel, problem.arms.start[:, None].astype(float), order),
        quality=filled(by_channel, 1.0 if problem.quality is None else problem.quality[user].T.astype(float), order),
        chosen=filled(by_pick, NO_CHANNEL),
        outcome=np.zeros(by_pick, np.uint8),
        rate=np.zeros(by_pick),
        reward=np.zeros(by_pick),
        slot=np.zeros(len(user), np.int64),
        present=np.ones(len(user), np.bool_),
        user=user,
        key=stream_keys(seed, Role.POLICY, users, replications).ravel(),
        draws=np.zeros(len(user), np.int64),
        score=aligned(by_channel, order=order),
        top=aligned((min(problem.per_slot * problem.users, problem.channels) + SPARE_RANKS, len(user))),
        marks=make_marks(*by_channel),
        sure=make_marks(*by_channel),
    )


def take_lanes(state: Lanes, lanes: Integers) -> Lanes:
    """A copy of a radio, or of a policy's memory, that holds the given lanes."""
    fields = [
        field.take(lanes, axis=-1)
        if isinstance(field, np.ndarray)
        else take_lanes(field, lanes)
        if _nests(field)
        else field
        for field in state
    ]
    return getattr(type(state), "_make", tuple)(fields)  # type: ignore[return-value]


def as_one_user(radio: Radio) -> Radio:
    """After its lanes were replaced, tell its model that they are one user's."""
    return radio._replace(model=radio.model._replace(members=radio.model.members[:1], replications=len(radio.slot)))


def lane_arrays(memory: tuple[Any, ...]) -> Iterator[Any]:
    for field in memory:
        yield from lane_arrays(field) if _nests(field) else [field]


def _nests(field: Any) -> bool:
    return isinstance(field, tuple) and not isinstance(field, RadioModel)


@inline
def tick(radio: Radio) -> None:
    for lane in range(len(radio.slot)):
        radio.slot[lane] += 1


@inline
def draw_uniform(key: Any, draws: Integers, lane: int) -> Any:
    """The lane's next random number in [0, 1). Call it with `radio.key` and `radio.draws`."""
    draws[lane] += 1
    return uniform(key[lane], draws[lane] - 1)


@inline
def draw_below(key: Any, draws: Integers, lane: int, limit: int) -> int:
    return int(draw_uniform(key, draws, lane) * limit)
