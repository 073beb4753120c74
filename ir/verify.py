"""Checks that a program is well scoped, well typed and free of recursion and misplaced effects."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import networkx as nx

from mapal.ir import nodes
from mapal.ir.forms import leaf_ranks
from mapal.ir.nodes import Constant, Node, Region, Value
from mapal.ir.poly import Poly
from mapal.ir.printer import print_function
from mapal.ir.program import Entry, Function, Program
from mapal.ir.scalar_ops import find
from mapal.ir.types import BOOL, F64, I32, Scalar, Type


class InvalidProgram(Exception):
    """The IR breaks a rule. This is a fault in whatever built it, never in a user's source."""


def verify(program: Program) -> None:
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(program.functions)
    for name, function in program.functions.items():
        graph.add_edges_from((name, callee) for callee in function.callees())
    named = [*graph, *(entry.function for entry in program.entries)]
    if missing := [name for name in named if name not in program.functions]:
        raise InvalidProgram(f"there is no function `{missing[0]}`")
    if not nx.is_directed_acyclic_graph(graph):
        raise InvalidProgram(f"`{nx.find_cycle(graph)[0][0]}` is recursive")
    effectful: set[str] = set()
    for name in reversed(list(nx.topological_sort(graph))):
        _Verifier(program, program.functions[name], effectful).run()
    for entry in program.entries:
        _verify_entry(entry, program.functions[entry.function])


def _types(values: Iterable[Value]) -> list[Type]:
    return [value.type for value in values]


def _verify_entry(entry: Entry, function: Function) -> None:
    pinned = {size: Poly.of(value) for size, value in entry.pinned.items()}
    signature = (
        tuple(size for size in entry.sizes if size not in pinned),
        [port.type.substitute(pinned).from_caller for port in entry.arguments if not port.is_size],
        [port.type.substitute(pinned) for port in entry.results],
    )
    params = [param.type.from_caller for param in function.body.params]
    if signature != (function.sizes, params, _types(function.body.results)):
        raise InvalidProgram(f"the entry point `{entry.name}` does not match its function")


