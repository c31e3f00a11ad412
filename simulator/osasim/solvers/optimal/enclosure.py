"""The optimum of sensed channels, between a controller's value and a grid's. Work goes to the looser of the two."""

import math
from dataclasses import dataclass, field

import numpy as np

from osasim.errors import TooLargeError
from osasim.problem import Problem
from osasim.schema import Floats
from osasim.solvers.budget import Budget
from osasim.solvers.hidden_arms import HiddenArms, hidden_arms
from osasim.solvers.horizon import Horizon, Value
from osasim.solvers.optimal.belief_grid import BeliefGrid, first_states
from osasim.solvers.optimal.controller import Controller, ControllerSearch
from osasim.solvers.optimal.guides import Explorer, Guide, highest, one_step_ahead
from osasim.solvers.relaxation.indices import markov_indices
from osasim.solvers.relaxation.lagrangian import lagrangian_bound
from osasim.solvers.reward_range import rounding_error

_MOST_GRID_STATES = 24_000_000  # about 1 GB, with the arrays of a sweep
_MOST_TRUE_STATES = 2**14
_MOST_LIKELIHOODS = 2**24
_MOST_PICKS = 9
_MOST_OUTCOMES = 4096  # of all actions together
_TRUE_STATES_WITHOUT_GRID = 2**9
_LEAST_WORK, _WORK_PER_CHANNEL = 10**7, 2500
_FIRST_VISITS = 4000
_GROWTH = 3


def has_controllers(problem: Problem) -> bool:
    return problem.markov and not (problem.switching_cost or problem.uses_one) and problem.per_slot <= _MOST_PICKS


def enclose(problem: Problem, horizon: Horizon, tolerance: float, budget: Budget, known: Value) -> Controller:
    """It stops once its bounds, with those already `known`, are within the tolerance."""
    budget.spend(_WORK_PER_CHANNEL * problem.channels, _LEAST_WORK)
    arms, picks = hidden_arms(problem), problem.per_slot
    gridded = (arms.states == 2).all() and _fits(arms, picks, _MOST_TRUE_STATES) and horizon.slots > 1
    gridded = gridded and first_states(arms) * problem.channels * picks * 20 < budget.work
    channels = np.arange(problem.channels) if gridded else _best_channels(arms, picks, horizon.discount)
    if not gridded:
        known = known._replace(upper=min(known.upper, lagrangian_bound(problem, horizon.slots == math.inf).value))
    search = _Enclosure(arms.of_channels(channels), picks, horizon, tolerance, budget, known)
    search.improve_indices(rounds=2 if gridded else 8)
    if gridded:
        search.close_in()
    assert search.best
    value = search.best.value.within(Value(-math.inf, search.bounds.upper), rounding_error(problem, horizon))
    return Controller(channels[search.best.actions], search.best.following, arms.shown, (value.lower, value.upper))


def _fits(arms: HiddenArms, picks: int, most_states: int) -> bool:
    if len(arms.states) > 32 or (states := math.prod(arms.states.tolist())) > most_states:
        return False
    outcomes = math.comb(len(arms.states), picks) * arms.shown.shape[1] ** picks
    return outcomes <= _MOST_OUTCOMES and outcomes * picks * states <= _MOST_LIKELIHOODS


def _best_channels(arms: HiddenArms, picks: int, discount: float) -> np.ndarray:
    """As many as a controller can hold, by their index after a long wait."""
    rest = (arms.start[:, None] @ np.linalg.matrix_power(arms.transitions, 1024)).swapaxes(0, 1)
    ranked = np.argsort(-_indices(arms, discount, rest)[0], kind="stable")
    for count in range(min(len(ranked), 32), picks - 1, -1):
        if _fits(arms.of_channels(ranked[:count]), picks, _TRUE_STATES_WITHOUT_GRID):
            return np.sort(ranked[:count])
    raise TooLargeError("the channels have too many states together")


def _indices(arms: HiddenArms, discount: float, beliefs: Floats) -> Floats:
    """[point, channel] Whittle's, or the expected reward where channels are not simply idle or busy."""
    earnings = arms.earnings(beliefs)
    if (arms.states != 2).any() or arms.reward[:, 0].any():
        return earnings
    indices = markov_indices(beliefs[..., 1], arms.transitions[:, 0, 1], arms.transitions[:, 1, 1], discount)
    return indices * arms.reward[:, 1] + 1e-10 * earnings


