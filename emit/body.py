"""Straight-line code and control flow, the same on the host, in a twin and in a kernel."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mapal.emit import expressions
from mapal.emit.account import Account
from mapal.emit.code import Assign, Comment, Declare, Let, Writer, bare, call, identifiers
from mapal.emit.frames import Frame
from mapal.emit.names import Names
from mapal.emit.printing import write_form
from mapal.emit.routine import Routine
from mapal.ir import nodes
from mapal.ir.analysis.loops import plan_loop
from mapal.ir.analysis.placement import Role, callee_role
from mapal.ir.analysis.storage import Buffer, Move
from mapal.ir.analysis.work import is_view
from mapal.ir.nodes import Constant, Node, Region, Value
from mapal.ir.poly import Poly
from mapal.ir.scalar_ops import row_of
from mapal.ir.types import BOOL, I32, Scalar

_DEEPEST_SWITCH = 8  # a `switch` opens two braces, and Clang allows only 256
_LONGEST_INLINED = 48  # characters; a longer expression reads better under a name
_FILLS_A_NEW_BUFFER = (
    nodes.Map
    | nodes.Pack
    | nodes.Copy
    | nodes.Blank
    | nodes.Call
    | nodes.Scan
    | nodes.Filter
    | nodes.Sort
)


class Body(ABC):
    """Writes the statements of one C++ function. A subclass says how it reaches memory."""

    role: Role  # of the functions that it calls
    unrolled_steps = 0  # the compiler must write out a loop of up to this many

    def __init__(
        self, routine: Routine, names: Names | None = None, out: Writer | None = None
    ) -> None:
        self.routine, self.module, self.plans = routine, routine.module, routine.plans
        self.names = names or Names(routine.names)
        self.out = out or Writer()
        self.prologue = self.out.statements  # what is put at its front runs once, and first
        self.account = Account()
        self.frame = Frame(self.size, self.account)
        self.texts: dict[Value, str] = {}  # of scalars, and of arrays that have no buffer here
        self.pointers: dict[Buffer, str] = {}
        self._guard_depth = 0
        self._rows: dict[Value, tuple[str, str]] = {}  # an array, and an offset in it
        self.quoted_line = 0

    @abstractmethod
    def load(self, pointer: str, offset: str) -> str: ...

    @abstractmethod
    def store(self, pointer: str, offset: str, value: str) -> None: ...

    @abstractmethod
    def copy(self, target: str, source: str, count: Poly) -> None: ...

    @abstractmethod
    def move(self, move: Move) -> None: ...

    @abstractmethod
    def poison(self, array: Value) -> None: ...

    @abstractmethod
    def table(self, node: nodes.Table) -> str: ...

    def pointer_type(self, scalar: Scalar, is_written: bool = False) -> str:
        return f"{'' if is_written else 'const '}{scalar.cxx}*"

    def trap(self, condition: str, trap: str) -> None:
        self.out.do(f"if ({bare(condition)}) raise_trap({trap})")

    def invoke(self, text: str, services: Sequence[str]) -> None:
        self.out.do(text)

    def start_unbounded_pass(self) -> None:
        self.out.do("keep_looping()")

    # Values

    def size(self, poly: Poly) -> str:
        return expressions.size(poly, self.routine.sizes.__getitem__, self.routine.divisions)

    def text(self, value: Value) -> str:
        if isinstance(value, Constant):
            return expressions.literal(value.type.scalar, value.number)
        return self.texts.get(value) or self.pointers[self.routine.storage.buffers[value]]

    def atom(self, value: Value) -> str:
        """`value`, in a form that is fit to be written several times in the current block."""
        text = self.text(value)
        if isinstance(value, Constant) or text.isidentifier():
            return text
        name = self.names.fresh(value.name, "t")
        self.out.add(Let(value.type.scalar.cxx, name, text))
        return name

    def let(self, value: Value, expression: str, otherwise: str = "t") -> None:
        scalar = value.type.scalar
        self.texts[value] = name = self.names.fresh(value.name, otherwise)
        type_ = self.pointer_type(scalar) if value.is_array else scalar.cxx
        self.out.add(Let(type_, name, expression))

    def define(self, value: Value, expression: str, otherwise: str = "t") -> None:
        if value in self.routine.inlined and len(expression) <= _LONGEST_INLINED:
            self.texts[value] = expression
        else:
            self.let(value, expression, otherwise)

    def variable(self, value: Value, first: str = "{}", wish: str = "") -> str:
        self.texts[value] = name = self.names.fresh(wish or value.name)
        self.out.add(Declare(value.type.scalar.cxx, name, first))
        return name

    def hold(self, value: Value, expression: str) -> None:
        """Like `let`, for an expression that must be evaluated even if nothing reads it."""
        self.texts[value] = name = self.names.fresh(value.name)
        self.out.add(Declare(f"const {value.type.scalar.cxx}", name, expression))

    def assign(self, variables: Sequence[str], values: Sequence[Value]) -> None:
        """Gives all variables their values at once, though the values may read them."""
        changes = [(n, v) for n, v in zip(variables, values, strict=True) if self.text(v) != n]
        texts, overwritten = [], set[str]()
        for name, value in changes:
            text = self.text(value)
            if overwritten.intersection(identifiers(text)):
                saved = self.names.fresh(f"next_{name}")
                self.out.add(Let(value.type.scalar.cxx, saved, text))
                text = saved
            texts.append(Assign(name, text))
            overwritten.add(name)
        self.out.add(*texts)

    def take(self, slot: Sequence[Buffer]) -> None:
        """Points each of the buffers at one new slot of the arena."""
        pointers = {b: self.names.fresh(self.routine.storage.name(b), "buffer") for b in slot}
        self.frame.take(pointers, self.out, self.names)
        self.pointers |= pointers

    def put(self, pointer: str, offset: str, value: Value) -> None:
        if value.is_array:
            self.copy(expressions.shifted(pointer, offset), self.text(value), value.type.count)
        else:
            self.store(pointer, offset, self.text(value))

    def offset(self, array: Value, indices: Sequence[str]) -> str:
        return expressions.offset(array.type, indices, self.size)

    # Nodes

    def region(self, region: Region, but_last: bool = False) -> None:
        self.sequence(region.nodes[: len(region.nodes) - but_last])

    def runs_last_node(self, region: Region) -> bool:
        """Whether that node is written here, and not handed to a kernel."""
        return True

    def sequence(self, run: Sequence[Node]) -> None:
        for node in run:
            self.begin(node)
            self.node(node)

    def begin(self, node: Node) -> None:
        self.quote(node)
        if self.module.options.poison and isinstance(node, _FILLS_A_NEW_BUFFER):
            for array in (value for value in node.results if value.is_array):
                self.poison(array)

    def quote(self, node: Node) -> None:
        is_work = not (isinstance(node, nodes.Size) or is_view(node))
        if is_work and node.span.line not in (0, self.quoted_line):
            self.quoted_line = node.span.line
            self.out.add(Comment(self.module.quote(node.span)))

    def node(self, node: Node) -> None:
        match node:
            case nodes.Prim():
                self.define(node.result, self._operation(node))
            case nodes.Size():
                self.texts[node.result] = call("int32_t", self.size(node.extent))
            case nodes.CheckIndex(inputs=(index,)):
                at, extent = self.atom(index), self.size(node.extent)
                trap = call("index_trap", *_position(node), at, extent)
                self.trap(call("is_outside", at, extent), trap)
                self.texts[node.result] = at if index.type == I32 else f"int32_t({at})"
            case nodes.CheckDivisor(inputs=(divisor,)):
                self.texts[node.result] = text = self.atom(divisor)
                self.trap(f"{text} == 0", call("division_trap", *_position(node)))
            case nodes.Index():
                self._index(node)
            case nodes.Update():
                self.put(self.text(node.result), self._offset_of(node), node.value)
            case nodes.Pack():
                for k, element in enumerate(node.inputs):
                    self.put(self.text(node.result), self.offset(node.result, [str(k)]), element)
            case nodes.Copy(inputs=(source,)):
                self.put(self.text(node.result), "0", source)
            case nodes.Table():
                self.let(node.result, self.table(node), "numbers")
            case nodes.Switch():
                self._switch(node)
            case nodes.Fold():
                state = self.state(node)
                with self.counting(node.body.params[0], node.extent, "k"):
                    self.region(node.body)
                    self._end_pass(node.body, state, node.body.results)
            case nodes.Loop():
                self._loop(node)
            case nodes.Call():
                self._call(node)
            case nodes.Print():
                self._print(node)
            case nodes.Time():
                self.hold(node.result, "clock_ms(ctx)")
            case _:
                assert isinstance(node, nodes.Blank), f"no serial code for {type(node).__name__}"

    def _index(self, node: nodes.Index) -> None:
        """A row that is used once adds its offset to the next, as in `a[i * N + j]`."""
        array, before = self._rows.get(node.array) or (self.text(node.array), "0")
        at = " + ".join(term for term in (before, self._offset_of(node)) if term != "0") or "0"
        if not node.result.is_array:
            self.define(node.result, self.load(array, at))
        elif node.result in self.routine.inlined:
            self._rows[node.result] = array, at
            self.texts[node.result] = expressions.shifted(array, at)
        else:
            self.let(node.result, expressions.shifted(array, at), "row")

    def _print(self, node: nodes.Print) -> None:
        def element(leaf: int, at: str) -> str:
            text = self.text(node.inputs[leaf])
            return self.load(text, at) if at else text

        extents = [[self.size(extent) for extent in value.type.shape] for value in node.inputs]
        write_form(self.out, self.names, node.form, extents, element)

    def _operation(self, node: nodes.Prim) -> str:
        op = row_of(node)
        operands = [self.text(value) for value in node.inputs]
        if op.cxx.startswith("(") and len(operands) == 2 and operands[0] == operands[1]:
            operands[1] = f"{node.inputs[1].type.scalar.cxx}(+{operands[1]})"  # or compilers warn
        if op.is_call:
            operands = list(map(bare, operands))
        return op.cxx.format(*operands, type=node.result.type.scalar.cxx)

    def _offset_of(self, node: nodes.Index | nodes.Update) -> str:
        return self.offset(node.array, [self.text(index) for index in node.indices])

    @contextmanager
    def counting(self, index: Value, extent: Poly, otherwise: str) -> Iterator[str]:
        is_stream = nodes.STREAM_LENGTH in extent.symbols  # it may be too long for an `i32`
        self.texts[index] = name = self.names.fresh("at" if is_stream else index.name, otherwise)
        head = f"int{64 if is_stream else 32}_t {name} = 0; {name} < {bare(self.size(extent))}"
        is_unrolled = 0 < (extent.constant or 0) <= self.unrolled_steps
        with self.out.block(f"for ({head}; ++{name})", unroll=is_unrolled):
            if is_stream:
                self.let(index, f"int32_t({name})", otherwise)
            yield name

    def _arms(self, node: nodes.Switch, may_use_switch: bool) -> Iterator[Region]:
        """Each arm in turn, inside its branch."""
        if may_use_switch and len(node.labels) > 2:
            with self.out.block(f"switch ({bare(self.text(node.selector))})"):
                cases = [f"case {_label(node, label)}:" for label in node.labels]
                for case, arm in zip([*cases, "default:"], node.regions, strict=True):
                    with self.out.block(case):
                        yield arm
                        self.out.do("break")
            return
        if node.selector.type == BOOL:
            tests = [bare(self.text(node.selector))]
        else:
            selector = self.atom(node.selector)
            tests = [f"{selector} == {_label(node, label)}" for label in node.labels]
        heads = [f"if ({test})" for test in tests] + [""]
        for k, (head, arm) in enumerate(zip(heads, node.regions, strict=True)):
            with self.out.block(f"else {head}".strip() if k else head):
                yield arm

    def _switch(self, node: nodes.Switch) -> None:
        variables = [self.variable(result) for result in _scalars(node.results)]
        self._guard_depth += 1
        for arm in self._arms(node, may_use_switch=self._guard_depth <= _DEEPEST_SWITCH):
            self.region(arm)
            self.assign(variables, _scalars(arm.results))
            self._moves(arm)
        self._guard_depth -= 1

    def _moves(self, region: Region) -> None:
        for move in self.routine.storage.moves.get(region, ()):
            self.move(move)

    def state(self, node: nodes.Fold | nodes.Loop) -> list[str]:
        """Declares the scalars that a loop carries. Its arrays already have their buffers."""
        params = node.body.params[isinstance(node, nodes.Fold) :]
        state = []
        for first, param, result in zip(node.inputs, params, node.results, strict=True):
            if not first.is_array:
                state.append(self.variable(param, self.text(first), param.name or result.name))
                self.texts[result] = state[-1]
        return state

    def _end_pass(self, body: Region, state: Sequence[str], after: Sequence[Value]) -> None:
        self.assign(state, _scalars(after))
        self._moves(body)

    def _loop(self, node: nodes.Loop) -> None:
        state, body, plan = self.state(node), node.body, plan_loop(node)
        guard = plan.guard if self.runs_last_node(body) else None
        again, *after = body.results
        with self.out.block("while (true)"):
            if not plan.counters:
                self.start_unbounded_pass()
            self.region(body, but_last=guard is not None)
            if guard is None:
                self.out.add(Let("bool", test := self.names.fresh("again"), self.text(again)))
                self._end_pass(body, state, after)
                self.out.do(f"if (!{test}) break")
                return
            self.quote(guard)
            for arm in self._arms(guard, may_use_switch=False):
                given = dict(zip(guard.results, arm.results, strict=True))
                self.region(arm)
                self.assign(state, [given.get(value, value) for value in _scalars(after)])
                self._moves(arm)
                self._moves(body)
                if given[again] == nodes.FALSE:
                    self.out.do("break")

    def _call(self, node: nodes.Call) -> None:
        role = callee_role(node.callee, self.role, self.plans.work)
        callee = self.module.callees[node.callee, role]
        sizes = [self.size(size) for size in node.sizes]
        if callee.scratch:
            self.frame.lend(call(callee.scratch, *sizes))
        if isinstance(node, nodes.StreamCall):
            sizes[0] = self.atom(node.inputs[0])
        arguments = [*callee.services, *sizes, *map(self.text, node.inputs)]
        if callee.returns_result:
            self.hold(node.result, call(callee.name, *arguments))
            return
        results = [self.text(v) if v.is_array else self.variable(v) for v in node.results]
        self.invoke(call(callee.name, *arguments, *results), callee.services)


def _scalars(values: Sequence[Value]) -> list[Value]:
    return [value for value in values if not value.is_array]


def _position(node: Node) -> tuple[str, str]:
    return str(node.span.line), str(node.span.column)


def _label(node: nodes.Switch, label: int) -> str:
    return expressions.literal(node.selector.type.scalar, label)
