"""The C interface of a unit: an opaque context, and one `extern "C"` function for each entry.

Callers link against these symbols and signatures, so they do not change between releases.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from textwrap import indent

from jinja2 import StrictUndefined, Template

from mapal.emit.code import (
    Definition,
    Do,
    Parameter,
    Writer,
    call,
    print_definition,
    string_literal,
)
from mapal.emit.exact import exactly, fits_64_bits
from mapal.emit.names import Names, exported_name
from mapal.ir.nodes import Span
from mapal.ir.poly import Poly, Symbol
from mapal.ir.program import Entry, Port, Program
from mapal.ir.types import Type

_CONTEXT = Template(
    """\
// Owns the scratch memory and the last error. One host thread may use it at a time.
struct {{ context }} : {{ unit }}::CallerContext<{{ unit }}::Context> {{ members }};

extern "C" int {{ context }}_create({{ context }}** context) {
  if (!context) return 2;
  *context = new (std::nothrow) {{ context }};
  return *context ? 0 : 102;
}

extern "C" void {{ context }}_destroy({{ context }}* context) { delete context; }

extern "C" const char* {{ context }}_error(const {{ context }}* context) {
  return context ? context->error : "error: the context is null";
}""",
    undefined=StrictUndefined,
)


@dataclass(frozen=True, slots=True)
class Signature:
    """How an entry point is spelt in C."""

    symbol: str
    sizes: Mapping[Symbol, str]
    values: tuple[Parameter, ...]  # the arguments that are not sizes, then the results


def signature_of(entry: Entry, module: str, names: Names) -> Signature:
    symbol = exported_name(module, entry.name)
    names.given.add(symbol)

    def parameter(port: Port, pattern: str) -> Parameter:
        return Parameter(pattern.format(port.type.scalar.c), names.fresh(port.name))

    sizes = {size: names.fresh(size.name) for size in entry.sizes}
    arguments = [
        parameter(port, "const {}*" if port.type.shape else "{}")
        for port in entry.arguments
        if not port.is_size
    ]
    results = [parameter(port, "{}*") for port in entry.results]
    return Signature(symbol, sizes, (*arguments, *results))


def interface_definitions(program: Program, module: str, runners: Mapping[str, str]) -> str:
    """The text that follows the unit's namespace. `runners` names each entry's host function."""
    checks = [_size_check(program, entry, module) for entry in program.entries if entry.sizes]
    members = indent("\n\n".join(map(print_definition, checks)), "  ")
    context = _CONTEXT.render(
        context=f"{module}_context",
        unit=f"mapal_{module}",
        members=f"{{\n{members}\n}}" if members else "{}",
    )
    functions = [_function(entry, module, runners[entry.name]) for entry in program.entries]
    return "\n\n".join([context, *map(print_definition, functions)])


def size_check_call(entry: Entry, module: str, signature: Signature) -> str:
    """The call that throws a refusal unless the sizes, and all made of them, are in range."""
    return call(f"{module}_context::check_{entry.name}", *signature.sizes.values())


def extent_expression(extent: Poly, module: str, signature: Signature) -> str:
    """A dimension that has passed the size check, as an `int64_t`."""
    exact = _exact_expression(extent, module, signature)
    return exact if fits_64_bits(extent) else call("int64_t", exact)


def synopsis(entry: Entry) -> str:
    """The entry point in Mapal's words, with one parameter or result for each field."""
    parameters = ", ".join(f"{port.name}: {port.type_text}" for port in entry.arguments)
    results = [f"{port.name}: {port.type}" for port in entry.results]
    return f"{entry.name}({parameters})" + (f" -> ({', '.join(results)})" if results else "")


def declaration_of(entry: Entry, module: str) -> Definition:
    signature = _exported_signature(entry, module)
    parameters = (
        Parameter(f"{module}_context*", "context"),
        Parameter("cudaStream_t", "stream"),
        *(Parameter("int64_t", name) for name in signature.sizes.values()),
        *signature.values,
    )
    return Definition("int", signature.symbol, parameters, [])


def _exported_signature(entry: Entry, module: str) -> Signature:
    names = Names()
    names.given.update(("context", "stream"))
    return signature_of(entry, module, names)


def _function(entry: Entry, module: str, runner: str) -> Definition:
    signature = _exported_signature(entry, module)
    unpinned = [name for size, name in signature.sizes.items() if size not in entry.pinned]
    types = [port.type.from_caller for port in entry.arguments if not port.is_size]
    types += [port.type for port in entry.results]
    values = [_inward(*pair, module) for pair in zip(types, signature.values, strict=True)]
    writer = Writer()
    head = f"return mapal_{module}::status_of_call(context, [&](mapal_{module}::Context& ctx)"
    with writer.block(head, ");"):
        if entry.sizes:
            writer.do(size_check_call(entry, module, signature))
        writer.do("ctx.begin(stream)")
        writer.do(call(f"mapal_{module}::{runner}", "ctx", *unpinned, *values))
    return replace(declaration_of(entry, module), head='extern "C" int', body=writer.statements)


def _inward(type_: Type, parameter: Parameter, module: str) -> str:
    """A parameter of the C function, as the unit's own code takes it."""
    scalar = type_.scalar
    element = f"mapal_{module}::{scalar.cxx}" if scalar.is_half else scalar.cxx
    own = re.sub(r"\w+(?=\*?$)", element, parameter.type)
    if own == parameter.type:
        return parameter.name
    return call(f"reinterpret_cast<{own}>" if own.endswith("*") else own, parameter.name)


def _size_check(program: Program, entry: Entry, module: str) -> Definition:
    signature = signature_of(entry, module, Names())
    parameters = tuple(Parameter("int64_t", name) for name in signature.sizes.values())
    checks = _checks(program, entry, module, signature)
    return Definition(
        "static void", f"check_{entry.name}", parameters, [Do(check) for check in checks]
    )


def _checks(program: Program, entry: Entry, module: str, signature: Signature) -> Iterator[str]:
    """The sizes come first, since the arithmetic of the other checks relies on their range."""
    for size, name in signature.sizes.items():
        subject = string_literal(f"error: the size `{size}` of `{entry.name}`")
        if size in entry.pinned:
            yield call(f"mapal_{module}::check_pinned_size", name, str(entry.pinned[size]), subject)
        else:
            yield call(f"mapal_{module}::check_dimension", name, subject)
    ports = (*entry.arguments, *entry.results)
    declared = program.functions[entry.function].span
    in_ports = {extent: declared for port in ports for extent in port.type.shape}
    sizes = set(map(Poly.of, entry.sizes))
    for dimension, span in (in_ports | dict(entry.dimensions)).items():
        if dimension.constant is None and dimension not in sizes:
            subject = string_literal(f"{_place(program, span)}error: the dimension `{dimension}`")
            value = _exact_expression(dimension, module, signature)
            yield call(f"mapal_{module}::check_dimension", value, subject)


def _place(program: Program, span: Span) -> str:
    return f"{program.path}:{span.line}:{span.column}: " if span.line else ""


def _exact_expression(dimension: Poly, module: str, signature: Signature) -> str:
    return exactly(dimension, signature.sizes.__getitem__, f"mapal_{module}::")
