"""What values a scenario allows its metrics to take."""

import math
from typing import Any

from osasim.metrics import Metric, common
from osasim.scenario.scenario import Scenario


def reward_metrics(scenario: Scenario) -> tuple[Metric, Metric, Metric]:
    """Throughput, the discounted total and fairness."""
    problem, slots, discount = scenario.problem, scenario.slots, scenario.discount
    throughput, reward, fairness = common.THROUGHPUT, common.REWARD, common.FAIRNESS._replace(low=1 / problem.users)
    if problem.switching_cost:
        fairness = common.FAIRNESS
    if problem.markov:
        looks, quality = problem.users * problem.per_slot, 1 if problem.quality is None else problem.quality.max()
        widest = problem.model.bandwidth.max() * problem.model.pay_range()[1]  # type: ignore[attr-defined]
        low, high = (
            0 - looks * problem.switching_cost,
            float(looks * quality * widest) if scenario.band.is_known else math.inf,
        )
        weight = slots if discount == 1 else (1 - discount**slots) / (1 - discount)
        throughput = throughput._replace(low=low, high=high)
        reward = reward if scenario.reward else reward._replace(low=low * weight, high=high * weight)
    return throughput, reward, fairness


def can_be_busy(scenario: Scenario) -> bool:
    model: Any = scenario.problem.model
    always_idle = scenario.problem.markov and (model.p11 == 1).all() and (model.start == 1).all()
    return bool(scenario.band.mismatches) or not always_idle


def can_hit_primary(scenario: Scenario) -> bool:
    return bool(scenario.problem.sensor.miss.any() or scenario.problem.sensor.send_if_seen_busy.any())
