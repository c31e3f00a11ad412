"""From the counts of one replication to its metrics."""

import math
from typing import Any, NamedTuple

import numpy as np

from osasim.errors import InputError, suggestion
from osasim.metrics import Curve, Mean, Measured, Metric, Quantile, Ratio, Samples, common
from osasim.network.counters import Counters, rounded
from osasim.network.stability import OVERLOAD, UNSTABLE, is_unstable, overloads
from osasim.network.world import World
from osasim.scenario import Scenario
from osasim.scenario.ranges import can_be_busy, can_hit_primary, reward_metrics
from osasim.scenario.topology import Graph
from osasim.schema import Floats, Integers
from osasim.ticks import TICKS, ticks

_CDF_POINTS_PER_DECADE = 20
_PERCENTILES = {50: "Median", 95: "95th percentile of", 99: "99th percentile of"}


class Totals(NamedTuple):
    measured: Floats  # [count of `Counters`, user] after the warm-up
    whole_run: Floats
    queued: int


class Report:
    """Reports the metrics that a scenario calls for, and those that it names."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, traffic, shared = scenario, scenario.traffic, scenario.users.count > 1
        queues, limits = not traffic.saturated, (traffic.buffer, traffic.deadline, scenario.mac.retries)
        self.delay = "delay" if queues else "access_delay"
        uneven = isinstance(traffic.rate, list) or scenario.graph != Graph()
        called_for = {
            **dict.fromkeys(("throughput", "reward", "goodput", self.delay), True),
            **{f"{self.delay}_p{percentile}": queues for percentile in _PERCENTILES},
            "loss": queues or scenario.mac.retries is not None,
            "loss_buffer": limits[0] is not None,
            "loss_deadline": limits[1] is not None or (queues and scenario.users.leaves is not None),
            "loss_retries": limits[2] is not None,
            **dict.fromkeys(("queue_length", "unstable", "arrivals", "delivered", "dropped", "queued"), queues),
            "energy_per_bit": traffic.packet_bits is not None or "power" in scenario.radio.model_fields_set,
            "handoffs": scenario.mac.handoff != "none",
            "switches": bool(scenario.radio.switch_time or scenario.sensing.switching_cost),
            **dict.fromkeys(("interference_per_packet", "interference_per_busy_period", "interference_time"), True),
            "primary_collisions": True,
            "primary_collision_probability": can_hit_primary(scenario),
            **dict.fromkeys(("user_collisions", "user_collision_probability", "fairness", "throughput_user"), shared),
            f"{self.delay}_user": shared and queues and uneven,
        }
        if not queues:
            called_for = {
                name: wanted for name, wanted in called_for.items() if name not in ("queue_length", "unstable")
            }
        for name in set(scenario.metric_names) - {*called_for, "regret"}:
            raise InputError(f"metrics: this network has no metric {name!r}; {suggestion(name, called_for)}")
        self.cdf_ticks = _cdf_ticks(scenario)
        declared = {metric.name: metric for metric in _declarations(scenario, self.delay)}
        by_user = {"throughput_user": "throughput", f"{self.delay}_user": self.delay}
        self.metrics: list[tuple[str, Metric]] = []
        """Each with the name of the total that it is read from."""
        for name in (name for name, wanted in called_for.items() if wanted or name in scenario.metric_names):
            if name in by_user:
                self.metrics += [(name, declared[by_user[name]].of_user(user)) for user in range(scenario.users.count)]
            else:
                self.metrics.append((name, declared[name]))
        if queues:
            x = tuple((self.cdf_ticks / TICKS).tolist())
            cdf = Metric("delay_cdf", "Share of delivered packets", "", 0, 1, "curve", x=x, needs_stability=True)
            self.metrics.append((cdf.name, cdf))
            self.metrics += [(OVERLOAD.name, OVERLOAD.of_user(user)) for user in range(scenario.users.count)]

    def samples(self, world: World, counts: Totals) -> Measured:
        each, total = Counters(*counts.measured), Counters(*counts.measured.sum(axis=1))
        run, slots = Counters(*counts.whole_run.sum(axis=1)), len(world.measured) / world.slot
        users, lost = self.scenario.users.count, total.lost_to_buffer + total.lost_to_deadline + total.lost_to_retries
        finished, squares = lost + total.delivered, np.square(each.reward).sum()
        present = np.array([len(range(max(stay.start, world.measured.start), stay.stop)) for stay in world.stays])
        overload = overloads(each, present)
        primaries = world.primaries
        found: dict[str, Any] = {
            "throughput": _mean(total.reward / slots),
            "reward": _mean(run.discounted_reward),
            "goodput": _mean(total.delivered_reward / slots),
            self.delay: _ratio(total.delay / TICKS, total.delivered),
            "loss": _ratio(lost, finished),
            "loss_buffer": _ratio(total.lost_to_buffer, finished),
            "loss_deadline": _ratio(total.lost_to_deadline, finished),
            "loss_retries": _ratio(total.lost_to_retries, finished),
            "queue_length": _mean(total.queue_area / len(world.measured) / users),
            "unstable": _mean(any(map(is_unstable, overload[:, None]))),
            "arrivals": _mean(run.arrivals),
            "delivered": _mean(run.delivered),
            "dropped": _mean(run.lost_to_buffer + run.lost_to_deadline + run.lost_to_retries),
            "queued": _mean(counts.queued),
            "energy_per_bit": _ratio(
                self._energy(total, present.sum(dtype=float)), total.delivered_reward * world.slot
            ),
            "handoffs": _ratio(total.handoffs, finished),
            "switches": _mean(total.switches / slots),
            "interference_per_packet": _ratio(total.primary_collisions, total.transmissions),
            "interference_per_busy_period": _ratio(
                sum(each.periods_hit for each in primaries), sum(each.busy_periods for each in primaries)
            ),
            "interference_time": _ratio(
                sum(each.ticks_hit for each in primaries), len(world.measured) * len(primaries)
            ),
            "primary_collisions": _ratio(total.primary_collisions, slots),
            "primary_collision_probability": _ratio(total.sends_on_busy, total.looks_at_busy),
            "user_collisions": _ratio(total.user_collisions, slots),
            "user_collision_probability": _ratio(total.user_collisions, total.transmissions),
            "fairness": _mean(total.reward**2 / squares / users if squares else 1.0),
            "throughput_user": list(map(_mean, np.divide(each.reward, slots))),
            f"{self.delay}_user": [_ratio(own.delay / TICKS, own.delivered) for own in map(Counters, *counts.measured)],
            OVERLOAD.name: list(map(_mean, overload)),
            **self._delay_distribution(world, total.delivered),
        }
        return {
            metric: found[name] if metric.user is None else found[name][metric.user] for name, metric in self.metrics
        }

    def _energy(self, total: Counters, present: float) -> float:
        """Watts times ticks."""
        power = self.scenario.radio.power
        asleep = max(0, present - total.sending - total.listening - total.switching)
        awake = power.send * total.sending + power.listen * total.listening + power.switch * total.switching
        return awake + power.sleep * asleep

    def _delay_distribution(self, world: World, delivered: int) -> dict[str, Samples]:
        delays, shares = world.delays.distribution()
        sketch = Quantile.of(delays / TICKS, shares, delivered)
        cdf = np.append(0 if len(delays) else np.nan, shares)[delays.searchsorted(self.cdf_ticks, "right"), None]
        percentiles = {f"{self.delay}_p{rank}": sketch for rank in _PERCENTILES}
        return {**percentiles, "delay_cdf": Curve(cdf, sketch.count)}


def _mean(value: float) -> Mean:
    return Mean(np.array([value], float))


def _ratio(part: float, whole: float) -> Ratio:
    return Ratio(np.array([part], float), np.array([whole], float))


def _declarations(scenario: Scenario, delay: str) -> list[Metric]:
    traffic, mac, shared = scenario.traffic, scenario.mac, scenario.users.count > 1
    time, per_time = ("s", "s") if scenario.slot_time else ("slots", "slot")
    throughput, reward, fairness = reward_metrics(scenario)
    if traffic.packet_bits:  # A packet counts whole when it ends, so no bandwidth bounds a short run.
        throughput = throughput._replace(unit=f"bit/{per_time}", high=math.inf)
        reward = reward._replace(high=math.inf)
    wait, noun = Metric(delay, "", time, 0, pooling="ratio", needs_stability=True), delay.replace("_", " ")
    errs = (
        bool(scenario.problem.sensor.send_if_busy.any())
        or scenario.graph.primary_hears != scenario.graph.primary_conflicts
    )
    sends_blind = scenario.continuous or not mac.keeps_to_slots or bool(scenario.capped_policies)
    harms = can_be_busy(scenario) and (errs or sends_blind)
    losses = {
        "buffer": traffic.buffer is not None,
        "deadline": traffic.deadline is not None or scenario.users.leaves is not None,
        "retries": mac.retries is not None,
    }
    share = Metric("", "", "", 0, 1, "ratio", events="bursts")
    hit = share._replace(events="single").possible_if(harms)
    return [
        throughput,
        reward,
        fairness,
        throughput._replace(name="goodput", label="Goodput"),
        wait._replace(label=f"Mean {noun}"),
        *(
            wait._replace(name=f"{delay}_p{rank}", label=f"{words} {noun}", pooling="quantile", level=rank / 100)
            for rank, words in _PERCENTILES.items()
        ),
        share._replace(name="loss", label="Share of packets lost").possible_if(any(losses.values())),
        *(
            share._replace(name=f"loss_{cause}", label=f"Share of packets lost ({cause})").possible_if(possible)
            for cause, possible in losses.items()
        ),
        Metric("queue_length", "Packets held per user", "", 0, needs_stability=True),
        UNSTABLE,
        *(Metric(name, name.capitalize(), "packets", 0) for name in ("arrivals", "delivered", "dropped", "queued")),
        Metric("energy_per_bit", "Energy per delivered bit", "J", 0, pooling="ratio"),
        hit._replace(name="handoffs", label="Handoffs per packet", high=math.inf).possible_if(mac.handoff != "none"),
        common.SWITCHES,
        hit._replace(name="interference_per_packet", label="Share of packets that hit a primary user"),
        hit._replace(name="interference_per_busy_period", label="Share of busy periods hit"),
        share._replace(name="interference_time", label="Share of time interfering").possible_if(harms),
        common.PRIMARY_COLLISIONS.possible_if(harms),
        common.SEND_IF_BUSY.possible_if(errs),
        common.USER_COLLISIONS.possible_if(shared),
        common.USER_COLLISION_PROBABILITY.possible_if(shared),
    ]


def _cdf_ticks(scenario: Scenario) -> Integers:
    """The delays at which the distribution is noted. They depend on the scenario alone, so replications share them."""
    traffic, slot = scenario.traffic, ticks(scenario.slot_length)
    if traffic.saturated:
        return np.zeros(0, np.int64)
    shortest, longest = scenario.filling_ticks / slot, min(scenario.slots, ticks(traffic.deadline or math.inf) / slot)
    if traffic.packet_bits:
        fastest = scenario.band.bandwidth.max() or 1
        shortest = np.min(traffic.packet_bits.average) / fastest / scenario.slot_length / 10
    decades = np.log10(np.clip([shortest, longest], 1 / slot, scenario.slots)) * _CDF_POINTS_PER_DECADE
    slots = 10 ** (np.arange(np.floor(decades.min()) - 1, np.ceil(decades.max()) + 1) / _CDF_POINTS_PER_DECADE)
    if scenario.mac.keeps_to_slots and not (scenario.continuous or traffic.packet_bits):
        slots = np.ceil(slots)  # All delays are whole slots.
    return np.unique(rounded(np.ceil(slots * slot).astype(np.int64)))
