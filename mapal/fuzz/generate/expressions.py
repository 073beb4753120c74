"""Scalar expressions, and the paths that lead into arrays and records."""

from __future__ import annotations

from mapal.fuzz.generate.indices import guarded_index, index
from mapal.fuzz.generate.scope import Scope
from mapal.fuzz.inputs import edges, literal
from mapal.fuzz.types import Array, Record, Type, Variable, contains, leaves
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar

# In these, `a` and `b` are operands of the result's type, `d` is a divisor, `p` is a `bool`,
# and `x` and `y` share any type. `f` is any float, `n` any integer, `u` is unsigned and as wide as
# the result, `type` is the name of its type, and a hole named after a type has that type.
_COMMON = (
    (6, "({a} + {b})"),
    (4, "({a} - {b})"),
    (4, "({a} * {b})"),
    (2, "({a} * {b} + {c})"),
    (0.7, "min({a}, {b})"),
    (0.7, "max({a}, {b})"),
    (0.7, "select({p}, {a}, {b})"),
    (0.7, "(-({a} + {b}))"),
    (0.3, "({a} - {a})"),
    (0.5, "abs({a})"),
)
_FLOAT = (
    *_COMMON,
    (1.5, "({a} / {b})"),
    (1, "fma({a}, {b}, {c})"),
    (0.2, "({a} % {b})"),
    (0.5, "sqrt(abs({a}))"),
    *((0.2, f"{name}({{a}})") for name in ("sqrt", "floor", "ceil", "trunc", "round")),
    (0.4, "copysign({a}, {b})"),
    (0.2, "{type}_from_bits({u})"),
    (0.2, "{type}_from_bits(to_bits({a}) ^ 5)"),
    (0.1, "(uniform({u64}, {n} as u64) as {type})"),
)
_ELEMENTARY = (
    *((0.4, f"{name}({{a}})") for name in ("exp", "exp2", "sin", "cos", "tan", "tanh", "erf")),
    *((0.4, f"{name}(abs({{a}}))") for name in ("log", "log2", "rsqrt")),
    (0.4, "atan2({a}, {b})"),
    (0.2, "pow({a}, {b})"),
    (0.2, "pow(abs({a}), {b})"),
)
_HALF = ((4, "({x} as {type})"), (2, "({f} as {type})"), (1, "select({p}, {a}, {b})"))
_INTEGER = (
    *_COMMON,
    (3, "({a} ^ {b})"),
    (1.2, "({a} / {d})"),
    (1.2, "({a} % {d})"),
    *((0.7, f"({{a}} {operator} {{b}})") for operator in ("&", "|", "<<", ">>")),
    (0.4, "(!{a})"),
    *((0.4, f"({name}({{n}}) as {{type}})") for name in ("popcount", "leading_zeros")),
    (0.6, "(to_bits({f}) as {type})"),
    (0.1, "(philox(({u32}, 7), ({n} as u32, 1, {a} as u32, 0)).2 as {type})"),
)
_BOOL = (
    *((2, f"({{x}} {operator} {{y}})") for operator in ("<", "<=", ">", ">=")),
    *((0.7, f"({{x}} {operator} {{y}})") for operator in ("==", "!=")),
    (0.3, "({x} == {x})"),
    *((1, f"({{a}} {operator} {{b}})") for operator in ("&&", "||", "!=")),
    (1, "(!{a})"),
    (0.4, "is_nan({f} as f32)"),
)
_FLOATS = [scalar for scalar in Scalar if scalar.is_float]
INTEGERS = [scalar for scalar in Scalar if scalar.is_integer]
# Steps that keep some of every earlier value and do not commute, so that a wrong order shows.
_FLOAT_STEPS = ("({a} + {b})", "({a} - {b})", "({a} * 0.75 + {b})", "fma({a}, -0.5, {b})")
_INTEGER_STEPS = ("({a} * 3 + {b})", "({a} - {b})", "({a} + {b})", "(({a} * 5) ^ {b})")


def expression(scope: Scope, type_: Scalar, depth: int = 2) -> str:
    """Safe to use as an operand. Statements that it needs go into `scope`."""
    if depth == 0 or not scope.choose.chance(0.75):
        return _leaf(scope, type_)
    return _Operands(scope, type_, depth - 1).fill(scope.choose.weighted(_forms(scope, type_)))


def _forms(scope: Scope, type_: Scalar) -> tuple[tuple[float, str], ...]:
    if not type_.is_float:
        return _INTEGER if type_.is_integer else _BOOL
    if type_.is_half:
        return _HALF
    return _FLOAT + _ELEMENTARY if scope.draft.is_elementary and scope.passes < 20 else _FLOAT


