"""All that reaches into Numba's private classes. `pyproject.toml` allows only the versions that it was tested on."""

import hashlib
import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numba.cpython.hashing  # It defines a symbol that cached code may use.
from llvmlite import ir
from numba.core import cgutils, event
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.errors import TypingError
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.extending import intrinsic, is_jitted, register_model
from numba.np.random import generator_core
from numba.np.ufunc.dufunc import DUFunc

from osasim.compiling.helper import claim, release

UNSEEDED = "it draws from a global random generator, which no seed controls"


class _KernelCache(NullCache):
    """A file for each signature, which holds its own name and a checksum. Any other content is compiled again."""

    def __init__(self, function: Callable[..., Any], on_disk: bool) -> None:
        self.place = None
        with suppress(RuntimeError):  # No folder is writable.
            self.place = CompileResultCacheImpl(function) if on_disk else None

    def _file(self, place: Any, signature: tuple[Any, ...], codegen: Any) -> Path:
        key = repr((_spelt_out(signature), codegen.magic_tuple(), numba.__version__, numba.config.BOUNDSCHECK))
        name = f"{place.filename_base}.{hashlib.sha256(key.encode()).hexdigest()[:20]}.nbc"
        return Path(place.locator.get_cache_path(), name)

    def load_overload(self, signature: tuple[Any, ...], context: Any) -> Any:
        if not self.place:
            return None
        rtsys.initialize(context)  # A whole `refresh` imports all that Numba can compile.
        file = self._file(self.place, signature, context.codegen())
        if not (compiled := _read(self.place, file, signature, context)):
            claim(file.name)
            if compiled := _read(self.place, file, signature, context):  # The other process may just have saved it.
                release(file.name)
        return compiled

    def save_overload(self, signature: tuple[Any, ...], compiled: Any) -> None:
        if any(each.name.endswith("_random_state") for each in compiled.library._final_module.functions):
            raise TypingError(UNSEEDED)
        if self.place:
            file = self._file(self.place, signature, compiled.codegen)
            if not compiled.library.has_dynamic_globals:
                _write(file, dumps(self.place.reduce(compiled)))
            release(file.name)


def _read(place: Any, file: Path, signature: tuple[Any, ...], context: Any) -> Any:
    with suppress(OSError, ImportError, AttributeError):  # An entry may name a class that is gone.
        content = file.read_bytes()
        if content[:32] == _checksum(file, content[32:]):
            compiled = place.rebuild(context, pickle.loads(content[32:]))
            return compiled if compiled.signature.args == tuple(signature) else None
    return None


def _write(file: Path, content: bytes) -> None:
    partial = file.with_name(f"{uuid.uuid4().hex}.partial")
    with suppress(OSError):  # A failed save only costs time.
        try:
            partial.write_bytes(_checksum(file, content) + content)
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)


def _checksum(file: Path, content: bytes) -> bytes:
    return hashlib.sha256(file.name.encode() + content).digest()


def _spelt_out(kind: Any) -> Any:
    """Numba's name for a named tuple leaves out the order of its fields."""
    if isinstance(kind, tuple | numba.types.BaseTuple):
        named = getattr(kind, "instance_class", tuple)
        return named.__module__, named.__qualname__, getattr(kind, "fields", ()), [_spelt_out(each) for each in kind]
    return str(kind)


def cached_dispatcher(function: Callable[..., Any], on_disk: bool, **options: Any) -> Any:
    """The function's name must hold a digest of all that it reaches."""
    dispatcher = numba.njit(function, pipeline_class=_Emitted, **options)
    if is_jitted(dispatcher):
        dispatcher._cache = _KernelCache(function, on_disk)
    return dispatcher


def is_unsaved(dispatcher: Any) -> bool:
    """Whether it could be in the disk cache, and is not for any signature."""
    place = is_jitted(dispatcher) and dispatcher._cache.place
    return bool(place) and not any(Path(place.locator.get_cache_path()).glob(f"{place.filename_base}.*"))


def decoration(value: Any) -> tuple[Callable[..., Any], Callable[..., Any], list[Any], dict[str, Any]] | None:
    """For a function that a user gave to Numba: the function, the decorator, its signatures and its options."""
    if is_jitted(value):
        signatures = [] if value._can_compile else value.nopython_signatures
        return value.py_func, numba.jit, signatures, {**value.targetoptions, "locals": value.locals}
    if isinstance(value, DUFunc):
        signatures = list(value._dispatcher.overloads) if value._frozen else []
        return value._dispatcher.py_func, numba.vectorize, signatures, dict(value._dispatcher.targetoptions)
    return None


def native_address(dispatcher: Any, signature: tuple[Any, ...]) -> int:
    dispatcher.compile(signature)
    compiled = dispatcher.overloads[signature]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def call_native(context: Any, builder: Any, address: Any, integers: list[Any]) -> None:
    """Emit a call of the code at a `native_address`, which passes on any exception."""
    kind = context.call_conv.get_function_type(numba.none, [numba.int64] * len(integers))
    _call(context, builder, builder.inttoptr(address, kind.as_pointer()), integers)


def call_inlined(context: Any, builder: Any, dispatcher: Any, integers: list[Any]) -> None:
    """The same for code that is linked in. It was typed once, perhaps by another process, and is not again."""
    (compiled,) = dispatcher.overloads.values()
    context.add_linking_libs([compiled.library])
    function = context.declare_function(builder.module, compiled.fndesc)
    _call(context, builder, function, integers, ("alwaysinline",))


