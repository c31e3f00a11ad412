"""The loop of `steps.py` with the steps' code linked into it, for a few lanes.

There a call costs as much as its work, and so does handing a number from one step to the next through memory.
The compiler can keep it in a register only if it knows which arrays are the same, and that the others lie apart.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numba
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.lib.array_utils import byte_bounds

from osasim.compiling import Kernel
from osasim.compiling.internals import call_inlined, call_unaliased
from osasim.compiling.layouts import WORD, Row, word_at

Source = tuple[int, int]
"""The number of an argument, and the place of a word in its row."""
Sources = tuple[tuple[Source | None, ...] | None, ...]
"""For each word of each argument: if it is the address of an array that lies apart, where that address first stands."""


def sources_of(rows: Sequence[Row | None]) -> Sources:
    """An argument without a row is left as it is."""
    spans = {
        (number, place): byte_bounds(array)
        for number, row in enumerate(rows)
        for place, array in (row.arrays.items() if row else ())
        if array.size
    }
    firsts: dict[tuple[int, int], Source] = {}
    for source, span in spans.items():
        if not any(other != span and other[0] < span[1] and span[0] < other[1] for other in spans.values()):
            firsts.setdefault(span, source)
    return tuple(
        tuple(firsts.get(spans.get((number, place), (0, 0))) for place in range(len(row.words))) if row else None
        for number, row in enumerate(rows)
    )


@cache
def fused(steps: tuple[tuple[Any, tuple[int, ...]], ...], sources: Sources) -> Kernel:
    """Each step comes with the numbers of its arguments, whose addresses are in the table."""
    apart = sorted({source for words in sources for source in words or () if source})

    def emit(context: Any, builder: Any, arrays: list[Any], table: Any, first: Any, last: Any) -> None:
        def copied(number: int) -> Any:
            if (words := sources[number]) is None:
                return _word(builder, table, number)
            own = _word(builder, table, number)
            return _on_stack(
                builder,
                [
                    builder.ptrtoint(arrays[apart.index(source)], WORD) if source else _word(builder, own, place)
                    for place, source in enumerate(words)
                ],
            )

        arguments = [copied(number) for number in range(len(sources))]
        calls = [(dispatcher, _on_stack(builder, [arguments[each] for each in own])) for dispatcher, own in steps]
        with cgutils.for_range(builder, last, first) as loop:
            for dispatcher, addresses in calls:
                call_inlined(context, builder, dispatcher, [addresses, loop.index])

    def play_rows(typing_context: Any, table: Any, first: Any, last: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            addresses = [_word(builder, _word(builder, values[0], number), place) for number, place in apart]
            arrays = [builder.inttoptr(address, cgutils.voidptr_t) for address in addresses]
            call_unaliased(context, builder, lambda *given: emit(context, *given), arrays, values)
            return context.get_dummy_value()

        return numba.none(*[numba.int64] * 3), generate

    play_rows.__name__ += str(([(dispatcher.py_func.__qualname__, own) for dispatcher, own in steps], sources))
    all_rows = intrinsic(play_rows)

    def play(table: int, steps: int, first: int, last: int) -> None:
        all_rows(table, first, last)

    return Kernel(play)


def _word(builder: Any, address: Any, place: int) -> Any:
    return word_at(builder, builder.inttoptr(address, WORD.as_pointer()), place)


def _on_stack(builder: Any, words: list[Any]) -> Any:
    """The address of a copy, which the compiler can see through."""
    copy = cgutils.alloca_once(builder, WORD, max(len(words), 1))
    for place, word in enumerate(words):
        builder.store(word, builder.gep(copy, [WORD(place)]))
    return builder.ptrtoint(copy, WORD)
