"""The statements that print split values in the shape that they have in the source."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from mapal.emit.code import Let, Writer, bare, call, string_literal
from mapal.emit.names import Names
from mapal.ir.forms import Form, Group, Leaf, Rows, leaf_ranks


def write_form(
    writer: Writer,
    names: Names,
    form: Form,
    leaves: Sequence[Sequence[str]],
    element: Callable[[int, str], str],
) -> None:
    """Appends the statements that print `form`.

    `leaves` has the extents of each leaf, outermost first. `element(leaf, offset)` is the scalar
    at a row-major offset in that leaf; the offset is `""` for a leaf of rank 0.
    """

    def write(parts: Iterator[Leaf | Rows | str], leaf: int, depth: int, offset: str) -> None:
        for part in _joined(parts):
            if isinstance(part, str):
                writer.do(_print_text(part))
            elif isinstance(part, Leaf):
                writer.do(call("print_scalar", element(leaf, offset)))
                leaf += 1
            else:
                write_rows(part, leaf, depth, offset)
                leaf += len(leaf_ranks(part))

    def write_rows(rows: Rows, leaf: int, depth: int, offset: str) -> None:
        extent, index = leaves[leaf][depth], names.fresh("ijk"[depth % 3])
        with writer.block(f"for (int64_t {index} = 0; {index} < {extent}; ++{index})"):
            writer.do(f"if ({index} > 0) {_print_text(', ')}")
            position = names.fresh("at") if offset else index
            if offset:
                writer.add(Let("int64_t", position, f"{offset} * {_factor(extent)} + {index}"))
            write(_parts(rows.element), leaf, depth + 1, position)

    write(_parts(form), 0, 0, "")


def _parts(form: Form | str) -> Iterator[Leaf | Rows | str]:
    """The text, leaves and rows at the top of `form`, with the brackets of rows as text."""
    if isinstance(form, Group):
        for part in form.parts:
            yield from _parts(part)
    elif isinstance(form, Rows):
        yield from ("[", form, "]")
    elif form:
        yield form


def _joined(parts: Iterator[Leaf | Rows | str]) -> Iterator[Leaf | Rows | str]:
    """The same parts, with neighbouring texts made one."""
    for is_text, run in groupby(parts, lambda part: isinstance(part, str)):
        if is_text:
            yield "".join(map(str, run))
        else:
            yield from run


def _factor(extent: str) -> str:
    return f"({bare(extent)})" if " " in extent else extent


def _print_text(text: str) -> str:
    return f"print_text({string_literal(text)})"
