"""The imperative form that host code, twins and kernels share, and its one printer.

Statements are data. Expressions are finished C++ text, in which every operator that could bind
too loosely already has its parentheses.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeAlias

WIDTH = 100
_INDIRECT = ("*", "&", "__restrict__")  # how the type of a pointer or a reference ends
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
# Strings, commas, parentheses, and the angle brackets that are not operators.
_NESTING = re.compile(rf"{_STRING.pattern}|, |[()]|(?<=\w)<|(?<![ -])>")
IDENTIFIER = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_OF_CLASS = re.compile(r"\b([A-Z]\w*)::\w+")


@dataclass(frozen=True, slots=True)
class Comment:
    text: str


@dataclass(frozen=True, slots=True)
class Let:
    """A constant without side effects, which is left out if nothing reads it."""

    type: str
    name: str
    value: str


@dataclass(frozen=True, slots=True)
class Declare:
    """A variable that always stays. `suffix` holds the extents of an array."""

    type: str
    name: str
    value: str = ""
    suffix: str = ""


@dataclass(frozen=True, slots=True)
class Assign:
    target: str
    value: str


@dataclass(frozen=True, slots=True)
class Do:
    """Any other one-line statement, without its semicolon."""

    text: str


@dataclass(frozen=True, slots=True)
class Block:
    """`head { body }tail`: a branch, a loop or a lambda. `else` joins the block before it."""

    head: str
    body: list[Statement]
    tail: str = ""
    unroll: bool = False


Statement: TypeAlias = Comment | Let | Declare | Assign | Do | Block


@dataclass(frozen=True, slots=True)
class Parameter:
    type: str
    name: str


@dataclass(frozen=True, slots=True)
class Definition:
    """A C++ function. `head` is all that stands before its name."""

    head: str
    name: str
    parameters: tuple[Parameter, ...]
    body: list[Statement]
    comments: tuple[str, ...] = ()


@dataclass(slots=True)
class Writer:
    """Appends statements to the innermost open block."""

    statements: list[Statement] = field(default_factory=list)

    def add(self, *statements: Statement) -> None:
        self.statements.extend(statements)

    def do(self, text: str) -> None:
        self.add(Do(text))

    @contextmanager
    def aside(self) -> Iterator[list[Statement]]:
        """Collects statements to be placed later."""
        outer, self.statements = self.statements, []
        yield self.statements
        self.statements = outer

    @contextmanager
    def block(self, head: str, tail: str = "", unroll: bool = False) -> Iterator[None]:
        with self.aside() as body:
            yield
        self.add(Block(head, body, tail, unroll))


def call(function: str, *arguments: str) -> str:
    return f"{function}({', '.join(map(bare, arguments))})"


def bare(expression: str) -> str:
    """`expression` without parentheses that enclose all of it."""
    if not expression.startswith("("):
        return expression
    depth = 0
    for at, character in enumerate(expression):
        depth += (character == "(") - (character == ")")
        if depth == 0:
            return expression[1:-1] if at == len(expression) - 1 else expression
    return expression


def identifiers(text: str) -> list[str]:
    """The names in a piece of code, without members or the words in its strings."""
    text = _STRING.sub("", text) if '"' in text else text
    return IDENTIFIER.findall(_OF_CLASS.sub(r"\1", text) if "::" in text else text)


def string_literal(text: str) -> str:
    """Any text as a C++ literal of its UTF-8 bytes. It is plain ASCII and holds no trigraph."""
    named = {"\n": "\\n", "\t": "\\t", '"': '\\"', "\\": "\\\\"}
    spelt = "".join(
        named.get(chr(byte), chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}")
        for byte in text.encode("utf-8", "surrogateescape")
    )
    return '"' + re.sub(r"(?<=\?)\?", r"\\?", spelt) + '"'


def comment_line(text: str) -> str:
    """Any text as one `//` line that can neither end early nor continue on the next."""
    plain = "".join(c if c.isprintable() else " " for c in text)
    return f"// {re.sub(r'[?]{2,}', '?', plain)}".rstrip("\\ ")


def print_definition(definition: Definition) -> str:
    read: set[str] = set()
    written: set[str] = set()
    body = _without_unread(definition.body, read, written)
    # To write through a pointer or a reference is to use it.
    indirect = (p.name for p in definition.parameters if p.type.endswith(_INDIRECT))
    read.update(written.intersection(indirect))
    parameters = [
        f"{'' if p.name in read else '[[maybe_unused]] '}{p.type} {p.name}"
        for p in definition.parameters
    ]
    lines = [comment_line(text) for text in definition.comments]
    *above, head = definition.head.split("\n")
    lines += above + _wrapped(f"{head} {definition.name}({', '.join(parameters)}) {{", "")
    return "\n".join([*lines, *_lines(body, "  "), "}"])


def print_declaration(definition: Definition) -> str:
    parameters = ", ".join(f"{p.type} {p.name}" for p in definition.parameters)
    return "\n".join(_wrapped(f"{definition.head} {definition.name}({parameters});", ""))


def lambda_head(parameters: Mapping[str, str], body: list[Statement]) -> str:
    """`parameters` gives the type of each name. Those that `body` does not read go unnamed."""
    used = names_used(body)
    listed = (f"{type_} {name}" if name in used else type_ for name, type_ in parameters.items())
    return f"[&]({', '.join(listed)})"


def names_used(statements: list[Statement]) -> set[str]:
    """The names that the statements mention, apart from those only in unread constants."""
    read: set[str] = set()
    _without_unread(statements, read, read)
    return read


def _without_unread(
    statements: list[Statement], read: set[str], written: set[str]
) -> list[Statement]:
    """Drops unread constants and marks unread variables, working back from the end."""
    kept: list[Statement] = []
    for statement in reversed(statements):
        match statement:
            case Let(_, name, value):
                if name not in read and name not in written:
                    continue
                read.update(identifiers(value))
            case Declare(type_, name, value, suffix):
                if name not in read:
                    statement = Declare(f"[[maybe_unused]] {type_}", name, value, suffix)
                read.update(identifiers(value))
            case Assign(target, value):
                base, *subscripts = identifiers(target)
                read.update(subscripts, identifiers(value))
                written.add(base)
            case Do(text):
                read.update(identifiers(text))
            case Block(head, body, tail, unroll):
                read.update(identifiers(f"{head} {tail}"))
                statement = Block(head, _without_unread(body, read, written), tail, unroll)
        kept.append(statement)
    return kept[::-1]


def _lines(statements: Iterable[Statement], indent: str) -> list[str]:
    lines: list[str] = []
    for statement in statements:
        if isinstance(statement, Comment):
            lines.append(indent + comment_line(statement.text))
        elif not isinstance(statement, Block):
            lines += _wrapped(_one_line(statement), indent)
        elif statement.head == "else" and not statement.body:
            continue
        else:
            head = statement.head
            if head.startswith("else"):
                head = f"{lines.pop().strip()} {head}"
            lines += [f"{indent}#pragma unroll"] * statement.unroll
            lines += _wrapped(f"{head} {{".lstrip(), indent)
            lines += _lines(statement.body, indent + "  ")
            lines += _wrapped(f"}}{statement.tail}", indent)
    return lines


def _one_line(statement: Let | Declare | Assign | Do) -> str:
    match statement:
        case Let(type_, name, value):
            return f"{'' if type_.endswith('*') else 'const '}{type_} {name} = {bare(value)};"
        case Declare(type_, name, value, suffix):
            return f"{type_} {name}{suffix}{f' = {bare(value)}' if value else ''};"
        case Assign(target, value):
            return f"{target} = {bare(value)};"
        case Do(text):
            return f"{text};"


def _wrapped(line: str, indent: str) -> list[str]:
    """Breaks a long line after commas, the least deeply nested that leave it well filled."""
    if len(indent) + len(line) <= WIDTH:
        return [indent + line]
    depth, commas = 0, []
    for token in _NESTING.finditer(line):
        depth += (token[0] in "(<") - (token[0] in ")>")
        if token[0] == ", ":
            commas.append((token.end(), depth))
    lines, start, margin, next_comma = [], 0, indent, 0
    while len(margin) + len(line) - start > WIDTH and next_comma < len(commas):
        room = max(WIDTH - len(margin), WIDTH // 2)
        last = max(bisect_right(commas, (start + room + 2,)) - 1, next_comma)
        options = [k for k in range(next_comma, last) if commas[k][0] > start + room // 3]
        best = min([*options, last], key=lambda k: (commas[k][1], -k))
        lines.append(margin + line[start : commas[best][0] - 1])
        start, margin, next_comma = commas[best][0], indent + "    ", best + 1
    return [*lines, margin + line[start:]]
