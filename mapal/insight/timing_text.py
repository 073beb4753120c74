"""What `mapalc bench` prints."""

from __future__ import annotations

from mapal.insight.layout import Marker, bytes_text, table
from mapal.insight.timing import Part, Timing


def timing_text(timing: Timing, bold: Marker) -> str:
    def row(part: Part) -> tuple[str, ...]:
        return (
            part.name,
            str(part.line or ""),
            f"{part.count:g}",
            f"{part.ms:.4f}",
            f"{part.share:.1%}" if part.share is not None else "",
            bytes_text(part.bytes) if part.bytes else "",
            f"{part.gb_per_s:.1f}" if part.gb_per_s else "",
        )

    parts = sorted([*timing.kernels, *timing.copies], key=lambda part: -part.ms)
    heading, *rows = table(
        [
            ("kernel or copy", "line", "count", "ms", "share", "moved", "GB/s"),
            *map(row, parts),
            ("whole call", "", "", f"{timing.total_ms:.4f}", "", "", ""),
            *map(row, timing.transfers),
        ],
        "<>>>>>>",
    )
    rows[len(parts)] = bold(rows[len(parts)])
    rows[len(parts) + 1 : len(parts) + 1] = [""] * bool(timing.transfers)
    build = ", ".join(f"{stage} {seconds:.2f} s" for stage, seconds in timing.build_s.items())
    lines = [
        f"{timing.entry} on {timing.backend} ({timing.device}), median of {timing.calls} calls",
        "",
        bold(heading),
        *rows,
        "",
        f"first call {timing.first_call_ms:.3f} ms; build: {build}",
    ]
    return "\n".join(lines) + "\n"
