"""Translates source text and runs its raw IR on the oracle."""

import pytest

from mapal import oracle
from mapal.diagnostics import CompileError
from mapal.frontend import translate
from mapal.ir.verify import verify
from mapal.source import Source
from mapal.stack import on_deep_stack


def main(body):
    return f"fn main() {{\n{body}\n}}\n"


def translation(text, **defines):
    translated = on_deep_stack(lambda: translate(Source("test.mapal", text), defines))
    on_deep_stack(lambda: verify(translated.program))
    return translated


def program(text, **defines):
    return translation(text, **defines).program


def nodes_of(text, kind, function="main"):
    return [n for n in program(text).functions[function].body.walk() if isinstance(n, kind)]


def output(text, **defines):
    """What `main` prints, as a list of lines."""
    ir, printed = program(text, **defines), []
    entry = next(entry for entry in ir.entries if entry.name == "main")
    outcome = on_deep_stack(lambda: oracle.run(ir, entry, {}, [], printed.append, fuel=100_000))
    assert isinstance(outcome, oracle.Finished), outcome
    return "".join(printed).splitlines()


def error(text, **defines):
    with pytest.raises(CompileError) as caught:
        translation(text, **defines)
    return caught.value
