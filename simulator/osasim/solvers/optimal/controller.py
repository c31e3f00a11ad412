"""A lower bound: the exact value of a finite-state controller.

Each node senses some channels, and the observations name the next node. With the channels' true states that is a
finite Markov chain, so nothing is lost in evaluating it. The nodes are beliefs that a guide has visited. Where a
belief that follows is no node, the controller goes to the nearby node that is worth most under that belief.
"""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from osasim.compiling import kernel
from osasim.schema import Floats, Integers
from osasim.solvers.budget import Budget
from osasim.solvers.horizon import Horizon, Value
from osasim.solvers.optimal.guides import Explorer, Worth
from osasim.solvers.value_iteration import at_start, iterate_values

_MOST_ENTRIES = 2**23  # nodes x true states
_MOST_NODES = 2**18
_RELUCTANCE = 0.02  # for each unit of distance. A far node that only ties would change under the edge, and lose.
_SETTLING = 1.5  # sweeps for each slot that the channels remember
_EVENNESS = 0.85  # Below 1, it spreads new nodes over more places.
_NEIGHBOURS = 12
_ROUNDS = 3
_WORK_PER_QUERY = 100
_ENTRIES_PER_WORK = 12
_ONE_MATRIX = 64  # true states


class Controller(NamedTuple):
    """It starts at node 0."""

    actions: Integers  # [node, pick] channels
    following: Integers  # [node, pattern]
    shown: Floats  # [channel, observation] as in `HiddenArms`
    earns: tuple[float, float] = (-np.inf, np.inf)  # at least the first, and no policy more than the second

    @property
    def value(self) -> Value:
        return Value(*self.earns)

    def first_action(self) -> list[int]:
        return self.actions[0].tolist()


