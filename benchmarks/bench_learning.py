"""Learners against a hand-written Numba loop, and against SMPyBandits.

SMPyBandits needs old libraries, and so an environment of its own:

    python3.9 -m venv smpybandits
    smpybandits/bin/pip install SMPyBandits==0.9.7 numpy==1.23.5 scipy==1.10.1 "matplotlib<3.6" "seaborn<0.13" \
        "numba<0.58"
    export SMPYBANDITS_PYTHON=$PWD/smpybandits/bin/python
"""

import json
import math
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import baselines
from benchmarks.harness import Figure, seconds
from osasim.scenario import Scenario
from osasim.studies.experiment import set_up
from osasim.studies.simulate import simulate

SLOTS, REPLICATIONS = 10_000, 128
MEANS = [tenths / 10 for tenths in range(1, 10)]


def slots_per_second(policy: Any, channels: dict[str, Any], users: int = 1) -> float:
    """The time includes simulating the benchmark of regret, which a learner brings with it."""
    experiment = set_up(Scenario(slots=SLOTS, channels=channels, users={"count": users}, policies=[policy]))
    simulate(experiment, range(2))
    return SLOTS * REPLICATIONS / seconds(lambda: simulate(experiment, range(REPLICATIONS)))


def peer_slots_per_second() -> dict[str, float]:
    if not (python := os.environ.get("SMPYBANDITS_PYTHON")):
        return {}
    script = Path(__file__).with_name("smpybandits_peer.py")
    printed = subprocess.check_output([python, "-E", script], text=True, env=os.environ | {"MPLBACKEND": "agg"})
    return json.loads(printed.splitlines()[-1])


def measure() -> Iterator[Figure]:
    by_hand, rng = baselines.numba_loop(baselines.UCB, 10, 0.2, 0.8), np.random.default_rng(0)
    theirs = SLOTS * REPLICATIONS / seconds(lambda: by_hand(SLOTS, REPLICATIONS, rng))
    ours = slots_per_second("ucb", {"count": 10, "p01": 0.2, "p11": 0.8})
    yield Figure("ucb, 10 channels / numba_loop", ours / theirs, 3, f"{ours:,.0f} and {theirs:,.0f} slots/s")
    peer = peer_slots_per_second()
    for index in ("ucb", "kl-ucb"):
        ours = slots_per_second({"name": "mc-top-m", "index": index}, {"p01": MEANS, "p11": MEANS}, users=3)
        detail = f"{ours:,.0f} and {peer[index]:,.0f} slots/s" if peer else _without_peer(ours)
        yield Figure(f"mc-top-m, {index}, 3 users / SMPyBandits", ours / peer.get(index, math.nan), 500, detail)


def _without_peer(ours: float) -> str:
    return f"NOT COMPARED: set SMPYBANDITS_PYTHON, as bench_learning.py explains; ours is {ours:,.0f} slots/s"
