"""Bands whose optimum is hard to certify: six given ones, and a seeded draw like each.

The solver was developed on the given ones and on draw 1.
"""

from typing import Any

import numpy as np

_TEN = {
    "p01": [0.925, 0.414, 0.45, 0.341, 0.802, 0.936, 0.284, 0.209, 0.598, 0.074],
    "p11": [0.197, 0.859, 0.246, 0.366, 0.087, 0.534, 0.433, 0.541, 0.712, 0.57],
}
GIVEN: dict[str, dict[str, Any]] = {
    "3 noisy": {
        "discount": 0.99,
        "channels": {"p01": [0.05, 0.1, 0.08], "p11": [0.95, 0.85, 0.9]},
        "sensing": {"false_alarm": 0.1, "miss": 0.1},
    },
    "4 slow": {"channels": {"p01": [0.01, 0.02, 0.015, 0.03], "p11": [0.99, 0.97, 0.98, 0.975]}},
    "6 bursty, 2 sensed": {
        "discount": 0.99,
        "channels": {
            "p01": [0.051, 0.055, 0.184, 0.158, 0.125, 0.134],
            "p11": [0.828, 0.833, 0.884, 0.821, 0.947, 0.825],
        },
        "sensing": {"per_slot": 2},
    },
    "8 bursty": {
        "discount": 0.95,
        "channels": {
            "p01": [0.087, 0.067, 0.159, 0.167, 0.124, 0.102, 0.11, 0.084],
            "p11": [0.819, 0.855, 0.82, 0.934, 0.92, 0.945, 0.885, 0.896],
        },
    },
    "10 mixed": {"channels": _TEN},
    "10 mixed, 2 sensed": {"discount": 0.95, "channels": _TEN, "sensing": {"per_slot": 2}},
}
_RANGES = {  # of p01 and of p11
    "noisy": [(0.05, 0.1), (0.85, 0.95)],
    "slow": [(0.01, 0.03), (0.97, 0.99)],
    "bursty": [(0.05, 0.2), (0.8, 0.95)],
    "mixed": [(0.05, 0.95), (0.05, 0.95)],
}


def drawn(seed: int) -> dict[str, dict[str, Any]]:
    rng, bands = np.random.default_rng(seed), {}
    for name, tables in GIVEN.items():
        count, kind = name.partition(",")[0].split()
        p01, p11 = (rng.uniform(*ends, int(count)).round(3).tolist() for ends in _RANGES[kind])
        bands[f"{name} (draw {seed})"] = tables | {"channels": {"p01": p01, "p11": p11}}
    return bands
