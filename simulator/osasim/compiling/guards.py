"""Where machine arithmetic and Python's part ways, users' compiled code stops instead of going on with another number.

A compiler pass puts a guard beside each such operation. One that fails raises, and the replication is then played
again in Python, which either reports the user's mistake at its line or computes what Python computes.
"""

import math
import operator
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import ir
from numba.core.analysis import compute_cfg_from_blocks, compute_use_defs
from numba.core.compiler import DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.errors import TypingError
from numba.core.ir_utils import build_definitions, get_definition, guard
from numba.core.untyped_passes import InlineClosureLikes
from numba.extending import intrinsic

from osasim.compiling.internals import InlinedOnly
from osasim.compiling.objects import assign

_DIVISIONS = ("truediv", "floordiv", "mod")
_GUARDED = ("add", "sub", "mul", "pow", "lshift", "rshift", *_DIVISIONS)
_FLOAT = llvm.DoubleType()


class DiffersError(ArithmeticError):
    """The message has the line at which Python would have done otherwise."""


def _stop_if(context: Any, builder: Any, condition: Any, place: Any, reason: str) -> None:
    with builder.if_then(condition, likely=False):
        context.call_conv.return_user_exc(builder, DiffersError, (f"{place.literal_value}: {reason}",))


def _within(builder: Any, value: Any, limit: float) -> Any:
    size = builder.call(builder.module.declare_intrinsic("llvm.fabs", [_FLOAT]), [value])
    return builder.fcmp_ordered("<", size, _FLOAT(limit))


@intrinsic(prefer_literal=True)
def _operand(typing_context: Any, name: Any, strict: Any, place: Any, left: Any, right: Any) -> Any:
    """The right operand of an arithmetic operation, once it is known that the result will be Python's."""
    if not isinstance(name, types.Literal):
        return None
    given, operation = (name, strict, place, left, right), name.literal_value
    kinds = [
        types.unliteral(getattr(each, "type", each) if isinstance(each, types.Optional) else each) for each in given[3:]
    ]
    if any(isinstance(kind, types.Array) for kind in kinds):
        items = {getattr(kind, "dtype", kind) for kind in kinds}
        if operation == "pow" and items == {types.int64} and not isinstance(right, types.Literal):
            raise TypingError("Cannot tell whether a power of integers in an array is negative; make the base a float")
        if operation == "sub" and items == {types.boolean}:
            raise TypingError("Cannot subtract arrays of truth values; use ^")
    cannot_fail = types.complex128 in kinds and operation in ("add", "sub", "mul")
    if cannot_fail or not all(isinstance(kind, types.Number | types.Boolean) for kind in kinds):
        return right(*given), lambda context, builder, _, values: _kept(context, builder, right, values[4])
    if odd := set(kinds) - {types.boolean, types.int64, types.float64}:
        raise TypingError(f"Cannot promise NumPy's rounding for {odd.pop()}; use int64 or float64")
    common = types.float64 if types.float64 in kinds else types.int64
    result = common if operation == "pow" else kinds[1]  # Python does not raise a float to a power by squaring.

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        one, other = (
            context.cast(builder, value, kind, common) for value, kind in zip(values[3:], given[3:], strict=True)
        )
        wrong, reason = None, "an integer outgrows 64 bits, or has a negative power"
        if operation in _DIVISIONS:
            if strict.literal_value or (common == types.int64 and operation != "truediv"):
                wrong, reason = builder.not_(context.is_true(builder, common, other)), "it divides by zero"
        elif operation == "add" and kinds == [types.boolean] * 2:
            wrong, reason = builder.trunc(builder.and_(one, other), llvm.IntType(1)), "it adds truth values; use int()"
        elif common == types.int64:
            wrong = _overflows(context, builder, operation, one, other)
        if wrong is not None:
            _stop_if(context, builder, wrong, place, reason)
        return context.cast(builder, values[4], right, result)

    return result(*given), generate


@intrinsic
def _unshared(typing_context: Any, right: Any) -> Any:
    """NumPy updates an array in place as if the other operand did not overlap it, as in `a[1:] += a[:-1]`."""
    if not isinstance(right, types.Array):
        return right(right), lambda context, builder, _, values: _kept(context, builder, right, values[0])
    signature = right.copy(layout="F" if right.layout == "F" else "C", readonly=False)(right)
    return signature, lambda context, builder, *call: context.compile_internal(builder, lambda a: a.copy(), *call)


