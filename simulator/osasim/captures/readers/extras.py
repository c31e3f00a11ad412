"""The libraries that only some formats need."""

from importlib import import_module
from typing import Any

from osasim.errors import InputError


def extra(module: str, name: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise InputError(f"reading it needs {module}: pip install 'osasim[{name}]'") from None
