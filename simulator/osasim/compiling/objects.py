"""An instance of a plain class in compiled code: a pointer to a row of words, which hold its attributes.

Its arrays stay the Python object's own. Its numbers are copied into the row, and can be copied back.
"""

import operator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from numba import types
from numba.core.errors import TypingError
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import intrinsic, lower_builtin, lower_getattr_generic, models, register_model, type_callable

from osasim.compiling.layouts import WORD, Array, Layout, Number, word_at

KINDS = ("bool", "int64", "float64")
"""Each holds the values of those before it."""


class TooNarrowError(Exception):
    """An attribute that began as `0` is given a float, say. The arguments are (class's key, attribute, kind)."""


class ObjectType(types.Type):
    """Each class has a subclass of this, on which its methods are registered."""

    def __init__(self, layout: "Object") -> None:
        self.layout = layout
        super().__init__(f"{layout.key}{hash(layout) % 16**8:08x}")

    @property
    def key(self) -> Any:
        return self.layout


class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, WORD.as_pointer())


def object_type(name: str) -> type[ObjectType]:
    register_model(made := type(name, (ObjectType,), {}))(_PointerModel)
    return made


@dataclass(frozen=True)
class Object:
    key: str  # names the class's code
    attributes: tuple[tuple[str, Layout], ...]
    kind: Any = field(compare=False, repr=False)

    @cached_property
    def places(self) -> dict[str, tuple[int, Layout]]:
        starts = [sum(layout.width for _, layout in self.attributes[:end]) for end in range(len(self.attributes))]
        return {name: (start, layout) for start, (name, layout) in zip(starts, self.attributes, strict=True)}

    @property
    def width(self) -> int:
        return sum(layout.width for _, layout in self.attributes)

    @property
    def type(self) -> types.Type:
        return self.kind(self)

    def load(self, context: Any, builder: Any, words: Any) -> Any:
        return words


@infer_getattr
class _Attributes(AttributeTemplate):
    key = ObjectType

    def generic_resolve(self, owner: ObjectType, name: str) -> types.Type | None:
        return owner.layout.places[name][1].type if name in owner.layout.places else None


@lower_getattr_generic(ObjectType)
def _read(context: Any, builder: Any, owner: ObjectType, words: Any, name: str) -> Any:
    start, layout = owner.layout.places[name]
    return layout.load(context, builder, builder.gep(words, [WORD(start)]))


@intrinsic(prefer_literal=True)
def assign(typing_context: Any, owner: Any, name: Any, value: Any, in_place: Any) -> Any:
    """Stands in for `owner.name = value`, where Numba would round the value to fit."""
    if not isinstance(name, types.Literal):
        return None
    attribute, signature = name.literal_value, types.none(owner, name, value, in_place)
    start, layout = owner.layout.places.get(attribute, (0, None)) if isinstance(owner, ObjectType) else (0, None)
    if isinstance(getattr(value, "layout", None), str) and in_place.literal_value and not isinstance(layout, Number):
        return signature, lambda context, *_: context.get_dummy_value()  # `+=` has changed the array itself.
    if isinstance(layout, Array):
        raise TypingError(f"Cannot replace the array {attribute}; fill it, as in self.{attribute}[:] = ...")
    if not isinstance(layout, Number) or (kind := str(types.unliteral(value))) not in KINDS:
        raise TypingError(f"Cannot set {attribute} to {value}; __init__ must give it a number, and it must stay one")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if KINDS.index(kind) > KINDS.index(layout.kind):
            raise TooNarrowError(owner.layout.key, attribute, kind)
        wide = types.float64 if layout.kind == "float64" else types.int64
        word = builder.bitcast(context.cast(builder, values[2], value, wide), WORD)
        builder.store(word, builder.gep(values[0], [WORD(start)]))
        return context.get_dummy_value()

    return signature, generate


class Each(NamedTuple):
    """An array of objects that share a layout: the address of a row for each."""

    item: Layout
    width: int = 1

    @property
    def type(self) -> types.Type:
        return _EachType(self.item)

    def load(self, context: Any, builder: Any, words: Any) -> Any:
        return builder.inttoptr(word_at(builder, words, 0), WORD.as_pointer())


class _EachType(types.Type):
    def __init__(self, item: Layout) -> None:
        self.item = item
        super().__init__(f"each({item.type})")


register_model(_EachType)(_PointerModel)


@infer_global(operator.getitem)
class _Item(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        return arguments[0].item.type(arguments[0], types.int64) if isinstance(arguments[0], _EachType) else None


@lower_builtin(operator.getitem, _EachType, types.int64)
def _item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    item = signature.args[0].item
    return item.load(context, builder, builder.gep(values[0], [builder.mul(values[1], WORD(item.width))]))


def read_only(array: Any) -> Any:
    view = array.view()
    view.flags.writeable = False
    return view


@type_callable(read_only)
def _read_only_type(context: Any) -> Any:
    return lambda array: array.copy(readonly=True)


@lower_builtin(read_only, types.Array)
def _as_it_is(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    context.nrt.incref(builder, signature.return_type, values[0])
    return values[0]
