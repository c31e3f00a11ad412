"""The value of a deterministic policy, from every state that it can reach.

Where there are too many, the unlikeliest are left out, and bounds allow for anything that might follow them.
"""

from itertools import count
from typing import Any, NamedTuple

import numpy as np

from osasim.errors import TooLargeError
from osasim.evaluation.branching import Brancher
from osasim.problem import Problem
from osasim.scenario.listed import UserGroup
from osasim.schema import Floats, Integers
from osasim.solvers.budget import MAX_BYTES, Budget
from osasim.solvers.horizon import Evaluation, Horizon, Value
from osasim.solvers.reward_range import reward_range
from osasim.solvers.row_table import RowTable, add_rows, empty_table, with_room
from osasim.solvers.values.chains import Expectation, chain_value

_NEGLIGIBLE = 1e-13
_RARE = 1e-5
_WORK_PER_COLUMN = 2  # of a branch's row
_WORK_PER_OBJECT = 5000
_WORK_PER_CALL = 30_000
_MOST_WORK_AT_ONCE = MAX_BYTES // 64
_SPREAD_OVER = 100  # slots, among which the budget is shared when states recur


def evaluate(problem: Problem, group: UserGroup, horizon: Horizon, budget: Budget, bounds: bool = True) -> Evaluation:
    """Raises `UsesChance` for a policy that draws random numbers. Without `bounds`, only an exact value is of use."""
    brancher = Brancher(problem, group, most_work=np.inf if bounds else budget.work / min(horizon.slots, 32))
    chance, rows = brancher.start()
    first = brancher.branch(rows[:1], 0)
    per_branch = _WORK_PER_COLUMN * rows.shape[1] + _WORK_PER_OBJECT * brancher.in_python
    walk = _Walk(brancher, horizon, budget, per_branch * max(len(first.parent), 2), reward_range(problem), bounds)
    estimate = None
    if group.policy.stationary:
        value, estimate = walk.as_a_chain(chance, rows)
    elif horizon.average:
        value = Value.unknown("it may depend on the slot number, so its long-run average cannot be computed")
    else:
        value = walk.slot_by_slot(chance, rows)
    return Evaluation(value, sorted(first.chosen[:, 0].tolist()), estimate)


class _Walk(NamedTuple):
    brancher: Brancher
    horizon: Horizon
    budget: Budget
    work_per_state: int
    rewards: tuple[float, float]  # the least and most that any slot can pay
    bounds: bool

    def slot_by_slot(self, mass: Any, rows: Any) -> Value:
        total = covered = 0.0
        slots = self.horizon.effective_slots(_NEGLIGIBLE)
        for slot in range(slots):
            kept = self._heaviest(mass, slots - slot)
            branches, weight = self.brancher.branch(rows[kept], slot), self.horizon.discount**slot
            total, covered = total + weight * float(mass[kept] @ branches.reward), covered + weight * mass[kept].sum()
            table, numbers = _numbered(empty_table(rows.shape[1], 1), branches.rows)
            mass = np.bincount(numbers, mass[kept][branches.parent] * branches.chance)
            rows = table.rows[: len(mass)]
            if not self.budget.allows(_WORK_PER_CALL + len(kept) * self.work_per_state) or mass.sum() < 0.01:
                break
        unknown = max(self.horizon.weight() - covered, 0)
        return Value(total + unknown * self.rewards[0], total + unknown * self.rewards[1])

    def _explore(self, mass: Floats, rows: Any) -> tuple[list[tuple[Any, ...]], int]:
        """Each state is expanded once. A piece is (states, their rewards, and edges' sources, targets, chances)."""
        table, waiting = _numbered(empty_table(rows.shape[1], 1), rows)
        pieces, slots = [], self.horizon.effective_slots(_NEGLIGIBLE)
        for slot in count():
            known = int(table.size[0])
            kept = self._heaviest(mass, min(slots - slot, _SPREAD_OVER))
            branches = self.brancher.branch(table.rows[waiting[kept]], 0)
            table, targets = _numbered(table, branches.rows)
            pieces.append((waiting[kept], branches.reward, waiting[kept][branches.parent], targets, branches.chance))
            new = targets >= known
            arriving = np.bincount(targets[new] - known, (mass[kept][branches.parent] * branches.chance)[new])
            waiting = np.concatenate([np.delete(waiting, kept), np.arange(known, table.size[0])])
            mass = np.concatenate([np.delete(mass, kept), arriving])
            going_on = self.budget.allows(_WORK_PER_CALL + len(kept) * self.work_per_state + len(mass))
            if not (going_on and len(waiting) and slot + 1 < slots and 4 * table.rows.nbytes < MAX_BYTES):
                break
        return pieces, int(table.size[0])

    def as_a_chain(self, start: Floats, rows: Any) -> tuple[Value, float | None]:
        """The value, and perhaps an estimate. All the states left out become one, which stands for the unknown."""
        from scipy import sparse

        pieces, states = self._replace(budget=self.budget.share(0.7))._explore(start, rows)
        expanded, reward, sources, targets, chance = map(np.concatenate, zip(*pieces, strict=True))
        unknown, place = len(expanded), np.full(states, len(expanded))
        place[expanded] = np.arange(unknown)
        edges = (np.append(place[sources], unknown), np.append(place[targets], 0 if self.horizon.average else unknown))
        chain = sparse.csr_array((np.append(chance, 1.0), edges), shape=(unknown + 1, unknown + 1))
        first: Any = np.bincount(place[: len(start)], start, minlength=unknown + 1)
        if unknown == states:
            return chain_value(chain[:-1, :-1].dot, first[:-1], reward, self.horizon, self.budget), None
        if self.horizon.average:
            return self._starting_over(chain.dot, first, reward)
        low, high = (
            chain_value(chain.dot, first, np.append(reward, beyond), self.horizon, self.budget.share(share))
            for beyond, share in zip(self.rewards, (0.5, 1.0), strict=True)
        )
        return Value(low.lower, high.upper), None

    def _starting_over(self, expect: Expectation, first: Floats, reward: Floats) -> tuple[Value, float | None]:
        """However rare a state is, it may decide the long run. Supposing that it does not gives an estimate."""
        unknown = np.append(np.zeros_like(reward), 1.0)
        often = chain_value(expect, first, unknown, self.horizon, self.budget.share(0.5), _RARE / 10).upper
        if often > _RARE:
            return Value(*self.rewards), None
        value = chain_value(expect, first, np.append(reward, 0.0), self.horizon, self.budget, _RARE)
        note = f"it leaves out states that are entered in at most {often:.1g} of the slots"
        if value.gap > 10 * _RARE * np.abs(reward).max():
            return Value(*self.rewards), None
        return Value(*self.rewards, note), (value.lower + value.upper) / 2

    def _heaviest(self, mass: Floats, slots_to_serve: int) -> Integers:
        """The states that this slot's share of the budget can pay for."""
        work = min(self.budget.work / slots_to_serve, _MOST_WORK_AT_ONCE)
        width = int(max(work / self.work_per_state, 1))
        if len(mass) <= width:
            return np.arange(len(mass))
        order = np.argpartition(-mass, width)
        if not self.bounds and self.horizon.slots < _SPREAD_OVER and mass[order[width:]].sum() > _RARE:
            raise TooLargeError("its states multiply too fast")
        return np.sort(order[:width])


def _numbered(table: RowTable, rows: Any) -> tuple[RowTable, Any]:
    table, numbers = with_room(table, len(rows)), np.empty(len(rows), np.int32)
    add_rows(table, rows, numbers)
    return table, numbers
