import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

from osasim import InputError, Scenario
from osasim.sensing.table import Sensing
from osasim.studies.roc import roc_tables
from osasim_analysis.figures.roc import roc


def point(fusion=None, time=0.0, **detector):
    """The threshold, false alarm and miss."""
    return [each[0] for each in Sensing(detector=detector, fusion=fusion or {}, time=time).operating_points(1)]


@pytest.mark.parametrize(
    ("samples", "snr_db", "false_alarm", "threshold", "awgn", "rayleigh"),
    [
        (5, 10, 0.1, 15.9872, 0.938925, 0.701713),
        (5, 10, 0.01, 23.2093, 0.735312, 0.509400),
        (1, 10, 0.01, 9.2103, 0.942251, 0.657933),
        (100, -10, 0.1, 226.0210, 0.101839, 0.101850),  # The textbook formula gives 1.6e44.
    ],
)
def test_detection_probabilities(samples, snr_db, false_alarm, threshold, awgn, rayleigh):
    for fading, detection in (("awgn", awgn), ("rayleigh", rayleigh)):
        found = point(samples=samples, snr_db=snr_db, snr_per="window", false_alarm=false_alarm, fading=fading)
        assert found[0] == pytest.approx(threshold, abs=1e-4)
        assert 1 - found[2] == pytest.approx(detection, abs=1e-6)


@pytest.mark.parametrize(
    ("sampling", "signal", "fading"),
    list(itertools.product(["real", "complex"], ["constant", "gaussian"], ["awgn", "rayleigh"])),
)
def test_errors_match_those_of_simulated_samples(sampling, signal, fading):
    rng, trials, dimensions = np.random.default_rng(1), 100_000, 6 if sampling == "real" else 12
    threshold, false_alarm, miss = point(samples=6, snr_db=2, miss=0.2, sampling=sampling, signal=signal, fading=fading)
    noise, symbols = rng.standard_normal((2, trials, dimensions))
    power = 10**0.2 * (rng.exponential(size=(trials, 1)) if fading == "rayleigh" else 1)
    received = noise + np.sqrt(power) * (symbols if signal == "gaussian" else np.sign(symbols))
    assert ((noise**2).sum(axis=1) > threshold).mean() == pytest.approx(false_alarm, abs=0.006)
    assert ((received**2).sum(axis=1) <= threshold).mean() == pytest.approx(miss, abs=0.005)


@pytest.mark.parametrize(("samples", "snr_db"), [(1, 40), (30, 0), (2000, -12), (100_000, -20), (100_000, 0)])
def test_rayleigh_average_matches_its_series(samples, snr_db):
    """A Poisson count whose mean is exponential is geometric."""
    threshold, _, miss = point(samples=samples, snr_db=snr_db, false_alarm=1e-3, fading="rayleigh")
    extra = np.arange(20_000)
    weights = stats.geom.pmf(extra + 1, 1 / (1 + samples * 10 ** (snr_db / 10)))
    assert miss == pytest.approx(weights @ stats.chi2.cdf(threshold, 2 * (samples + extra)), rel=1e-7)


@pytest.mark.parametrize(("samples", "snr_db"), [(1, 30), (10, 5), (1000, -5)])
def test_rayleigh_average_of_a_gaussian_signal(samples, snr_db):
    threshold, _, miss = point(samples=samples, snr_db=snr_db, false_alarm=0.01, fading="rayleigh", signal="gaussian")

    def integrand(log_fade):
        fade = np.exp(log_fade)
        return fade * np.exp(-fade) * stats.chi2.cdf(threshold / (1 + fade * 10 ** (snr_db / 10)), 2 * samples)

    assert miss == pytest.approx(integrate.quad(integrand, -40, 5, limit=500, epsabs=1e-13)[0], rel=1e-6)


@given(
    samples=st.sampled_from([1, 3, 100, 10**5]),
    snr_db=st.floats(-40, 40),
    miss=st.floats(1e-6, 0.99),
    signal=st.sampled_from(["constant", "gaussian"]),
    fading=st.sampled_from(["awgn", "rayleigh"]),
    votes=st.integers(1, 4),
)
def test_the_threshold_for_a_miss_gives_that_miss(miss, votes, **detector):
    fusion = {"sensors": 4, "votes": votes}
    threshold, false_alarm, _ = point(fusion, miss=miss, **detector)
    assert point(fusion, threshold=threshold, **detector)[1:] == pytest.approx([false_alarm, miss], rel=1e-6)
    assert false_alarm <= 1 - miss + 1e-9


def test_the_cap_is_the_default_miss():
    detector = {"samples": 10, "snr_db": 5, "sampling": "real", "signal": "gaussian"}
    found = Sensing(detector=detector, collision_cap=0.05).operating_points(1)
    assert np.ravel(found) == pytest.approx([16.400619, 0.088724, 0.05], abs=1e-6)


