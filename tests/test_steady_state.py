"""A network runs until it has settled, and says so where it has not."""

import numpy as np
import pytest

import osasim
from osasim.studies.steady_state import settled

CROWD = {
    "slot_time": 0.005,
    "replications": 4,
    "policies": "myopic",
    "channels": {"model": "on-off", "count": 1, "bandwidth": 250e3, "idle": 0.04, "busy": 0.002},
    "users": {"count": 50},
    "sensing": {"time": 128e-6},
    "mac": {"protocol": "csma", "cw_min": 8, "cw_max": 32, "backoff_slot": 320e-6, "difs": 192e-6},
    "radio": {"header_time": 192e-6, "ack_time": 544e-6},
}
"""Its windows are too narrow for 50 users, so it carries far less when all of them have packets."""


def queue(rate, p01=0.2, buffer=None, **keys):
    channels, traffic = (
        {"count": 1, "p01": p01, "p11": 1 - p01},
        {"arrivals": "bernoulli", "rate": rate, "buffer": buffer},
    )
    return osasim.load({"policies": "myopic", "channels": channels, "traffic": traffic} | keys)


def crowd(rate, buffer=None, **keys):
    return CROWD | {"traffic": {"arrivals": "poisson", "rate": rate, "packet_bits": 400, "buffer": buffer}} | keys


def row(results, metric):
    return results.rows("summary", metric).iloc[0]


def test_the_chosen_length_gives_the_closed_form_on_a_slow_channel():
    results = osasim.run(queue(0.4, 0.02, replications=30))
    assert row(results, "delay")["ci_low"] < 126 < row(results, "delay")["ci_high"] < 150
    (slots, warmup), = results.record["slots_and_warmups"]  # fmt: skip
    assert results.notes == [f"the network chose {slots:,} slots for each replication, with a warm-up of {warmup:,}"]


def test_too_short_a_run_gives_no_number_and_says_what_would_do(command):
    results = osasim.run(queue(0.4, 0.02, slots=1000, precision={"relative": 0.01, "metric": "delay"}), "short")
    for metric in ("delay", "delay_p95", "queue_length"):
        assert np.isnan(row(results, metric)[["mean", "ci_low", "ci_high"]].tolist()).all()
        assert row(results, metric)["status"] == "not settled"
    assert len(results.replications) == 100
    assert results.replications["delay"].notna().all()
    assert "not settled in 1,000 slots; leave slots out" in results.notes[0]
    advised = osasim.run(queue(0.4, 0.02, slots=int(results.notes[0].split()[-1]), replications=20))
    assert row(advised, "delay")["mean"] == pytest.approx(126, rel=0.15)
    command("report", "short")
    assert "not settled" in (results.folder / "report.html").read_text(encoding="utf-8")


def test_past_its_budget_a_run_has_not_settled(monkeypatch):
    monkeypatch.setattr("osasim.studies.steady_state.MOST_EVENTS", 20_000)
    results = osasim.run(queue(0.48, 0.02, replications=20))
    assert row(results, "delay")["status"] == "not settled"
    assert "the most that it chooses" in results.notes[0]


@pytest.mark.parametrize(("rate", "unstable"), [(0.48, False), (0.52, True)])
def test_the_verdict_on_stability_does_not_depend_on_luck_or_length(rate, unstable):
    verdicts = [bool(settled(queue(rate, slots=100, seed=seed)).policies[0].unstable) for seed in range(10)]
    assert verdicts == [unstable] * 10


def test_an_overloaded_buffer_loses_its_excess_and_is_not_unstable():
    results = osasim.run(queue(0.6, buffer=200, replications=20))
    assert row(results, "loss")["mean"] == pytest.approx(1 / 6, abs=0.01)
    assert row(results, "delay")["mean"] == pytest.approx(200 / 0.5, rel=0.05)
    assert row(results, "unstable")["mean"] == 0


def test_an_unstable_queue_carries_the_capacity():
    results = osasim.run(queue(0.55, replications=20))
    assert row(results, "delay")["mean"] == np.inf
    assert row(results, "throughput")["ci_low"] < 0.5 < row(results, "throughput")["ci_high"]


def test_a_slow_collapse_is_caught_in_a_run_that_ends_before_it():
    unbounded, bounded = (osasim.run(crowd(3.2, buffer, slots=1000)) for buffer in (None, 5))
    assert unbounded.replications["delay"].median() < 0.05
    assert row(unbounded, "delay")["mean"] == np.inf
    assert row(unbounded, "throughput")["status"] == row(bounded, "loss")["status"] == "not settled"
    assert row(bounded, "unstable")["mean"] == 0


def test_a_collapse_that_never_comes_is_only_noted(monkeypatch):
    monkeypatch.setattr("osasim.network.stability._MOST_EVENTS", 200_000)
    results = osasim.run(crowd(1.5))
    assert row(results, "delay")["ci_high"] < 0.01
    assert any("would not recover" in note for note in results.notes)
