"""Whole runs whose every number is pinned. Record them again with `python -m tests.fingerprints`."""

import hashlib
import json
from pathlib import Path

import numpy as np

import osasim

FILE = Path(__file__).parent / "fixtures" / "fingerprints.json"
CHAINS = {"p01": [0.2, 0.1, 0.4, 0.7, 0.3], "p11": [0.8, 0.9, 0.6, 0.3, 0.75], "bandwidth": [1, 0.9, 1.2, 1, 0.8]}
NOISY = {"false_alarm": 0.1, "miss": 0.2}
LEARNERS = ["ucb", "kl-ucb", "rca", "dsee", "thompson", "online-whittle"]
SHARING = ["rho-rand", "mc-top-m", "selfish", "musical-chairs", "centralized", "proportional", "genie", "fixed"]
FINITE = {
    "model": "finite",
    "count": 4,
    "passive": {"transitions": [[0.7, 0.3, 0], [0, 0.6, 0.4], [0, 0, 1]], "rewards": [1.0, 0.6, 0.1]},
    "active": {"transitions": [[1, 0, 0], [0.9, 0.1, 0], [0.8, 0, 0.2]], "rewards": [0, 0.2, 0.1]},
}
AFFINE = {"model": "affine", "count": 3, "p_min": 0.3, "p_max": 0.9, "tau": {"intercept": 0.2, "slope": 0.5}}
ON_OFF = {"model": "on-off", "idle": [0.02, 0.01], "busy": [0.004, 0.006], "bandwidth": 1e6}
QUEUES = {"slot_time": 0.002, "users": {"count": 3}, "traffic": {"arrivals": "poisson", "rate": 60, "packet_bits": 900}}


def restless(belief, age, looks, random, tuned):
    return belief + 0.1 * age / (1 + looks) + 0.05 * random + 0.02 * tuned


class WinStay:
    def __init__(self):
        self.channel = -1

    def choose(self, view):
        return view.rng.integers(view.channels) if self.channel < 0 else self.channel

    def observe(self, look):
        self.channel = look.channel if look.acked else -1


RUNS = {
    "planning": {"policies": ["myopic", "random", "round-robin", "whittle", "genie", "fixed", "periodic"]}
    | {"channels": CHAINS | {"p01": [0.2, 0.1, 0.4, 0.2, 0.3]}, "metrics": ["age", "switches"], "discount": 0.99},
    "optimum": {"policies": ["dp", "lookahead"], "slots": 6},
    "own": {"policies": [restless, WinStay], "sensing": NOISY},
    "learning": {"policies": LEARNERS},
    "noisy learning": {"policies": LEARNERS[:5], "sensing": NOISY | {"feedback": "ack", "collision_cap": 0.1}},
    "several looks": {
        "policies": ["myopic", "random", "rca", "dsee"],
        "sensing": {"per_slot": 2, "switching_cost": 0.1},
    },
    "one used": {"policies": ["myopic"], "sensing": NOISY | {"per_slot": 3, "use": "one", "feedback": "ack"}},
    "sharing": {"policies": [*SHARING, "dsee"], "users": {"count": 3}},
    "coming and going": {
        "policies": ["myopic", "mc-top-m", "centralized", WinStay, {"users": ["ucb", "random", "myopic"]}],
        "users": {"count": 3, "collision": "one-wins", "joins": [0, 20, 90], "leaves": [150, 400, 400]},
        "sensing": NOISY | {"switching_cost": 0.05},
        "metrics": ["age"],
    },
    "finite": {"policies": ["myopic", "whittle", "ftva", "lp-random"], "channels": FINITE},
    "affine": {"policies": ["myopic", "round-robin"], "channels": AFFINE},
    "pattern": {"policies": ["follow-pattern"], "channels": {"model": "pattern", "count": 5, "advance": 0.8}},
    "aloha": QUEUES
    | {"policies": ["myopic", WinStay], "channels": ON_OFF, "mac": {"protocol": "aloha"}, "sensing": NOISY},
    "csma": QUEUES
    | {"policies": ["random", "rca"], "channels": ON_OFF, "mac": {"protocol": "csma"}, "sensing": {"feedback": "ack"}},
}
METRICS = ["throughput", "reward", "switches", "user_collisions", "primary_collisions", "delivered"]


def fingerprints(name, engine=None):
    tables = {"channels": CHAINS, "slots": 200, "replications": 3, "seed": 7} | RUNS[name]
    table = osasim.run(tables, engine=engine, jobs=1).replications
    return {
        policy: hashlib.sha256(np.round(rows.filter(METRICS).to_numpy(float), 9).tobytes()).hexdigest()[:12]
        for policy, rows in table.groupby("policy", observed=True)
    }


if __name__ == "__main__":
    FILE.write_text(json.dumps({name: fingerprints(name) for name in RUNS}, indent=1) + "\n")