def call_unaliased(context: Any, builder: Any, emit: Callable[..., None], pointers: list[Any], rest: list[Any]) -> None:
    """Do `emit(builder, pointers, *rest)` in a function that is promised that nothing else reaches their memory."""
    kinds = [numba.types.voidptr] * len(pointers) + [numba.int64] * len(rest)
    function = ir.Function(builder.module, context.call_conv.get_function_type(numba.none, kinds), "unaliased")
    function.linkage = "internal"
    function.attributes.add("noinline")
    given, inner = context.call_conv.get_arguments(function), ir.IRBuilder(function.append_basic_block())
    for pointer in given[: len(pointers)]:
        pointer.add_attribute("noalias")
    emit(inner, given[: len(pointers)], *given[len(pointers) :])
    context.call_conv.return_native_none(inner)
    _call(context, builder, function, [*pointers, *rest], kinds=kinds)


def _call(
    context: Any, builder: Any, function: Any, values: list[Any], attributes: Any = None, kinds: Any = None
) -> None:
    kinds = kinds or [numba.int64] * len(values)
    status, _ = context.call_conv.call_function(builder, function, numba.none, kinds, values, attributes)
    with builder.if_then(status.is_error, likely=False):
        context.call_conv.return_status_propagate(builder, status)


class GeneratorType(numba.types.Type):
    """It is laid out as Numba's, but has only the methods that `generators.py` gives it."""


register_model(GeneratorType)(generator_core.NumPyRandomGeneratorTypeModel)
next_uint32 = generator_core.next_uint32


@intrinsic
def as_numbas(typing_context: Any, rng: Any) -> Any:
    return numba.types.NumPyRandomGeneratorType("rng")(rng), lambda context, builder, signature, values: values[0]


def make_generator(context: Any, builder: Any, kind: GeneratorType, *bitgen: Any) -> Any:
    """Emit a generator that owns nothing, from the fields of NumPy's `bitgen_t`."""
    bits = context.make_helper(builder, numba.types.NumPyRandomBitGeneratorType("bit_generator"))
    bits.state, bits.fnptr_next_uint64, bits.fnptr_next_uint32, bits.fnptr_next_double = bitgen
    generator = context.make_helper(builder, kind)
    generator.bit_generator = bits._getvalue()
    return generator._getvalue()


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Numba builds a pipeline of passes even for a function that is only declared."""
        if numba.version_info.short < (0, 62):  # It built one for each module.
            return super()._optimize_functions(module)
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)
        return None


class _UnemittedLibrary(_Library):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # Keeps a copy with the bodies, for callers.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_specific()


class _LinkBuiltIns(event.Listener):
    """Numba's own `min`, `np.empty` and the like need no machine code of their own either."""

    def on_start(self, compilation: Any) -> None:
        dispatcher = compilation.data["dispatcher"]
        is_simple = dispatcher.py_func.__module__ in ("numba.cpython.builtins", "numba.np.arrayobj")
        if is_simple and dispatcher.targetoptions.get("no_cpython_wrapper"):
            dispatcher._compiler.pipeline_class = InlinedOnly

    def on_end(self, compilation: Any) -> None:
        pass


class _Emitted(Compiler):
    """The pipeline for kernels."""

    def __init__(self, typing_context: Any, target_context: Any, library: Any, *rest: Any) -> None:
        library = _Library(target_context.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing_context, target_context, library, *rest)

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        with event.install_listener("numba:compile", _LinkBuiltIns()):
            return super().compile_extra(function)

    # CPython maps and unmaps 16 kB whenever a call crosses the end of its stack of frames, and Numba's deep recursion
    # can do so a million times. A frame of just over 1 MB gets a block of 2 MB, whose rest holds all that it calls.
    compile_extra.__code__ = compile_extra.__code__.replace(co_stacksize=2**17)


class InlinedOnly(Compiler):
    """A pipeline for functions that only compiled code calls.

    Numba would wrap each one, optimise it and emit its machine code, and again within each caller, though only the
    kernel at the top ever runs.
    """

    def __init__(self, typing_context: Any, target_context: Any, library: Any, *rest: Any) -> None:
        super().__init__(typing_context, target_context, _UnemittedLibrary(target_context.codegen(), "inlined"), *rest)
        self.state.flags.no_cfunc_wrapper = True


def emit_shared(context: Any, builder: Any, name: str, kind: Any, emit: Callable[[Any, Any], Any], given: Any) -> Any:
    """Does `emit(builder, given)`, which makes a value of that type. Its code is generated once for each name."""
    signature = ir.FunctionType(context.get_value_type(kind), [given.type])
    if name not in _shared:
        library = _UnemittedLibrary(context.codegen(), name)
        function = ir.Function(library.create_ir_module(name), signature, name)
        function.attributes.add("alwaysinline")
        with context.push_code_library(library):
            inner = ir.IRBuilder(function.append_basic_block())
            inner.ret(emit(inner, *function.args))
        library.add_ir_module(function.module)
        _shared[name] = library
    context.add_linking_libs([_shared[name]])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [given])


_shared: dict[str, _UnemittedLibrary] = {}
