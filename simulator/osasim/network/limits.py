"""What the network refuses before it starts."""

import numpy as np

from osasim.channels.on_off import OnOffChannels
from osasim.errors import InputError, TooLargeError
from osasim.scenario import Scenario
from osasim.scenario.listed import ListedPolicy

MAX_EVENTS = 10**12
"""In all replications: days of one core."""
MAX_ROTATION = 256
PYTHON_SLOWNESS = 100
"""Budgets of events are so much smaller where some code runs as plain Python."""


def check_network(scenario: Scenario, policies: list[ListedPolicy], benchmark: ListedPolicy | None) -> None:
    for listed in policies:
        for policy in (group.policy for group in listed.groups):
            if policy.central and scenario.users.count > 1:
                raise InputError(
                    f"policy {listed.label!r} steers all users in step, slot by slot, but the users of a network "
                    "each choose when they have a packet" + "; name another regret_against" * (listed is benchmark)
                )
            if policy.collision_cap is not None and scenario.band.size > MAX_ROTATION:
                raise TooLargeError(
                    f"policy {listed.label!r}: a collision_cap is solved for at most {MAX_ROTATION} channels"
                )
    if (events := rough_events(scenario) * scenario.replications) > MAX_EVENTS:
        raise TooLargeError(
            f"the network would see some {events:.0e} packets and primary users' periods, and its limit is "
            f"{MAX_EVENTS:.0e}; lower slots or replications"
        )


def rough_events(scenario: Scenario) -> float:
    """The packets and the primary users' periods of one replication, to an order of magnitude."""
    band, length, per_slot = scenario.band, scenario.slot_length, 0.0
    for _, users, traffic, mac, *_ in scenario.groups:
        if traffic.rate is not None:
            per_slot += np.mean(traffic.rate) * len(users) * (1 if traffic.arrivals == "bernoulli" else length)
        elif traffic.packet_bits:
            fastest = band.bandwidth.max() * length
            per_slot += len(users) * max(fastest / np.min(traffic.packet_bits.average), mac.keeps_to_slots)
        else:
            per_slot += len(users)
    for group in band.sensed:
        if isinstance(group, OnOffChannels):
            per_slot += sum(length / (renewal.mean_idle + renewal.mean_busy) for renewal in group.renewals())
        else:
            per_slot += group.size / 10
    return float(per_slot * scenario.slots)
