"""A hidden Markov chain with several idle and several busy phases, fitted by Baum and Welch's method.

A period stays in one phase, and its phase decides that of the next. A phase is one or a few stages in a row, so its
length is geometric or, steadier than that, negative binomial. Such a chain gives long tails, packets of a usual length
and calm or crowded spells, and its likelihood takes one step for each period rather than for each slot.
"""

from typing import Any, NamedTuple

import numpy as np

from osasim.captures.models.periods import Periods
from osasim.captures.states import BUSY, IDLE
from osasim.compiling import kernel
from osasim.schema import Floats, Integers

_MOST_STEPS = 60
_SETTLED = 2e-5
"""A gain in log-likelihood, for each period, at which fitting stops."""
_STAGES = np.array([1, 2, 4])
_STAGE_COST = 3.0
"""The log-likelihood that each further stage must gain."""
_STRETCH = 100
"""The periods that a regime is first taken to last."""
_PRIOR = 0.01
"""Of a period, added to every count so that nothing unseen is impossible."""


class Phases(NamedTuple):
    leave: Floats  # [state, phase] the chance of passing a stage after a slot, and then each further one
    stages: Integers  # [state, phase]
    onward: Floats  # [state, phase, the next period's phase]

    @classmethod
    def fitted(cls, periods: Periods, regimes: int, scales: int) -> "Phases":
        """From `regimes` x `scales` phases: in each of some slowly changing regimes, means spread over the lengths.

        The method finds only a nearby optimum, and would not come upon slow changes by itself. So the regimes start
        from stretches of the history, ranked by how idle they are.
        """
        stretch = np.arange(len(periods.state)) // max(1, min(_STRETCH, len(periods.state) // (4 * regimes)))
        idleness = np.bincount(stretch, periods.length * periods.state) / np.bincount(stretch, periods.length)
        regime = (idleness.argsort().argsort() * regimes // len(idleness))[stretch]
        means = np.empty((2, regimes, scales))
        for state, each in np.ndindex(2, regimes):
            lengths = np.append(periods.length[(periods.state == state) & (regime == each)], 2)
            means[state, each] = np.geomspace(
                1 + np.quantile(lengths, 0.25) / 2, np.quantile(lengths, 0.95) + 1, scales
            )
        onward = np.kron(
            (1 - 1 / _STRETCH) * np.eye(regimes) + 1 / _STRETCH / regimes, np.ones((scales, scales)) / scales
        )
        model = cls(1 / means.reshape(2, -1), np.ones((2, len(onward)), np.int64), np.array([onward, onward]))
        return model.refitted(periods)

    @property
    def name(self) -> str:
        return "markov" if self.leave.shape[1] == 1 else f"hidden-markov, {self.leave.size} phases"

    def refitted(self, periods: Periods) -> "Phases":
        model, best, kinds = self, -np.inf, _kinds(periods)
        for _ in range(_MOST_STEPS):
            likelihood, model = model._improved(periods, *kinds)
            if likelihood - best < _SETTLED * len(periods.state):
                break
            best = likelihood
        return model

    def log_likelihood(self, periods: Periods) -> float:
        return self._improved(periods, *_kinds(periods))[0]

    def lasting(self, state: int, lengths: Integers) -> Floats:
        logs, _ = _log_chances(lengths, np.zeros(len(lengths), bool), self.leave[state], self.stages[state])
        return np.exp(logs) @ self._entry()[state]

    def table(self) -> dict[str, Any]:
        stages, phases = self.stages.ravel(), self.leave.shape[1]
        firsts = (stages.cumsum() - stages).reshape(2, -1)
        transitions = np.zeros((stages.sum(), stages.sum()))
        for state, phase in np.ndindex(2, phases):
            leave, first, count = self.leave[state, phase], firsts[state, phase], int(self.stages[state, phase])
            for stage in range(count):
                transitions[first + stage, first + stage : first + count] = (1 - leave) * leave ** np.arange(
                    count - stage
                )
                transitions[first + stage, firsts[1 - state]] = leave ** (count - stage) * self.onward[state, phase]
        rates = np.repeat([BUSY, IDLE], self.stages.sum(axis=1)).tolist()
        return {"model": "hidden-markov", "rates": rates, "transitions": transitions}

    def _entry(self) -> Floats:
        """[state, phase] the share of periods in each phase."""
        cycle = self.onward[BUSY] @ self.onward[IDLE]
        busy = np.linalg.solve(cycle.T - np.eye(len(cycle)) + 1, np.ones(len(cycle)))
        return np.array([busy, busy @ self.onward[BUSY]])

    def _improved(self, periods: Periods, kinds: Periods, kind: Integers) -> tuple[float, "Phases"]:
        """The log-likelihood, and the model after one step."""
        logs, _ = _log_chances(kinds.length, kinds.ended, self.leave[kinds.state], self.stages[kinds.state])
        scale = logs.max(axis=1, keepdims=True)
        weight, moves = np.zeros(logs.shape), np.zeros(self.onward.shape)
        chances = np.exp(logs - scale).clip(1e-200)
        likelihood = _forward_backward(
            periods.state, periods.ended, kind, chances, self._entry(), self.onward, weight, moves
        )
        onward = (moves + _PRIOR) / (moves + _PRIOR).sum(axis=2, keepdims=True)
        return likelihood + float(weight.sum(axis=1) @ scale[:, 0]), Phases(*self._lengths(kinds, weight), onward)

    def _lengths(self, kinds: Periods, weight: Floats) -> tuple[Floats, Integers]:
        """The likeliest `leave` and `stages` for periods weighted by [kind, phase]. One phase stays a Markov chain."""
        own = np.array([kinds.state == BUSY, kinds.state == IDLE], float)
        stays, odds = (own * (kinds.length - 1)) @ weight + _PRIOR, self.leave / (1 - self.leave) / self.stages
        leaves, scores = [], []
        for stages in _STAGES if self.leave.shape[1] > 1 else _STAGES[:1]:
            alike = stages * odds / (1 + stages * odds)  # With the same mean as now.
            passed = own @ (weight * _log_chances(kinds.length, kinds.ended, alike[kinds.state], stages)[1]) + _PRIOR
            leaves.append(passed / (passed + stays))
            logs, _ = _log_chances(kinds.length, kinds.ended, leaves[-1][kinds.state], stages)
            scores.append(own @ (weight * logs) - _STAGE_COST * stages)
        best = np.argmax(scores, axis=0)
        return np.choose(best, leaves), _STAGES[best]


def _log_chances(length: Integers, ended: Any, leave: Floats, stages: Any) -> tuple[Floats, Floats]:
    """[period, phase] the log-likelihood, and the stages passed, or expected to be if no end was seen."""
    stays = length[:, None] - 1.0
    ways, any_ways, passed, whole = np.ones(stays.shape), *np.zeros((3, *stays.shape))
    for stage in range(int(np.max(stages))):
        # `ways` is of passing just so many stages among the stays.
        any_ways, passed = any_ways + ways * (stage < stages), passed + stage * ways * (stage < stages)
        whole, ways = (
            whole + ways * leave ** (stages - stage) * (stage < stages),
            ways * leave * (stays + stage) / (stage + 1),
        )
    ended = ended[:, None].astype(bool)
    return stays * np.log1p(-leave) + np.log(np.where(ended, whole, any_ways)), np.where(
        ended, stages, passed / any_ways
    )


def _kinds(periods: Periods) -> tuple[Periods, Integers]:
    """The distinct periods, and each period's place among them."""
    codes, kind = np.unique(4 * periods.length + 2 * periods.state + periods.ended, return_inverse=True)
    return Periods(codes // 2 % 2, codes // 4, codes % 2), kind


@kernel
def _forward_backward(
    state: Integers,
    ended: Any,
    kind: Integers,
    chances: Floats,
    entry: Floats,
    onward: Floats,
    weight: Floats,
    moves: Floats,
) -> float:
    """Adds the expected periods of each [kind, phase] to `weight`, and the expected changes of phase to `moves`."""
    count, phases = len(state), chances.shape[1]
    forward, total, likelihood = np.empty((count, phases)), np.zeros(count), 0.0
    for period in range(count):
        for phase in range(phases):
            reached = entry[state[period], phase]
            if period and ended[period - 1]:
                reached = 0.0
                for last in range(phases):
                    reached += forward[period - 1, last] * onward[state[period - 1], last, phase]
            forward[period, phase] = reached * chances[kind[period], phase]
            total[period] += forward[period, phase]
        for phase in range(phases):
            forward[period, phase] /= total[period]
        likelihood += np.log(total[period])
    backward, later = np.empty(phases), np.empty(phases)
    for period in range(count - 1, -1, -1):
        for phase in range(phases):
            backward[phase] = 1.0
            if period + 1 < count and ended[period]:
                backward[phase] = 0.0
                for following in range(phases):
                    path = onward[state[period], phase, following] * later[following]
                    backward[phase] += path
                    moves[state[period], phase, following] += forward[period, phase] * path
            weight[kind[period], phase] += forward[period, phase] * backward[phase]
            # The end is joined to the start, or a regime that the history only leaves would vanish in the long run.
            if period < 2 and state[period] != state[-1]:
                for last in range(phases):
                    moves[state[-1], last, phase] += forward[-1, last] * forward[period, phase] * backward[phase]
        for phase in range(phases):
            later[phase] = backward[phase] * chances[kind[period], phase] / total[period]
    return likelihood
