"""What `mapalc explain` prints."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import shorten

from mapal.diagnostics import Diagnostic, counted
from mapal.insight.amounts import total
from mapal.insight.explanation import (
    Amount,
    Check,
    Explanation,
    Function,
    Kernel,
    Memory,
    Slot,
    Step,
)
from mapal.insight.layout import AT_RUN_TIME, Marker, bytes_text, table
from mapal.ir.nodes import Span


def explanation_text(explanation: Explanation, source: Sequence[str], bold: Marker) -> str:
    file = explanation.file
    sections = [list(_function(each, source, bold)) for each in explanation.functions]
    checks = list(_checks(explanation.checks, file))
    sections.append([bold("checks kept:"), *checks] if checks else [f"{bold('checks kept:')} none"])
    for slow in explanation.warnings:
        message = f"{slow.message}, {_when(slow.only_if)}" if slow.only_if else slow.message
        warning = Diagnostic(Span(slow.line, slow.column), message, slow.hint, (), "warning")
        sections.append([warning.render(file, source)])
    return "\n\n".join(map("\n".join, sections)) + "\n"


def _when(conditions: Sequence[str]) -> str:
    return f"if {', and '.join(conditions)}"


def _checks(checks: Sequence[Check], file: str) -> Iterator[str]:
    """Those that only huge sizes meet are just counted."""
    for check in (check for check in checks if not check.only_if_huge):
        yield f"  {file}:{check.line}:{check.column}: in {check.function}, {check.reason}"
        yield from (f"    {'only if':<10}{test}" for test in check.only_if)
    huge = Counter((check.function, check.only_if) for check in checks if check.only_if_huge)
    for (function, conditions), count in huge.items():
        yield f"  in {function}, {counted(count, 'check')} only {_when(conditions)}"


def _function(function: Function, source: Sequence[str], bold: Marker) -> Iterator[str]:
    yield bold(f"{'entry' if function.is_entry else 'function'} {function.name}")
    if not function.steps:
        yield "  runs on the host alone"
    for conditions, group in groupby(function.steps, key=lambda step: step.only_if):
        steps = list(group)
        if not conditions:
            yield from _steps(steps, source, bold)
        elif steps[0].only_if_huge:
            names = dict.fromkeys(kernel.name for step in steps for kernel in step.kernels)
            yield f"  {_when(conditions)}:  {', '.join(names) or 'no kernel'}"
        else:
            yield f"  {_when(conditions)}:"
            yield from (f"  {line}" for line in _steps(steps, source, bold))
    for line in function.replayed_loops:
        yield f"  the loop on line {line} replays the launches that repeat as CUDA graphs"
    if function.arena:
        yield from _arena(function.arena)


def _steps(steps: Sequence[Step], source: Sequence[str], bold: Marker) -> Iterator[str]:
    heading = ""
    for step in steps:
        if (now := _heading(step, source)) != heading or step.kernels:
            yield (heading := now)
        yield from (f"    {label:<10}{text}" for label, text in _facts(step, bold))


def _arena(slots: Sequence[Slot]) -> Iterator[str]:
    whole = total(slot.bytes for slot in slots)
    yield f"  arena of {bytes_text(whole)}" if isinstance(whole, int) else "  arena"
    rows = [
        (
            str(slot.offset) if isinstance(slot.offset, int) else "next",
            ", then ".join(dict.fromkeys(slot.holds)),
            bytes_text(slot.bytes),
        )
        for slot in slots
    ]
    yield from (f"    {line}" for line in table([("offset", "holds", "size"), *rows], "<<<"))


def _heading(step: Step, source: Sequence[str]) -> str:
    if step.line is None:
        return "  before it returns"
    line = source[step.line - 1][:1000] if 0 < step.line <= len(source) else ""
    quote = shorten("".join(c if c.isprintable() else " " for c in line), 72, placeholder=" ...")
    loops = f", in the loop on line {step.loops[-1]}" if step.loops else ""
    return f"  line {step.line}{loops}:  {quote}"


def _facts(step: Step, bold: Marker) -> Iterator[tuple[str, str]]:
    for kernel in step.kernels:
        yield "kernel", f"{bold(kernel.name)}: {_shape(kernel)}"
        yield "", kernel.schedule
        if kernel.only_if:
            yield "", f"Only {_when(kernel.only_if)}."
    fused = (f"{f'`{f.name}`' if f.name else 'a map'} (line {f.line})" for f in step.fused)
    listed = {
        "lines": _ranges(step.lines) if step.lines != [step.line] else (),
        "fused": dict.fromkeys(fused),
        "reads": map(_memory, step.reads),
        "writes": map(_memory, step.writes),
        "moves": [bytes_text(step.bytes)] if step.bytes else (),
        "copies": (f"up to {count} elements on the device" for count in step.copies),
        "calls": [step.calls] if step.calls else (),
    }
    for label, items in listed.items():
        if text := ", ".join(items):
            yield label, text
    yield from (("crossing", crossing.description) for crossing in step.crossings)


def _shape(kernel: Kernel) -> str:
    def plural(amount: Amount, noun: str) -> str:
        return f"{amount} {noun}{'s' * (amount != 1)}"

    if kernel.most_threads is None:
        return AT_RUN_TIME
    threads = plural(kernel.threads or f"up to {kernel.most_threads}", "thread")
    if (shared := kernel.dynamic_shared_bytes) != 0:
        threads += f" with {bytes_text(shared) + ' of ' if shared else ''}shared memory"
    if kernel.blocks is None:
        return f"blocks of {threads}, {AT_RUN_TIME}"
    return f"{plural(kernel.blocks, 'block')} of {threads}"


def _ranges(lines: Sequence[int]) -> list[str]:
    starts = [line for line in lines if line - 1 not in lines]
    ends = [line for line in lines if line + 1 not in lines]
    return [str(a) if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True)]


def _memory(memory: Memory) -> str:
    return f"{memory.name}: {memory.type}" if memory.name else memory.type
