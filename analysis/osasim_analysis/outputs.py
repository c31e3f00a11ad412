"""The rule for every output: it goes where nothing is, or over what osasim wrote there and nobody has changed.

A hidden file in each folder holds the digests of the figures and reports that osasim wrote in it.
"""

import hashlib
import json
import os
from pathlib import Path

from osasim_analysis.errors import ResultsError
from osasim_analysis.files import write_atomically

_WRITTEN = ".osasim-written.json"


def claim_file(path: Path, error: type[Exception] = ResultsError) -> None:
    if os.path.lexists(path):
        raise error(f"{path} already exists; move it or choose another name, as nothing of yours is overwritten")
    if not (parent := next(each for each in path.absolute().parents if each.exists())).is_dir():
        raise error(f"{path} cannot be written, since {parent} is a file")


def claim_folder(path: Path, error: type[Exception] = ResultsError) -> None:
    if not path.is_dir():
        claim_file(path, error)
    elif not _is_empty(path):
        raise error(f"{path} is not empty; choose another output folder, as nothing of yours is overwritten")


def _is_empty(folder: Path) -> bool:
    """Hidden files, such as the system's `.DS_Store` and `._*`, do not count. No output has such a name."""
    return all(
        entry.name.startswith(".") or (entry.is_dir() and not entry.is_symlink() and _is_empty(entry))
        for entry in folder.iterdir()
    )


def write_derived(folder: Path, contents: dict[str, bytes], trust_names: bool = False) -> list[Path]:
    """Write figures or reports, or none if one is in the way. With `trust_names`, all of these names are osasim's."""
    written = _still_as_written(folder)
    for name in contents:
        if name not in written and not trust_names:
            claim_file(folder / name)
    # Old and new are both noted first, so that a crash leaves no file unaccounted for.
    noted = [*written.items(), *((name, _digest(content)) for name, content in contents.items())]
    write_atomically(folder / _WRITTEN, json.dumps(noted).encode())
    for name, content in contents.items():
        write_atomically(folder / name, content)
    return [folder / name for name in contents]


def remove_derived(folder: Path) -> None:
    for name in _still_as_written(folder):
        (folder / name).unlink()


def _still_as_written(folder: Path) -> dict[str, str]:
    try:
        noted = [(str(name), digest) for name, digest in json.loads((folder / _WRITTEN).read_bytes())]
    except (OSError, ValueError, TypeError):
        return {}
    files = {entry.name for entry in folder.iterdir() if entry.is_file()}
    return {name: digest for name, digest in noted if name in files and _digest((folder / name).read_bytes()) == digest}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
