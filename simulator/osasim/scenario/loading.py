"""Finding and reading scenario files."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import osasim_scenarios
from osasim.errors import InputError, suggestion
from osasim.plugins.files import forget
from osasim.scenario.scenario import Scenario

Source = Scenario | str | Path | Mapping[str, Any]


def shipped() -> dict[str, Path]:
    return {file.stem: file for file in sorted(Path(osasim_scenarios.__file__).parent.glob("[!.]*.toml"))}


def load(source: Source, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """A scenario from a file, the name of a shipped one or a dictionary, with dotted keys overridden."""
    forget()  # Every function of the API starts here, and so sees the user's files as they are now.
    if isinstance(source, Scenario):
        return source.replace(overrides) if overrides else source.fresh()
    if isinstance(source, Mapping):
        return Scenario.from_tables(_extended(dict(source), Path(), ()), overrides)
    path = find(source)
    folder = (
        Path() if path in shipped().values() else path.parent
    )  # No file of a user's lies beside a shipped scenario.
    return Scenario.from_tables({"name": path.stem} | read(path), overrides, folder, origin=str(source))


def find(source: str | Path, folder: Path = Path()) -> Path:
    path = folder / Path(source).expanduser()
    if path.is_file():
        return path
    if str(source) in shipped():
        return shipped()[str(source)]
    names = [*shipped(), *(str(file) for file in path.parent.glob("*.toml"))]
    raise InputError(f"{source} is neither a file nor a shipped scenario; {suggestion(str(source), names)}")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def read(path: Path, extending: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A file's tables, laid over those of the scenario that it extends."""
    if path.resolve() in extending:
        raise InputError(f"{path} extends itself, through {' and '.join(file.name for file in extending)}")
    return _extended(read_toml(path), path.parent, (*extending, path.resolve()))


def _extended(tables: dict[str, Any], folder: Path, extending: tuple[Path, ...]) -> dict[str, Any]:
    if "extends" not in tables:
        return tables
    base = find(str(tables.pop("extends")), folder)
    inherited = {key: value for key, value in read(base, extending).items() if key not in ("name", "description")}
    return _merged(_anchored(inherited, base.parent), tables)


def _merged(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key. Lists, a sweep, and channels of another model replace what was there."""
    merged = base | own
    for key in base.keys() & own.keys() - {"sweep"}:
        if isinstance(base[key], dict) and isinstance(own[key], dict):
            model = base[key].get("model", "markov")
            merged[key] = _merged(base[key], own[key]) if own[key].get("model", model) == model else own[key]
    return merged


def _anchored(value: Any, folder: Path) -> Any:
    """The files that a scenario names stay relative to it, wherever it is extended from."""
    if isinstance(value, dict):
        return {key: item if key == "label" else _anchored(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_anchored(item, folder) for item in value]
    if isinstance(value, str) and Path(file := value.rpartition(":")[0] or value).suffix and (folder / file).is_file():
        return str(folder.resolve() / value)
    return value
