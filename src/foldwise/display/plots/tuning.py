"""Plots of a study's candidates."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.container import Container
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from foldwise.arrays import Array
from foldwise.display.document import Values, number
from foldwise.display.plots.labels import Ticks, text, texts
from foldwise.display.plots.style import (
    GREY,
    Look,
    axes,
    colour,
    legend,
    look,
    name_rows,
    tall,
)

_MOST_LINES = 8


class Point(NamedTuple):
    """One candidate."""

    model: str
    params: Mapping[str, object]
    value: float
    error: float
    best: bool


def varying(points: Sequence[Point]) -> list[str]:
    """The parameters that vary, the one with most values first."""
    names = dict.fromkeys(name for point in points for name in point.params)
    counts = {name: len({repr(point.params.get(name)) for point in points}) for name in names}
    return sorted((name for name in names if counts[name] > 1), key=lambda name: -counts[name])


def positions(ax: Axes, axis: str, values: Values) -> Array:
    """Place amounts on a plain or log scale, and anything else side by side."""
    scale = getattr(ax, f"{axis}axis")
    if not all(type(value) in (int, float) for value in values):
        names = list(dict.fromkeys(number(value) or "None" for value in values))
        crowded = axis == "x" and len(names) * max(map(len, names)) > 30
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        scale.set_ticks(range(len(names)), texts(names, 20), **slant)
        getattr(ax, f"set_{axis}margin")(0.5 / len(names))
        return np.array([names.index(number(value) or "None") for value in values])
    distinct = np.unique(np.asarray(values))
    steps = np.diff(distinct)
    if (
        len(distinct) > 2
        and distinct[0] >= 0
        and steps.max() > 1.9 * steps.min()
        and distinct[-1] >= 4 * distinct[distinct > 0][0]
    ):
        decade = 10 ** np.floor(np.log10(distinct[1]))
        options = {"value": "log"} if distinct[0] else {"value": "symlog", "linthresh": decade}
        getattr(ax, f"set_{axis}scale")(**options)
        scale.set_minor_formatter(NullFormatter())
        if distinct[-1] < 200 * distinct[0]:
            scale.set_major_locator(LogLocator(subs=(1, 2, 5)))
    elif all(isinstance(value, int) for value in values):
        scale.set_major_locator(MaxNLocator(integer=True))
    if len(distinct) <= 8:
        scale.set_ticks(distinct)
    scale.set_major_formatter(Ticks(lambda value: number(value, 3)))
    return np.array(values, float)


def ring(ax: Axes, x: float, y: float) -> PathCollection:
    return ax.scatter(x, y, s=150, facecolors="none", edgecolors="black", linewidths=1.3, zorder=4)


def name_panels(grid: Sequence[Axes] | Array, models: Sequence[str]) -> None:
    for ax, name in zip(grid, texts(models, 28), strict=True):
        ax.set_title(name, loc="left", fontsize="medium", fontweight="bold")


def curve(points: Sequence[Point], metric: str, ax: Axes | None) -> Axes:
    """The metric along one model's main parameter, with a line for each setting of the rest."""
    first, *rest = varying(points) or ["model"]
    ax = axes(ax, first, f"{metric}, ± 1 standard error")
    handles: list[Artist | Container] = []
    name_panels([ax], [points[0].model])
    x = positions(ax, "x", [point.params.get(first, point.model) for point in points])
    keys = [
        ", ".join(f"{n} = {number(point.params[n], 3)}" for n in rest if n in point.params)
        for point in points
    ]
    lines = list(dict.fromkeys(keys))
    for i, line in enumerate(lines if len(lines) <= _MOST_LINES else [None]):
        members = sorted(
            (j for j, key in enumerate(keys) if line in (key, None)), key=x.__getitem__
        )
        style = look(i) if line is not None else Look(color=colour(0), linestyle="none")
        values, errors = [points[j].value for j in members], [points[j].error for j in members]
        handles.append(
            ax.errorbar(
                x[members],
                values,
                errors,
                marker="o",
                markersize=4,
                elinewidth=0.8,
                capsize=2,
                **style,
            )
        )
    for place, point in zip(x, points, strict=True):
        if point.best:
            ring(ax, place, point.value)
    if 1 < len(lines) <= _MOST_LINES:
        legend(ax, handles, lines)
    return ax