@pytest.mark.parametrize(
    ("snr_db", "statistic", "best_ms"), [(-20, "normal", 14.1635), (-20, "exact", 14.1573), (-15, "normal", 2.5707)]
)
def test_best_sensing_time(snr_db, statistic, best_ms):
    def loss(ms):
        detector = {"sample_rate": 6e6, "snr_db": snr_db, "miss": 0.1, "statistic": statistic}
        sensing = {"time": ms / 1000, "detector": detector}
        channels = {"count": 1, "p01": 0.8, "p11": 0.8}
        return -Scenario(slot_time=0.1, channels=channels, sensing=sensing).problem.reward_if_idle[0]

    assert optimize.minimize_scalar(loss, bounds=(1, 30)).x == pytest.approx(best_ms, abs=2e-4)


@pytest.mark.parametrize(
    ("votes", "least"), [("OR", 0.03109), (4, 0.00274), (5, 0.00248), ("majority", 0.00281), ("and", 0.06361)]
)
def test_least_total_error_of_ten_sensors(votes, least):
    def error(threshold):
        fusion = {"sensors": 10, "votes": votes}
        return sum(point(fusion, samples=10, snr_db=10, snr_per="window", threshold=threshold)[1:])

    assert optimize.minimize_scalar(error, bounds=(15, 55)).fun == pytest.approx(least, abs=1e-5)


def test_fusion_of_errors_given_directly():
    sensor = Sensing(false_alarm=[0.1, 0], miss=0.2, fusion={"sensors": 3}).sensor(2)
    assert sensor.false_alarm == pytest.approx([3 * 0.1**2 * 0.9 + 0.1**3, 0])
    assert sensor.miss == pytest.approx(3 * 0.2**2 * 0.8 + 0.2**3)


@pytest.mark.parametrize(
    ("sensing", "message"),
    [
        ({"detector": {"snr_db": 0, "miss": 0.1}}, "either samples, or sample_rate"),
        ({"detector": {"snr_db": 0, "samples": 5}}, "one of threshold, false_alarm and miss"),
        ({"detector": {"snr_db": 0, "samples": 5, "miss": 0.1, "threshold": 3}}, "threshold and miss"),
        ({"detector": {"snr_db": 0, "sample_rate": 1e6, "miss": 0.1}}, "sample_rate x sensing.time = 0"),
        ({"detector": {"snr_db": [0, 1, 2], "samples": 5, "miss": 0.1}}, "3 values for 2 channels"),
        ({"detector": {"snr_db": 0, "samples": 5, "miss": 0.1}, "miss": 0.1}, "the detector decides miss"),
        ({"fusion": {"sensors": 3, "votes": 4}}, "votes = 4 must be 1 to 3"),
    ],
)
def test_refusals(sensing, message):
    with pytest.raises(InputError, match=message):
        Scenario(channels={"count": 2, "p01": 0.2, "p11": 0.8}, sensing=sensing)


def test_roc_passes_through_the_points_in_use():
    detector = {"snr_db": [-3, 3, 3], "samples": 10, "miss": 0.1}
    scenario = Scenario(channels={"count": 3, "p01": 0.2, "p11": 0.8}, sensing={"detector": detector})
    table = roc_tables(scenario)["roc"]
    assert table.loc[table["in_use"], "false_alarm"].tolist() == list(scenario.problem.sensor.false_alarm[:2])
    lines = roc(table).axes[0].lines
    assert [line.get_label() for line in lines] == ["SNR -3 dB", "SNR 3 dB"]
    assert all((np.diff(line.get_ydata()) >= 0).all() for line in lines)


@pytest.mark.parametrize("fading", ["awgn", "rayleigh"])
def test_thresholds_for_many_snrs_are_those_found_one_by_one(fading):
    snrs, misses = np.linspace(20, -20, 3000), np.resize([0.1, 0.01], 3000)
    detector = {"samples": 20, "fading": fading, "snr_db": snrs.tolist(), "miss": misses.tolist()}
    found = np.array(Sensing(detector=detector).operating_points(3000))
    for channel in range(0, 3000, 333):
        alone = point(samples=20, fading=fading, snr_db=snrs[channel], miss=misses[channel])
        assert found[:, channel] == pytest.approx(alone, rel=1e-9, abs=0)


def test_too_many_miss_targets_are_refused():
    detector = {"samples": 20, "fading": "rayleigh", "snr_db": 0, "miss": np.linspace(0.01, 0.1, 1001).tolist()}
    with pytest.raises(InputError, match="1,001 different miss targets"):
        Sensing(detector=detector).operating_points(1001)