class _Operands(dict[str, str]):
    """Writes each operand when a form first asks for it."""

    def __init__(self, scope: Scope, type_: Scalar, depth: int) -> None:
        super().__init__(type=str(type_))
        self._scope, self._type, self._depth = scope, type_, depth

    def fill(self, form: str) -> str:
        self._compared = some_number(self._scope) if "{x}" in form else self._type
        return form.format_map(self)

    def __missing__(self, hole: str) -> str:
        text = expression(self._scope, self._type_of(hole), self._depth)
        if hole == "d":
            is_risky = self._scope.draft.slips()
            forms = ("({} & 7)", "{}") if is_risky else ("({} | 1)", "max({}, 1)", "3", "16")
            text = self._scope.choose.one(forms).format(text)
        self[hole] = text
        return text

    def _type_of(self, hole: str) -> Scalar:
        match hole:
            case "a" | "b" | "c" | "d":
                return self._type
            case "x" | "y":
                return self._compared
            case "p":
                return Scalar.BOOL
            case "f" | "n":
                return self._scope.choose.one(_FLOATS if hole == "f" else INTEGERS)
        return Scalar(f"u{8 * self._type.bytes}" if hole == "u" else hole)


def some_number(scope: Scope) -> Scalar:
    scalar = scope.some_scalar()
    return Scalar.I32 if scalar is Scalar.BOOL else Scalar.F32 if scalar.is_half else scalar


def constant(scope: Scope, type_: Scalar) -> str:
    if scope.choose.chance(0.2) or type_ is Scalar.BOOL:
        return literal(type_, scope.choose.one(edges(type_)))
    ordinary = (0.0, 1.0, 0.1, -1.5, 2.0, 3.0, 0.7) if type_.is_float else (0, 1, 2, 3, 5, 8, 101)
    return literal(type_, scope.choose.one(ordinary))


def accumulate(scope: Scope, type_: Scalar, old: str, new: str) -> str:
    if type_ is Scalar.BOOL:
        return scope.choose.one(("({a} != {b})", "(!{a} || {b})")).format(a=old, b=new)
    if type_.is_half:
        wide = accumulate(scope, Scalar.F32, f"({old} as f32)", f"({new} as f32)")
        return convert(wide, Scalar.F32, type_)
    steps = _FLOAT_STEPS if type_.is_float else _INTEGER_STEPS
    return scope.choose.one((*steps, *steps, "max({a}, {b})")).format(a=old, b=new)


def convert(text: str, source: Scalar, target: Scalar) -> str:
    if source is target:
        return text
    if target is Scalar.BOOL:
        text = f"({text} as f32)" if source.is_half else text
        return f"({text} > 0.0)" if source.is_float else f"({text} % 3 == 0)"
    return f"({text} as {target})"


def _leaf(scope: Scope, type_: Scalar) -> str:
    choose, visible = scope.choose, scope.visible()
    if scope.has_inputs and (not visible or choose.chance(0.04)):
        return scope.add_input(type_).name
    if not visible or choose.chance(0.17):
        return constant(scope, type_)
    if choose.chance(0.03):
        table = f"[{', '.join(constant(scope, type_) for _ in range(3))}]"
        return path(scope, Variable(table, Array(type_, Poly.of(3))), type_)
    variable = choose.recent(visible)
    scalars = [scalar for scalar, _ in leaves(variable.type)]
    source = type_ if type_ in scalars and not choose.chance(0.3) else choose.one(scalars)
    return convert(read(scope, variable, source), source, type_)


def read(scope: Scope, variable: Variable, scalar: Scalar) -> str:
    """Some scalar within `variable`, now and then behind a guard on its index."""
    if not (isinstance(variable.type, Array) and scope.choose.chance(0.2)):
        return path(scope, variable, scalar)
    test, truth, at = guarded_index(scope, variable.type.extent, lambda: _any_integer(scope))
    inside = path(scope, Variable(f"{variable.name}[{at}]", variable.type.element), scalar)
    arms = (inside, constant(scope, scalar))[:: 1 if truth else -1]
    guard = f"{test} -> {{ -true-> {arms[0]}; -false-> {arms[1]}; }}"
    name = scope.declare(scalar, guard)
    scope.variables.pop()  # it should not crowd out what the block was given
    return name


def path(scope: Scope, variable: Variable, wanted: Type) -> str:
    """The indices and projections from `variable` to some part of it that has the type `wanted`."""
    text, type_ = variable.name, variable.type
    while type_ != wanted:
        if isinstance(type_, Array):
            text += f"[{index(scope, type_.extent, lambda: _any_integer(scope))}]"
            type_ = type_.element
        elif isinstance(type_, Record):
            fields = [k for k, field in enumerate(type_.fields) if contains(field, wanted)]
            field = scope.choose.one(fields)
            text, type_ = type_.project(text, field), type_.fields[field]
    return text


def _any_integer(scope: Scope) -> str:
    """An `i32` that needs no index itself."""
    scalars = [(v.name, v.type) for v in scope.visible() if isinstance(v.type, Scalar)]
    if not scalars:
        return scope.add_input(Scalar.I32).name if scope.has_inputs else "1i32"
    return convert(*scope.choose.recent(scalars), Scalar.I32)
