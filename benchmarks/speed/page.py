"""A run's results as Markdown: the parts of `docs/performance.md` that hold figures."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from benchmarks.speed.results import PINNED, REPLAYED, RUN_TIME, TITLES, Results, Row, mean_ratio

RUN_TIME_ALLOWANCE = 1.15  # what sizes that are left open may cost, over pinned ones
MEMORY_ALLOWANCE = 1.02  # for alignment, and for the partial results of trees and scans


def sections(full: Results, scaled: Sequence[Results], chart: str) -> str:
    parts = [_summary(full), f"![Our time over the fastest peer's, for each case]({chart})"]
    for group, rows in full.groups.items():
        parts += [f"### {TITLES[group]}", _times(rows)]
    parts += ["### Losses", _losses(full.rows)]
    parts += ["### Every peer", "Times are in ms, from the fastest.", _peers(full.rows)]
    if scaled:
        parts += ["### Other sizes", _scaling(full, scaled)]
    return "\n\n".join(parts)


def _summary(results: Results) -> str:
    machine = results.machine
    versions = ", ".join(f"{name} {version}" for name, version in machine.versions.items())
    table = [
        [TITLES[group], _ratio(mean_ratio(rows)), _targets_met(rows)]
        for group, rows in results.groups.items()
    ]
    return (
        f"Measured on one {machine.gpu}, with {versions}.\n"
        f"It copies {machine.bytes_per_ms / 1e9:.2f} TB/s, read plus written, and does "
        f"{machine.operations_per_ms / 1e9:.1f} T `f32` operations a second.\n\n"
    ) + _table(["Cases", "Geometric mean of the ratios", "Targets met"], table)


def _targets_met(rows: Sequence[Row]) -> str:
    return f"{sum(row.meets_target for row in rows)} of {sum(bool(row.peers_ms) for row in rows)}"


def _times(rows: Iterable[Row]) -> str:
    def cells(row: Row) -> list[str]:
        peer = row.fastest_peer
        return [
            f"`{row.name}`",
            ", ".join(map(_size, row.sizes.values())),
            *(_ms(row.ours_ms.get(build)) for build in (PINNED, RUN_TIME)),
            f"{_ms(row.peers_ms[peer])} {peer}" if peer else "",
            _ratio(row.ratio) if row.meets_target or not row.ratio else f"**{_ratio(row.ratio)}**",
            f"{row.target:g}" if peer else "",
            _ms(row.floor_ms),
            f"{_mib(row.peak_bytes)} / {_mib(row.needed_bytes)}",
            f"{row.build_seconds:.1f}",
            "in full" if row.checked_sizes == row.sizes else "smaller",
        ]

    times = ["Pinned, ms", "Run-time sizes, ms", "Fastest peer, ms", "Ratio", "Target", "Floor, ms"]
    costs = ["Peak / needed, MiB", "Build, s", "Oracle"]
    return _table(["Case", "Sizes", *times, *costs], map(cells, rows))


def _losses(rows: Sequence[Row]) -> str:
    def open_cost(row: Row) -> float:
        return row.ours_ms[RUN_TIME] / row.ours_ms[PINNED] if len(row.ours_ms) == 2 else 1

    kinds = {
        "Failed": [f"`{row.name}`" for row in rows if row.failure],
        "Missed the target": [
            f"`{r.name}` {_ratio(r.ratio)}" for r in rows if r.ratio and not r.meets_target
        ],
        "Met it, but slower than a peer": [
            f"`{r.name}` {_ratio(r.ratio)}"
            for r in rows
            if r.meets_target and (r.ratio or 0) > 1.01
        ],
        f"Slower than {REPLAYED}": [
            f"`{r.name}` {_ratio(r.ms / r.peers_ms[REPLAYED])}"
            for r in rows
            if r.ms and r.ms > r.peers_ms.get(REPLAYED, r.ms)
        ],
        f"Run-time sizes take over {RUN_TIME_ALLOWANCE} of the pinned time": [
            f"`{r.name}` {_ratio(open_cost(r))}" for r in rows if open_cost(r) > RUN_TIME_ALLOWANCE
        ],
        "More memory than is needed": [
            f"`{r.name}` {_ratio(r.peak_bytes / r.needed_bytes)}"
            for r in rows
            if r.peak_bytes > MEMORY_ALLOWANCE * r.needed_bytes
        ],
    }
    table = [[kind, ", ".join(cases)] for kind, cases in kinds.items() if cases]
    return _table(["Loss", "Cases, each with its ratio"], table) if table else "There are none."


def _peers(rows: Iterable[Row]) -> str:
    def times(row: Row) -> str:
        timed = [f"{peer} {_ms(ms)}" for peer, ms in row.ranked_peers]
        return ", ".join([*timed, *(f"{peer} failed" for peer in row.peer_failures)])

    return _table(["Case", "Peers"], [[f"`{row.name}`", times(row)] for row in rows if times(row)])


def _scaling(full: Results, scaled: Sequence[Results]) -> str:
    runs = sorted([full, *scaled], key=lambda run: run.scale)
    by_name = [{row.name: row for row in run.rows} for run in runs]

    def cell(row: Row | None) -> str:
        if row is None or row.failure:
            return "failed" if row else ""
        return f"{_ms(row.ms)} ({_ratio(row.ratio)})" if row.ratio else _ms(row.ms)

    names = [row.name for row in full.rows if sum(row.name in rows for rows in by_name) > 1]
    table = [[f"`{name}`", *(cell(rows.get(name)) for rows in by_name)] for name in names]
    return (
        "Our time in ms, and its ratio to the fastest peer's if the peers were timed.\n\n"
    ) + _table(["Case", *(f"{run.scale:g} times the work" for run in runs)], table)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *rest = (f"| {' | '.join(cells)} |" for cells in (headings, *rows))
    return "\n".join([first, "|---" * len(headings) + "|", *rest])


def _size(size: int) -> str:
    return f"2^{size.bit_length() - 1}" if size > 2**16 and size.bit_count() == 1 else str(size)


def _ms(ms: float | None) -> str:
    return "" if ms is None else f"{ms:.0f}" if ms >= 100 else f"{ms:#.3g}"


def _ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.3f}" if ratio < 10 else f"{ratio:.0f}"


def _mib(count: int) -> str:
    return f"{count / 2**20:.0f}"
