import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from osasim.captures.frequencies import PLANS
from osasim.captures.readers import Layout
from osasim.cli._options import format_option, json_option
from osasim.cli._output import show

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 24


def _columns(ctx: click.Context, option: click.Parameter, given: str | None) -> list[int | str] | None:
    words = [word.strip() for word in (given or "").split(",") if word.strip()]
    return [int(word) if word.isdecimal() else word for word in words] or None


@click.command("fit")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--idle-value", type=float, metavar="V", help="What a 0/1 table holds for idle.")
@click.option("--threshold-db", type=float, metavar="X", help="Power below this is idle. The default is estimated.")
@click.option("--frequencies", nargs=2, metavar="LOW HIGH", help="Keep only this range, such as 88M 108M.")
@click.option("--width", metavar="HZ", help="Average the bins into channels this wide, such as 200k.")
@click.option("--plan", type=click.Choice(list(PLANS), case_sensitive=False), help="Or into a plan's channels.")
@click.option("--columns", callback=_columns, metavar="A,B", help="Keep these channels: numbers from 0, or names.")
@click.option("--cut", type=int, metavar="N", help="Make N channels of each, from consecutive pieces of it.")
@click.option("--holdout", type=float, metavar="SHARE", help="Keep this last share out of the fit, and replay it.")
@click.option("--unknown-value", type=float, metavar="V", help="What a table holds where nothing was measured.")
@click.option(
    "--variable", metavar="NAME", help="The variable of a .mat file, or column of a long table, with the levels."
)
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook.")
@click.option(
    "--slot-time", type=float, metavar="SECONDS", help="Of one slot, for I/Q samples or a file without times."
)
@click.option("--layout", type=click.Choice(get_args(Layout)), help="If it is misrecognised.")
@click.option("--scale", type=click.Choice(["db", "linear"], case_sensitive=False), help="Likewise for the power.")
@click.option("--index-columns", type=int, metavar="N", help="Likewise for a table's leading index and time columns.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="A new folder. The default is one in results/.")
@format_option
@json_option
def command(file: Path, output: Path | None, formats: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Fit channel models to a measured file, and write scenarios.

    FILE is the output of rtl_power, rx_power, hackrf_sweep, soapy_power, rtl_power_fftw, RF Explorer or LimeScan; a
    list or a table of power or of 0/1, as text, .xlsx or Parquet; a .npy or .mat array; or a SigMF recording.
    """
    from osasim.experiments.fit import examine
    from osasim.folders import claim_folder, new_results_folder

    if output:
        claim_folder(output)
    fitted = examine(file, **{key: value for key, value in options.items() if value is not None})
    folder = output or new_results_folder(f"{file.name.partition('.')[0]}-fit")
    fitted.save(folder, formats)

    click.echo("\n".join(fitted.about_file), err=as_json)
    if as_json:
        show(fitted.tables["channels"], as_json=True)
    elif fitted.fitted_slots > 1:
        _print_channels(fitted.tables["channels"])
    model, replay = (shlex.quote((folder / name).as_posix()) for name in ("model.toml", "replay.toml"))
    fairness = "in-sample: fitted to the slots it replays; --holdout 0.5 parts them"
    lines = [
        *fitted.about_model,
        f"\nThe table, scenarios and figures are in {folder}. To see which policy works, and whether the model",
        "predicts it, compare the throughputs of:",
        f"  osasim run {model}   # simulates the fitted channels",
        f"  osasim run {replay}  # replays the capture ({fairness if fitted.in_sample else 'the held-out slots'})",
        "The replay is one history, so set it against the model's spread.png, not the narrow interval of its mean.",
    ]
    click.echo("\n".join(lines), err=as_json)


def _print_channels(channels: "pd.DataFrame") -> None:
    unit = "seconds" if "mean_idle_seconds" in channels else "slots"
    title = f"With 95% intervals, and mean times in {unit}"
    if (count := len(channels)) > _MOST_ROWS:
        unevenness = (channels["idle_fraction"] - 0.5).abs()
        rows = min(_MOST_ROWS, (unevenness < 0.5).sum() or _MOST_ROWS)
        channels = channels.loc[unevenness.nsmallest(rows).index].sort_index()
        title += f": the {len(channels)} of {count:,} most evenly idle and busy"
    table = channels.filter(["channel", "name"])
    if "frequency_hz" in channels:
        table["MHz"] = (channels["frequency_hz"] / 1e6).map("{:.4f}".format)
    table = table.assign(samples=channels["samples"], idle=channels["idle_fraction"].round(3))
    for key in ("p01", "p11"):
        shares = channels[[key, f"{key}_low", f"{key}_high"]].dropna().itertuples()
        worded = {row: f"{value:.3f} [{low:.3f}, {high:.3f}]" for row, value, low, high in shares}
        table[key] = [worded.get(row, "unknown") for row in channels.index]
    for state in ("idle", "busy"):
        table[f"{state} for"] = channels[f"mean_{state}_{unit}"]
    if channels["unclear"].any():
        table["unclear"] = channels["unclear"]
    show(table, title=title, digits=4)
