"""Checks a whole file: every function, the calls between them, and the entry points."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from mapal.check import limits, typed
from mapal.check.dimensions import Dimensions
from mapal.check.effects import check_effects
from mapal.check.functions import Checked, check_function
from mapal.check.library import Library, blame_call
from mapal.check.long_folds import long_float_folds
from mapal.check.module import Module
from mapal.diagnostics import BadDefine, Diagnostic, Note, SourceError, did_you_mean
from mapal.ir.nodes import Span
from mapal.ir.poly import Poly, Symbol
from mapal.ir.types import MAX_DIMENSION
from mapal.syntax import literals, tree


def check_program(
    items: Sequence[tree.Item], defines: Mapping[str, str]
) -> tuple[typed.Program, list[Diagnostic]]:
    """The typed program and its warnings. Raises `SourceError` at the first error."""
    module = Module(items, defines, Library())
    for item in items:
        module.check_declaration(item)
    signatures = {name: module.signature(name, f.span) for name, f in module.functions.items()}
    instances = _Instances(module)
    for name, signature in signatures.items():
        if not signature.has_type_parameters:
            instances.check(typed.Instance(name))

    entry_signatures = {name: signatures[name] for name in _entry_names(module)}
    pins = _pinned_sizes(module, entry_signatures, defines)
    roots = {name: _pinned_instance(name, s, pins) for name, s in entry_signatures.items()}
    for root in roots.values():
        instances.check(root)
    checked = instances.callees_first
    check_effects(checked.values())

    dimensions = Dimensions(checked)
    entries = []
    for name, signature in entry_signatures.items():
        pinned = {size: pins[size] for size in signature.sizes if size in pins}
        entries.append(typed.Entry(roots[name], signature, pinned, dimensions.of(roots[name])))
    reached = {*roots.values(), *(callee for c in checked.values() for callee in c.calls.values())}
    for uncalled in (instance for instance in checked if instance not in reached):
        dimensions.of(uncalled)

    warnings = {warning.span: warning for c in checked.values() for warning in c.warnings}
    warnings |= {warning.span: warning for warning in long_float_folds(checked, roots.values())}
    program = typed.Program(tuple(c.function for c in checked.values()), tuple(entries))
    return program, [warnings[span] for span in sorted(warnings)]


class _Instances:
    """Checks functions and all that they call, depth first without using Python's stack."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._specialised = 0
        self.callees_first: dict[typed.Instance, Checked] = {}

    def check(self, root: typed.Instance) -> None:
        active: dict[str, tuple[Checked, Iterator[typed.Call]]] = {}

        def enter(instance: typed.Instance, call: typed.Call | None) -> None:
            if instance not in self.callees_first:
                checked = self._check_one(instance, call)
                active[_identity(instance)] = checked, iter(checked.calls)

        enter(root, None)
        while active:
            checked, calls = active[next(reversed(active))]
            call = next(calls, None)
            if call is None:
                active.popitem()
                self.callees_first[checked.function.instance] = checked
            elif _identity(checked.calls[call]) in active:
                raise _recursion(call.span, _identity(checked.calls[call]), list(active))
            else:
                enter(checked.calls[call], call)

    def _check_one(self, instance: typed.Instance, call: typed.Call | None) -> Checked:
        if call and instance.file:
            try:
                return check_function(self._module.library.module(instance.file), instance)
            except SourceError as error:
                raise blame_call(error, call.span, instance.file) from None
        if not instance.arguments:
            return check_function(self._module, instance)
        span = call.span if call else self._module.functions[instance.name].span
        self._specialised += 1
        if self._specialised > limits.MAX_INSTANCES:
            message = f"generic functions are used in over {limits.MAX_INSTANCES} different ways"
            raise SourceError(span, message)
        try:
            return check_function(self._module, instance)
        except SourceError as error:
            cause = "as it is called here" if call else "with the sizes that `-D` gives"
            raise error.noting(Note(span, f"in `{instance}`, {cause}")) from None


def _identity(instance: typed.Instance) -> str:
    """A program's function goes by its name, since recursion can make instances without end."""
    return str(instance) if instance.file else instance.name


def _recursion(call: Span, name: str, callers: list[str]) -> SourceError:
    others = callers[callers.index(name) + 1 :]
    through = f", through `{'`, `'.join(others[:5])}`{', ...' * (len(others) > 5)}" * bool(others)
    hint = "a function cannot be recursive; use a `loop` or a `fold`"
    return SourceError(call, f"`{name}` calls itself{through}", hint)


def _entry_names(module: Module) -> list[str]:
    main = module.functions.get("main")
    if main and (main.generics or main.parameters or main.result):
        hint = "a `pub fn` can take arguments and give a result"
        raise SourceError(main.span, "`main` has no parameters and no result", hint)
    names = [name for name, node in module.functions.items() if node.public or node is main]
    if not names:
        hint = "add `fn main() { ... }`, or mark a function `pub`"
        raise SourceError(Span(1, 1), "the file has no `main` and no `pub fn`", hint)
    return names


def _pinned_sizes(
    module: Module, entries: Mapping[str, typed.Signature], defines: Mapping[str, str]
) -> dict[Symbol, int]:
    sizes = {size.name: size for signature in entries.values() for size in signature.sizes}
    pins = {}
    for name, text in defines.items():
        if name in sizes:
            number = literals.signed_number(Span(), text, is_float=False)
            if not isinstance(number, tree.Integer) or not 0 <= number.value <= MAX_DIMENSION:
                raise BadDefine(f"-D {name}={text}: a size is an integer from 0 to {MAX_DIMENSION}")
            pins[sizes[name]] = number.value
        elif name not in module.constants:
            hint = did_you_mean(name, [*sizes, *module.constants])
            cause = f"there is no constant `{name}`, and no entry point has a size of that name"
            raise BadDefine(f"-D {name}={text}: {cause}{'; ' * bool(hint)}{hint}")
    return pins


def _pinned_instance(
    name: str, signature: typed.Signature, pins: dict[Symbol, int]
) -> typed.Instance:
    if not any(size in pins for size in signature.sizes):
        return typed.Instance(name)
    return typed.Instance(name, tuple(Poly.of(pins.get(size, size)) for size in signature.sizes))
