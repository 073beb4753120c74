"""Serial host code over mirrors of device arrays, for a loop that both prints and reads them.

A kernel cannot print, and a read-back for each element would be slower than the loop by far.
"""

from __future__ import annotations

from mapal.emit.body import Body
from mapal.emit.code import Let, call
from mapal.emit.serial import SerialBody
from mapal.ir.analysis.placement import Role
from mapal.ir.nodes import Node, Region, Table, Value
from mapal.ir.types import Scalar


def run_mirrored(host: Body, node: Node) -> None:
    """Writes `node` into `host`, in a block that mirrors the arrays which it touches."""
    routine, region = host.routine, Region((), (node,), ())
    variables = {value: host.variable(value) for value in node.results if not value.is_array}
    body = MirrorBody(routine, host.names, host.out)

    def on_device(array: Value, pointer: str) -> str:
        return body.mirror(array, "ctx", pointer, host.size(array.type.count))

    with host.out.block(""):
        for buffer in routine.storage.written_in(region):
            if buffer in host.pointers:
                body.pointers[buffer] = on_device(buffer, host.pointers[buffer])
        changed = dict(body.pointers)
        for value in routine.uses.read_from_outside([node]):
            if routine.storage.buffers.get(value) not in changed:
                text = host.text(value)
                body.texts[value] = on_device(value, text) if value.is_array else text
        body.allocate(region)
        body.node(node)
        body.assign(list(variables.values()), list(variables))
        for buffer, pointer in changed.items():
            host.out.do(f"{pointer}.mirror->write_back({host.pointers[buffer]})")


class MirrorBody(SerialBody):
    role = Role.SERIAL

    def pointer_type(self, scalar: Scalar, is_written: bool = False) -> str:
        return f"Mirrored<{scalar.cxx}>"

    def load(self, pointer: str, offset: str) -> str:
        return call(f"{pointer}.get", offset)

    def store(self, pointer: str, offset: str, value: str) -> None:
        self.out.do(call(f"{pointer}.set", offset, value))

    def table(self, node: Table) -> str:
        data = self.module.table(node, on_device=False)
        return self.mirror(node.result, str(node.data.size), data)

    def sort(self, function: str, numbers: Value, result: Value) -> None:
        arrays, count = map(self.text, (numbers, result)), self.size(numbers.type.count)
        self.out.do(call("sort_mirrored", f"{function}<{numbers.type.scalar.cxx}>", *arrays, count))

    def mirror(self, array: Value, *arguments: str) -> str:
        """Declares a mirror, and gives a pointer to it."""
        scalar, wish = array.type.scalar, self.routine.storage.name(array) or "array"
        name, pages = self.names.fresh(f"{wish}_here"), self.names.fresh(f"{wish}_pages")
        self.out.do(f"Mirror<{scalar.cxx}> {call(pages, *arguments)}")
        self.out.add(Let(self.pointer_type(scalar), name, f"{{&{pages}}}"))
        return name

    def allocate(self, region: Region) -> None:
        for buffer in (buffer for slot in self.slots(region) for buffer in slot):
            self.pointers[buffer] = self.mirror(buffer, self.size(buffer.type.count))
