"""Each MAC against its timings and against ns-3; groups; and users' own MACs, processes and policies in a network."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import osasim
from osasim import SILENT, InputError, event_log
from osasim.network.mac import back_off, hold, rest, send, sleep, window
from osasim.scenario.mac import PROTOCOLS
from osasim.studies.simulate import simulate
from tests.test_network import CLEAR, MARKOV, experiment_of, measure, networks

WIFI = {"slot_time": 0.01, "channels": CLEAR | {"bandwidth": 6e6}, "traffic": {"packet_bits": 12_000}}
DUTY_CYCLE = {"model": "on-off", "count": 1, "bandwidth": 6e6}
DUTY_CYCLE |= dict.fromkeys(("idle", "busy"), {"distribution": "deterministic", "mean": 0.02})  # noqa: RUF024
LOW_RATE = {"slot_time": 0.01, "channels": CLEAR | {"bandwidth": 250e3}, "mac": {"protocol": "802.15.4"}}


def poisson(rate, bits):
    return {"arrivals": "poisson", "rate": rate, "packet_bits": bits}


def radio_log(**tables):
    log = event_log(experiment_of(**tables).scenario).query("process == 'radio'")
    return log.assign(start=(log["time"] - log["duration"]).round(9))


@settings(max_examples=25)
@given(networks())
def test_simpy_gives_the_numbers_of_the_compiled_loop(tables):
    compiled, event = (simulate(experiment_of(**tables), range(2), engine)[0] for engine in ("network", "event"))
    np.testing.assert_equal(compiled.values, event.values)
    np.testing.assert_equal(compiled.totals, event.totals)


@pytest.mark.parametrize(("rts", "exchange"), [(False, 2072 + 60), (True, 52 + 60 + 16 + 2072 + 60)])
def test_a_lone_802_11_station_backs_off_only_after_sending(rts, exchange):
    mac, sparse = {"protocol": "802.11", "rts": rts}, {"arrivals": "periodic", "rate": 50, "packet_bits": 12_000}
    assert measure(**WIFI | {"traffic": sparse}, slots=100, mac=mac)["delay"] == pytest.approx((34 + exchange) * 1e-6)
    saturated = measure(**WIFI, slots=2000, mac=mac)["access_delay"]
    assert saturated == pytest.approx((34 + 7.5 * 9 + exchange) * 1e-6, rel=0.001)


# What benchmarks/ns3/ printed under ns-3.37. For the hidden pair it ran with the NIST error model.
@pytest.mark.parametrize(
    ("changes", "metric", "expected"),
    [
        ({"users": {"count": 2}}, "throughput", 5.115e6),
        ({"users": {"count": 10}}, "throughput", 4.358e6),
        ({"users": {"count": 100}}, "throughput", 3.124e6),
        ({"users": {"count": 10}, "mac": {"protocol": "802.11", "rts": True}}, "throughput", 5.122e6),
        ({"users": {"count": 10}, "traffic": poisson(10, 12_000)}, "delay", 2.511e-3),
        ({"users": {"count": 2}, "topology": {"hears": []}}, "throughput", 2.025e6),
        (
            {"users": {"count": 2}, "topology": {"hears": []}, "mac": {"protocol": "802.11", "rts": True}},
            "throughput",
            5.022e6,
        ),
        (LOW_RATE | {"users": {"count": 10}, "traffic": poisson(5, 400)}, "delay", 4.914e-3),
    ],
)
def test_ns3_agrees(changes, metric, expected):
    values = measure(**WIFI | {"mac": {"protocol": "802.11"}} | changes, slots=30_000, warmup=500)
    assert values[metric] == pytest.approx(expected, rel=0.02)


def test_a_frame_that_is_garbled_after_its_start_costs_its_hearers_eifs():
    """Users 0 and 1 are hidden from each other. User 2 hears both, and its packet comes while they overlap."""

    def third_starts(second):
        traffic = {"arrivals": "periodic", "rate": 1, "phase": [0, second, 0.0015], "packet_bits": [12_000, 3000, 600]}
        tables = {"mac": {"protocol": "802.11", "cw_min": 1, "cw_max": 1, "retries": 0}, "users": {"count": 3}}
        log = radio_log(
            **WIFI | {"traffic": traffic}, **tables, topology={"hears": [[0, 2], [1, 2]]}, slots=1, warmup=0
        )
        return log.query("user == 2 and event == 'sent'")["start"].item()

    assert (third_starts(0), third_starts(0.001)) == pytest.approx(((2106 + 34) * 1e-6, (2106 + 60 + 34) * 1e-6))


def test_802_15_4_takes_its_times_and_gives_up_on_a_busy_channel():
    traffic = {"arrivals": "periodic", "rate": 10, "packet_bits": 400}
    values = measure(**LOW_RATE, slots=100_000, traffic=traffic)
    assert values["delay"] == pytest.approx((3.5 * 320 + 128 + 192 + 544 + 1600 + 544) * 1e-6, rel=0.005)
    jammed = LOW_RATE | {"channels": {"count": 1, "p01": 0, "p11": 0, "bandwidth": 250e3}}
    log = event_log(experiment_of(**jammed, slots=20_000, traffic=traffic).scenario)
    lost = log.loc[log["event"] == "lost: retries", "duration"]
    assert (log["event"] == "sensed busy").sum() // 5 == len(lost) >= 1999
    assert lost.mean() == pytest.approx((5 * 128 + (3.5 + 7.5 + 3 * 15.5) * 320) * 1e-6, rel=0.02)


@pytest.mark.parametrize(("priority", "defer", "least", "occupancy"), [(1, 25, 4, 2), (2, 25, 8, 3), (4, 79, 16, 8)])
def test_a_lone_lbt_user_defers_backs_off_and_keeps_the_channel(priority, defer, least, occupancy):
    values = measure(**WIFI, slots=3000, mac={"protocol": "lbt", "priority": priority})
    silence = occupancy * 1e3 * (6e6 / values["throughput"] - 1)
    assert silence == pytest.approx(defer + 9 * (least - 1) / 2, rel=0.02)


@pytest.mark.parametrize("alignment", ["reservation", "gap"])
def test_lbt_data_starts_on_a_boundary(alignment):
    mac = {"protocol": "lbt", "boundary": 1e-3, "alignment": alignment, "occupancy_time": 0.004}
    log = radio_log(**WIFI | {"traffic": {"packet_bits": 600, "arrivals": "periodic", "rate": 31}}, slots=100, mac=mac)
    sent = log[log["event"] == "sent"]
    assert np.ptp((sent["time"] * 1e9).round() % 10**6) == 0
    assert (sent["duration"].max() > 1.01e-4) == (alignment == "reservation")


def test_wifi_and_lbt_with_the_same_rules_share_alike_unless_lbt_leaves_gaps():
    def shares(alignment):
        wifi = {"protocol": "802.11", "cw_max": 64, "difs": 43e-6, "edca": True}
        lbt = {"protocol": "lbt", "boundary": 1e-3, "alignment": alignment, "occupancy_time": 0.006}
        groups = [
            {
                "count": 5,
                "mac": wifi,
                "traffic": {"packet_bits": 36_000},
                "radio": {"header_time": 0, "ack_time": 0, "ack_timeout": 0},
            },
            {"count": 5, "mac": lbt, "traffic": {"packet_bits": 1e9}},
        ]
        tables = WIFI | {"users": groups, "slots": 20_000, "replications": 2, "policies": "myopic"}
        return osasim.run(tables).rows("groups", "airtime")["mean"].tolist()

    wifi, lbt = shares("reservation")
    assert wifi == pytest.approx(lbt, rel=0.03)
    assert shares("gap")[1] < 0.1 * lbt


def test_tdma_never_collides_and_has_the_delay_of_its_queue():
    """M/D/1 in frames of M slots: a packet waits M / (2 (1 - load)) slots, and half a slot is the wait for its own."""
    traffic = {"arrivals": "poisson", "rate": 0.15}
    values = measure(slots=300_000, channels=CLEAR, users={"count": 4}, traffic=traffic, mac={"protocol": "tdma"})
    assert values["user_collisions"] == 0
    assert values["delay"] == pytest.approx(4 / (2 * (1 - 0.6)) + 1 - 0.5, rel=0.02)


def test_users_of_the_default_mac_do_not_lock_together():
    tables = {
        "slots": 5000,
        "channels": MARKOV,
        "users": {"count": 20},
        "traffic": {"arrivals": "poisson", "rate": 0.002},
    }
    free, locked = measure(**tables), measure(**tables, mac={"cw_max": 1})
    assert free["delivered"] > 0.95 * free["arrivals"] > 2 * locked["delivered"]


@pytest.mark.parametrize("protocol", ["csma", "802.11", "802.15.4", "lbt", "unslotted"])
def test_on_one_channel_slot_time_changes_nothing(protocol):
    tables = WIFI | {"channels": DUTY_CYCLE, "users": {"count": 3}, "sensing": {"miss": 0.1, "false_alarm": 0.1}}
    tables["mac"] = {"protocol": protocol} | {"vacation": 0.005} if protocol == "unslotted" else {"protocol": protocol}
    fine, coarse = (measure(**tables | {"slot_time": time}, slots=round(2 / time)) for time in (0.001, 0.1))
    assert fine["throughput"] == pytest.approx(coarse["throughput"])
    assert fine["throughput"] > 4e5


def test_a_handoff_goes_through_the_detector():
    def harm(miss, **radio):
        mac, sensing = {"protocol": "unslotted", "handoff": "stay"}, {"miss": miss, "time": 1e-4}
        channels = {
            "model": "on-off",
            "count": 1,
            "idle": 0.01,
            "busy": {"distribution": "deterministic", "mean": 0.01},
        }
        values = measure(slots=100, slot_time=1, channels=channels, mac=mac, sensing=sensing, radio=radio)
        return values["interference_time"]

    # Once in each cycle of 20 ms: the looks that miss, and then the time to vacate.
    assert harm(0) == pytest.approx(1e-4 / 0.02, rel=0.05)
    assert harm(0.5, vacate_time=0) == pytest.approx(1e-4 / 0.02, rel=0.1)
    assert harm(1) == pytest.approx(0.5, rel=0.05)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_cap_on_collisions_holds_under_every_mac(protocol):
    def collisions(cap):
        tables = WIFI | {"channels": DUTY_CYCLE | {"count": 2, "idle": 0.05, "busy": 0.02}, "slots": 20_000}
        values = measure(**tables, mac={"protocol": protocol}, policies={"name": "periodic", "collision_cap": cap})
        assert values["throughput"] > 1e5
        return values["primary_collisions"]

    assert collisions(0.02) < 0.023 < collisions(1)


def test_a_primary_group_loses_what_a_run_without_the_others_shows():
    wifi = {"name": "wifi", "count": 2, "mac": {"protocol": "802.11"}}
    other = {
        "name": "other",
        "mac": {"protocol": "802.11", "cw_min": 8},
        "traffic": poisson(100, 6000),
        "policy": "random",
    }
    tables = WIFI | {"slots": 3000, "warmup": 300, "replications": 3, "policies": "myopic", "metrics": "delay_p90"}
    shared = osasim.run(
        osasim.load(tables | {"users": [wifi | {"primary": True}, other]}, {"users.other.traffic.rate": 20})
    )
    alone = osasim.run(tables | {"users": [wifi], "metrics": []}).summary.set_index("metric")["mean"]
    summary, groups = (
        shared.summary.set_index("metric")["mean"],
        shared.tables["groups"].set_index(["group", "metric"])["mean"],
    )
    assert summary["primary_throughput_loss"] == pytest.approx(1 - groups["wifi", "throughput"] / alone["throughput"])
    assert summary["primary_added_delay"] == pytest.approx(
        groups["wifi", "access_delay"] - alone["access_delay"], rel=0.01
    )
    assert groups["other", "throughput"] == pytest.approx(20 * 6000, rel=0.1)
    for table in ("groups", "users", "channels"):
        assert shared.rows(table, "throughput")["mean"].sum() == pytest.approx(summary["throughput"])
        assert list(shared.tables[table]) == ["policy", table[:-1], *shared.summary.columns[1:]]
    assert shared.rows("users", "delay_p90")["mean"].item() == groups["other", "delay_p90"] == summary["delay_p90"]


class OwnCsma:
    def __init__(self, cw_min=32):
        self.cw_min = cw_min

    def sensed(self, station):
        return back_off(station.random * window(self.cw_min, 1024, station.failures)) if station.clear else hold()


class ListingCsma(OwnCsma):
    def __init__(self, cw_min=32):
        self.cw_min, self.times = cw_min, []

    def sent(self, station):
        self.times.append(station.now)
        return rest() if station.clear else hold()


def test_a_mac_of_ones_own_is_on_equal_terms_compiled_or_not():
    tables = WIFI | {
        "channels": DUTY_CYCLE,
        "users": {"count": 3},
        "slots": 100,
        "replications": 2,
        "policies": "myopic",
    }
    built_in, own, slow = (
        osasim.run(tables | {"mac": {"protocol": each, "cw_min": 8}}) for each in ("csma", OwnCsma, ListingCsma)
    )
    for results in (own, slow):
        pd.testing.assert_frame_equal(results.replications[built_in.replications.columns], built_in.replications)
    assert not own.notes
    assert "self.times" in slow.notes[0]


class Forgetful:
    def sensed(self, station):
        send()


class Restless:
    def ready(self, station):
        return rest()


class Backwards:
    def ready(self, station):
        return sleep(-1)


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        (Forgetful, "Forgetful.sensed at .* returned None"),
        (Restless, "lets no time pass"),
        (Backwards, "out of range"),
        (type("Empty", (), {}), "no ready"),
    ],
)
def test_a_faulty_mac_is_named(protocol, message):
    with pytest.raises(InputError, match=message):
        measure(slots=10, channels=CLEAR, mac={"protocol": protocol})


class AvoidsRadar:
    """Silent for 30 slots after it finds the channel busy, and sends only in even slots."""

    def __init__(self):
        self.until = 0

    def choose(self, view):
        return 0 if view.slot >= self.until else SILENT

    def send(self, look):
        return look.sent and look.slot % 2 == 0

    def observe(self, look):
        if not look.idle:
            self.until = look.slot + 30


@pytest.mark.parametrize(
    "tables",
    [
        {"policies": AvoidsRadar, "channels": {"count": 1, "p01": 0.2, "p11": 0.95}},
        {"policies": "periodic", "channels": {"model": "reactive-jammer", "count": 2, "dwell": 2, "detection": 0.5}},
    ],
)
def test_silence_holding_back_and_jammers_act_as_in_the_slot_loop(tables):
    slots, network = (simulate(experiment_of(**tables, slots=500, **more), range(2))[0] for more in ({}, {"mac": {}}))
    assert network.totals == pytest.approx(slots.totals)
    assert 0.1 < slots.values["throughput"].mean() < 0.9


def test_a_simpy_process_can_be_the_source_of_packets():
    def source(env, network):
        while True:
            yield network.timeout(network.rng.exponential(2))
            network.arrive(0, bits=network.rng.exponential(1))

    def faulty(env, network):
        yield network.timeout(1 / network.held(0))

    tables = {"channels": CLEAR | {"bandwidth": 1}, "traffic": poisson(0, 1), "mac": {"protocol": "unslotted"}}
    assert measure(**tables, slots=40_000, processes=source)["delay"] == pytest.approx(2, rel=0.06)  # M/M/1
    with pytest.raises(InputError, match="faulty raised ZeroDivisionError"):
        measure(**tables, slots=10, processes=faulty)


def test_the_trace_has_each_transmission_of_the_log(command):
    changes = {"slots": 50, "replications": 1, "topology.primary_sensing_range": 3}
    command("run", "tv-white-space", "--log", "log.json", *(f"--set={key}={value}" for key, value in changes.items()))
    events = json.loads(Path("log.json").read_text())["traceEvents"]
    sent = event_log(osasim.load("tv-white-space", changes)).query("event == 'sent'")
    tracks = {each["tid"]: each["args"]["name"] for each in events if each["name"] == "thread_name"}
    found = sorted((each["ts"] + each["dur"], tracks[each["tid"]]) for each in events if each["name"] == "sent")
    assert [end for end, _ in found] == pytest.approx((sent["time"] * 1e6).tolist())
    assert [track for _, track in found] == [f"radio {user:.0f}" for user in sent["user"]] != []
