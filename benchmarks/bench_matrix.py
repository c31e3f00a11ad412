"""Each family through `osasim.run`, against its hand-written Numba loop, at every shape.

Parameters are drawn afresh, unless OSASIM_BENCHMARK_SEED is set. OSASIM_MATRIX_FIGURE names a file for the figure.
"""

import os
import time
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import osasim
from benchmarks import families
from benchmarks.harness import Figure, seconds
from osasim.solvers.relaxation.indices import markov_indices

REPLICATIONS = (1, 6, 100, 100_000)
SHAPES = ((3, 1), (30, 1), (30, 3), (1000, 1), (1000, 100))
"""Channels, and how many are sensed. MCTopM has that many users instead, and at least two."""
SECONDS, MOST_SECONDS, LEAST_SLOTS = 0.5, 2.0, 10
"""A cell has the slots that keep the loop busy so long. If ten take longer than the most, it has fewer replications."""
_AGES, _STATES = 200, 4


def _two_state(channels, rng):
    p01, p11 = rng.uniform(0.05, 0.45, channels), rng.uniform(0.5, 0.95, channels)
    return (p01, p11), {"channels": {"p01": p01, "p11": p11}}


def _myopic(channels, picks, rng, noisy=False):
    (chain, tables), (false_alarm, miss) = _two_state(channels, rng), rng.uniform(0.02, 0.2, 2) * noisy
    sensing = {"per_slot": picks, "false_alarm": false_alarm, "miss": miss}
    return partial(families.myopic, *chain, false_alarm, miss, picks), tables | {
        "sensing": sensing,
        "policies": "myopic",
    }


def _whittle(channels, picks, rng):
    (p01, p11), tables = _two_state(channels, rng)
    usual = p01 / (1 + p01 - p11)
    beliefs = usual + (np.array([0, 1])[:, None, None] - usual) * (p11 - p01) ** np.arange(1, _AGES + 1)[:, None]
    indices = markov_indices(beliefs.reshape(-1, channels), p01, p11, 1.0).T.reshape(channels, 2, -1).copy()
    return partial(families.whittle, p01, p11, indices, picks), tables | {"policies": "whittle"}


def _learner(policy, loop, setting, channels, picks, rng):
    chain, tables = _two_state(channels, rng)
    return partial(loop, *chain, setting, picks), tables | {"policies": policy}


def _mc_top_m(channels, picks, rng):
    (chain, tables), users = _two_state(channels, rng), max(picks, 2)
    return partial(families.mc_top_m, *chain, users), tables | {
        "policies": "mc-top-m",
        "users": {"count": users},
        "sensing": {},
    }


def _finite_arms(channels, picks, rng):
    transitions, rewards = rng.dirichlet(np.ones(_STATES), (2, _STATES)), rng.random(_STATES)
    arm = {"model": "finite", "passive": {"transitions": transitions[0].tolist()}}
    arm["active"] = {"transitions": transitions[1].tolist(), "rewards": rewards.tolist()}
    tables = {"channels": arm | {"count": channels}, "policies": "whittle"}
    indices = osasim.index(tables | {"channels": arm | {"count": 2}})["index"].to_numpy()[:_STATES].copy()
    return partial(families.finite_arms, channels, transitions.cumsum(axis=2), rewards, indices, picks), tables


def _hidden_markov(channels, picks, rng):
    transitions = (rng.dirichlet(np.ones(_STATES), _STATES) + 2 * np.eye(_STATES)) / 3
    rates, start = np.array([0, 0, *rng.uniform(0.5, 2, _STATES - 2)]), np.linalg.matrix_power(transitions, 4096)[0]
    below = np.vstack([transitions, start]).cumsum(axis=1)
    model = {"model": "hidden-markov", "count": channels, "transitions": transitions.tolist(), "rates": rates.tolist()}
    loop = partial(families.hidden_markov, channels, transitions, below, rates, start, picks)
    return loop, {"channels": model, "policies": "myopic"}


FAMILIES = {
    "myopic": _myopic,
    "noisy myopic": partial(_myopic, noisy=True),
    "Whittle": _whittle,
    "UCB": partial(_learner, "ucb", families.ucb, False),
    "kl-UCB": partial(_learner, "kl-ucb", families.ucb, True),
    "Thompson": partial(_learner, "thompson", families.thompson, np.sin(np.pi / 40 * (np.arange(20) + 0.5)) ** 2),
    "MCTopM": _mc_top_m,
    "finite arms": _finite_arms,
    "hidden Markov": _hidden_markov,
}


