"""One user's policy, asked at most once a slot and only in slots in which the user wants a channel."""

import numpy as np

from osasim.channels.arms import arm_of
from osasim.compiling import inline
from osasim.compiling.steps import Program, call
from osasim.errors import InputError
from osasim.network.world import World
from osasim.policies.beliefs import update_beliefs
from osasim.policies.radio import Radio, tick
from osasim.scenario.listed import UserGroup
from osasim.schema import Floats, Integers
from osasim.sensing.outcome import ACKED, SENSED_IDLE, audible


class Chooser:
    def __init__(self, world: World, group: UserGroup, user: int) -> None:
        scenario, policy, slots = world.scenario, group.policy, np.full((2, 1), -1)
        self.radio = radio = group.radio(scenario.seed, range(world.replication, world.replication + 1), [user])
        self.oracle, self._may_be_silent = policy.oracle, policy.may_be_silent
        self._first_slot, self._audible = world.stays[user].start // world.slot, audible(scenario.users.collision_flag)
        self._slots, self._chosen, self._outcome = slots[:, 0].data, radio.chosen[:, 0].data, radio.outcome[:, 0].data
        memory, believes = policy.memory(radio), policy.uses_beliefs and not policy.oracle
        learn = [
            call(_skip_to, radio, believes, slots[0]),
            *[call(_value_outcomes, radio, scenario.band.bandwidth * world.qualities[user])] * policy.uses_rewards,
            *([call(update_beliefs, radio)] * believes),
            *policy.calls(policy.learn, radio, memory),
            call(tick, radio),
        ]
        choose = [call(_skip_to, radio, believes, slots[1]), *policy.choosing(radio, memory)]
        self.program = Program(choose, learn + choose, own_code=world.own_code, brief=True)

    def choose(self, slot: int) -> list[int]:
        """`slot` must be later than that of the last observation."""
        self._slots[1] = slot - self._first_slot
        self.program.stages[self._slots[0] >= 0](0, 1)
        channels = self._chosen.tolist()
        if self._may_be_silent and channels[-1] >= len(self.radio.belief):
            raise InputError(f"it was silent in slot {slot}, but a network's user must name all its channels")
        return channels

    def hear(self, pick: int, flags: int, slot: int) -> None:
        """The policy learns the latest of each channel that it chose, just before its next choice."""
        self._outcome[pick] = flags & self._audible
        self._slots[0] = slot - self._first_slot


@inline
def _value_outcomes(radio: Radio, bandwidth: Floats) -> None:
    for pick in range(len(radio.chosen)):
        radio.rate[pick, 0] = radio.outcome[pick, 0] & SENSED_IDLE != 0
        radio.reward[pick, 0] = bandwidth[radio.chosen[pick, 0]] * (radio.outcome[pick, 0] & ACKED != 0)


@inline
def _skip_to(radio: Radio, believes: bool, slot: Integers) -> None:
    """Many steps of the chain in one."""
    steps = slot[0] - radio.slot[0]
    radio.slot[0] = slot[0]
    for channel in range(len(radio.belief) if steps and believes else 0):
        arm = arm_of(radio.model.arms, channel)
        if arm.tau_slope < 1:
            limit = arm.tau_intercept / (1 - arm.tau_slope)
            radio.belief[channel, 0] = limit + arm.tau_slope**steps * (radio.belief[channel, 0] - limit)
