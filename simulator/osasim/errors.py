"""The errors that are the user's to fix. The command prints their message and exits 2."""

import sysconfig
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from pathlib import Path


class InputError(ValueError):
    """Bad input. The message names the key, the value and what is allowed."""


class TooLargeError(InputError):
    """A valid problem beyond a stated limit. The message says what would work instead."""


def suggestion(typed: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    names = sorted(known)
    nearest = get_close_matches(typed.lower(), names, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}"


@cache
def is_users_file(name: str) -> bool:
    folders = (Path(__file__).parent, *(sysconfig.get_path(each) for each in ("stdlib", "purelib", "platlib")))
    file = Path(name).absolute()
    return (
        {"site-packages", "dist-packages"}.isdisjoint(file.parts)
        and not name.startswith("<frozen")
        and file.suffix not in (".pyx", ".pxd", ".pxi")  # Cython names a library's files without their folder.
        and not any(file.is_relative_to(str(folder)) for folder in folders)
    )


def blame(error: Exception) -> None:
    """If a user's code raised it, raise an `InputError` that names the innermost line of theirs."""
    frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    own = [(code, line) for code, line in frames if is_users_file(code.co_filename)]
    if own and not isinstance(error, InputError | MemoryError):
        code, line = own[-1]
        name, place = code.co_qualname.rpartition("<locals>.")[2], f"{Path(code.co_filename).name}, line {line}"
        raise InputError(f"{name} raised {type(error).__name__} at {place}: {error}") from error


def place_of(function: object) -> str:
    code = getattr(function, "__code__", None)
    return f"{Path(code.co_filename).name}, line {code.co_firstlineno}" if code else "an unknown line"