@dataclass
class _Enclosure:
    arms: HiddenArms
    picks: int
    horizon: Horizon
    tolerance: float
    budget: Budget
    bounds: Value
    best: Controller | None = None
    unsettled: float = math.inf  # how much further iteration could lower the grid's bound
    costs: dict[str, float] = field(default_factory=dict)  # of the last step on each side

    def improve_indices(self, rounds: int) -> None:
        """The index policy, and then steps of policy improvement."""
        discount = self.horizon.discount
        guide = highest(lambda beliefs: _indices(self.arms, discount, beliefs), self.picks)
        outcomes = math.comb(len(self.arms.states), self.picks) * self.arms.shown.shape[1] ** self.picks
        for turn in range(rounds):
            before, visits = self.budget.work, _FIRST_VISITS * 2**turn // (4 if rounds < 3 else 1)
            search = ControllerSearch(self._explorer(guide, visits), self.horizon)
            gained = self._take(search, self.tolerance / 4)
            next_cost = 3 * (before - self.budget.work) + 1000 * visits * outcomes
            stalled = turn > 1 and gained < self.tolerance / 4
            if self.bounds.gap <= self.tolerance or stalled or next_cost > self.budget.work / (8 if rounds < 3 else 1):
                return
            guide = one_step_ahead(self.arms, self.picks, discount, search.worth)

    def close_in(self) -> None:
        grid = BeliefGrid(self.arms, self.picks, self.horizon, self.budget)
        error, search, gained, idle_steps = self._solve(grid, self.bounds.gap), None, math.inf, 0
        while (gap := self.bounds.gap) > self.tolerance and idle_steps < 4:
            cost = self.costs.get("controller", 1)
            growth = min(self.budget.work / cost / 1.1, 2.3)
            may_grow = not search or (growth > 1.25 and len(search.value) < search.most_nodes)
            grid_is_looser = error > gap / 2 or gained < gap / 10 or not may_grow
            kept_back = may_grow * np.clip(2.5 * cost, self.budget.work / 4, 0.7 * self.budget.work)
            if grid_is_looser and (finer := self._refine(grid, error, kept_back)):
                error, gained = finer, math.inf
            elif may_grow:
                before, search = self.budget.work, self._grow(grid, search, growth)
                gained = self._take(search, max(self.tolerance / 16, gap / 64))
                self.costs["controller"] = before - self.budget.work
            else:
                return
            # Over a finite horizon the gap cannot quite close, since the best policy changes towards the end.
            idle_steps = (idle_steps + (error < gap / 4)) * (self.bounds.gap > 0.98 * gap)

    def _explorer(self, guide: Guide, visits: int) -> Explorer:
        explorer = Explorer(self.arms, self.picks, self.horizon, self.budget)
        explorer.from_start(guide, visits)
        return explorer

    def _take(self, search: ControllerSearch, tolerance: float) -> float:
        """Returns what it adds to the lower bound."""
        found, before = search.solve(tolerance), self.bounds.lower
        if not self.best or found.earns[0] > self.best.earns[0]:
            self.best, self.bounds = found, self.bounds._replace(lower=max(before, found.earns[0]))
        return self.bounds.lower - before

    def _grow(self, grid: BeliefGrid, search: ControllerSearch | None, growth: float) -> ControllerSearch:
        if not search:
            return ControllerSearch(self._explorer(grid.guide, _FIRST_VISITS), self.horizon)
        explorer, steps = search.explorer, math.ceil(min(search.explorer.memory, 50))
        explorer.actions = grid.guide(explorer.beliefs)
        walkers = int(1.5 * (growth - 1) * len(search.value) / steps) + 4  # A third of their steps find no new node.
        explorer.walk(grid.guide, search.weak_spots(grid.worth, walkers), steps)
        return ControllerSearch(explorer, self.horizon, search)

    def _solve(self, grid: BeliefGrid, error: float) -> float:
        """Returns an estimate of how far the grid's bound is above the optimum."""
        before = self.budget.work
        own = grid.solve(max(self.tolerance / 16, min(error, self.horizon.weight() * self.arms.reward.max()) / 32))
        self.bounds = self.bounds._replace(upper=min(self.bounds.upper, own.upper))
        self.costs["grid"] = before - self.budget.work
        self.unsettled = own.gap
        return grid.survey(int(np.clip(grid.size / 30, 4000, 40_000))) + own.gap

    def _refine(self, grid: BeliefGrid, error: float, kept_back: float) -> float | None:
        """As `_solve` on a finer grid, if one can be paid for."""
        growth = (self.budget.work - kept_back) / self.costs["grid"] / 1.1
        if growth > 1 and self.unsettled > max(error / 2, self.tolerance / 8):
            closer = self._solve(grid, error)
            return closer if closer < 0.9 * error else None
        # Where the budget has no room for two steps, it all goes into one.
        usual = max(_GROWTH, 3000 / grid.size)
        most = min((usual if growth > 2.6 * usual else growth) * grid.size, _MOST_GRID_STATES)
        return self._solve(grid, error) if most > 1.3 * grid.size and grid.refine(most) else None
