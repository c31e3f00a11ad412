"""The facts about a channel that a score function asks for, by naming them as its arguments."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from osasim.channels.models import Gain
from osasim.compiling import inline
from osasim.errors import InputError
from osasim.policies.radio import NO_CHANNEL, Radio, draw_uniform
from osasim.problem import Problem
from osasim.schema import Floats
from osasim.sensing.outcome import ACKED, OBSERVED, SENSED_IDLE

Reader = Callable[[Radio, Any, int, int], Any]
"""An `inline` function of (radio, history, channel, lane)."""


class History(NamedTuple):
    """What a radio has seen of each channel, as [channel, lane]. Floats, so that scores need no conversion."""

    looks: Floats
    successes: Floats
    acks: Floats
    last_seen: Floats
    last_slot: Floats


def make_history(radio: Radio) -> History:
    return History(*(np.full(radio.belief.shape, start) for start in (0.0, 0.0, 0.0, -1.0, -1.0)))


@inline
def count(radio: Radio, plan: Any, history: History) -> None:
    for pick in range(len(radio.chosen)):
        for lane in range(len(radio.slot)):
            channel, outcome = radio.chosen[pick, lane], radio.outcome[pick, lane]
            if outcome & OBSERVED:
                sensed_idle = 1.0 if outcome & SENSED_IDLE else 0.0
                history.looks[channel, lane] += 1
                history.successes[channel, lane] += sensed_idle
                history.acks[channel, lane] += outcome & ACKED != 0
                history.last_seen[channel, lane] = sensed_idle
                history.last_slot[channel, lane] = radio.slot[lane]


class Feature(NamedTuple):
    read: Reader
    needs: str = ""  # "beliefs" or "history"
    two_state_only: bool = False


def _feature(read: Reader, needs: str = "", two_state_only: bool = False) -> Feature:
    return Feature(inline(read), needs, two_state_only)


@inline
def is_tuned(radio: Radio, history: Any, channel: int, lane: int) -> bool:
    tuned = False
    for pick in range(len(radio.chosen)):
        tuned |= radio.chosen[pick, lane] == channel
    return tuned


@inline
def _bandwidth(radio: Radio, history: Any, channel: int, lane: int) -> Any:
    return radio.model.arms.reward_slope[channel]


_FEATURES = {
    "channel": _feature(lambda radio, history, channel, lane: channel),
    "channels": _feature(lambda radio, history, channel, lane: len(radio.belief)),
    "slot": _feature(lambda radio, history, channel, lane: radio.slot[lane]),
    "slots": _feature(lambda radio, history, channel, lane: radio.model.slots),
    "user": _feature(lambda radio, history, channel, lane: radio.user[lane]),
    "users": _feature(lambda radio, history, channel, lane: radio.model.users),
    "random": _feature(lambda radio, history, channel, lane: draw_uniform(radio.key, radio.draws, lane)),
    "tuned": Feature(is_tuned),
    "belief": _feature(lambda radio, history, channel, lane: radio.belief[channel, lane], "beliefs"),
    "p01": _feature(lambda radio, history, channel, lane: radio.model.arms.s_min[channel], two_state_only=True),
    "p11": _feature(lambda radio, history, channel, lane: radio.model.arms.s_max[channel], two_state_only=True),
    "bandwidth": Feature(_bandwidth, two_state_only=True),
    "looks": _feature(lambda radio, history, channel, lane: history.looks[channel, lane], "history"),
    "successes": _feature(lambda radio, history, channel, lane: history.successes[channel, lane], "history"),
    "acks": _feature(lambda radio, history, channel, lane: history.acks[channel, lane], "history"),
    "last_seen": _feature(lambda radio, history, channel, lane: history.last_seen[channel, lane], "history"),
    "age": _feature(
        lambda radio, history, channel, lane: radio.slot[lane] - history.last_slot[channel, lane], "history"
    ),
}
FEATURE_NAMES = ("reward", *_FEATURES)
MODEL_FEATURES = {"reward", "belief", "p01", "p11"}
"""A score that reads none of these knows nothing of the model."""


def feature(name: str, problem: Problem) -> Feature:
    if name == "reward":
        return Feature(reward_reader(problem), "beliefs")
    if _FEATURES[name].two_state_only and not problem.markov:
        raise InputError(f"it reads {name}, which only two-state channels have")
    if name == "bandwidth" and problem.quality is not None:
        return Feature(_times_quality(_bandwidth))
    return _FEATURES[name]


def reward_reader(problem: Problem) -> Reader:
    """What sensing a channel is expected to add to this slot's reward."""
    gross = _reward_by(problem.model.gain)
    gross = gross if problem.quality is None else _times_quality(gross)
    return _less_switching_cost(gross) if problem.switching_cost else gross


@cache
def _reward_by(gain: Gain) -> Reader:
    @inline
    def reward(radio: Radio, history: Any, channel: int, lane: int) -> Any:
        return gain(radio.model.arms, channel, radio.belief[channel, lane]) * radio.model.sensor.send_if_idle[channel]

    return reward


@cache
def _times_quality(gross: Reader) -> Reader:
    return inline(
        lambda radio, history, channel, lane: gross(radio, history, channel, lane) * radio.quality[channel, lane]
    )


@cache
def _less_switching_cost(gross: Reader) -> Reader:
    @inline
    def reward(radio: Radio, history: Any, channel: int, lane: int) -> Any:
        stays = radio.chosen[0, lane] == NO_CHANNEL or is_tuned(radio, history, channel, lane)
        return gross(radio, history, channel, lane) - (0.0 if stays else radio.model.switching_cost)

    return reward
