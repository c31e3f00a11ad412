"""Every policy and channel model on each engine: nanoseconds a slot, on 5 channels."""

import tempfile
from pathlib import Path

import numpy as np

import osasim
from benchmarks.harness import Figure, seconds
from osasim.channels.band import MODELS
from osasim.policies.registry import BUILT_IN
from osasim.studies.experiment import set_up
from osasim.studies.simulate import simulate

SLOTS = 2000
MARKOV = {"p01": [0.15, 0.3, 0.1, 0.45, 0.25], "p11": [0.7, 0.6, 0.85, 0.55, 0.75]}
PERIODS = {"distribution": "lognormal", "scale": 5, "shape": 0.8}
ACTION = {"transitions": [[0.7, 0.3], [0.4, 0.6]], "rewards": [0, 1]}


def models(folder):
    np.save(trace := Path(folder, "trace.npy"), np.random.default_rng(0).integers(2, size=(SLOTS, 5)))
    return {
        "markov": MARKOV,
        "random": {"count": 5},
        "hidden-markov": {
            "count": 5,
            "transitions": [[0.6, 0.4, 0], [0.1, 0.6, 0.3], [0.3, 0, 0.7]],
            "rates": [0, 1, 2],
        },
        "correlated": {"p01": 0.2, "p11": 0.7, "source": [0, 0, 1, 1, 2]},
        "pattern": {"count": 5, "advance": 0.8},
        "trace": {"file": trace, "idle_value": 1},
        "on-off": {"count": 5, "idle": 0.01, "busy": 0.004},
        "slotted-on-off": {"count": 5, "idle": PERIODS, "busy": PERIODS},
        "affine": {"count": 5, "p_min": 0.1, "p_max": 0.8, "tau": {"intercept": 0.2, "slope": 0.5}},
        "nonlinear": {"start": [0.5] * 5, "tau": lambda s: s**0.5, "p": lambda s: s * s, "reward": lambda s: s},
        "piecewise": {"start": [0.5] * 5, "tau": [0.1, 0.7], "p": [0.2, 0.8], "reward": [0, 0.9, 1]},
        "finite": {"count": 5, "passive": ACTION, "active": ACTION | {"rewards": [0, 2]}},
    }


def figure(name, **tables):
    experiment = set_up(osasim.Scenario(slots=SLOTS, slot_time=0.001, **tables))

    def nanoseconds(engine, replications):
        simulate(experiment, range(2), engine)
        return seconds(lambda: simulate(experiment, range(replications), engine), 2) / replications / SLOTS * 1e9

    if experiment.scenario.needs_network:
        return Figure(name, nanoseconds("network", 16), None, f"event engine: {nanoseconds('event', 2):,.0f}")
    return Figure(name, nanoseconds("slotted", 128), None, f"event engine: {nanoseconds('event', 2):,.0f}")


def measure():
    with tempfile.TemporaryDirectory() as folder:
        channels = models(folder)
        for model in MODELS:
            yield figure(f"myopic on `{model}`", channels=channels[model] | {"model": model}, policies=["myopic"])
    for policy in BUILT_IN:
        band = channels["pattern"] | {"model": "pattern"} if policy == "follow-pattern" else MARKOV
        yield figure(f"`{policy}`", channels=band, policies=[policy])
