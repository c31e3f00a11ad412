"""Gaps, guarantees and theory are shown only where they hold."""

import numpy as np
import pytest

import osasim

BAND = {"count": 3, "p01": 0.2, "p11": 0.8}


def gap_map(policy, count, **keys):
    sweep = {
        "channels.p01": np.linspace(0.1, 0.4, count).tolist(),
        "channels.p11": np.linspace(0.4, 0.9, count).tolist(),
    }
    results = osasim.run(
        {"channels": BAND, "slots": 4, "policies": [policy], "gap_to": "optimum", "sweep": sweep, **keys}
    )
    return results, results.plot("channels.p11", "channels.p01", color="gap").axes[0]


def test_the_gap_of_an_optimal_policy_is_drawn_flat_even_in_a_large_sweep():
    results, ax = gap_map("myopic", 9, replications=10)  # Myopic is optimal on equal channels with p11 >= p01.
    assert results.rows("summary", "gap")["mean"].abs().max() > 0.01
    assert ax.images[0].get_array().tolist() == np.zeros((9, 9)).tolist()
    curve = results.plot("gap", "channels.p01", where={"channels.p11": 0.9}).axes[0]
    assert not curve.containers[0].lines[0].get_ydata().any()


def test_a_sampled_gap_is_coloured_only_where_it_differs_from_zero():
    _, ax = gap_map("ucb", 2, replications=4000)
    # With p01 = p11 = 0.4 the channels have no memory, so every policy is optimal.
    assert ax.images[0].get_array().mask.tolist() == [[False, True], [False, False]]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["not significantly different from 0"]


@pytest.mark.parametrize(
    ("policy", "rows"),
    [
        ("myopic", 1),
        ({"name": "myopic", "assumes": {"p01": 0.8, "p11": 0.2}}, 0),
        ({"name": "round-robin", "correlation": "negative"}, 0),
    ],
)
def test_myopics_bounds_need_a_policy_that_knows_the_model(policy, rows):
    assert len(osasim.run({"channels": BAND, "policies": [policy], "replications": 2}).tables["theory"]) == rows


def test_dp_says_when_its_model_is_not_the_true_one():
    def notes(assumes=None, **channels):
        policy = {"name": "dp", "assumes": assumes}
        return " ".join(osasim.run({"channels": BAND | channels, "slots": 6, "policies": [policy]}).notes)

    assert notes() == notes({"p01": 0.2}) == ""
    assert "not true here: assumes" in notes({"p01": 0.7})
    assert "not true here" in notes(changes=[{"slot": 3, "p01": 0.7, "p11": 0.3}])


def test_risk_without_gap_is_refused():
    with pytest.raises(osasim.InputError, match="give gap too"):
        osasim.run({"channels": BAND, "users": {"count": 2}, "policies": [{"name": "musical-chairs", "risk": 0.01}]})
