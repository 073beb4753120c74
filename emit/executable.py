"""The `main` of a standalone executable, which calls an entry point through the C interface."""

from __future__ import annotations

from mapal.emit.code import (
    Declare,
    Definition,
    Let,
    Parameter,
    Writer,
    call,
    print_definition,
    string_literal,
)
from mapal.emit.interface import (
    extent_expression,
    signature_of,
    size_check_call,
    synopsis,
)
from mapal.emit.names import Names
from mapal.emit.options import Options
from mapal.emit.printing import write_form
from mapal.ir.forms import Group
from mapal.ir.poly import Poly, Symbol
from mapal.ir.program import Entry, Port, Program

_LOCALS = ("argc", "argv", "context", "command", "run")


def main_definition(program: Program, options: Options) -> str:
    """The text that follows the C interface."""
    writer, module = Writer(), options.module
    writer.do(f"using namespace mapal_{module}")
    writer.add(Declare(f"::{module}_context", "context"))
    with writer.block("return exit_status_of([&]", ");"):
        match program.entries:
            case (Entry(name="main", arguments=(), results=()),):
                with writer.block("if (asks_for_main(argc, argv))"):
                    _write_checked_call(writer, f"{module}_main", [], options.timed_calls)
            case entries:
                _write_dispatch(writer, entries, options)
    parameters = (Parameter("int", "argc"), Parameter("char**", "argv"))
    return print_definition(Definition("int", "main", parameters, writer.statements))


def _write_dispatch(writer: Writer, entries: tuple[Entry, ...], options: Options) -> None:
    synopses = _braced(*(string_literal(synopsis(entry)) for entry in entries))
    writer.do(f"const CommandLine command(argc, argv, {synopses})")
    for entry in entries:
        with writer.block(f"if (command.entry == {string_literal(entry.name)})"):
            _EntryWriter(writer, entry, options).write()


class _EntryWriter:
    """Writes the steps from the command line's words to one entry point's results."""

    def __init__(self, writer: Writer, entry: Entry, options: Options) -> None:
        self._writer = writer
        self._entry = entry
        self._module, self._timed_calls = options.module, options.timed_calls
        self._names = Names()
        self._names.given.update(_LOCALS)
        self._signature = signature_of(entry, options.module, self._names)

    def write(self) -> None:
        entry, writer = self._entry, self._writer
        table = [
            _braced(string_literal(port.name), string_literal(port.type_text))
            for port in entry.arguments
        ]
        writer.do(f"Invocation run(command, {_braced(*table)}, {len(entry.results)})")
        self._write_sizes()
        self._write_call()
        writer.do("run.fetch_results()")
        if entry.form is not None:
            writer.do("if (run.save_results()) return")
            leaves = [self._extents(port) for port in entry.results]
            write_form(writer, self._names, Group((entry.form, "\n")), leaves, self._element)

    def _write_sizes(self) -> None:
        for size, name in self._signature.sizes.items():
            self._writer.add(Let("int64_t", name, self._size_value(size)))
        if self._entry.sizes:
            self._writer.do(size_check_call(self._entry, self._module, self._signature))
        for number, port in enumerate(self._entry.arguments):
            if port.type.shape:
                self._writer.do(f"run.expect_shape({number}, {_braced(*self._extents(port))})")

    def _size_value(self, size: Symbol) -> str:
        clues = []
        for number, port in enumerate(self._entry.arguments):
            if port.is_size and port.name == size.name:
                return f"run.scalar_argument<int64_t>({number})"
            for axis, extent in enumerate(port.type.shape):
                if (offset := (extent - Poly.of(size)).constant) is not None:
                    clues.append(_braced(str(number), str(axis), str(offset)))
        if size in self._entry.pinned:
            return str(self._entry.pinned[size])
        return f"run.infer_size({_braced(*clues)})"

    def _write_call(self) -> None:
        values = [
            f"run.{'array' if port.type.shape else 'scalar'}_argument"
            f"<{port.type.scalar.c}>({number})"
            for number, port in enumerate(self._entry.arguments)
            if not port.is_size
        ]
        values += [
            call(
                f"run.result_buffer<{port.type.scalar.c}>",
                string_literal(port.name),
                string_literal(str(port.type.scalar)),
                _braced(*self._extents(port)),
            )
            for port in self._entry.results
        ]
        signature = self._signature
        for parameter, value in zip(signature.values, values, strict=True):
            self._writer.add(Let(parameter.type, parameter.name, value))
        arguments = [*signature.sizes.values(), *(value.name for value in signature.values)]
        _write_checked_call(self._writer, signature.symbol, arguments, self._timed_calls)

    def _extents(self, port: Port) -> list[str]:
        return [
            extent_expression(extent, self._module, self._signature) for extent in port.type.shape
        ]

    def _element(self, result: int, offset: str) -> str:
        function = f"run.result_element<{self._entry.results[result].type.scalar.cxx}>"
        return call(function, str(result), offset or "0")


def _write_checked_call(writer: Writer, symbol: str, arguments: list[str], timed: int) -> None:
    checked = call(
        "check_call_status", "context", call(f"::{symbol}", "&context", "nullptr", *arguments)
    )
    if not timed:
        writer.do(checked)
        return
    with writer.block(f"time_calls(context.state.timeline, {timed}, [&]", ");"):
        writer.do(checked)


def _braced(*items: str) -> str:
    return f"{{{', '.join(items)}}}"
