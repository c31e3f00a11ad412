"""Rules that act on beliefs, and the beliefs that they lead to. They only steer the search: no bound rests on them."""

import itertools
from collections.abc import Callable

import numpy as np

from osasim.schema import Floats, Integers
from osasim.solvers.budget import Budget
from osasim.solvers.hidden_arms import HiddenArms
from osasim.solvers.horizon import Horizon
from osasim.solvers.row_table import add_rows, empty_table, with_room

_ENTRIES_AT_ONCE = 2**19
_WORK_PER_STEP = 15_000
_FEWEST_STEPS, _LONGEST_MEMORY = 60, 300
_CELL = 0.002  # of a slot's drift across the whole range: nearer beliefs count as one

Guide = Callable[[Floats], Integers]
"""From beliefs [point, channel, state] to the channels to sense, as rising [point, pick]."""
Worth = Callable[[Floats], Floats]
"""From beliefs to their values."""
Blur = Callable[[Floats, np.random.Generator], Floats]


def highest(score: Callable[[Floats], Floats], picks: int) -> Guide:
    return lambda beliefs: np.sort(np.argsort(-score(beliefs), axis=1, kind="stable")[:, :picks])


def one_step_ahead(arms: HiddenArms, picks: int, discount: float, worth: Worth) -> Guide:
    """The best action, if `worth` is the value of the beliefs that follow."""
    actions = every_action(len(arms.states), picks)
    return lambda beliefs: actions[action_values(arms, actions, discount, worth, beliefs).argmax(axis=1)]


def every_action(channels: int, picks: int) -> Integers:
    return np.array(list(itertools.combinations(range(channels), picks)))


def action_values(arms: HiddenArms, actions: Integers, discount: float, worth: Worth, beliefs: Floats) -> Floats:
    """[point, action]"""
    values = arms.earnings(beliefs)[:, actions].sum(axis=-1)
    block = max(_ENTRIES_AT_ONCE // (len(actions) * arms.shown.shape[1] ** actions.shape[1] * arms.start.size), 1)
    for first in range(0, len(beliefs), block):
        part = beliefs[first : first + block]
        chance, after = arms.successors(part, np.broadcast_to(actions, (len(part), *actions.shape)))
        later = worth(after.reshape(-1, *arms.start.shape)).reshape(chance.shape)
        values[first : first + block] += discount * (chance * later).sum(axis=-1)
    return values


class Explorer:
    """Collects the beliefs that a guide leads to, on sampled observations with a fixed seed. Point 0 is the start."""

    def __init__(self, arms: HiddenArms, picks: int, horizon: Horizon, budget: Budget) -> None:
        self.arms, self.horizon, self.budget, self.rng = arms, horizon, budget, np.random.default_rng(0)
        forgetting = (1 - np.sort(abs(np.linalg.eigvals(arms.transitions)))[:, -2]).clip(1e-4)
        self.memory, self.cell = min(1 / forgetting.min(), _LONGEST_MEMORY), _CELL * forgetting[:, None]
        self.table = empty_table(arms.start[:, 1:].size, 1)
        self.beliefs, self.actions = arms.start[None][:0], np.zeros((0, picks), np.int64)

    def from_start(self, guide: Guide, visits: int, blur: Blur | None = None) -> Floats:
        """Returns each point's share of the visits."""
        slots, discount = self.horizon
        steps = int(min(max(min(20 * self.memory, 4 / (1 - discount + 1e-9)), _FEWEST_STEPS), slots))
        starts = np.repeat(self.arms.start[None], max(visits // steps, 4), axis=0)
        points = self.walk(guide, starts, steps, blur)
        weights = np.repeat(max(discount, 0.5) ** np.arange(steps), len(starts))
        return np.bincount(points.ravel(), weights) / weights.sum()

    def walk(self, guide: Guide, beliefs: Floats, steps: int, blur: Blur | None = None) -> Integers:
        """Returns the points as [step, walker]. `blur` may move each belief."""
        walkers, points = np.arange(len(beliefs)), np.empty((steps, len(beliefs)), np.int32)
        found, actions = [self.beliefs], np.pad(self.actions, [(0, points.size), (0, 0)])
        for step in range(steps):
            beliefs = blur(beliefs, self.rng) if blur and step else beliefs
            known, self.table = self.table.size[0], with_room(self.table, len(walkers))
            cells = np.rint(beliefs[..., 1:] / self.cell).astype(np.int32)
            add_rows(self.table, cells.reshape(len(walkers), -1), points[step])
            distinct, firsts = np.unique(points[step], return_index=True)
            if len(new := beliefs[firsts[distinct >= known]]):
                found.append(new)
                actions[known : known + len(new)] = guide(new)
            beliefs, chance, sensed = self.arms.step(beliefs)
            looks = walkers[:, None], actions[points[step]]
            below = chance[looks].cumsum(axis=-1)[..., :-1]
            beliefs[looks] = sensed[(*looks, (below < self.rng.random(looks[1].shape)[..., None]).sum(axis=-1))]
            self.budget.allows(_WORK_PER_STEP * (1 + bool(blur)) + 2 * sensed.size)
        self.beliefs, self.actions = np.concatenate(found), actions[: self.table.size[0]].copy()
        return points.astype(np.int64)
