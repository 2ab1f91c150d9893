"""Plots of columns: their importance, responses, correlations and number."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
lazy from scipy.cluster.hierarchy import leaves_list, linkage

from foldwise.arrays import Array
from foldwise.display.document import Columns
from foldwise.display.plots.labels import texts
from foldwise.display.plots.style import (
    GREY,
    axes,
    colour,
    dates_across,
    legend,
    look,
    name_rows,
    panels,
    tall,
)
from foldwise.display.plots.tuning import positions, ring

_LEVELS_AT_EACH_END = 6


def ranked(
    names: Sequence[str],
    values: Array,
    ends: tuple[Array, Array] | None,
    label: str,
    ax: Axes | None,
) -> Axes:
    rows = range(len(names))
    ax = axes(ax, label + ", with its interval" * bool(ends), "", tall(len(rows)))
    ax.barh(rows, values, 0.62, color=colour(5 if ends else 0))
    if ends:
        ax.hlines(rows, *ends, color="#222222", linewidth=1.1)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.locator_params(axis="x", nbins=6)
    ax.grid(False, axis="y")
    name_rows(ax, names)
    return ax


def responses(curves: Mapping[str, Columns], label: str, ax: Axes | None) -> Axes | Array:
    """A panel for each column, all on one scale so that their effects can be compared."""
    grid = (
        np.array([ax]) if ax is not None else panels(len(curves), min(len(curves), 3), (3.4, 2.6))
    )
    names = texts(curves, 28, lines=2)
    for i, (panel, curve) in enumerate(zip(grid, curves.values(), strict=True)):
        axes(panel, "", "" if i % 3 else label).set_xlabel(names[i])
        if i:
            panel.sharey(grid[0])
        levels = isinstance(curve["value"][0], str)
        curve = _extremes(curve) if levels else curve
        x = positions(panel, "x", curve["value"]) if levels else curve["value"]
        if isinstance(x[0], date):
            dates_across(panel)
        lines = {
            k.removeprefix("p_"): v for k, v in curve.items() if k not in ("value", "low", "high")
        }
        apart = {"linestyle": "none"} if levels else {}
        handles = [
            panel.plot(x, y, marker="o", markersize=4, **look(k) | apart)[0]
            for k, y in enumerate(lines.values())
        ]
        if "low" in curve:
            shade = panel.vlines if levels else panel.fill_between
            shade(x, curve["low"], curve["high"], color=colour(0), alpha=0.2)
        if not i and len(lines) > 1:
            legend(panel, handles, list(lines))
    return grid if ax is None else ax


def _extremes(curve: Columns) -> Columns:
    """Levels in order of their response. Of many, only those at the two ends."""
    order = np.argsort(np.asarray(curve.get("predicted", list(curve.values())[-1])), kind="stable")
    kept = (
        order
        if len(order) <= 2 * _LEVELS_AT_EACH_END
        else np.r_[order[:_LEVELS_AT_EACH_END], order[-_LEVELS_AT_EACH_END:]]
    )
    return {name: [values[i] for i in kept] for name, values in curve.items()}


def heat_map(
    matrix: Array, names: Sequence[str], dropped: Collection[str], ax: Axes | None
) -> Axes:
    distances = (1 - np.abs(matrix))[np.triu_indices(len(names), 1)].clip(0)
    order = leaves_list(linkage(distances, "average")) if len(names) > 1 else [0]
    side = min(4.5 + 0.12 * len(names), 15)
    ax = axes(ax, "", "", (side + 1, side))
    cells = ax.imshow(matrix[np.ix_(order, order)], cmap="RdBu_r", vmin=-1, vmax=1)
    labels, size = texts([names[j] for j in order], 24), "small" if len(names) <= 30 else 7
    ax.set_xticks(range(len(names)), labels, rotation=90, fontsize=size)
    ax.set_yticks(range(len(names)), labels, fontsize=size)
    for ticks in (ax.get_xticklabels(), ax.get_yticklabels()):
        for tick, j in zip(ticks, order, strict=True):
            if names[j] in dropped:
                tick.set(color=colour(1), fontweight="bold")
    ax.grid(False)
    ax.set_title("Drop those in bold", loc="right", fontsize="medium")
    ax.figure.colorbar(cells, ax=ax, label="correlation", shrink=0.7)
    return ax


def profile(
    sizes: Sequence[int],
    values: Array,
    errors: Array | None,
    pick: int,
    label: str,
    baseline: float | None,
    ax: Axes | None,
) -> Axes:
    ax = axes(ax, "columns kept", label + ", ± 1 standard error" * (errors is not None))
    x = positions(ax, "x", sizes)
    ax.errorbar(x, values, errors, marker="o", markersize=4, elinewidth=0.8, capsize=2, **look(0))
    marks: dict[str, Artist] = {"chosen": ring(ax, pick, values[sizes.index(pick)])}
    if baseline is not None:
        marks["baseline"] = ax.axhline(baseline, color=GREY, linestyle=":")
    legend(ax, list(marks.values()), list(marks))
    return ax
