"""The keys of a scenario that describe a network in continuous time, and the checks that span them."""

from functools import cached_property
from typing import TYPE_CHECKING, Self, cast

from pydantic import model_validator

from osasim.channels.on_off import SHORTEST_MEAN, OnOffChannels
from osasim.errors import InputError, TooLargeError
from osasim.scenario.entries import PolicyEntry
from osasim.scenario.mac import Hardware, Mac
from osasim.scenario.topology import Graph, Topology
from osasim.scenario.traffic import Traffic
from osasim.schema import Index, Positive, Table, spread
from osasim.ticks import MAX_DURATION, ticks

if TYPE_CHECKING:
    from osasim.scenario.scenario import Scenario


class NetworkKeys(Table):
    slot_time: Positive | None = None
    """Seconds in a slot."""
    warmup: Index | None = None
    """How many of the first slots steady-state metrics leave out. The default is a tenth if packets queue, else 0."""
    traffic: Traffic = Traffic()
    mac: Mac = Mac()
    radio: Hardware = Hardware()
    topology: Topology = Topology()

    @property
    def _whole(self) -> "Scenario":
        return cast("Scenario", self)

    @property
    def network_mismatches(self) -> list[str]:
        """How the network differs from a radio that always has something to send."""
        differences = {
            "packets queue": not self.traffic.saturated,
            "packets have sizes": self.traffic.packet_bits is not None,
            "[mac] governs access": self.mac != _DEFAULTS["mac"],
            "[radio] sets times or powers": self.radio != _DEFAULTS["radio"],
            "[topology] limits who hears whom": self.topology != _DEFAULTS["topology"],
            "a warm-up is left out": bool(self.warmup),
        }
        return [reason for reason, holds in differences.items() if holds]

    @property
    def continuous(self) -> bool:
        """Whether any primary user ignores the slots."""
        return any(isinstance(group, OnOffChannels) for group in self._whole.channels)

    @cached_property
    def needs_network(self) -> bool:
        """Whether only the network simulator can run it. Naming `[traffic]` or `[mac]` at all asks for its metrics."""
        return self.continuous or bool(self.network_mismatches or {"traffic", "mac"} & self.model_fields_set)

    @cached_property
    def graph(self) -> Graph:
        return self.topology.graph(self._whole.users.count, self._whole.band.size)

    @property
    def warmup_slots(self) -> int:
        default = 0 if self.traffic.saturated else self._whole.slots // 10
        return default if self.warmup is None else self.warmup

    @property
    def slot_length(self) -> float:
        """A slot in the scenario's unit of time, which without `slot_time` is the slot itself."""
        return self.slot_time or 1.0

    @property
    def filling_ticks(self) -> int:
        """How long the payload of a packet lasts that fills a slot."""
        overheads = (self._whole.sensing.time, self.radio.header_time, self.radio.ack_time)
        return ticks(self.slot_length) - sum(map(ticks, overheads))

    @property
    def units(self) -> dict[str, str]:
        """For the keys whose unit depends on the scenario."""
        if not self.needs_network:
            return {}
        time, per_time = ("s", "s") if self.slot_time else ("slots", "slot")
        rate = f"packets/{'slot' if self.traffic.arrivals == 'bernoulli' else per_time}"
        return {"traffic.deadline": time, "mac.vacation": time, "traffic.rate": rate}

    @property
    def capped_policies(self) -> list[PolicyEntry]:
        entries = [entry for entry in (*self._whole.policies, self._whole.regret_against) if entry]
        members = (member for entry in entries for member in entry.users or [entry])
        return [member for member in members if member.name == "periodic" and "collision_cap" in member.parameters]

    @model_validator(mode="after")
    def _check_network(self) -> Self:
        if self.needs_network or self.capped_policies:
            if self._whole.reward or any(entry.is_own for entry in self._whole.metrics):
                raise InputError(
                    "a reward and a metric of your own read slots, so they need a scenario with no network"
                )
            if self._whole.band.observed:
                raise InputError(
                    f'channels of model "{self._whole.channels[0].model}" are neither idle nor busy, so they carry no '
                    "packets: leave out [traffic], [mac], [radio], [topology] and warmup"
                )
            self._check_times()
            self._check_lists()
            self._check_access()
        return self

    def _check_times(self) -> None:
        scenario, radio = self._whole, self.radio
        if self.slot_time is None:
            if self.mac.protocol == "csma" or radio != _DEFAULTS["radio"]:
                cause = 'mac.protocol = "csma"' if self.mac.protocol == "csma" else "[radio]"
                raise InputError(f"{cause} is timed in seconds, so it needs slot_time, the seconds in a slot")
        elif self.slot_time < SHORTEST_MEAN:
            raise InputError(f"slot_time = {self.slot_time:g}: must be at least {SHORTEST_MEAN:g} seconds")
        if (duration := scenario.slots * self.slot_length) > MAX_DURATION:
            unit = "seconds" if self.slot_time else "slots"
            raise TooLargeError(f"a replication lasts {duration:g} {unit}; the network's limit is {MAX_DURATION:g}")
        if self.warmup_slots >= scenario.slots:
            raise InputError(f"warmup = {self.warmup}: must be below slots = {scenario.slots}, which include it")
        if self.filling_ticks <= 0 and (self.mac.keeps_to_slots or not self.traffic.packet_bits):
            raise InputError(
                f"sensing.time, radio.header_time and radio.ack_time leave nothing of slot_time = {self.slot_time:g}"
            )
        if radio.vacate_time and self.mac.handoff == "none":
            raise InputError('radio.vacate_time has no meaning unless mac.handoff is "stay" or "switch"')

    def _check_lists(self) -> None:
        scenario, size = self._whole, self.traffic.packet_bits
        by_user = {
            "traffic.rate": self.traffic.rate,
            "traffic.phase": self.traffic.phase,
            "traffic.packet_bits": size and size.average,
            "mac.probability": self.mac.probability,
        }
        for key, value in by_user.items():
            spread(value or 0, scenario.users.count, key, "users")
        if size and not all("bandwidth" in group.model_fields_set for group in scenario.channels):
            unit = "second" if self.slot_time else "slot"
            raise InputError(f"traffic.packet_bits needs channels.bandwidth, the data rate in bits a {unit}")
        self.graph  # noqa: B018

    def _check_access(self) -> None:
        scenario, mac = self._whole, self.mac
        protocol, several = f'mac.protocol = "{mac.protocol}"', f"sensing.per_slot = {scenario.sensing.per_slot}"
        senses_several, capped = scenario.sensing.per_slot > 1, bool(self.capped_policies)
        periodic = 'the policy "periodic" with a collision_cap'
        clashes = {
            (several, protocol): senses_several and not mac.keeps_to_slots,
            (several, 'mac.handoff = "stay"'): senses_several and mac.handoff == "stay",
            ('users.collision = "one-wins"', protocol): scenario.users.collision == "one-wins"
            and not mac.keeps_to_slots,
            ("topology.hears and sensing_range", protocol): mac.protocol != "csma"
            and (self.topology.hears, self.topology.sensing_range) != (None, None),
            (periodic, protocol): capped and mac.protocol != "slotted",
            (periodic, f'mac.handoff = "{mac.handoff}"'): capped and mac.handoff != "none",
            (periodic, "sensing.collision_cap"): capped and scenario.sensing.collision_cap is not None,
            (periodic, 'sensing.feedback = "ack"'): capped and scenario.sensing.feedback == "ack",
            (periodic, f'{several} and use = "all"'): capped and senses_several and scenario.sensing.use == "all",
            (periodic, "assumes"): any(entry.assumes for entry in self.capped_policies),
        }
        for (one, other), clash in clashes.items():
            if clash:
                raise InputError(f"{one} cannot be combined with {other}")


_DEFAULTS = {"mac": Mac(), "radio": Hardware(), "topology": Topology()}