class ControllerSearch:
    """Its nodes are the explorer's points, or the first so many. Channels that no node senses play no part."""

    def __init__(self, explorer: Explorer, horizon: Horizon, earlier: "ControllerSearch | None" = None) -> None:
        from scipy.spatial import KDTree

        self.explorer, self.horizon, self.budget = explorer, horizon, explorer.budget
        self.used = np.unique(explorer.actions)
        arms = self.arms = explorer.arms.of_channels(self.used)
        true = np.indices(arms.states.tolist()).reshape(len(self.used), -1)  # [channel, true state]
        self.most_nodes = min(_MOST_ENTRIES // true.shape[1], _MOST_NODES)
        self.actions, self.beliefs = explorer.actions[: self.most_nodes], explorer.beliefs[: self.most_nodes]
        distinct, action = np.unique(np.searchsorted(self.used, self.actions), axis=0, return_inverse=True)
        channel, observation = distinct[:, None, :, None], arms.patterns(distinct.shape[1])[..., None]
        self.action, self.reward = action.ravel(), arms.reward[distinct[..., None], true[distinct]].sum(axis=1)
        self.likelihood = arms.likelihood[channel, observation, true[distinct][:, None]].prod(axis=2)
        own = [moves[:size, :size] for moves, size in zip(arms.transitions, arms.states, strict=True)]
        half = np.searchsorted(arms.states.cumprod(), true.shape[1] / 32) + 1 if true.shape[1] > _ONE_MATRIX else 0
        self.front, self.back = (_joint(part) for part in (own[:half], own[half:]))
        self.value = np.zeros((len(self.action), true.shape[1]))  # [node, true state]
        self.tree: Any = KDTree(self._places(self.beliefs))
        if earlier and np.array_equal(earlier.used, self.used):
            self.value = earlier.value[earlier.tree.query(self._places(self.beliefs), eps=1)[1]]
        chance, after = explorer.arms.successors(self.beliefs, self.actions[:, None])
        self.chance, self.after = chance[:, 0], after.reshape(-1, *self.beliefs.shape[1:])
        self.following = np.zeros(self.chance.shape, np.int64)
        self.budget.allows(_WORK_PER_QUERY * self.chance.size)

    def solve(self, tolerance: float) -> Controller:
        """Evaluate, and choose the edges afresh, a few times over."""
        distance, nearest = self.tree.query(self._places(self.after), eps=1)
        self.following.flat[:], ahead = nearest, np.empty_like(self.value)
        open_edges = np.flatnonzero((distance > 1e-9) & (self.chance.ravel() > 0))
        after, nearby = self.after[open_edges], self._nearby(self.after[open_edges])
        work = 1000 + self.value.size * (self.likelihood.shape[1] + 4) / _ENTRIES_PER_WORK

        def sweep(value: Floats, result: Floats) -> None:
            self._move(value, ahead)
            _back_up(ahead, self.action, self.following, self.likelihood, self.reward, result)

        # Only differences matter to the choice, and those settle as the channels forget.
        settling = work * (_SETTLING * self.explorer.memory + 4)
        for _ in range(_ROUNDS):
            share = Budget(settling, self.budget)
            iterate_values(sweep, self.value, self.horizon._replace(slots=np.inf), tolerance, share, work)
            self.following.flat[open_edges] = self._best_of(after, *nearby)[0]
        rest = iterate_values(sweep, self.value, self.horizon, tolerance, self.budget, work)[1]
        start = self._best_of(self.beliefs[:1], np.zeros((1, 1)), np.zeros((1, 1), np.int64))[1][0]
        earns = float(at_start(start, rest, self.horizon).lower), np.inf
        return Controller(self.actions, self.following, self.explorer.arms.shown, earns)

    def worth(self, beliefs: Floats) -> Floats:
        """Of going on from the best nearby node."""
        return self._best_of(beliefs, *self._nearby(beliefs))[1]

    def weak_spots(self, optimum: Worth, count: int) -> Floats:
        """Beliefs that are no node, drawn by how often they arise and by how much the detour then loses."""
        nodes, edges = np.arange(len(self.value)), self.following.ravel()
        share, going_on = np.where(nodes, 0.0, 1.0), min(self.horizon.discount, 0.999)
        visits = share.copy()
        for _ in range(steps := int(20 + 10 * self.explorer.memory)):
            share = going_on * np.bincount(edges, (share[:, None] * self.chance).ravel(), len(nodes))
            visits += share
        self.budget.allows(steps * len(edges) / 4)
        shortfall, own = (
            optimum(beliefs) - self._best_of(beliefs, np.zeros((len(node), 1)), node[:, None].copy())[1]
            for beliefs, node in ((self.after, edges), (self.beliefs, nodes))
        )
        loss = ((visits[:, None] * self.chance).ravel() * (shortfall - own[edges]).clip(0)) ** _EVENNESS
        running = loss.cumsum()
        drawn = np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])
        return self.after[drawn]

    def _move(self, value: Floats, ahead: Floats) -> None:
        """Fill `ahead` with the discounted values, one step of the channels later."""
        back = self.back.T * self.horizon.discount
        if len(self.front) == 1:
            np.matmul(value, back, out=ahead)
        else:
            shape = len(value), len(self.front), len(back)
            np.matmul(self.front, (value.reshape(-1, len(back)) @ back).reshape(shape), out=ahead.reshape(shape))

    def _places(self, beliefs: Floats) -> Floats:
        return (beliefs[:, self.used, 1:] * self.arms.reward.max(axis=1)[:, None]).reshape(
            len(beliefs), len(self.used) * (beliefs.shape[2] - 1)
        )

    def _nearby(self, beliefs: Floats) -> tuple[Floats, Integers]:
        self.budget.allows(_WORK_PER_QUERY * 3 * len(beliefs))
        return self.tree.query(self._places(beliefs), list(range(1, min(_NEIGHBOURS, len(self.value)) + 1)), eps=1)

    def _best_of(self, beliefs: Floats, distance: Floats, nearby: Integers) -> tuple[Integers, Floats]:
        node, worth = np.empty(len(beliefs), np.int64), np.empty(len(beliefs))
        own = np.ascontiguousarray(beliefs[:, self.used])
        _choose(self.value, self.arms.states, own, nearby, _RELUCTANCE * distance, node, worth)
        self.budget.allows((nearby.size + 2 * len(node)) * (1 + self.value.shape[1] / _ENTRIES_PER_WORK / 2))
        return node, worth


def _joint(transitions: list[Any]) -> Any:
    return reduce(np.kron, [np.ones((1, 1)), *transitions])


@kernel
def _back_up(
    ahead: Floats, action: Integers, following: Integers, chance: Floats, reward: Floats, result: Floats
) -> None:
    for node in range(len(result)):
        own = np.uint32(action[node])
        for state in range(result.shape[1]):
            result[node, state] = reward[own, state]
        for pattern in range(following.shape[1]):
            later = np.uint32(following[node, pattern])
            for state in range(result.shape[1]):
                result[node, state] += chance[own, pattern, state] * ahead[later, state]


@kernel
def _choose(
    value: Floats, states: Integers, beliefs: Floats, nearby: Integers, fine: Floats, node: Integers, worth: Floats
) -> None:
    law = np.empty(value.shape[1])
    for point in range(len(beliefs)):
        size, law[0], best = 1, 1.0, -np.inf
        for channel in range(len(states) - 1, -1, -1):
            for state in range(states[channel] - 1, -1, -1):
                for rest in range(size):
                    law[np.uint32(state * size + rest)] = law[rest] * beliefs[point, channel, state]
            size *= states[channel]
        for rank, each in enumerate(nearby[point]):
            total = 0.0
            for state in range(size):
                total += law[state] * value[np.uint32(each), state]
            if total - fine[point, rank] > best:
                node[point], worth[point], best = each, total, total - fine[point, rank]
