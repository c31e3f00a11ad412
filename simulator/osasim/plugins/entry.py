"""How a scenario names some code: a built-in name, "file.py:name" or, from Python, the thing itself."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, ValidationInfo, field_serializer, model_validator

from osasim.compiling.digest import digest
from osasim.plugins.files import defined_in, require_file
from osasim.schema import Table


def spelt_out(name: Any, info: ValidationInfo) -> Any:
    """Reading a scenario runs none of its code, so a file is only looked for."""
    if not isinstance(name, str):
        return name
    file, colon, attribute = name.rpartition(":")
    if not colon:
        return name.strip().lower()
    require_file(path := Path((info.context or {}).get("folder", "."), file).resolve(), attribute)
    return f"{path}:{attribute}"


def is_in_a_file(name: Any) -> bool:
    return isinstance(name, str) and ":" in name


def own_code(name: Any) -> Any:
    """What the name stands for, or None if it is a built-in name. This runs its file."""
    if not is_in_a_file(name):
        return None if isinstance(name, str) else name
    file, _, attribute = name.rpartition(":")
    return defined_in(Path(file), attribute)


def short_name(name: Any) -> str:
    return name.rpartition(":")[2] if isinstance(name, str) else getattr(name, "__name__", type(name).__name__)


def in_json(name: Any) -> Any:
    if isinstance(name, np.ndarray | np.generic):
        return name.tolist()
    return name if isinstance(name, str | None) else f"{short_name(name)}#{digest(name)}"


class Entry(Table):
    """Any other key is a parameter."""

    model_config = ConfigDict(extra="allow")

    name: Any = None
    """A built-in name or "file.py:name"; from Python, also a function, a class or an object."""
    label: str = ""
    """What tables and figures call it."""

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, given: Any, info: ValidationInfo) -> Any:
        entry = dict(given) if isinstance(given, dict) else {"name": given}
        return entry | {"name": spelt_out(entry["name"], info)} if "name" in entry else entry

    @field_serializer("name", when_used="json")
    def _name_in_json(self, name: Any) -> str | None:
        return in_json(name)

    @property
    def parameters(self) -> dict[str, Any]:
        return self.model_extra or {}

    @property
    def title(self) -> str:
        return self.label or short_name(self.name)
