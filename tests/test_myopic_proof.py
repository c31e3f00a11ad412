"""Each line of docs/myopic-proof.md, in exact rationals. States are scaled so that s_0 is 0 and s_max is 1."""

import itertools
import random
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

import osasim


class Arm:
    def __init__(self, seed, falling=False):
        self.rng = random.Random(seed)
        self.p0, self.p1 = sorted([self.draw(), self.draw()], reverse=falling)
        self.tau0, self.tau1 = sorted([self.draw(), self.draw()], reverse=falling)
        if seed % 2 and not falling:  # Steep enough to be outside the paper's bound.
            self.tau0, self.tau1, self.p0 = self.tau0 / 8, 1 - (1 - self.tau1) / 8, self.p0 / 4
        self.beta, self.r0, self.r1 = self.rng.choice([1, 1, self.draw()]), -self.draw(), self.draw()
        self.w, self.optimum = cache(self.w), cache(self.optimum)

    def draw(self):
        return Fraction(self.rng.randint(0, 12), 12)

    def start(self):
        """Often outside the range, where the theorem allows that."""
        state = (3 * self.draw() - Fraction(1, 2)) / 2
        return state if 0 <= self.p(state) <= 1 and 0 <= self.tau(state)[0] <= 1 else self.draw()

    def p(self, state):
        return self.p0 + (self.p1 - self.p0) * state

    def reward(self, state):
        return self.r0 + (self.r1 - self.r0) * state

    def tau(self, *states, times=1):
        for _ in range(times):
            states = tuple(self.tau0 + (self.tau1 - self.tau0) * state for state in states)
        return states

    def w(self, left, head, *rest):
        if left <= 0:
            return 0
        later = self.w(left - 1, 1, *self.tau(*rest)), self.w(left - 1, *self.tau(*rest), 0)
        return self.reward(head) + self.beta * (self.p(head) * later[0] + (1 - self.p(head)) * later[1])

    def optimum(self, left, *states):
        options = []
        for place, state in enumerate(states if left else ()):
            others = self.tau(*states[:place], *states[place + 1 :])
            fails, succeeds = (self.optimum(left - 1, *sorted([*others, end])) for end in (0, 1))
            options.append(self.reward(state) + self.beta * (self.p(state) * succeeds + (1 - self.p(state)) * fails))
        return max(options, default=0)

    def runs(self, state, left):
        """The length and chance of each run. The last stands for all that reach the horizon."""
        going = 1
        for length in range(1, left + 1):
            success = self.p(state if length == 1 else 1)
            yield length, going * (1 - success if length < left else 1)
            going *= success

    def paid(self, state, length, left):
        return sum(self.beta**slot * self.reward(1 if slot else state) for slot in range(min(length, left)))


@pytest.mark.parametrize("seed", range(60))
def test_each_line(seed):
    arm, t = Arm(seed), 1 + seed % 5
    w, tau, beta, paid = arm.w, arm.tau, arm.beta, arm.paid
    (y, x), z = sorted([arm.start(), arm.start()]), [arm.start() for _ in range(seed % 3)]
    for place in range(len(z) + 1):
        assert w(t, *z[:place], x, *z[place:]) >= w(t, *z[:place], y, *z[place:])  # (M)
        assert w(t, *z[:place], x, y, *z[place:]) >= w(t, *z[:place], y, x, *z[place:])  # (S)
    inside = tau(*z)
    slope = arm.r1 - arm.r0 + beta * (arm.p1 - arm.p0) * (w(t - 1, 1, *inside) - w(t - 1, *inside, 0))
    assert w(t, x, *z) - w(t, y, *z) == (x - y) * slope
    assert w(t, 1, *inside) >= w(t, *inside, 1) >= w(t, *inside, 0)
    assert w(t, x, y, *z) - w(t, y, x, *z) == (x - y) * (w(t, 1, 0, *z) - w(t, 0, 1, *z))
    assert w(t, 1, *inside, 0) >= w(t, *inside, 1, 0) >= w(t, *inside, 0, 1) >= w(t, 0, *inside, 1)

    totals = np.zeros(6, object)
    for (k, chance_k), (j, chance_j) in itertools.product(arm.runs(1, t), arm.runs(0, t)):
        (e_k, *z_k), (top_j, *z_j), (e_both, *z_both) = (
            tau(0, *z, times=k),
            tau(1, *z, times=j),
            tau(0, *z, times=k + j),
        )
        assert w(t - k, e_k, *z_k, 0) - w(t - k, 0, *z_k, e_k) == e_k * (w(t - k, 1, *z_k, 0) - w(t - k, 0, *z_k, 1))
        pay_b, pay_c = paid(1, k, t) + beta**k * paid(0, j, t - k), paid(0, j, t) + beta**j * paid(1, k, t - j)
        later_b, later_c = (beta ** (k + j) * w(t - k - j, *z_both, e, 0) for e in (e_both, e_k))
        first, a = (paid(1, k, t) + beta**k * w(t - k, *queue) for queue in ((e_k, *z_k, 0), (0, *z_k, e_k)))
        second, m = (paid(0, j, t) + beta**j * w(t - j, head, *z_j, 0) for head in (top_j, 1))
        assert (first >= a, second <= m, pay_b >= pay_c, later_b >= later_c) == (True,) * 4
        totals += chance_k * chance_j * np.array([first, a, pay_b + later_b, second, m, pay_c + later_c])
    first, a, b, second, m, c = totals
    assert (first, a, second, m) == (w(t, 1, 0, *z), b, w(t, 0, 1, *z), c)
    assert arm.optimum(t, x, y, *z) == w(t, *sorted([x, y, *z], reverse=True))


def test_the_arms_drawn_go_past_the_papers_bound_and_the_range():
    arms = [Arm(seed) for seed in range(60)]
    assert sum((a.tau1 - a.tau0) * a.beta * (1 + a.beta * (a.p1 - a.p0)) > 1 for a in arms) >= 10
    assert sum(not 0 <= arm.start() <= 1 for seed, arm in enumerate(arms) for _ in range(2 + seed % 3)) >= 10


def test_the_conclusion_fails_without_c1():
    arms = [Arm(seed, falling=True) for seed in range(20)]
    assert any(arm.optimum(4, 1, 1, 0) > arm.w(4, 1, 1, 0) for arm in arms)


def test_a_search_finds_no_loss_with_several_plays():
    rng = np.random.default_rng(0)
    for _ in range(150):
        (p_min, p_max), (low, high), count = (
            np.sort(rng.beta(0.5, 0.5, 2)),
            np.sort(rng.beta(0.5, 0.5, 2)),
            rng.integers(3, 6),
        )
        arms = {"model": "affine", "p_min": p_min, "p_max": p_max, "tau": {"intercept": low, "slope": high - low}}
        tables = {"channels": arms | {"start": rng.random(count)}, "sensing": {"per_slot": int(rng.integers(2, count))}}
        best, myopic = osasim.solve(tables | {"slots": int(rng.integers(2, 6)), "policies": ["myopic"]}).value
        assert myopic == pytest.approx(best, abs=1e-11)
