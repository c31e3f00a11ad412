"""The network engine: its speed against the release and SimPy, and how its cost follows its events.

OSASIM_RELEASE names the Python of an environment with osasim 0.1.0, which is otherwise not measured.
"""

import json
import math
import os
import subprocess
import time
import tomllib
import tracemalloc
from collections.abc import Iterator
from importlib.resources import files

import osasim
from benchmarks import baselines
from benchmarks.harness import Figure, seconds
from osasim import Scenario
from osasim.studies.experiment import set_up
from osasim.studies.simulate import simulate

SHIPPED = ("queue", "sensors-beside-wifi", "tv-white-space", "periodic-sensing")
_IN_RELEASE = """
import json, sys, time, osasim
tables = json.load(sys.stdin)
osasim.run(tables | {"slots": 50, "replications": 1}, jobs=1)
start = time.process_time()
print(osasim.run(tables, jobs=1).replications["delivered"].sum() / (time.process_time() - start))
"""
ON_OFF = {"model": "on-off", "count": 4, "bandwidth": 1e6, "idle": 0.05, "busy": 0.01}
CLEAR = {"count": 1, "p01": 1, "p11": 1, "bandwidth": 1e6}
SENSORS = {
    "slots": 200_000,
    "slot_time": 1e-3,
    "channels": ON_OFF,
    "users": {"count": 10},
    "traffic": {"arrivals": "poisson", "rate": 20, "packet_bits": 200},
    "mac": {"protocol": "csma", "handoff": "switch"},
}
SATURATED = {
    "slots": 20_000,
    "slot_time": 0.01,
    "channels": CLEAR,
    "users": {"count": 10},
    "traffic": {"packet_bits": 1000},
    "mac": {"protocol": "csma"},
}
CROWD = {
    "slots": 10_000,
    "channels": {"count": 4, "p01": 0.2, "p11": 0.8},
    "users": {"count": 30},
    "mac": {"cw_max": 1},
}


def _runner(tables, changes=None, engine=None):
    experiment = set_up(Scenario(policies="myopic", replications=1, **tables).replace(changes or {}))
    simulate(experiment, range(1), engine)
    return lambda: simulate(experiment, range(1), engine)


def _time_ratio(name, target, tables, changes) -> Figure:
    """The two take turns, so that a change in the machine's load falls on both."""
    runners = _runner(tables), _runner(tables, changes)
    before, after = map(min, zip(*([seconds(run, 1) for run in runners] for _ in range(3)), strict=True))
    return Figure(name, after / before, target, f"{before * 1e3:.0f} ms, then {after * 1e3:.0f} ms", at_most=True)


def _memory_ratio(name, tables) -> Figure:
    peaks = []
    for run in (_runner(tables), _runner(tables, {"slots": 10 * tables["slots"]})):
        tracemalloc.start()
        run()
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    return Figure(name, peaks[1] / peaks[0], 1.5, f"{peaks[0]:.2f} MB, then {peaks[1]:.2f} MB", at_most=True)


def _packet_rate(tables, engine=None) -> float:
    """Delivered in a CPU second of `osasim.run`, pilots and tables included."""
    osasim.run(tables | {"replications": 1}, engine=engine, jobs=1)
    start = time.process_time()
    return osasim.run(tables, engine=engine, jobs=1).replications["delivered"].sum() / (time.process_time() - start)


def _released_rate(tables) -> float:
    if not (python := os.environ.get("OSASIM_RELEASE")):
        return math.nan
    return float(subprocess.check_output([python, "-c", _IN_RELEASE], input=json.dumps(tables), text=True, cwd=os.sep))


def _against_release(name) -> Iterator[Figure]:
    """The whole sweep. The slow engines run a part of its length, which leaves their pace as it is."""
    tables = tomllib.loads((files("osasim_scenarios") / f"{name}.toml").read_text()) | {"metrics": ["delivered"]}
    short = tables | {"slots": tables.get("slots", 100_000) // 20, "replications": 2}
    ours, event, released = _packet_rate(tables), _packet_rate(short, "event"), _released_rate(short)
    yield Figure(f"`{name}` / the release", ours / released, 20, f"{ours:,.0f} and {released:,.0f} packets/s")
    yield Figure(f"`{name}` on the event engine / the release", event / released, 1, f"{event:,.0f} packets/s")


def measure() -> Iterator[Figure]:
    for name in SHIPPED:
        yield from _against_release(name)
    busy, crowd = SENSORS | {"slots": 5 * 10**6}, {"users.count": 1000, "traffic.rate": 0.2}
    yield _time_ratio("time with 100x the users and the same total traffic", 3, busy, crowd)

    slots = 30_000
    ours = _runner({"slots": slots, "channels": {"count": 10, "p01": 0.2, "p11": 0.8}}, engine="event")
    rounds = [(seconds(lambda: baselines.simpy_model(10, 0.2, 0.8, slots), 1), seconds(ours, 1)) for _ in range(5)]
    theirs, own = map(min, zip(*rounds, strict=True))
    yield Figure("event engine / simpy_model, myopic on 10 channels", theirs / own, 2, f"{slots / own:,.0f} slots/s")

    quiet = SENSORS | {"slots": 2 * 10**6, "traffic": SENSORS["traffic"] | {"rate": 2}}
    yield _time_ratio("time with 100x the slots in the same time", 1.5, quiet, {"slot_time": 1e-5, "slots": 2 * 10**8})
    finer = {"mac.cw_min": 3200, "mac.cw_max": 102_400, "mac.backoff_slot": 2e-7}
    yield _time_ratio("time with 100x the steps in each backoff", 1.5, SATURATED, finer)

    yield _time_ratio("time with 10x the duration", 12, SENSORS, {"slots": 2 * 10**6})
    yield _time_ratio("time with 10x the users, each with its traffic", 12, SENSORS, {"users.count": 100})
    yield _time_ratio("time with 10x the users, saturated CSMA", 12, SATURATED, {"users.count": 100})
    yield _time_ratio("time with 10x the users, all sending in every slot", 12, CROWD, {"users.count": 300})

    lone = {"slots": 10**6, "slot_time": 1e-3, "channels": ON_OFF | {"idle": 0.002, "busy": 0.001}}
    for name, rate in (("a stable", 0.1), ("an unstable", 1)):
        traffic = {"arrivals": "bernoulli", "rate": rate}
        yield _memory_ratio(f"memory with 10x the duration, {name} queue", lone | {"traffic": traffic})
