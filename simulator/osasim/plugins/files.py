"""Users' code, named in scenarios as "file.py:name". It runs when it is first used, never when a scenario is read."""

import ast
import builtins
import hashlib
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from osasim.errors import InputError, suggestion

_RESERVED = {*sys.stdlib_module_names, "osasim", "osasim_analysis", "osasim_scenarios"}
_INSTALLED = set(sys.path)
_importing = threading.RLock()
_programs: dict[Path, "_Program"] = {}
_own_names: set[str] = set()
"""The top-level modules that have been found beside any file."""


def require_file(path: Path, name: str) -> None:
    if path.suffix != ".py" and path.with_name(f"{path.name}.py").is_file():
        raise InputError(f"{path} does not exist as a .py file; did you mean {path.name}.py:{name}?")
    if not path.is_file():
        raise InputError(f"the file {path} does not exist")
    if path.suffix != ".py":
        raise InputError(f"{path} would be run as code, so its name must end in .py")


def defined_in(path: Path, name: str) -> Any:
    """Runs the file, unless it has run since `forget`."""
    require_file(path, name)
    defined = vars(_program(path).main)
    if name not in defined:
        public = [each for each in defined if not each.startswith("_")]
        raise InputError(f"{path} does not define {name!r}; {suggestion(name, public)}")
    return defined[name]


def files_behind(path: Path) -> list[Path]:
    """The file, and the modules in its folder and subfolders that it imports. Runs it."""
    return list(_program(path).files)


def forget() -> None:
    """Have every file run afresh, so that an edit to it, to its modules or to the data they read takes effect."""
    with _importing:
        _programs.clear()


def _program(path: Path) -> "_Program":
    with _importing:
        if path not in _programs:
            _programs[path] = _Program(path)
        return _programs[path]


class _Program:
    """A user's file with its own copy of each module beside it, whatever else in this process has that name."""

    def __init__(self, path: Path) -> None:
        self.folder = path.parent
        imported = _imported_files(path)
        self.files = dict.fromkeys([path, *imported])
        self.names = {file.relative_to(self.folder).parts[0].removesuffix(".py") for file in imported}
        self.modules: dict[str, ModuleType] = {}
        self.imports: dict[Any, ModuleType] = {}
        self.builtins = vars(builtins) | {"__import__": self._import}
        self.main = ModuleType(f"osasim_own_{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}")
        self.main.__file__ = str(path)
        sys.modules[self.main.__name__] = self.main
        try:
            with self._own_modules():
                self.execute(self.main, path)
        except Exception as error:
            raise InputError(f"{path} failed to load: {type(error).__name__}: {error}") from error

    def execute(self, module: ModuleType, path: Path) -> None:
        """From source, since Python trusts bytecode after an edit that keeps a file's size, within the same second."""
        self.files[path] = None
        vars(module)["__builtins__"] = self.builtins
        exec(compile(path.read_bytes(), path, "exec"), vars(module))

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if package in _RESERVED or (path is not None and package not in self.names):
            return None
        spec = PathFinder.find_spec(name, path or self._search_path())
        if spec is None or (spec.origin is None and package not in self.names and PathFinder.find_spec(name)):
            return None  # A mere folder does not hide an installed package.
        self.names.add(package)
        if spec.origin is None:
            spec.submodule_search_locations = list(spec.submodule_search_locations or ())
        elif isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.origin, self)
        _own_names.add(package)
        return spec

    def _search_path(self) -> list[str]:
        """The folder, and the subfolders that the user's code has put on `sys.path`."""
        added = (Path(entry).resolve() for entry in sys.path if entry not in _INSTALLED)
        within = (each for each in added if each.is_relative_to(self.folder) and "site-packages" not in each.parts)
        return [str(each) for each in (self.folder, *within)]

    def _import(self, name: str, scope: Any = None, local: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        """So that an import within a function, long after the file has run, finds the same modules."""
        if not level and name.partition(".")[0] not in self.names:
            return builtins.__import__(name, scope, local, fromlist, level)
        statement = (name, tuple(fromlist or ()), level, level and scope["__name__"])
        if statement not in self.imports:
            with self._own_modules():
                self.imports[statement] = builtins.__import__(name, scope, local, fromlist, level)
        return self.imports[statement]

    @contextmanager
    def _own_modules(self) -> Iterator[None]:
        with _importing:
            if self in sys.meta_path:
                yield
                return
            hidden = _modules_named(self.names | _own_names)
            for name in hidden:
                del sys.modules[name]
            sys.modules.update(self.modules)
            sys.meta_path.insert(0, self)
            PathFinder.invalidate_caches()
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                self.modules = _modules_named(self.names)
                # Ours stay wherever their names were free, since Numba looks a function's module up by name.
                sys.modules.update(hidden)
                sys.modules.update({name: own for name, own in self.modules.items() if _is_ours(sys.modules[name])})


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, program: _Program) -> None:
        super().__init__(name, path)
        self.program = program

    def exec_module(self, module: ModuleType) -> None:
        self.program.execute(module, Path(self.path))


def _is_ours(module: ModuleType) -> bool:
    return isinstance(getattr(module, "__loader__", None), _Loader)


def _modules_named(packages: set[str]) -> dict[str, ModuleType]:
    return {name: module for name, module in sys.modules.copy().items() if name.partition(".")[0] in packages}


def _imported_files(path: Path) -> list[Path]:
    """What import statements can reach in the file's folder, whether or not they have run yet."""
    found = [path]
    for file in found:
        for level, parts in _import_statements(file):
            if level > len(file.relative_to(path.parent).parts) - 1 or (not level and parts[0] in _RESERVED):
                continue
            place = file.parents[level - 1] if level else path.parent
            for part in parts:
                place /= part
                modules = (place / "__init__.py", place.with_name(f"{part}.py"))
                found.extend([each for each in modules if each.is_file() and each not in found])
    return found[1:]


def _import_statements(file: Path) -> Iterator[tuple[int, list[str]]]:
    """The leading dots and the dotted name of each thing imported."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return  # Running the file will report it.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = node.module.split(".") if node.module else []
            yield from ((node.level, [*package, alias.name]) for alias in node.names if alias.name != "*")
            yield from [(node.level, package)] * bool(package)