def two_parameters(points: Sequence[Point], metric: str, higher: bool, ax: Axes | None) -> Axes:
    """A map of the metric over two parameters, at the best setting of any others."""
    names = varying(points)[:2]
    ax = axes(ax, names[0], names[1])
    name_panels([ax], [points[0].model])
    best_last = sorted(points, key=lambda point: point.value if higher else -point.value)
    x, y = (
        positions(ax, axis, [p.params.get(name) for p in best_last])
        for axis, name in zip("xy", names, strict=True)
    )
    cells = ax.scatter(
        x,
        y,
        c=[p.value for p in best_last],
        s=330,
        marker="s",
        cmap="viridis" if higher else "viridis_r",
    )
    ax.margins(0.12)
    ring(ax, x[-1], y[-1])
    ax.figure.colorbar(cells, ax=ax, label=text(metric), format=Ticks())
    return ax


def ranked(
    points: Sequence[Point], metric: str, higher: bool, baseline: float, ax: Axes | None
) -> Axes:
    """Every candidate, best first."""
    ax = axes(ax, "rank", f"{metric}, ± 1 standard error")
    handles: list[Artist | Container] = []
    ordered = sorted(points, key=lambda point: -point.value if higher else point.value)
    models = list(dict.fromkeys(point.model for point in ordered))
    for i, model in enumerate(models):
        ranks = [rank for rank, point in enumerate(ordered, 1) if point.model == model]
        handles.append(
            ax.errorbar(
                ranks,
                [ordered[rank - 1].value for rank in ranks],
                [ordered[rank - 1].error for rank in ranks],
                fmt="osD^v<>"[i % 7],
                markersize=4,
                elinewidth=0.7,
                color=colour(i),
            )
        )
    if np.isfinite(baseline):
        handles.append(ax.axhline(baseline, color=GREY, linestyle=":"))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax, handles, [*models, "baseline"][: len(handles)], "beside")
    return ax


def race(scores: Array, winner: int, metric: str, ax: Axes | None) -> Axes:
    """Each candidate's running mean, until it was dropped. `scores` is candidates by splits."""
    ax = axes(ax, "splits run", f"mean {metric} so far")
    splits = np.arange(1, scores.shape[1] + 1)
    means, finished = np.cumsum(scores, 1) / splits, ~np.isnan(scores[:, -1])
    kinds = {
        "dropped": (means[~finished], "#bbbbbb", 0.8),
        "finished": (means[finished], colour(0), 1),
        "winner": (means[[winner]], colour(1), 2.2),
    }
    shown = {name: kind for name, kind in kinds.items() if len(kind[0])}
    handles = [
        ax.plot(splits, lines.T, color=shade, linewidth=width)[0]
        for lines, shade, width in shown.values()
    ]
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax, handles, list(shown))
    return ax


def learning_curve(
    rows: Array, scores: Array, errors: Array, doubled: float, label: str, ax: Axes | None
) -> Axes:
    """Scores with their standard errors, and a dotted line to that expected of twice the rows."""
    ax = axes(ax, "rows fitted", label)
    ax.errorbar(rows, scores, errors, color=colour(0), marker="o", capsize=3)
    ax.plot([rows[-1], 2 * rows[-1]], [scores[-1], doubled], color=GREY, linestyle=":")
    ax.set_xscale("log")
    ticks = [*rows, 2 * rows[-1]]
    ax.set_xticks(ticks, [f"{tick:,.0f}" for tick in ticks])
    ax.minorticks_off()
    return ax


def intervals(
    names: Sequence[str],
    values: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    label: str,
    ax: Axes | None,
    mark: float | None = None,
) -> Axes:
    """A dot and its interval for each name."""
    ax = axes(ax, label, "", tall(len(names)))
    ax.hlines(range(len(names)), low, high, color=colour(0), linewidth=1.6)
    ax.scatter(values, range(len(names)), color=colour(0), s=28, zorder=3)
    if mark is not None:
        ax.axvline(mark, color=GREY, linestyle=":")
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    name_rows(ax, names)
    return ax