def _kept(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    context.nrt.incref(builder, kind, value)
    return value


def _overflows(context: Any, builder: Any, operation: str, one: Any, other: Any) -> Any:
    if operation in ("add", "sub", "mul"):
        return builder.extract_value(getattr(builder, f"s{operation}_with_overflow")(one, other), 1)
    if operation == "pow":
        power = builder.module.declare_intrinsic("llvm.pow", [_FLOAT])
        fits = _within(builder, builder.call(power, [builder.sitofp(each, _FLOAT) for each in (one, other)]), 2.0**62)
        return builder.or_(builder.not_(fits), builder.icmp_signed("<", other, other.type(0)))
    too_far = builder.icmp_unsigned(">", other, other.type(63))
    loses_bits = builder.icmp_signed("!=", builder.ashr(builder.shl(one, other), other), one)
    return builder.select(too_far, too_far, loses_bits) if operation == "lshift" else too_far


@intrinsic(prefer_literal=True)
def _defined(typing_context: Any, strict: Any, place: Any, result: Any, argument: Any) -> Any:
    """Python raises where a function of `math` or a power has no finite value, or infinity becomes an integer."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(argument, types.Number):
            given = context.cast(builder, values[3], argument, types.float64)
            if isinstance(result, types.Integer) and isinstance(argument, types.Float):
                _stop_if(context, builder, builder.not_(_within(builder, given, 2.0**63)), place, "no integer is that")
            elif result == types.float64 and strict.literal_value:
                lost = builder.and_(
                    _within(builder, given, math.inf), builder.not_(_within(builder, values[2], math.inf))
                )
                _stop_if(context, builder, lost, place, "its result is not finite")
        return context.get_dummy_value()

    return types.none(strict, place, result, argument), generate


@intrinsic(prefer_literal=True)
def _storable(typing_context: Any, place: Any, array: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(getattr(array, "dtype", None), types.Integer) and value == types.float64:
            _stop_if(context, builder, builder.not_(_within(builder, values[2], 2.0**63)), place, "no integer is that")
        return context.get_dummy_value()

    return types.none(place, array, value), generate


@intrinsic(prefer_literal=True)
def _has_value(typing_context: Any, place: Any, assigned: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _stop_if(context, builder, builder.not_(values[1]), place, "a variable has no value")
        return context.get_dummy_value()

    return types.none(place, types.boolean), generate


@intrinsic
def _invertible(typing_context: Any, value: Any) -> Any:
    if isinstance(value, types.Boolean):
        raise TypingError("Cannot tell Python's ~ from NumPy's on a truth value; use `not`")
    return types.none(value), lambda context, *_: context.get_dummy_value()


class _Rewriter:
    """Gives the statements that stand in for each one of a function."""

    def __init__(self, function: Any, strict: bool) -> None:
        self.function, self.strict, blocks = function, strict, function.blocks
        scope, (uses, definitions) = blocks[min(blocks)].scope, compute_use_defs(blocks)
        # A variable that is live on entry is read, on some path, before it is set.
        live, graph = {label: set(names) for label, names in uses.items()}, compute_cfg_from_blocks(blocks)
        for _ in blocks:
            for label in blocks:
                live[label].update(*(live[later] - definitions[label] for later, _ in graph.successors(label)))
        unset = sorted(live[min(blocks)])
        self.scope, self.assigned = scope, {name: scope.redefine("assigned", function.loc) for name in unset}

    def opening(self) -> list[Any]:
        return [ir.Assign(ir.Const(False, flag.loc), flag, flag.loc) for flag in self.assigned.values()]

    def rewrite(self, statement: Any) -> Iterator[Any]:
        self.loc = loc = statement.loc
        place, target = f"{Path(loc.filename).name}, line {loc.line}", None
        if isinstance(statement, ir.Assign):
            target, value = statement.target, statement.value
            read = value.list_vars() if isinstance(value, ir.Expr) else [value] * isinstance(value, ir.Var)
        else:
            read = statement.list_vars()
        for name in {each.name for each in read} & self.assigned.keys():
            if name.startswith("$"):  # Numba loses the value of some of these.
                raise TypingError("Cannot compile := here; assign on a line of its own", loc)
            yield from self._call(_has_value, place, self.assigned[name])
        if isinstance(statement, ir.SetAttr):
            in_place = getattr(self._definition(statement.value), "op", None) == "inplace_binop"
            yield from self._call(assign, statement.target, statement.attr, statement.value, in_place)
        elif isinstance(statement, ir.SetItem | ir.StaticSetItem):
            yield from self._call(_storable, place, statement.target, statement.value)
            yield statement
        elif target is not None and isinstance(value, ir.Expr):
            yield from self._expression(statement, value, place)
        else:
            yield statement
        if target is not None and target.name in self.assigned:
            yield ir.Assign(ir.Const(True, loc), self.assigned[target.name], loc)

    def _expression(self, statement: Any, value: Any, place: str) -> Iterator[Any]:
        checked = None
        if value.op in ("binop", "inplace_binop"):
            if (name := (value.fn if value.op == "binop" else value.immutable_fn).__name__) in _GUARDED:
                # An element of an array is NumPy's number, which divides by zero as the machine does.
                sources = {getattr(self._definition(each), "op", None) for each in (value.lhs, value.rhs)}
                strict = self.strict and "getitem" not in sources
                value.rhs = yield from self._call(_operand, name, strict, place, value.lhs, value.rhs)
                checked = value.lhs if name == "pow" and strict and statement.target != value.lhs else None
            if value.op == "inplace_binop":
                value.rhs = yield from self._call(_unshared, value.rhs)
        elif value.op == "unary" and value.fn is operator.invert:
            yield from self._call(_invertible, value.value)
        elif value.op == "call":
            called = self._called(value)
            if called in (pow, divmod) or (called is round and len(value.args) + len(value.kws) > 1):
                raise TypingError(f"Cannot promise Python's {called.__name__}; use **, //, % or np.round", self.loc)
            if value.args and (called in (int, round) or getattr(called, "__module__", None) == "math"):
                checked = value.args[0] if statement.target != value.args[0] else None
            if getattr(called, "__name__", called) in ("argsort", "argpartition"):
                yield from self._stable(value)
        if value.op == "build_set" or (value.op == "call" and self._called(value) is set):
            raise TypingError("Cannot keep Python's order in a set; use an array", self.loc)
        yield statement
        if checked is not None:
            yield from self._call(_defined, self.strict, place, statement.target, checked)

    def _stable(self, call: Any) -> Iterator[Any]:
        keywords = dict(call.kws)
        if "kind" not in keywords or getattr(self._definition(keywords["kind"]), "value", "") not in (
            "stable",
            "mergesort",
        ):
            raise TypingError('Cannot order ties as NumPy does; use argsort(kind="stable")', self.loc)
        call.kws = list((keywords | {"kind": (yield from self._variable(ir.Const("mergesort", self.loc)))}).items())

    def _called(self, call: Any) -> Any:
        """The function or, for a method, its name."""
        found = self._definition(call.func)
        if getattr(found, "op", None) == "getattr":
            owner = self._definition(found.value)
            return getattr(owner.value, found.attr, None) if isinstance(owner, ir.Global | ir.FreeVar) else found.attr
        return found.value if isinstance(found, ir.Global | ir.FreeVar) else None

    def _definition(self, variable: Any) -> Any:
        return guard(get_definition, self.function, variable)

    def _variable(self, value: Any) -> Any:
        variable = self.scope.redefine("$guard", self.loc)
        yield ir.Assign(value, variable, self.loc)
        return variable

    def _call(self, function: Any, *given: Any) -> Any:
        arguments = []
        for each in given:
            arguments.append(
                each if isinstance(each, ir.Var) else (yield from self._variable(ir.Const(each, self.loc)))
            )
        called = yield from self._variable(ir.Global("guard", function, self.loc))
        return (yield from self._variable(ir.Expr.call(called, arguments, (), self.loc)))


@register_pass(mutates_CFG=False, analysis_only=False)
class _AddGuards(FunctionPass):
    _name = "osasim_guards"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        function._definitions = build_definitions(function.blocks)
        rewriter = _Rewriter(function, state.strict)
        for label, block in function.blocks.items():
            opening = rewriter.opening() if label == min(function.blocks) else []
            block.body = opening + [each for statement in block.body for each in rewriter.rewrite(statement)]
        function._definitions = build_definitions(function.blocks)
        return True


class Guarded(InlinedOnly):
    """For a function whose arguments are NumPy's numbers, on which a division by zero gives infinity."""

    strict = False

    def define_pipelines(self) -> list[Any]:
        self.state.strict = self.strict
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_AddGuards, InlineClosureLikes)
        passes.finalize()
        return [passes]


class StrictlyGuarded(Guarded):
    strict = True
