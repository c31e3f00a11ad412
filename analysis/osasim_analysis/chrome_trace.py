"""A log of events in the Trace Event Format, which Perfetto and chrome://tracing open."""

import json
from typing import Any

import pandas as pd

_COLUMNS = ("policy", "time", "slot", "process", "event", "channel", "user", "duration")


def to_chrome_trace(log: pd.DataFrame, slot_time: float | None) -> str:
    """A process for each policy at each point, with a track for each channel, radio and queue.

    Without `slot_time`, a slot is shown as a millisecond.
    """
    microseconds, events = 1e6 if slot_time else 1e3, list[dict[str, Any]]()
    keys = [column for column in log if column not in _COLUMNS]
    for process, (_, own) in enumerate(log.groupby([log[key].astype(str) for key in (*keys, "policy")], sort=False), 1):
        title = ", ".join([own["policy"].iloc[0], *(f"{key} = {own[key].iloc[0]}" for key in keys)])
        events.append({"ph": "M", "name": "process_name", "pid": process, "args": {"name": title}})
        of_channel, last = own["process"] == "channel", own["time"].max()
        owner = own["channel"].where(of_channel, own["user"])
        for (kind, number), rows in own.groupby([own["process"].replace("source", "queue"), owner]):
            track = {"pid": process, "tid": len(events)}
            events.append({"ph": "M", "name": "thread_name", **track, "args": {"name": f"{kind} {number}"}})
            events += [track | event for event in _track(kind, rows, last, microseconds)]
    return json.dumps({"traceEvents": events})


def _track(kind: str, rows: pd.DataFrame, last: float, microseconds: float) -> list[dict[str, Any]]:
    """A channel's line opens a period, and a radio's closes a step. Packets overlap, so their lines are instants."""
    starts = rows["time"] - rows["duration"] * (kind == "radio")
    ends = rows["time"].shift(-1, fill_value=last) if kind == "channel" else rows["time"]
    events = []
    for row, start, end in zip(rows.itertuples(), starts * microseconds, ends * microseconds, strict=True):
        details = {"waited": row.duration} if pd.isna(row.channel) else {"channel": int(row.channel)}
        shape = {"ph": "X", "dur": round(end - start, 3)} if end > start else {"ph": "i", "s": "t"}
        events += [{"name": row.event, "ts": round(start, 3), "args": details, **shape}] * (row.event != "idle")
    return events