class _Verifier:
    def __init__(self, program: Program, function: Function, effectful: set[str]) -> None:
        self._program = program
        self._function = function
        self._effectful = effectful
        self._defined: set[Value] = set()
        self._visible: set[Value] = set()
        self._node: Node | None = None

    def run(self) -> None:
        self._region(self._function.body, pure=False)

    def _require(self, condition: bool, rule: str) -> None:
        if not condition:
            raise InvalidProgram(f"{rule}\n{print_function(self._function, self._node)}")

    def _define(self, values: Sequence[Value]) -> None:
        for value in values:
            fresh = value not in self._defined and not isinstance(value, Constant)
            self._require(fresh, "a value is defined twice")
            self._known_sizes(value.type.shape)
            self._defined.add(value)
            self._visible.add(value)

    def _use(self, values: Sequence[Value]) -> None:
        in_scope = all(isinstance(value, Constant) or value in self._visible for value in values)
        self._require(in_scope, "a value is used outside its scope")

    def _known_sizes(self, sizes: Sequence[Poly]) -> None:
        known = all(symbol in self._function.sizes for size in sizes for symbol in size.symbols)
        self._require(known, "a size is not a parameter of the function")

    def _region(self, region: Region, pure: bool) -> None:
        self._define(region.params)
        for node in region.nodes:
            for inner in node.regions:
                self._region(inner, pure or isinstance(node, nodes.Map | nodes.Combining))
            self._node = node
            self._use(node.inputs)
            self._known_sizes(node.sizes)
            if isinstance(node, nodes.Print | nodes.Time) or (
                isinstance(node, nodes.Call) and node.callee in self._effectful
            ):
                self._require(not pure, "the body of a map or reduce has an effect")
                self._effectful.add(self._function.name)
            self._require(_types(node.results) == self._result_types(node), "wrong result types")
            self._define(node.results)
        self._use(region.results)
        self._visible.difference_update(region.params, *(node.results for node in region.nodes))

    def _signature(self, region: Region, params: list[Type], results: list[Type]) -> None:
        self._require(_types(region.params) == params, "a body takes the wrong types")
        self._require(_types(region.results) == results, "a body gives the wrong types")

    def _element(self, array: Value, indices: Sequence[Value]) -> Type:
        self._require(0 < len(indices) <= len(array.type.shape), "wrong number of indices")
        self._require(all(index.type == I32 for index in indices), "an index is not an `i32`")
        return array.type.indexed(len(indices))

    def _result_types(self, node: Node) -> list[Type]:
        inputs = _types(node.inputs)
        match node:
            case nodes.Prim():
                scalars = [type_.scalar for type_ in inputs]
                op = None if any(type_.shape for type_ in inputs) else find(node.op, scalars)
                self._require(op is not None, f"`{node.op}` does not take these types")
                if op is None or node.op == "cast":
                    return [Type(node.result.type.scalar)]
                return [Type(op.result_of(scalars))]
            case nodes.Size():
                return [I32]
            case nodes.CheckIndex() | nodes.CheckDivisor():
                integer = [(type_.scalar.is_integer, type_.shape) for type_ in inputs]
                self._require(integer == [(True, ())], "a check takes one integer")
                return [I32] if isinstance(node, nodes.CheckIndex) else inputs
            case nodes.Table():
                scalar = node.result.type.scalar
                self._require(node.data.dtype == scalar.dtype, "the data has another type")
                return [Type(scalar, tuple(map(Poly.of, node.data.shape)))]
            case nodes.Pack():
                self._require(len(set(inputs)) == 1, "the elements differ in type")
                return [inputs[0].repeated(Poly.of(len(inputs)))]
            case nodes.Blank() | nodes.Copy():
                self._require(node.result.is_array, "the result is not an array")
                return inputs or [node.result.type]
            case nodes.Index():
                return [self._element(node.array, node.indices)]
            case nodes.Update():
                fits = self._element(node.array, node.indices) == node.value.type
                self._require(fits, "the new element has the wrong type")
                return [node.array.type]
            case nodes.Map():
                self._signature(node.body, [I32], _types(node.body.results))
                return [value.type.repeated(node.extent) for value in node.body.results]
            case nodes.Fold():
                self._signature(node.body, [I32, *inputs], inputs)
                return inputs
            case nodes.Reduce():
                self._signature(node.element, [I32], inputs)
                self._signature(node.combine, inputs + inputs, inputs)
                return inputs
            case nodes.Scan():
                elements = _types(node.element.results)
                self._signature(node.element, [I32], elements)
                self._signature(node.combine, elements + elements, elements)
                return [type_.repeated(node.extent) for type_ in elements]
            case nodes.Filter():
                elements = _types(node.element.results[1:])
                self._signature(node.element, [I32], [BOOL, *elements])
                return [I32, *(type_.repeated(node.extent) for type_ in elements)]
            case nodes.Scatter():
                lengths = {type_.shape[:1] for type_ in inputs}
                self._require(len(lengths) <= 1 and () not in lengths, "wrong arrays to scatter to")
                elements = [type_.indexed() for type_ in inputs]
                self._signature(node.element, [I32], [I32, *elements])
                for combine in node.regions[1:]:
                    self._signature(combine, elements + elements, elements)
                return inputs
            case nodes.Sort():
                (array,) = inputs
                is_numbers = len(array.shape) == 1 and array.scalar is not BOOL.scalar
                self._require(is_numbers, "only an array of numbers can be sorted")
                return [Type(I32.scalar, array.shape) if node.gives_positions else array]
            case nodes.Mma():
                a, b = (type_.shape for type_ in inputs)
                self._require(len(a) == len(b) == 2 and a[1] == b[0], "the matrices do not fit")
                return [Type(self._mma_total(node.inputs), (a[0], b[1]))]
            case nodes.MmaSum():
                factor = Type(node.body.results[0].type.scalar)
                self._signature(node.body, [I32], [factor, factor])
                return [Type(self._mma_total(node.body.results))]
            case nodes.Loop():
                self._signature(node.body, inputs, [BOOL, *inputs])
                return inputs
            case nodes.Switch():
                self._labels(node)
                for arm in node.regions:
                    self._signature(arm, [], _types(node.results))
                return _types(node.results)
            case nodes.Call():
                callee = self._program.functions[node.callee]
                self._require(len(callee.sizes) == len(node.sizes), "wrong number of sizes")
                sizes = dict(zip(callee.sizes, node.sizes, strict=True))
                params = [value.type.substitute(sizes) for value in callee.body.params]
                self._require(inputs == params, "wrong argument types")
                return [value.type.substitute(sizes) for value in callee.body.results]
            case nodes.Print():
                ranks = [len(type_.shape) for type_ in inputs]
                self._require(leaf_ranks(node.form) == ranks, "the form does not fit the values")
                return []
            case nodes.Time():
                return [F64]
        raise InvalidProgram(f"unknown node {type(node).__name__}")

    def _mma_total(self, factors: Sequence[Value]) -> Scalar:
        a, b = (factor.type.scalar for factor in factors)
        self._require(a is b and a.mma_total is not None, "`mma` does not take these types")
        return a.mma_total or a

    def _labels(self, node: nodes.Switch) -> None:
        selector = node.selector.type
        self._require(not (selector.shape or selector.scalar.is_float), "wrong selector type")
        least, greatest = selector.scalar.limits
        valid = {label for label in node.labels if least <= label <= greatest}
        self._require(len(valid) == len(node.labels) == len(node.regions) - 1, "wrong labels")
        self._require(selector != BOOL or node.labels == (1,), "a `bool` takes the one label 1")
