"""The stages in which policies choose. They are the slot loop's own steps, on a radio with a single lane."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from osasim.channels.arms import arm_of
from osasim.compiling import inline
from osasim.compiling.steps import ROW, Call, Program, call
from osasim.network.state import Net
from osasim.policies.beliefs import update_beliefs
from osasim.policies.radio import Radio, RadioModel, as_one_user, tick
from osasim.scenario import Scenario
from osasim.scenario.listed import UserGroup
from osasim.schema import Floats, Integers
from osasim.sensing.outcome import ACKED, SENSED_IDLE

STAGES = 3
"""The first choice; learning and a later choice; and deciding whether to send."""
_NO_SCRATCH: dict[str, Any] = dict.fromkeys(("score", "top", "marks", "sure"))  # Such arrays need no saving.


def choosers(net: Net, scenario: Scenario, group: UserGroup, **options: Any) -> list["Chooser"]:
    """Users share one where their policy's memory is a few plain arrays."""
    policy = group.policy
    shares = policy.compiled and not (policy.has_instances or policy.memory_bytes)
    teams = [group.users] if shares else [[user] for user in group.users]
    return [Chooser(net, scenario, group, users, shares, options) for users in teams]


class Chooser:
    """If it is `shared`, each user's lane is kept as a row of words, and is copied in when that user is asked."""

    def __init__(
        self, net: Net, scenario: Scenario, group: UserGroup, users: list[int], shared: bool, options: dict[str, Any]
    ) -> None:
        self.net, self.scenario, self.group, self.users = net, scenario, group, users
        self.shared, self._options = shared, options
        self._saved: Any = None

    def start(self, replication: int) -> Program:
        radio = self.group.radio(self.scenario.seed, range(replication, replication + 1), self.users)
        if self.scenario.has_database:
            radio.quality[:] *= self.net.powers[self.users].T > 0
        memory = self.group.policy.memory(radio)
        if not self.shared:
            return self._program(radio, memory, [])
        lanes = list(_lanes(state := (radio._replace(**_NO_SCRATCH), memory)))
        if self._saved is None:
            row = np.dtype([(str(place), each.dtype, each.shape[:-1]) for place, each in enumerate(lanes)], align=True)
            self._saved, current, self._seated = np.zeros(len(self.users), row), np.zeros(1, row), np.zeros(1, np.int64)
            lone, memory = _with_lanes(state, (current[name].reshape(*row[name].shape, 1) for name in row.names or ()))
            lone = as_one_user(lone._replace(**{name: getattr(radio, name)[:, :1].copy() for name in _NO_SCRATCH}))
            rows = np.searchsorted(self.users, range(self.users[-1] + 1))
            saved = self._saved.view(np.int64).reshape(len(self.users), -1)
            self._made = self._program(
                lone, memory, [call(_seat, current.view(np.int64), saved, self._seated, rows, ROW)]
            )
        self._seated[0] = -1
        for place, each in enumerate(lanes):
            self._saved[str(place)] = each.transpose(-1, *range(each.ndim - 1))
        return self._made

    def _program(self, radio: Radio, memory: Any, seat: list[Call]) -> Program:
        net, policy = self.net, self.group.policy
        believes, bandwidth = policy.uses_beliefs and not policy.oracle, self.scenario.band.bandwidth
        hear = [call(_hear, radio, net.picked), *[call(_value_outcomes, radio, bandwidth)] * policy.uses_rewards]
        learn = [
            call(_skip_to, radio, believes, net.asking[:1]),
            *hear,
            *[call(update_beliefs, radio)] * believes,
            *policy.calls(policy.learn, radio, memory),
            call(tick, radio),
        ]
        choose = [
            call(_skip_to, radio, believes, net.asking[1:]),
            *[call(_reveal, radio, net.usable)] * policy.oracle,
            *policy.choosing(radio, memory),
            call(_report, radio, net.picked),
        ]
        if policy.power:
            choose.append(call(_report_power, policy.power(memory), net.chosen_powers, ROW))
        stages = [seat + choose, seat + learn + choose]
        if policy.send:
            stages.append([*seat, *hear, *policy.calls(policy.send, radio, memory), call(_report, radio, net.picked)])
        return Program(*stages, **self._options)


def _lanes(state: Any) -> Iterator[Any]:
    if isinstance(state, np.ndarray):
        yield state
    elif isinstance(state, tuple) and not isinstance(state, RadioModel):
        for part in state:
            yield from _lanes(part)


def _with_lanes(state: Any, lanes: Iterator[Any]) -> Any:
    if isinstance(state, tuple) and not isinstance(state, RadioModel):
        return getattr(state, "_make", tuple)([_with_lanes(part, lanes) for part in state])
    return next(lanes) if isinstance(state, np.ndarray) else state


@inline
def _seat(current: Integers, saved: Integers, seated: Integers, rows: Integers, user: int) -> None:
    before, row = seated[0], rows[user]
    if before != row:
        for word in range(len(current) if before >= 0 else 0):
            saved[before, word] = current[word]
        for word in range(len(current)):
            current[word] = saved[row, word]
        seated[0] = row


@inline
def _hear(radio: Radio, picked: Integers) -> None:
    for pick in range(len(radio.chosen)):
        radio.outcome[pick, 0] = picked[1, pick]


@inline
def _report(radio: Radio, picked: Integers) -> None:
    for pick in range(len(radio.chosen)):
        channel = np.int64(radio.chosen[pick, 0])
        picked[0, pick], picked[1, pick] = channel if channel < len(radio.belief) else -1, radio.outcome[pick, 0]


@inline
def _report_power(own: Floats, chosen_powers: Floats, user: int) -> None:
    chosen_powers[user] = own[0]


@inline
def _reveal(radio: Radio, usable: Floats) -> None:
    for channel in range(len(usable)):
        radio.belief[channel, 0] = usable[channel]


@inline
def _value_outcomes(radio: Radio, bandwidth: Floats) -> None:
    for pick in range(len(radio.chosen)):
        channel, outcome = radio.chosen[pick, 0], radio.outcome[pick, 0]
        radio.rate[pick, 0] = outcome & SENSED_IDLE != 0
        radio.reward[pick, 0] = bandwidth[channel] * radio.quality[channel, 0] if outcome & ACKED else 0.0


@inline
def _skip_to(radio: Radio, believes: bool, slot: Integers) -> None:
    """Many steps of the chain in one."""
    steps = slot[0] - radio.slot[0]
    radio.slot[0] = slot[0]
    for channel in range(len(radio.belief) if steps and believes else 0):
        arm = arm_of(radio.model.arms, channel)
        if arm.tau_slope < 1:
            limit = arm.tau_intercept / (1 - arm.tau_slope)
            radio.belief[channel, 0] = limit + _power(arm.tau_slope, steps) * (radio.belief[channel, 0] - limit)


@inline
def _power(base: float, exponent: int) -> float:
    """By squaring, which Python and machine code round alike."""
    result = 1.0
    while exponent and result:
        result, base, exponent = result * base if exponent & 1 else result, base * base, exponent >> 1
    return result