def _size(loop, replications, rng, budget):
    """Slots and replications. A learner's later slots may cost more, so a trial is lengthened until it is long."""
    loop(1, 1, rng)
    slots, count = LEAST_SLOTS, 1
    while (taken := seconds(partial(loop, slots, count, rng), 1)) < budget / 8:
        slots, count = (slots, min(4 * count, replications)) if count < replications else (3 * slots, count)
    if count < replications or slots == LEAST_SLOTS:
        count, taken = min(replications, int(count * MOST_SECONDS * budget / SECONDS / taken)), taken / count
        return max(LEAST_SLOTS, int(slots * budget / taken / count)), count
    return int(slots * budget / taken), count


def cell(family, channels, picks, replications, rng, budget=SECONDS):
    loop, tables = FAMILIES[family](channels, picks, rng)
    slots, count = _size(loop, replications, rng, budget)
    run = partial(osasim.run, {"sensing": {"per_slot": picks}, "slots": slots, "replications": count} | tables, jobs=1)
    start = time.process_time()
    theirs = loop(slots, count, rng)
    by_hand, ours = time.process_time() - start, run().rows("summary", "throughput")["mean"].item()
    by_hand, own = min(by_hand, seconds(partial(loop, slots, count, rng), 1)), seconds(run, 2)
    return {"ratio": by_hand / own, "apart": abs(ours / theirs - 1), "slots": slots, "timed": count, "seconds": own}


def measure() -> Iterator[Figure]:
    seed = int(os.environ.get("OSASIM_BENCHMARK_SEED", time.time()))
    rng, keys = np.random.default_rng(seed), ["family", "channels", "picks", "replications"]
    cases = [(family, *shape, count) for family, shape, count in product(FAMILIES, SHAPES, REPLICATIONS)]
    table = pd.DataFrame([dict(zip(keys, case, strict=True)) | cell(*case, rng) for case in cases])
    for family, own in table.groupby("family", sort=False):
        detail = f"{own['ratio'].min():.2g} to {own['ratio'].max():.3g}; {(own['ratio'] >= 2).sum()} of {len(own)} at 2"
        yield Figure(f"{family}: geometric mean", np.exp(np.log(own["ratio"]).mean()), None, detail)
    worst = table.loc[table["ratio"].idxmin()]
    detail = _named(worst)
    yield Figure(
        "the worst cell", worst.ratio, 2, f"{detail}; {(table['ratio'] >= 2).sum()} of {len(table)} cells at 2"
    )
    detail = f"median {table['ratio'].median():.3g}; seed {seed}"
    yield Figure("geometric mean of all cells", np.exp(np.log(table["ratio"]).mean()), 4, detail)
    widest = table.loc[table["apart"].idxmax()]
    yield Figure(
        "median gap between the two throughputs, %",
        100 * table["apart"].median(),
        None,
        f"at most {100 * widest.apart:.1f}: {_named(widest)}, {widest.slots:,} slots",
    )
    if path := os.environ.get("OSASIM_MATRIX_FIGURE"):
        _draw(table, path)


def _named(cell):
    return f"{cell.family}, {cell.picks} of {cell.channels} channels, {cell.replications:,} replications"


def _draw(table, path):
    from matplotlib.colors import TwoSlopeNorm

    from osasim_analysis.style import PAGE_INCHES, new_figure, save, styled

    @styled
    def figure():
        drawn = new_figure(3.1, PAGE_INCHES)
        panels = drawn.subplots(1, len(REPLICATIONS), sharey=True)
        for ax, (count, own) in zip(panels, table.groupby("replications"), strict=True):
            ratios = own["ratio"].to_numpy().reshape(len(FAMILIES), -1)
            ax.imshow(np.log2(ratios), cmap="RdBu", norm=TwoSlopeNorm(0, -3, 6), aspect="auto")
            for (row, column), ratio in np.ndenumerate(ratios):
                shade = "black" if 0.25 < ratio < 14 else "white"
                ax.text(column, row, f"{ratio:.{int(ratio < 10)}f}", ha="center", va="center", size=6.5, color=shade)
            ax.set_xticks(range(len(SHAPES)), [f"{picks}\n{channels}" for channels, picks in SHAPES], size=6.5)
            ax.set_yticks(range(len(FAMILIES)), FAMILIES)
            ax.set_title(f"{count:,} replication" + "s" * (count > 1))
            ax.grid(False)
        drawn.suptitle("Speed of osasim.run, as a multiple of a hand-written Numba loop", size=8)
        drawn.supxlabel("Channels sensed (above), of so many (below)", size=8)
        return drawn

    save(figure(), path)
