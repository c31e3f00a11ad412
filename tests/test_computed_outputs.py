"""First actions, policy tables, soft budgets, and the figures of computed sweeps."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import osasim
from osasim_analysis.figures.computed import computed_figures

MIXED = {"p01": [0.45, 0.05, 0.7], "p11": [0.55, 0.9, 0.2], "bandwidth": [1, 1.3, 0.9], "start": [0.5, 0.2, 0.9]}


def first_actions(infinite=False, **tables):
    table = osasim.solve(tables | {"policies": ["dp"]}, infinite, first_actions=True)
    return table.iloc[0], table.iloc[1:]


def test_first_actions_over_two_slots():
    _, rows = first_actions(channels={"p01": 0.2, "p11": 0.8, "start": [0.5, 0.8, 0.2]}, slots=2)
    assert rows.first_action.tolist() == [[0], [1], [2]]
    assert rows.value.tolist() == pytest.approx([0.5 + 0.4 + 0.5 * 0.68, 1.54, 0.2 + 0.16 + 0.8 * 0.68])


@pytest.mark.parametrize("sensing", [{}, {"per_slot": 2, "use": "one", "feedback": "ack"}])
def test_first_actions_for_ever_are_those_of_a_horizon_that_the_discount_erases(sensing):
    tables = {"channels": MIXED, "discount": 0.4, "sensing": sensing}
    (best, exact), (_, bounded) = first_actions(slots=25, **tables), first_actions(True, **tables)
    assert exact.value.max() == pytest.approx(best.value, abs=1e-12)
    assert bounded.value.tolist() == pytest.approx(exact.value.tolist(), abs=1e-5)


def test_the_policy_table_earns_the_optimum():
    tables = {"channels": MIXED, "slots": 6, "discount": 0.9, "sensing": {"per_slot": 2}}
    table = osasim.optimal_policy(tables)
    pay = table.filter(like="belief").to_numpy() * MIXED["bandwidth"]
    earned = np.take_along_axis(pay, np.array(table.action.tolist()), 1).sum(axis=1)
    assert (table.probability * 0.9**table.slot) @ earned == pytest.approx(osasim.solve(tables).value[0], abs=1e-12)
    assert table.groupby("slot").probability.sum().tolist() == pytest.approx([1] * 6)


@pytest.mark.parametrize("discount", [1, 0.8])
@pytest.mark.parametrize("plays", [0.3, 1.7])
def test_the_soft_budget_policy_earns_the_value_of_a_fractional_budget(discount, plays):
    tables = {"channels": MIXED, "discount": discount, "slots": 200, "replications": 2000}
    rows = osasim.soft_budget(tables, plays=plays)
    assert rows.value.tolist() == pytest.approx([osasim.bound(tables, True, plays).bound[0], plays], rel=1e-6)
    assert (abs(rows["mean"] - rows.value) <= rows.ci_high - rows.ci_low + 1e-9).all()


def test_a_fractional_budget_on_channels_without_memory():
    tables = {"channels": {"p01": [0.9, 0.5], "p11": [0.9, 0.5]}, "slots": 10}
    assert osasim.bound(tables, plays=1.5).bound[0] == pytest.approx(10 * (0.9 + 0.25))
    assert osasim.relaxation(tables, plays=0.5).value[0] == pytest.approx(0.45)
    with pytest.raises(osasim.InputError, match="at most the 2 channels"):
        osasim.bound(tables, plays=2.5)


def test_maps_hold_the_exact_losses_and_decisions():
    sweep = {"channels.start.0": [0.1, 0.5, 0.9], "channels.start.1": [0.3, 0.6]}
    table = osasim.solve({"channels": MIXED, "slots": 5, "policies": ["myopic"], "sweep": sweep})
    figures, (best, myopic) = computed_figures(table), (own for _, own in table.groupby("policy"))
    loss, actions = (
        figures[name].axes[0].images[0].get_array().T.ravel() for name in ("loss-map-myopic", "first-action")
    )
    assert loss.tolist() == pytest.approx(best.value.to_numpy() - myopic.value.to_numpy(), abs=1e-9)
    assert loss.max() > 0
    names = [text.get_text() for text in figures["first-action"].legends[0].texts]
    assert [names[int(each)] for each in actions] == [f"sense {channel}" for (channel,) in best.first_action]


@pytest.mark.parametrize(("name", "figure"), [("solve", "loss"), ("bound", "price"), ("check", "myopic-is-optimal")])
def test_a_sweep_is_written_to_a_new_folder_only(command, name, figure):
    arguments = name, "counterexample", "--set", "sweep.slots=[3,4]", "-o", "out"
    command(*arguments)
    assert set(pd.read_csv(f"out/{name}.csv").slots) == {3, 4}
    assert Path(f"out/figures/{figure}.png").exists()
    assert "not empty" in command(*arguments, exit_code=2).output
