"""The part of a results folder that lets a study resume: `study.json`, and a Parquet file for each ended task."""

import errno
import json
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from osasim.errors import InputError
from osasim.folders import claim_folder
from osasim.studies.jobs import Done
from osasim_analysis.files import write_atomically
from osasim_analysis.storage import RECORD

_STUDY, _LOCK = "study.json", ".lock"
_JOBS = f"jobs/{'[0-9a-f]' * 32}.parquet"
_NO_LOCKS = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP}


@contextmanager
def claimed(folder: Path, identity: dict[str, Any]) -> Iterator[None]:
    """Hold the folder for one study. The system frees the lock however the process ends."""
    check_folder(folder, identity)
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / _LOCK, blocking=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"another run is writing to {folder}; wait for it, or choose another folder") from None
    except OSError as error:
        # Some network file systems have no locks. Two runs there waste time, but `stored_jobs` counts no work twice.
        if error.errno not in _NO_LOCKS:
            raise
    try:
        check_folder(folder, identity)
        yield
    finally:
        lock.release()


def store_identity(folder: Path, identity: dict[str, Any]) -> None:
    write_atomically(folder / _STUDY, json.dumps(identity).encode())


def holds_work(folder: Path) -> bool:
    return any(folder.glob(_JOBS)) or (folder / RECORD).exists()


def remove_if_unused(folder: Path) -> None:
    if not holds_work(folder):
        for name in (_STUDY, _LOCK):
            (folder / name).unlink(missing_ok=True)
        for empty in (folder / "jobs", folder):
            with suppress(OSError):
                empty.rmdir()


def check_folder(folder: Path, identity: dict[str, Any]) -> None:
    """Refuse a folder unless it is empty, or holds this study or a part of it."""
    if not (folder / _STUDY).is_file():
        claim_folder(folder)
        return
    try:
        reason = _conflict(json.loads((folder / _STUDY).read_bytes()), json.loads(json.dumps(identity)))
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder} has a damaged {_STUDY}; choose another output folder") from None
    # A run that failed before it stored anything must not stand in the way of the corrected one.
    if reason and holds_work(folder):
        raise InputError(f"{folder} {reason}; choose another output folder")


def _conflict(stored: dict[str, Any], wanted: dict[str, Any]) -> str | None:
    version, scenario, files, points = (stored[key] for key in ("version", "scenario", "files", "replications"))
    if version != wanted["version"]:
        return f"was written by osasim {version}, whose numbers this version may not repeat"
    for name, digest in files:
        if name in dict(wanted["files"]) and [name, digest] not in wanted["files"]:
            return f"was made before {name} was edited"
    if difference := next(_differences(scenario, wanted["scenario"]), None):
        return f"holds a different study: {difference}"
    for point, replications in points.items():
        if point not in wanted["replications"]:
            return f"holds the sweep point {point}, which this study would drop"
        if replications > wanted["replications"][point]:
            return f"holds a study of {replications} replications, which may be raised but not lowered"
    return None


def _differences(stored: Any, wanted: Any, key: str = "") -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        for name in stored | wanted:
            yield from _differences(stored.get(name), wanted.get(name), f"{key}.{name}".lstrip("."))
    elif isinstance(stored, list) and isinstance(wanted, list) and len(stored) == len(wanted):
        for place, pair in enumerate(zip(stored, wanted, strict=True)):
            yield from _differences(*pair, key if len(stored) == 1 else f"{key}[{place}]")
    elif stored != wanted:
        yield f"{key} was {json.dumps(stored):.80} and is now {json.dumps(wanted):.80}"


def store_task(folder: Path, jobs: list[Done]) -> None:
    rows = [(job, names, values.ravel()) for job in jobs for names, values in job.values.items()]
    points = {job: "\n".join(job.keys) for job in jobs}
    offsets = np.cumsum([0, *(len(values) for _, _, values in rows)])
    table = pa.table(
        {
            "point": [points[job] for job, _, _ in rows],
            "first_replication": [job.first_replication for job, _, _ in rows],
            "policy": [policy for _, (policy, _), _ in rows],
            "metric": [metric for _, (_, metric), _ in rows],
            "values": pa.LargeListArray.from_arrays(offsets, np.concatenate([values for _, _, values in rows])),
        },
        metadata={
            "facts": json.dumps({f"{job.first_replication} {points[job]}": job.facts for job in jobs if job.facts})
        },
    )
    content = pa.BufferOutputStream()
    pq.write_table(table, content, write_statistics=False, write_page_checksum=True)
    write_atomically(folder / "jobs" / f"{uuid.uuid4().hex}.parquet", content.getvalue().to_pybytes())


def stored_jobs(folder: Path) -> dict[str, list[Done]]:
    """By point and in order, without any that overlaps an earlier one."""
    done: dict[str, list[Done]] = defaultdict(list)
    for job in sorted(_read_jobs(folder), key=lambda job: job.first_replication):
        for own in map(done.__getitem__, job.keys):
            if not own or own[-1].replications.stop <= job.first_replication:
                own.append(job)
    return done


def _read_jobs(folder: Path) -> Iterator[Done]:
    for file in sorted(folder.glob(_JOBS)):
        try:
            table = pq.ParquetFile(file, page_checksum_verification=True).read()
        except (pa.ArrowException, OSError):
            raise InputError(f"{file} is damaged; delete it, and its replications will be run again") from None
        facts, lists = json.loads(table.schema.metadata[b"facts"]), table["values"].combine_chunks()
        values = np.split(lists.values.to_numpy(), lists.offsets.to_numpy()[1:-1])
        names = (table[name].to_pylist() for name in ("point", "first_replication", "policy", "metric"))
        for (point, first), rows in groupby(zip(*names, values, strict=True), key=lambda row: row[:2]):
            keys = point.split("\n")
            by_name = {(policy, metric): each.reshape(len(keys), -1) for _, _, policy, metric, each in rows}
            yield Done(keys, first, by_name, facts.get(f"{first} {point}", {}))
