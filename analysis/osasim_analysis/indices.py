"""Tables of Whittle indices: any swept keys, then channel, state, perhaps age, and index."""

import numpy as np
import pandas as pd

_MOST_RANGES_NAMED = 4


def merge_alike(indices: pd.DataFrame) -> pd.DataFrame:
    """Channels with the same rows are listed once, under a name such as "0-3, 7"."""
    owners = indices.loc[:, :"channel"]
    starts = np.flatnonzero((owners != owners.shift()).any(axis=1))
    rows = np.split(indices.loc[:, "state":].to_numpy(float), starts[1:])
    alike: dict[tuple[object, ...], list[tuple[int, int]]] = {}
    for place, (*setting, channel) in enumerate(owners.iloc[starts].itertuples(index=False)):
        alike.setdefault((*setting, rows[place].tobytes()), []).append((place, channel))
    names = np.full(len(starts), "", object)
    for members in alike.values():
        names[members[0][0]] = _ranges([channel for _, channel in members])
    named = indices.assign(channel=names.repeat([len(own) for own in rows]))
    return named[named["channel"] != ""]


def _ranges(channels: list[int]) -> str:
    runs = np.split(channels, np.flatnonzero(np.diff(channels) > 1) + 1)
    names = [f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:_MOST_RANGES_NAMED]]
    return ", ".join(names + ["..."] * (len(runs) > _MOST_RANGES_NAMED))
