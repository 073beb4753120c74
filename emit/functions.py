"""One C++ function for each instance: its signature, its results and the size of its scratch."""

from __future__ import annotations

from mapal.emit.body import Body
from mapal.emit.code import Assign, Definition, Do, Parameter, bare, names_used, print_definition
from mapal.emit.host import HostBody
from mapal.emit.mirror import MirrorBody
from mapal.emit.module import Callee, Module
from mapal.emit.routine import Routine
from mapal.emit.serial import DeviceBody
from mapal.ir import tuning
from mapal.ir.analysis.placement import Instance, Role
from mapal.ir.nodes import Value

_SERVICES = {"ctx": "Context&", "traps": "const Traps&", "arena": "Arena"}


def emit_function(module: Module, instance: Instance, name: str) -> Callee:
    """Adds the function, and the kernels that it launches, to `module`."""
    function, role = instance.function, instance.role
    scratch_name = module.names.fresh(f"{name}_scratch")  # now, so that no variable hides it
    routine, results = Routine(module, function), function.body.results
    takes_traps = role is Role.DEVICE and routine.takes_traps(
        module.plans.effects.functions[function.name]
    )
    gives_one_scalar = len(results) == 1 and not results[0].is_array
    returns_result = gives_one_scalar and role is not Role.ENTRY and not takes_traps
    body: HostBody | DeviceBody | MirrorBody
    if role is Role.DEVICE:
        body = DeviceBody(routine)
        body.has_traps, body.give_up = takes_traps, "return false"
    else:
        body = MirrorBody(routine) if role is Role.SERIAL else HostBody(routine, instance)
    body.quoted_line = function.span.line
    sizes = tuple(Parameter("int64_t", size) for size in routine.sizes.values())
    arguments = [_argument(body, value) for value in function.body.params]
    outputs = [] if returns_result else [_output(body, value, role) for value in results]

    if isinstance(body, HostBody):
        body.run([output.name for output in outputs])
    else:
        for value, output in zip(results, outputs, strict=False):
            if value.is_array:
                body.pointers[routine.storage.buffers[value]] = output.name
        body.allocate(function.body)
        body.region(function.body)
    if returns_result:
        body.out.do(f"return {bare(body.text(results[0]))}")
    elif role is not Role.ENTRY:
        pairs = zip(results, outputs, strict=True)
        body.out.add(*(Assign(out.name, body.text(v)) for v, out in pairs if not v.is_array))
    if takes_traps:
        body.out.do("return true")

    scratch = _scratch_function(module, scratch_name, sizes, body.frame.bytes)
    if isinstance(body, HostBody) and role is Role.ENTRY:
        body.enclose_as_entry(scratch)
        services: tuple[str, ...] = ("ctx",)
    else:
        used = names_used(body.out.statements) | ({"traps"} if takes_traps else set())
        services = tuple(service for service in _SERVICES if service in used)
    type_ = results[0].type.scalar.cxx if returns_result else "bool" if takes_traps else "void"
    definition = Definition(
        f"{_qualifiers(module, instance)} {type_}",
        name,
        (*(Parameter(_SERVICES[s], s) for s in services), *sizes, *arguments, *outputs),
        body.out.statements,
        (module.quote(function.span),) if function.span.line else (),
    )
    if role is Role.DEVICE:
        module.twins[name] = print_definition(definition)
    else:
        module.hosts.append(print_definition(definition))
    return Callee(name, services, returns_result, scratch)


def _qualifiers(module: Module, instance: Instance) -> str:
    if instance.role is not Role.DEVICE:
        return "inline"
    is_long = module.plans.work.functions[instance.function.name].steps > tuning.LAUNCH_STEPS
    return "__device__ __noinline__" if is_long else "__device__ inline"


def _argument(body: Body, value: Value) -> Parameter:
    scalar = value.type.scalar
    body.texts[value] = name = body.names.fresh(value.name, "argument")
    return Parameter(body.pointer_type(scalar) if value.is_array else scalar.cxx, name)


def _output(body: Body, value: Value, role: Role) -> Parameter:
    scalar, name = value.type.scalar, body.names.fresh("result")
    if value.is_array or role is Role.ENTRY:
        return Parameter(body.pointer_type(scalar, is_written=True), name)
    return Parameter(f"{scalar.cxx}&", name)


def _scratch_function(
    module: Module, name: str, sizes: tuple[Parameter, ...], bytes_: str | None
) -> str | None:
    if bytes_ is None:
        return None
    definition = Definition("inline Bytes", name, sizes, [Do(f"return {bytes_}")])
    module.hosts.append(print_definition(definition))
    return name
