"""The gap of the certified optimum on hard bands, at the default tolerance and time limit, against version 0.1.0's."""

import time
from collections.abc import Iterator

import osasim
from benchmarks.hard_bands import GIVEN, drawn
from benchmarks.harness import Figure, peak_megabytes

TOLERANCE = 0.001
EARLIER = {  # Version 0.1.0's bounds. Its work is counted and not timed, so they are the same on any machine.
    "3 noisy": (63.29975, 63.39290),
    "4 slow": (0.89515, 0.89741),
    "6 bursty, 2 sensed": (155.10966, 155.55132),
    "8 bursty": (17.70010, 17.74825),
    "10 mixed": (0.80323, 0.82702),
    "10 mixed, 2 sensed": (30.80347, 31.70746),
    "6 bursty, 2 sensed (draw 2)": (170.12890, 170.50421),
    "8 bursty (draw 2)": (17.30421, 17.37341),
    "10 mixed (draw 2)": (0.89690, 0.89852),
    "10 mixed, 2 sensed (draw 2)": (29.65758, 30.37140),
}


def measure() -> Iterator[Figure]:
    for name, tables in (GIVEN | drawn(2)).items():
        start = time.process_time()
        best = osasim.solve(tables | {"policies": ["random"]}, infinite=True).iloc[0]
        detail, target = f"[{best.lower:.5f}, {best.upper:.5f}] in {time.process_time() - start:.0f} s", TOLERANCE
        if name in EARLIER:
            low, high = EARLIER[name]
            assert max(best.lower, low) <= min(best.upper, high) + 1e-5
            detail += f"; 0.1.0's gap was {high - low:.2g}"
            target = max(TOLERANCE, (high - low) / 10) if len(tables["channels"]["p01"]) > 6 else TOLERANCE
        yield Figure(f"{name}: gap", best.upper - best.lower, float(f"{target:.2g}"), detail, at_most=True)

    slow = {"channels": {"p01": [0.001, 0.002, 0.0015], "p11": [0.999, 0.998, 0.9985]}, "policies": ["myopic"]}
    myopic = osasim.solve(slow, infinite=True).iloc[1]
    detail = f"[{myopic.lower:.5f}, {myopic.upper:.5f}]"
    yield Figure("myopic on 3 very slow: gap", myopic.upper - myopic.lower, TOLERANCE, detail, at_most=True)
    yield Figure("peak GB", peak_megabytes() / 1024, 2, at_most=True)
