"""Periodic sensing (Zhao, Geirhofer, Tong and Sadler 2008): the channels in rotation, whatever they showed."""

from typing import Any

from osasim.compiling import inline
from osasim.policies.policy import Policy
from osasim.policies.radio import Radio
from osasim.problem import Problem
from osasim.schema import Probability


def periodic(problem: Problem, collision_cap: Probability | None = None) -> Policy:
    """The channels in rotation. With a cap on the share of slots that collide, sends where a linear programme says."""
    return Policy(_rotate, uses_beliefs=False, collision_cap=collision_cap)


@inline
def _rotate(radio: Radio, plan: Any, memory: Any) -> None:
    picks = len(radio.chosen)
    for pick in range(picks):
        for lane in range(len(radio.slot)):
            radio.chosen[pick, lane] = ((radio.slot[lane] + radio.user[lane]) * picks + pick) % len(radio.belief)
