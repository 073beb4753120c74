"""Lowers one function, statement by statement. Nothing is optimised, and every check is kept."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mapal.check import typed, types
from mapal.check.numbers import is_integer_division
from mapal.ir import forms
from mapal.ir.builder import Builder
from mapal.ir.nodes import Region, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function
from mapal.ir.types import I32
from mapal.lower import paths
from mapal.lower.loops import lower_loop
from mapal.lower.operands import form_of, leaves_of
from mapal.lower.paths import Ending, Leaves, Path
from mapal.lower.usage import plan_usage

# How deep the rest of a block may sink into the arms of guards that jump. Past it, flags keep a
# long run of early returns flat.
MAX_SINKING_DEPTH = 16


def lower_function(
    function: typed.Function, callees: Mapping[typed.Instance, Function]
) -> Function:
    arguments = [_fresh(parameter.type) for parameter in function.parameters]
    root = Path(Builder(*(value for leaves in arguments for value in leaves), span=function.span))
    for parameter, leaves in zip(function.parameters, arguments, strict=True):
        root.write(parameter, leaves)
    body = _Lowering(function, callees).region(root, function.body, function.result)
    return Function(str(function.instance), function.sizes, body, function.span)


def _fresh(type_: types.Type) -> Leaves:
    return tuple(Value(leaf) for _, leaf in types.leaves(type_))


def _extent(array: Leaves) -> Poly:
    return array[0].type.shape[0]


class _Lowering:
    def __init__(
        self, function: typed.Function, callees: Mapping[typed.Instance, Function]
    ) -> None:
        self._numbers = function.numbers
        self._usage = plan_usage(function.body)
        self._callees = callees

    def region(self, root: Path, statements: typed.Block, result: types.Type | None) -> Region:
        """A function's body or an operator's block. Only an endless loop leaves no result."""
        self._block(root, statements)
        kinds = [leaf for _, leaf in types.leaves(result)] if result else []
        row = root.merge(lambda tip: tip.result_row(len(kinds)))
        results = (
            value or root.builder.blank(kind) for value, kind in zip(row, kinds, strict=True)
        )
        return root.builder.finish(*results)

    def _block(self, root: Path, statements: typed.Block) -> None:
        """A fork that the last statement makes stays open, for the caller to close."""
        path = root
        for statement in statements:
            self._statement(path, statement)
            if path.fork and statement is not statements[-1]:
                path = self._resume(root, path, statement)

    def _resume(self, root: Path, forked: Path, statement: typed.Statement) -> Path:
        """The one path on which the block goes on after `statement`."""

        def falling(path: Path) -> list[Path]:
            return [tip for tip in path.tips() if tip.ending is Ending.FALLS_THROUGH]

        tips = falling(forked)
        if len(tips) == 1 and tips[0].depth <= MAX_SINKING_DEPTH:
            return tips[0]
        jumps = len(tips) < len(forked.tips())
        joined = root if jumps and forked.depth >= MAX_SINKING_DEPTH else forked
        paths.join(joined, lambda variable: self._usage.outlives(variable, statement))
        return falling(joined)[0]

    def _statement(self, path: Path, statement: typed.Statement) -> None:
        builder = path.builder
        builder.span = statement.span
        inputs = [leaves_of(path, operand, self._numbers) for operand in statement.operands]
        match statement:
            case typed.Guard(labels=labels, blocks=blocks):
                for arm, block in zip(path.split(inputs[0][0], labels), blocks, strict=True):
                    self._block(arm, block)
            case typed.Loop():
                lower_loop(path, statement, self._usage, self._block)
            case typed.NextPass():
                path.ending = Ending.NEXT_PASS
            case typed.Return():
                path.ending, path.result = Ending.RETURNS, inputs[0] if inputs else ()
            case typed.Print(operands=[operand], ending=ending):
                form = form_of(operand.type)
                builder.print(forms.Group((form, ending)) if ending else form, *inputs[0])
            case typed.Call(callee=callee, sizes=sizes, target=target):
                arguments = [value for leaves in inputs for value in leaves]
                results = builder.call(self._callees[callee.settled()], sizes, arguments)
                if target:
                    path.write(target, results)
            case typed.Statement(target=typed.Variable() as target):
                path.write(target, self._value(path, statement, target.type, inputs))

    def _value(
        self, path: Path, statement: typed.Statement, type_: types.Type, inputs: list[Leaves]
    ) -> Sequence[Value]:
        builder = path.builder
        match statement:
            case typed.Prim(op=op):
                operands = [value for (value,) in inputs]
                if is_integer_division(statement):
                    operands[1] = builder.check_divisor(operands[1])
                return [builder.prim(op, *operands, to=types.final_scalar(type_))]
            case typed.Index():
                array, (index,) = inputs
                return _element(builder, array, builder.check_index(index, _extent(array)))
            case typed.Update():
                return _update(builder, statement, inputs)
            case typed.Select():
                return _select(builder, inputs[0][0], *inputs[1:])
            case typed.Time():
                return [builder.time()]
            case typed.Range() | typed.Repeat():
                assert isinstance(type_, types.Array)
                return builder.map(type_.length, _generator(builder, statement, inputs))
            case typed.ArrayOperator():
                return self._array_operator(path, statement, inputs)
        assert isinstance(statement, typed.Assign)
        return inputs[0]

    def _array_operator(
        self, path: Path, statement: typed.ArrayOperator, inputs: list[Leaves]
    ) -> Leaves:
        builder, array, index = path.builder, inputs[-1], Value(I32)
        (block,), kind = statement.blocks, statement.parameters[0].type

        def body(params: Leaves, carried: list[Leaves], result: types.Type) -> Region:
            inner = path.nested(*params)
            given = (
                [*carried, _element(inner.builder, array, index)] if index in params else carried
            )
            for parameter, leaves in zip(statement.parameters, given, strict=True):
                inner.write(parameter, leaves)
            return self.region(inner, block, result)

        if isinstance(statement, typed.Map):
            assert statement.target and isinstance(statement.target.type, types.Array)
            return builder.map(_extent(array), body((index,), [], statement.target.type.element))
        left = _fresh(kind)
        if isinstance(statement, typed.Fold):
            return builder.fold(_extent(array), inputs[0], body((index, *left), [left], kind))
        right, reader = _fresh(kind), Builder(index, span=statement.span)
        element = reader.finish(*_element(reader, array, index))
        combine = body((*left, *right), [left, right], kind)
        return builder.reduce(_extent(array), inputs[0], element, combine)


def _element(builder: Builder, array: Leaves, index: Value) -> Leaves:
    return tuple(builder.index(leaf, index) for leaf in array)


def _generator(outer: Builder, statement: typed.Statement, inputs: list[Leaves]) -> Region:
    """Element `i` of a range, or of an array of copies."""
    index = Value(I32)
    builder = Builder(index, span=outer.span)
    if isinstance(statement, typed.Repeat):
        return builder.finish(*inputs[0])
    return builder.finish(builder.prim("add", inputs[0][0], index) if inputs else index)


def _update(builder: Builder, statement: typed.Update, inputs: list[Leaves]) -> list[Value]:
    whole, *indices, part = inputs
    checked = []
    shape = whole[statement.start].type.shape
    for (index,), extent, span in zip(indices, shape, statement.brackets, strict=False):
        builder.span = span
        checked.append(builder.check_index(index, extent))
    updated = list(whole)
    for at, value in zip(statement.changed, part, strict=True):
        updated[at] = builder.update(whole[at], checked, value) if checked else value
    return updated


def _select(builder: Builder, condition: Value, chosen: Leaves, other: Leaves) -> list[Value]:
    def choose(a: Value, b: Value) -> Value:
        if not a.is_array:
            return builder.prim("select", condition, a, b)
        return builder.switch(condition, (1,), [Builder().finish(a), Builder().finish(b)])[0]

    return list(map(choose, chosen, other))
