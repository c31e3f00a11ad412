"""One group of users in a slot: its policy's own steps, and those that pass between its radio and the ledger."""

from typing import Any, NamedTuple

from osasim.compiling import inline
from osasim.compiling.steps import ROW, Call, call
from osasim.elementary import piece
from osasim.policies.radio import Radio, tick
from osasim.scenario import Scenario
from osasim.scenario.listed import UserGroup
from osasim.schema import Floats
from osasim.sensing.outcome import ACKED, IDLE, SENT, audible, seen_rate, without
from osasim.slotted.ledger import Ledger
from osasim.slotted.world import World


class Radios(NamedTuple):
    group: UserGroup
    radio: Radio
    memory: Any

    def choose(self, scenario: Scenario, world: World, ledger: Ledger) -> list[Call]:
        policy, radio = self.group.policy, self.radio
        record = _record_any_choices if policy.may_be_silent or scenario.users.come_and_go else _record_choices
        revealed = world.reveal(radio) if policy.oracle else []
        return [*revealed, *policy.choosing(radio, self.memory), call(record, radio, ledger, ROW)]

    def send(self, scenario: Scenario, world: World, ledger: Ledger) -> list[Call]:
        policy, radio, capped = self.group.policy, self.radio, scenario.sensing.collision_cap is not None
        if not policy.send:
            return []
        sensed = self._hear(world, ledger, without(audible(False), ACKED))
        return [
            *sensed,
            *policy.calls(policy.send, radio, self.memory),
            call(_record_sending, radio, capped, ledger, ROW),
        ]

    def learn(self, scenario: Scenario, world: World, ledger: Ledger) -> list[Call]:
        (policy, problem, *_), radio = self.group, self.radio
        heard = self._hear(world, ledger, audible(scenario.users.collision_flag))
        updates = world.update(problem, radio) if policy.uses_beliefs and not policy.oracle else []
        ticks = [] if policy.remade else [call(tick, radio)]  # An index of the belief needs no clock.
        return [*heard, *updates, *policy.calls(policy.learn, radio, self.memory), *ticks]

    def _hear(self, world: World, ledger: Ledger, flags: int) -> list[Call]:
        values = self.group.policy.uses_rewards or (
            self.group.policy.uses_beliefs and getattr(self.group.problem.model, "hidden", None)
        )
        heard = call(_hear_values, self.radio, world.missed_rate, flags, ledger, ROW)
        return [call(_hear_outcomes, self.radio, flags, ledger, ROW)] + [heard] * bool(values)


@inline
def _both(own: Any, shared: Any, radio: Radio, member: int) -> tuple[Any, Any]:
    """One user's lanes in a row of its radio, and in a row of the ledger."""
    replications = radio.model.replications
    return piece(own, member, replications), piece(shared, radio.model.members[member], replications)


@inline
def _record_choices(radio: Radio, ledger: Ledger, row: int) -> None:
    for pick in range(len(radio.chosen)):
        for member in range(len(radio.model.members)):
            own, shared = _both(radio.chosen[pick], ledger.chosen[row, pick], radio, member)
            for replication in range(ledger.replications):
                shared[replication] = own[replication]


@inline
def _record_any_choices(radio: Radio, ledger: Ledger, row: int) -> None:
    """The same where a user may be silent or absent."""
    for pick in range(len(radio.chosen)):
        for member in range(len(radio.model.members)):
            own, shared = _both(radio.chosen[pick], ledger.chosen[row, pick], radio, member)
            present, contending = _both(radio.present, ledger.contending[pick], radio, member)
            for replication in range(ledger.replications):
                contending[replication] = senses = (own[replication] < len(radio.belief)) & present[0]
                shared[replication] = own[replication] * senses


@inline
def _record_sending(radio: Radio, capped: bool, ledger: Ledger, row: int) -> None:
    """Under a cap on collisions, a policy can only hold back."""
    for pick in range(len(radio.chosen)):
        for own in range(len(radio.user)):
            lane = radio.user[own] * ledger.replications + own % ledger.replications
            flags = ledger.outcome[row, pick, lane]
            if not radio.outcome[pick, own] & SENT:
                ledger.outcome[row, pick, lane], ledger.contending[pick, lane] = without(flags, SENT | ACKED), False
            elif not capped:
                ledger.outcome[row, pick, lane] = flags | SENT | (ACKED if flags & IDLE else 0)


@inline
def _hear_outcomes(radio: Radio, flags: int, ledger: Ledger, row: int) -> None:
    for pick in range(len(radio.chosen)):
        for member in range(len(radio.model.members)):
            own, shared = _both(radio.outcome[pick], ledger.outcome[row, pick], radio, member)
            for replication in range(ledger.replications):
                own[replication] = shared[replication] & flags


@inline
def _hear_values(radio: Radio, missed_rate: Floats, flags: int, ledger: Ledger, row: int) -> None:
    """Observed arms have no `missed_rate`, and show their rewards whatever the outcome."""
    for pick in range(len(radio.chosen)):
        for member in range(len(radio.model.members)):
            _, chosen = _both(radio.chosen[pick], ledger.chosen[row, pick], radio, member)
            _, outcome = _both(radio.outcome[pick], ledger.outcome[row, pick], radio, member)
            own_rate, rate = _both(radio.rate[pick], ledger.rate[pick], radio, member)
            own_reward, earned = _both(radio.reward[pick], ledger.earned[pick], radio, member)
            for replication in range(ledger.replications):
                own_reward[replication] = earned[replication] if flags & ACKED else 0.0
            for replication in range(ledger.replications):
                true = rate[replication]
                own_rate[replication] = (
                    seen_rate(outcome[replication], true, missed_rate[chosen[replication]])
                    if len(missed_rate)
                    else true
                )
