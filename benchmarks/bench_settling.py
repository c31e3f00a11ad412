"""How often the 95% interval of delay covers the closed form, when the network chooses its own length."""

from collections.abc import Iterator

import osasim
from benchmarks.harness import Figure

CASES = [(0.2, 0.5, 100, 30), (0.2, 0.8, 100, 30), (0.2, 0.96, 20, 20), (0.02, 0.5, 20, 30), (0.02, 0.8, 20, 20)]
"""p01, the load, replications and seeds. The dearer cases have fewer replications than the default, a harder test."""


def coverage(p01: float, load: float, replications: int, seeds: int) -> Figure:
    rate, memory = load / 2, 1 - 2 * p01
    truth = (1 - rate + memory / (1 - memory) / 2) / (0.5 - rate)
    channels, traffic = {"count": 1, "p01": p01, "p11": 1 - p01}, {"arrivals": "bernoulli", "rate": rate}
    tables = {"policies": "myopic", "channels": channels, "traffic": traffic, "replications": replications}
    rows = osasim.run(tables | {"sweep": {"seed": list(range(seeds))}}, jobs=1).rows("summary", "delay")
    covered = ((rows["ci_low"] <= truth) & (truth <= rows["ci_high"])).sum()
    means = rows["mean"]
    detail = f"{covered} of {seeds} seeds, {means.isna().sum()} not settled; {means.mean():.4g} for {truth:.4g}"
    return Figure(f"p01 = {p01}, load {load:.0%}, {replications} replications", covered / seeds, None, detail)


def measure() -> Iterator[Figure]:
    return (coverage(*case) for case in CASES)
