"""Which known results prove that myopic sensing is optimal for a problem.

Where none of them applies the verdict is unknown: myopic may be optimal all the same.
"""

from typing import NamedTuple

import numpy as np

from osasim.channels.arms import AFFINE_LAWS, AffineArms, arm_of, drift
from osasim.errors import InputError
from osasim.problem import Problem

_ROUNDING = 1e-12
_GRID = 1001

PAPER = "Mansourifard, Javidi and Krishnamachari"
OWN_PROOF = "osasim's own proof"
VERDICT = "myopic is optimal"


class Condition(NamedTuple):
    condition: str
    holds: bool | None
    """None where it is unknown."""
    detail: str


def equal_channels(problem: Problem) -> bool:
    """They differ in nothing but their start."""
    return not np.ptp([*problem.model.traits(), *problem.sensor], axis=1).any()


def optimality_conditions(problem: Problem) -> list[Condition]:
    """The conditions one by one, then each known result, then the verdict."""
    if problem.model.numbered_states:
        raise InputError(
            "the known results are about Markov channels and affine arms; for finite arms see osasim index"
        )
    setting, arms = _setting(problem), problem.model.arms
    if problem.model.hidden:
        return [setting, _verdict(problem, [])]
    paper = [*_shape_conditions(problem, arms), _start_in_range(problem, arms)]
    results = [_paper(problem, setting, paper), _own_proof(problem, arms, [setting, *paper[:3]])]
    extra = []
    if problem.markov:
        extra = [] if problem.perfect_sensing else [_false_alarm_condition(problem, arms)]
        results.append(_markov_result(problem, arms, setting, extra))
    return [setting, *paper, *extra, *results, _verdict(problem, results)]


def _setting(problem: Problem) -> Condition:
    obstacles = [
        *problem.mismatches,
        *["the channels differ"] * (not equal_channels(problem)),
        *["switching has a cost"] * bool(problem.switching_cost),
        *["only one sensed channel is used"] * problem.uses_one,
    ]
    return Condition(
        "equal channels", not obstacles, "; ".join(obstacles) or "one user, and channels alike but for their start"
    )


def _shape_conditions(problem: Problem, arms: AffineArms) -> list[Condition]:
    """C1 to C3, and the bound that the proof adds to them."""
    beta, (tau, p, reward) = problem.discount, problem.laws
    if problem.laws == AFFINE_LAWS:
        slopes = {"tau": arms.tau_slope, "p": arms.p_slope, "R": arms.reward_slope}
        curved = []
    else:
        states, step = np.linspace(arms.s_min[0], arms.s_max[0], _GRID, retstep=True)
        laws = {"tau": tau, "p": p, "R": reward}
        slopes = {name: np.diff([law(arm_of(arms, 0), s) for s in states]) / step for name, law in laws.items()}
        curved = [name for name, slope in slopes.items() if np.ptp(slope) > 1e-9]
    falling = [
        f"{name} falls, with slope {slope.min():.4g}" for name, slope in slopes.items() if slope.min() < -_ROUNDING
    ]
    steepest = np.abs(slopes["tau"]).max()
    spread = (
        np.max(p(arms, arms.s_max) - p(arms, arms.s_min))
        if problem.laws == AFFINE_LAWS
        else p(arms, arms.s_max[0]) - p(arms, arms.s_min[0])
    )
    scale = beta * (1 + beta * spread)
    limit, slope = 1 / scale if scale > 0 else np.inf, slopes["tau"].max()
    return [
        Condition("C1", not falling, "; ".join(falling) or "tau, p and R do not fall as the state rises"),
        Condition("C2", not curved, f"{' and '.join(curved)}: not affine" if curved else "tau, p and R are affine"),
        Condition(
            "C3",
            steepest <= 1 + _ROUNDING,
            f"tau must not stretch: its steepest slope is {steepest:.4g}, the most allowed 1",
        ),
        Condition(
            "bound",
            slope <= limit + _ROUNDING,
            f"tau's slope is {slope:.4g}; 1 / (beta (1 + beta (p_max - p_0))) is {limit:.4g}",
        ),
    ]


def _start_in_range(problem: Problem, arms: AffineArms) -> Condition:
    low, high = np.minimum(arms.s_min, arms.s_max), np.maximum(arms.s_min, arms.s_max)
    outside = np.flatnonzero((arms.start < low - _ROUNDING) | (arms.start > high + _ROUNDING))
    if not len(outside):
        return Condition(
            "start", True, f"every start lies between {'p01 and p11' if problem.markov else 's_min and s_max'}"
        )
    first = outside[0]
    return Condition(
        "start", False, f"channel {first} starts at {arms.start[first]:g}, outside [{low[first]:g}, {high[first]:g}]"
    )


