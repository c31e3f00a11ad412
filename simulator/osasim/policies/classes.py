"""Policies that are plain classes. The same steps call them from compiled code and from Python."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import overload

from osasim import SILENT
from osasim.compiling import adapter, only_in_python
from osasim.compiling.objects import read_only
from osasim.compiling.own_code import Objects
from osasim.errors import InputError
from osasim.plugins.classes import FACTS, PlainClass, named
from osasim.policies.policy import Policy
from osasim.policies.radio import NOT_SENSING, Radio
from osasim.problem import Problem
from osasim.schema import Floats
from osasim.sensing.outcome import ACKED, COLLIDED, OBSERVED, SENSED, SENSED_IDLE, SENT, without

_METHODS = {"choose": ("view",), "score": ("view", "channel"), "send": ("look",), "observe": ("look",)}


class View(NamedTuple):
    """What `choose` is given."""

    slot: int
    slots: int
    user: int
    users: int
    channels: int
    per_slot: int
    belief: Floats
    rng: np.random.Generator


class Look(NamedTuple):
    """What `observe` is given, once for each channel sensed. `send` is given one before anything is sent."""

    channel: int
    idle: bool | None
    """None when there was no observation."""
    acked: bool
    collided: bool
    reward: float
    rate: float
    """What sensing showed: 0 for busy."""
    sent: bool
    """For `send`, whether the access rule would send."""
    slot: int


Memory = tuple[Objects, Objects]
"""The instances, and their generators."""


def policy_class(source: Any, given: dict[str, Any]) -> PlainClass:
    plain = PlainClass(source, given, _METHODS, (*FACTS, "user", "problem"))
    if plain.kind is not source and not (plain.has("choose") or plain.has("score")):
        raise InputError(f"{source!r} is no policy: give a score function, or a class with a choose method")
    plain.require("choose", "score")
    return plain


def class_policy(source: Any, problem: Problem, given: dict[str, Any]) -> Policy:
    plain = policy_class(source, given)
    if plain.has("send") and not problem.markov:
        raise InputError("it has a send method, but these arms are played as soon as they are chosen")
    learner = getattr(source, "learner", False) is True
    return Policy(
        _choose if plain.has("choose") else _score,
        _observe if plain.has("observe") else None,
        memory=partial(_instances, plain, problem),
        send=_send if plain.has("send") else None,
        scores=not plain.has("choose"),
        uses_beliefs=plain.reads("view", "belief"),
        uses_rewards=plain.reads("look", "reward", "rate"),
        uses_acks=plain.reads("look", "acked", "sent"),
        plans="problem" in plain.facts and not learner,
        learner=learner,
        may_be_silent=plain.has("choose") or plain.has("send"),
        has_instances=True,
        stationary=getattr(source, "stationary", False) is True,
    )


def _instances(plain: PlainClass, problem: Problem, radio: Radio) -> Memory:
    facts = {name: getattr(problem, name) for name in FACTS} | {"problem": problem}
    return plain.instances(facts | {"user": user} for user in radio.user.tolist()), plain.generators("view", radio.key)


def _unchangeable(belief: Floats) -> Floats:
    return belief.copy()


@overload(_unchangeable, jit_options={"forceinline": True})
def _without_copying(belief):  # type: ignore[no-untyped-def]
    """Compiled code that writes to it does not compile, and so is run in Python."""
    return lambda belief: read_only(belief)


@adapter
def _view(radio: Radio, generators: Objects, lane: int) -> View:
    model, belief = radio.model, _unchangeable(radio.belief[:, lane])
    slot, user = int(radio.slot[lane]), int(radio.user[lane])
    return View(
        slot, int(model.slots), user, int(model.users), len(belief), len(radio.chosen), belief, generators[lane]
    )


@adapter
def _look(radio: Radio, pick: int, lane: int) -> Look:
    flags = int(radio.outcome[pick, lane])
    return Look(
        int(np.int64(radio.chosen[pick, lane])),
        flags & SENSED_IDLE != 0 if flags & OBSERVED else None,
        flags & ACKED != 0,
        flags & COLLIDED != 0,
        float(radio.reward[pick, lane]),
        float(radio.rate[pick, lane]),
        flags & SENT != 0,
        int(radio.slot[lane]),
    )


def _as_channels(answer: Any) -> Any:
    channels = [answer] if type(answer) is int else np.ravel(answer).tolist()
    return channels if all(type(channel) is int for channel in channels) else [-1]


@overload(_as_channels, jit_options={"forceinline": True})
def _whole_numbers(answer):  # type: ignore[no-untyped-def]
    if isinstance(answer, types.Integer):
        return lambda answer: (answer,)
    if isinstance(getattr(answer, "dtype", None), types.Integer) and getattr(answer, "ndim", 1) == 1:
        return lambda answer: answer
    raise TypingError(f"Cannot take channels from {answer}; choose must return whole numbers in every case")


@adapter
def _choose(radio: Radio, plan: Any, memory: Memory) -> None:
    (policies, generators), chosen = memory, radio.chosen
    for lane in range(len(radio.slot)):
        picks = 0
        if radio.present[lane]:
            answer = policies[lane].choose(_view(radio, generators, lane))
            for channel in _as_channels(answer):
                if channel != SILENT:
                    valid = picks < len(chosen) and 0 <= channel < len(radio.belief)
                    for earlier in range(picks):
                        valid &= chosen[earlier, lane] != channel
                    if not valid:
                        _refuse_choice(policies[lane], answer, radio, lane)
                    chosen[picks, lane] = channel
                    picks += 1
        for pick in range(picks, len(chosen)):
            chosen[pick, lane] = NOT_SENSING


@only_in_python
def _refuse_choice(policy: Any, answer: Any, radio: Radio, lane: int) -> None:
    wanted = f"up to {len(radio.chosen)} different channels" if len(radio.chosen) > 1 else "a channel"
    raise InputError(
        f"{named(policy, 'choose')} returned {answer!r} in slot {radio.slot[lane]}; "
        f"it must return {wanted} from 0 to {len(radio.belief) - 1}, or osasim.SILENT"
    )


@adapter
def _score(radio: Radio, plan: Any, memory: Memory) -> None:
    policies, generators = memory
    for lane in range(len(radio.slot)):
        policy, view = policies[lane], _view(radio, generators, lane)
        for channel in range(len(radio.score) if radio.present[lane] else 0):
            score = policy.score(view, channel)
            if score is None or score != score:
                _refuse_score(policy, score, view.slot)
            radio.score[channel, lane] = score


@only_in_python
def _refuse_score(policy: Any, score: Any, slot: int) -> None:
    raise InputError(f"{named(policy, 'score')} returned {score} in slot {slot}; it must be a number, and never be NaN")


@adapter
def _send(radio: Radio, plan: Any, memory: Memory) -> None:
    for lane in range(len(radio.slot)):
        for pick in range(len(radio.chosen)):
            if radio.outcome[pick, lane] & SENSED:
                sends = memory[0][lane].send(_look(radio, pick, lane))
                radio.outcome[pick, lane] = without(radio.outcome[pick, lane], SENT) | (SENT if sends else 0)


@adapter
def _observe(radio: Radio, plan: Any, memory: Memory) -> None:
    for lane in range(len(radio.slot)):
        for pick in range(len(radio.chosen)):
            if radio.outcome[pick, lane] & SENSED:
                memory[0][lane].observe(_look(radio, pick, lane))
