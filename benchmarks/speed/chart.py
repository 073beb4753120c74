"""A run's ratios as a chart: a bar from 1 for each case, on a logarithmic axis."""

from __future__ import annotations

import importlib
import io
from collections.abc import Sequence
from typing import Any

from benchmarks.speed.results import TITLES, Results, Row

_MET, _MISSED, _INK = "#2a78b5", "#d9662b", "#333333"
_TICKS = (0.01, 0.03, 0.1, 0.2, 0.5, 1, 2, 5, 10, 100, 1000)
_INCHES_FOR_A_ROW = 0.23


def draw(results: Results, image_format: str = "svg") -> bytes:
    style = {"svg.fonttype": "none", "svg.hashsalt": "fixed", "font.size": 9, "text.color": _INK}
    with importlib.import_module("matplotlib").rc_context(style):
        groups = {name: [r for r in rows if r.ratio] for name, rows in results.groups.items()}
        depth = max(map(len, groups.values()))
        figure = importlib.import_module("matplotlib.figure").Figure(
            figsize=(5 * len(groups), 1.2 + _INCHES_FOR_A_ROW * depth), layout="constrained"
        )
        panels = figure.subplots(1, len(groups), squeeze=False)[0]
        for axes, (name, rows) in zip(panels, groups.items(), strict=True):
            _draw_group(axes, sorted(rows, key=lambda row: row.ratio or 0), depth)
            axes.set_title(TITLES[name], loc="left", fontweight="bold")
        figure.supxlabel(
            f"Our time over the fastest peer's on an {results.machine.gpu}; left of 1 is faster. "
            "A tick marks the target, and orange a miss.",
            fontsize=9,
        )
        image = io.BytesIO()
        figure.savefig(image, format=image_format, metadata={"Date": None})
    return image.getvalue()


def _draw_group(axes: Any, rows: Sequence[Row], depth: int) -> None:
    ratios, targets = [row.ratio or 1 for row in rows], [row.target for row in rows]
    places = range(len(rows))
    colours = [_MET if row.meets_target else _MISSED for row in rows]
    axes.barh(places, [ratio - 1 for ratio in ratios], left=1, height=0.7, color=colours)
    axes.plot(targets, places, "|", color=_INK, markersize=11)
    axes.axvline(1, color=_INK, linewidth=0.6)
    axes.set_xscale("log")
    axes.set_xticks(_TICKS, [f"{tick:g}" for tick in _TICKS])
    axes.set_xlim(min(0.5, *ratios, *targets) / 1.2, max(2, *ratios, *targets) * 1.2)
    axes.set_yticks(places, [row.name for row in rows])
    axes.set_ylim(depth - 0.4, -0.6)
    figures = axes.secondary_yaxis("right")
    figures.set_yticks(places, [f"{ratio:.2f}" for ratio in ratios])
    for each in (axes, figures):
        each.minorticks_off()
        each.tick_params(length=0, labelcolor=_INK)
        each.spines[:].set_visible(False)
    axes.set_axisbelow(True)
    axes.grid(axis="x", color="#e4e4e4")
