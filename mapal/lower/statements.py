"""Lowers one function, statement by statement. Nothing is optimised, and every check is kept."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from mapal.check import typed, types
from mapal.check.numbers import is_integer_division
from mapal.ir import forms
from mapal.ir.builder import Builder
from mapal.ir.nodes import Region, Value
from mapal.ir.program import Function
from mapal.lower import arrays, paths
from mapal.lower.functions import Functions
from mapal.lower.loops import lower_loop
from mapal.lower.operands import form_of, leaves_of
from mapal.lower.paths import Ending, Leaves, Path
from mapal.lower.streams import Closure, Stream, Streams
from mapal.lower.usage import plan_usage

# How deep the rest of a block may sink into the arms of guards that jump. Past it, flags keep a
# long run of early returns flat.
MAX_SINKING_DEPTH = 16

_ON_ARRAYS: dict[type[typed.ArrayOperator], Callable[..., Leaves]] = {
    typed.Map: arrays.map_,
    typed.Fold: arrays.fold,
    typed.OutermostFold: arrays.fold,
    typed.Reduce: arrays.reduce,
    typed.Scan: arrays.scan,
    typed.Filter: arrays.filter_,
    typed.Scatter: arrays.scatter,
}


def lower_function(function: typed.Function, functions: Functions) -> Function:
    arguments = [_fresh(parameter.type) for parameter in function.parameters]
    root = Path(Builder(*(value for leaves in arguments for value in leaves), span=function.span))
    for parameter, leaves in zip(function.parameters, arguments, strict=True):
        root.write(parameter, leaves)
    results = _Lowering(function, functions).value(root, function.body, function.result)
    body = root.builder.finish(*results)
    return Function(str(function.instance), function.sizes, body, function.span)


def _fresh(type_: types.Type) -> Leaves:
    return tuple(Value(leaf) for _, leaf in types.leaves(type_))


class _Lowering:
    def __init__(self, function: typed.Function, functions: Functions) -> None:
        self._numbers = function.numbers
        self._usage = plan_usage(function.body)
        self._callees = functions.by_name
        self._streams = Streams(str(function.instance), function.sizes, functions)

    def value(self, root: Path, statements: typed.Block, result: types.Type | None) -> Leaves:
        """A function's body or an operator's block. Only an endless loop leaves no result."""
        self._block(root, statements)
        kinds = [leaf for _, leaf in types.leaves(result)] if result else []
        row = root.merge(lambda tip: tip.result_row(len(kinds)))
        return tuple(
            value or root.builder.blank(kind) for value, kind in zip(row, kinds, strict=True)
        )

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
                results = builder.call(self._callees[str(callee.settled())], sizes, arguments)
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
                checked = builder.check_index(index, arrays.extent(array))
                return arrays.element(builder, array, checked)
            case typed.Update():
                return _update(builder, statement, inputs)
            case typed.Select():
                return _select(builder, inputs[0][0], *inputs[1:])
            case typed.Time():
                return [builder.time()]
            case typed.Range() | typed.Repeat():
                assert isinstance(type_, types.Array)
                return builder.map(type_.length, _generator(builder, statement, inputs))
            case typed.Sort(gives_positions=gives_positions):
                return [builder.sort(inputs[0][0], gives_positions)]
            case typed.Mma():
                return [builder.mma(*inputs[0], *inputs[1])]
            case typed.Overwrite():
                dest, indices, values = inputs
                return arrays.scatter(builder, dest, indices, values)
            case typed.ArrayOperator():
                return self._operator(path, statement, inputs)
        assert isinstance(statement, typed.Assign)
        return inputs[0]

    def _operator(self, path: Path, statement: typed.ArrayOperator, inputs: list[Leaves]) -> Leaves:
        builder, streams = path.builder, self._streams
        block = partial(self._apply, statement.body, path)
        match statement, [operand.type for operand in statement.operands]:
            case typed.StreamMap(target=typed.Variable(types.Stream() as mapped)), _:
                assert mapped.source is not None
                source = Stream(mapped.source, inputs[0])
                return streams.map(builder, source, mapped, self._closure(path, statement.body))
            case typed.Reduce(), [_, types.Stream() as kind]:
                closure = self._closure(path, statement.body)
                return streams.reduce(builder, inputs[0], Stream(kind, inputs[1]), closure)
            case typed.OutermostFold(), [state, types.Stream() as kind] if not types.rank(state):
                closure = self._closure(path, statement.body)
                return streams.fold(builder, inputs[0], Stream(kind, inputs[1]), closure)
            case typed.Fold(), [_, types.Stream() as kind]:
                return streams.loop(builder, inputs[0], Stream(kind, inputs[1]), block)
        return _ON_ARRAYS[type(statement)](builder, *inputs, block)

    def _apply(self, body: typed.Body, outer: Path, builder: Builder, *arguments: Leaves) -> Leaves:
        """Lowers a block into `builder`, among the variables of `outer`."""
        root, span = Path(builder, outer, outer.depth + 1), builder.span
        for parameter, leaves in zip(body.parameters, arguments, strict=True):
            root.write(parameter, leaves)
        value = self.value(root, body.statements, body.result)
        builder.span = span
        return value

    def _closure(self, path: Path, body: typed.Body) -> Closure:
        captures = body.captures()

        def given(captured: Leaves) -> arrays.Block:
            outer = Path(Builder())
            outer.scatter(captures, list(captured))
            return partial(self._apply, body, outer)

        return Closure(tuple(leaf for name in captures for leaf in path.read(name)), given)


def _generator(outer: Builder, statement: typed.Statement, inputs: list[Leaves]) -> Region:
    """Element `i` of a range, or of an array of copies."""
    if isinstance(statement, typed.Repeat):
        return arrays.at_each(outer, lambda _inner, _i: inputs[0])
    return arrays.at_each(
        outer, lambda inner, i: (inner.prim("add", *inputs[0], i) if inputs else i,)
    )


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
