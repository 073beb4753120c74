"""Random nests of guards, loops and jumps print what the same nests do in Python."""

import random

import pytest

from mapal.lower import statements
from tests.frontend.programs import output

VARIABLES = ("a", "b", "c")


class Twins:
    """Writes one function in both languages. `fuel` ends every loop."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = 0

    def value(self, names):
        return f"({' + '.join(self.random.choices(names, k=2))} + {self.random.randrange(9)}) % 11"

    def block(self, names, depth, in_loop):
        mapal, python, names = [], ["pass"], list(names)
        for _ in range(self.random.randrange(5 if depth else 3)):
            text, lines = self.statement(names, depth, in_loop)
            mapal.append(text)
            python += lines
        return " ".join(mapal), [f"  {line}" for line in python]

    def statement(self, names, depth, in_loop):
        value, target = self.value(names), self.random.choice(VARIABLES)
        kinds = ["assign", "declare", "update", "print", "return"] + ["continue"] * in_loop
        self.names += 1
        fresh = f"v{self.names}"
        match self.random.choice(kinds + ["guard", "guard", "guard", "loop"] * depth):
            case "assign":
                return f"{value} -> {target};", [f"{target} = {value}"]
            case "declare":
                names.append(fresh)
                return f"{fresh} <- {value};", [f"{fresh} = {value}"]
            case "update":
                return f"xs[{target} % 2] <- {value};", [f"xs[{target} % 2] = {value}"]
            case "print":
                return f"println({value});", [f"out.append({value})"]
            case "return":
                return f"({value}, xs) -> ret;", [f"return {value}, xs"]
            case "continue":
                return "() -> loop;", ["continue"]
            case "guard":
                arms = [
                    self.block(names, depth - 1, in_loop) for _ in range(self.random.choice([2, 3]))
                ]
                labels = [*range(len(arms) - 1), "_"]
                text = " ".join(
                    f"-{k}-> {{ {arm} }}" for k, (arm, _) in zip(labels, arms, strict=True)
                )
                cases = [
                    f"  {line}"
                    for label, (_, lines) in zip(labels, arms, strict=True)
                    for line in (f"case {label}:", *lines)
                ]
                return f"{value} % 3 -> {{ {text} }};", [f"match {value} % 3:", *cases]
        text, lines = self.block(names, depth - 1, in_loop=True)
        test, leaving = f"{self.value(names)} < 7", self.random.choice([target, value])
        names.append(fresh)
        return (
            f"loop {{ fuel - 1 -> fuel; fuel < 0 -> {{ -true-> (-1, xs) -> ret; -false-> {{}} }} "
            f"{text} {test} -> {{ -true-> -> loop; -false-> {leaving} -> {fresh}; }} }}",
            [
                "while True:",
                "  fuel -= 1",
                "  if fuel < 0: return -1, xs",
                *lines,
                f"  if not {test}: {fresh} = {leaving}; break",
            ],
        )


@pytest.mark.parametrize("sinking_depth", [0, 2, statements.MAX_SINKING_DEPTH])
@pytest.mark.parametrize("seed", range(40))
def test_same_as_python(seed, sinking_depth, monkeypatch):
    monkeypatch.setattr(statements, "MAX_SINKING_DEPTH", sinking_depth)
    text, lines = Twins(seed).block(VARIABLES, depth=3, in_loop=False)
    arguments = [(k, k * k % 7, 5 * k % 11) for k in range(8)]
    mapal = f"""
        fn f(mut a: i32, mut b: i32, mut c: i32) -> (i32, [i32; 2]) {{
            mut fuel <- 12;
            mut xs <- [0, 0];
            {text}
            (a + b + c, xs)
        }}
        fn main() {{ {" ".join(f"println(f{given});" for given in arguments)} }}"""
    python = ["def f(a, b, c):", "  fuel, xs = 12, [0, 0]", *lines, "  return a + b + c, xs"]
    scope = {"out": []}
    exec("\n".join(python), scope)
    for given in arguments:
        scope["out"].append(scope["f"](*given))
    assert output(mapal) == list(map(str, scope["out"]))