def _paper(problem: Problem, setting: Condition, conditions: list[Condition]) -> Condition:
    if unmet := _unmet(problem, [setting, *conditions]):
        return Condition(PAPER, False, f"not covered: it needs {', '.join(unmet)}")
    arm = arm_of(problem.model.arms, 0)
    gap = problem.laws == AFFINE_LAWS and proof_margin(arm, problem.discount, corrected=True) < -_ROUNDING
    caveat = ", though step (22a) of the printed proof fails on these arms; see osasim lemmas"
    return Condition(PAPER, True, "proved by its theorem" + caveat * bool(gap))


def _own_proof(problem: Problem, arms: AffineArms, conditions: list[Condition]) -> Condition:
    """That of docs/myopic-proof.md."""
    unmet = _unmet(problem, conditions)
    if not unmet:
        # Nonlinear arms were found to be affine only within their range.
        start = drift(arms, arms.start) if problem.laws == AFFINE_LAWS else arms.start
        unmet = ["starts that drift into the range"] * (not _start_in_range(problem, arms._replace(start=start)).holds)
    if unmet:
        return Condition(OWN_PROOF, False, f"not covered: it needs {', '.join(unmet)}")
    return Condition(OWN_PROOF, True, "proved from C1-C3, with no bound on tau. That proof has not been refereed")


def _unmet(problem: Problem, conditions: list[Condition]) -> list[str]:
    unmet = [each.condition for each in conditions if not each.holds]
    return unmet + ["one channel a slot"] * (problem.per_slot > 1) + ["perfect sensing"] * (not problem.perfect_sensing)


def proof_margin(arm: AffineArms, discount: float, corrected: bool) -> float:
    """The bracket of the paper's (25), which the proof needs to be at least 0. As printed, that is the bound.

    Step (22a) weights two upper bounds by 1 - p(U) and p(L), where U and L drift to s_max and s_0.
    Those states may lie outside the range, and a negative weight must then be dropped.
    """
    spread = arm.p_slope * (arm.s_max - arm.s_min)
    # p(U) and p(L) times the slope of tau, which may be 0.
    upper, lower = arm.tau_slope * arm.p_intercept + arm.p_slope * (
        np.array([arm.s_max, arm.s_min]) - arm.tau_intercept
    )
    weights = np.array([arm.tau_slope - upper, lower]).clip(0 if corrected else -np.inf)
    return float(1 - discount * (spread + weights.sum() + discount * arm.tau_slope * spread))


def _false_alarm_condition(problem: Problem, arms: AffineArms) -> Condition:
    """Under it, myopic keeps its round-robin structure (Liu, Zhao and Krishnamachari 2010)."""
    low, high = sorted((arms.s_min[0], arms.s_max[0]))
    limit = (1 - high) * low / (high * (1 - low)) if low < high else 1.0
    lost = 1 - problem.sensor.reads_idle_if_idle[0]
    return Condition(
        "false alarm",
        lost < limit,
        f"an idle channel gives a busy reading with probability {lost:.4g}; the limit is {limit:.4g}",
    )


def _markov_result(problem: Problem, arms: AffineArms, setting: Condition, extra: list[Condition]) -> Condition:
    positive, channels = arms.tau_slope.min() >= 0, problem.channels
    if extra:
        source = "Liu, Zhao and Krishnamachari 2010"
        learns_from_acks = not problem.sensor.reads_idle_if_busy.any()
        structured = (
            extra[0].holds and learns_from_acks and problem.per_slot == 1 and _start_in_range(problem, arms).holds
        )
        holds = structured and channels == 2
        needs = (
            "two channels; beyond two it is a conjecture"
            if structured
            else "the false-alarm and start conditions, ACK feedback and one channel a slot"
        )
    elif problem.per_slot > 1:
        source, holds, needs = "Ahmad and Liu 2009", positive, "p11 >= p01"
    else:
        source, needs = "Ahmad et al. 2009", "p11 >= p01, at most three channels, or a discount of at most 1/2"
        holds = positive or channels <= 3 or problem.discount <= 0.5
    if not setting.holds:
        return Condition(source, False, "not covered: it needs equal channels")
    return Condition(
        source, holds, f"proved, given {needs.partition(';')[0]}" if holds else f"not covered: it needs {needs}"
    )


def _verdict(problem: Problem, results: list[Condition]) -> Condition:
    if proofs := [each.condition for each in results if each.holds]:
        return Condition(VERDICT, True, f"proved by {', and by '.join(proofs)}")
    no_choice = problem.per_slot == problem.channels
    no_future = (problem.slots == 1 or problem.discount == 0) and problem.use == "all"
    if (no_choice or no_future) and not problem.mismatches:
        return Condition(VERDICT, True, f"proved: {'every channel is sensed' if no_choice else 'only one slot counts'}")
    return Condition(VERDICT, None, "no proof covers it")
