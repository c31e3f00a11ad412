"""Tables for people and for papers."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import osasim
from osasim.network.declarations import declarations
from osasim_analysis.errors import ResultsError
from osasim_analysis.export import to_csv
from osasim_analysis.ranking import best_of
from osasim_analysis.readable import plus_minus
from osasim_analysis.results import Results

UNITS = {"throughput": "bit/s", "delay": "s"}


def made_up(means, policies=("a", "b"), asked=()):
    """`means` has those of each metric, by point and then by policy. Intervals are 5% either way."""
    rows = [
        (place // len(policies), policies[place % len(policies)], metric, mean, *sorted([0.95 * mean, 1.05 * mean]))
        for metric, own in means.items()
        for place, mean in enumerate(own)
    ]
    summary = pd.DataFrame(rows, columns=["load", "policy", "metric", "mean", "ci_low", "ci_high"])
    record = {"name": "", "sweep_keys": ["load"], "figures": [], "notes": [], "asked": asked}
    return Results({"summary": summary}, record | {"metrics": {name: {"unit": UNITS.get(name, "")} for name in means}})


def bold(latex):
    return re.findall(r"\\textbf\{(\d+)\}", latex)


def test_numbers_are_scaled_to_their_unit_and_rounded_to_their_interval():
    table = made_up({"throughput": [88318714, 7e7], "delay": [0.0042, float("inf")]}).table()
    assert table.to_dict("list") == {
        "throughput (Mbit/s)": ["88.3 ± 4.4", "70.0 ± 3.5"],
        "delay (ms)": ["4.20 ± 0.21", "unstable"],
    }
    assert (plus_minus(12345, 13579), plus_minus(-0.001, 1.999)) == ("12300 ± 1200", "0.0 ± 2.0")


def test_every_view_leads_with_what_was_asked_for_and_what_matters():
    names = ["arrivals", "throughput_user_0", "goodput", "delay_p99", "delay_p95", "delay", "throughput", "Mine"]
    results = made_up({"loss": [0, 0]} | {name: [1, 2] for name in names}, asked=["Mine"])
    leading = ["Mine", "throughput", "delay", "delay_p95", "delay_p99"]
    assert [name.split()[0] for name in results.table()] == [*leading, "goodput", "arrivals", "loss", names[1]]
    assert re.findall(r"<th>(\w+)", results._repr_html_().replace("<wbr>", "").partition("<details>")[0])[2:] == leading
    for view in (repr(results).splitlines()[0], results.to_latex().replace("\\_", "_")):
        assert re.findall("|".join([*names, "loss"]), view) == leading


def test_the_best_is_marked_at_each_point_and_at_the_right_end():
    results = made_up({"throughput": [11, 12, 14, 13], "delay": [21, 22, 23, 23], "Mine": [31, 32, 33, 34]})
    assert bold(results.to_latex()) == ["21", "12", "14"]
    assert bold(results.to_latex(metrics="Mine", best={"Mine": "high"})) == ["32", "34"]
    assert not bold(results.to_latex(best=False))
    with pytest.raises(ResultsError, match='"high" or "low"'):
        results.to_latex(best={"Mine": "large"})


def test_the_better_end_of_every_metric_of_a_network_is_known():
    neither = {name for name in declarations(osasim.load("tv-protection")) if not best_of(name)}
    assert neither == {"airtime", "pooled_interference", "arrivals", "queued"}


def test_the_command_takes_a_choice_of_columns(command):
    osasim.run(osasim.load("quickstart", {"policies": ["myopic", "random"], "figure": [{}]}), "out")
    command("report", "out", "-m", "reward=low")
    summary, differences = (Path(f"out/report-{name}.tex").read_text() for name in ("summary", "differences"))
    assert "Throughput" not in summary + differences and "textbf" not in differences
    assert re.findall(r"(\w+) & \\textbf", summary) == ["random"]
    assert "it has throughput, reward" in command("report", "out", "-m", "delay", exit_code=2).stderr


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="it needs LaTeX and Poppler")
@pytest.mark.parametrize("last", ["short", "a label so long that its column has to wrap"])
def test_latex_compiles_with_labels_as_text_and_points_in_line(last):
    policies = ("[1] *a--b", r"\input{x} 5% & $#_^~", 'é <|> "λ" `', last)
    results = made_up({"regret": [-123.4, 5.678, 0.01234, 45.6], "delay": [1, 2, float("inf"), float("nan")]}, policies)
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{results.to_latex()}\end{{document}}",
        "utf-8",
    )
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], capture_output=True, timeout=120)
    assert not done.returncode, done.stdout[-2000:]
    page = subprocess.run(["pdftotext", "-bbox", "paper.pdf", "-"], capture_output=True, encoding="utf-8").stdout
    right_edges = {word: float(x) for x, word in re.findall(r'xMax="([\d.]+)"[^>]*>([^<]*)<', page)}
    assert {"[1]", "*a--b", r"\input{x}", "5%"} < right_edges.keys()
    # Digits are 5 points wide.
    points = [right_edges[number] - 5 * len(number.partition(".")[2]) for number in ("5.68", "0.01234", "45.6")]
    assert max(points) - min(points) < 0.3


def test_csv_has_the_digits_that_python_writes():
    rng = np.random.default_rng(0)
    values = [0.0, -0.0, 1.0, 1e-4, 1e9, np.inf, np.nan, *rng.normal(size=5000) * 10.0 ** rng.integers(-9, 20, 5000)]
    table = pd.DataFrame({"value": values, "text": rng.choice(["a,b", 'c"d', "e"], len(values))})
    assert to_csv(table) == table.to_csv(index=False, lineterminator="\n")
