"""Plots of a row's reasons, of the columns' effects, and of drift."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from foldwise.arrays import Array
from foldwise.display.document import number
from foldwise.display.plots.style import (
    GREY,
    axes,
    colour,
    legend,
    look,
    name_rows,
    panels,
    tall,
    text,
)
from foldwise.display.plots.tuning import positions

_MOST_DOTS = 1000


class Effect(NamedTuple):
    """One panel: the `effects`, values by lines, at some numbers, dates or levels."""

    values: Array | list[str]
    effects: Array
    blank: Array | None = None


def waterfall(
    names: Sequence[str], amounts: Array, base: float, label: str, ax: Axes | None
) -> Axes:
    ax = _rows_of(names, label, ax)
    ends = base + np.cumsum(amounts)
    colours = [colour(int(amount > 0)) for amount in amounts]
    bars = ax.barh(range(len(names)), amounts, 0.62, left=ends - amounts, color=colours)
    ax.bar_label(bars, [f"{amount:+.3g}" for amount in amounts], padding=3, fontsize="small")
    ax.axvline(base, color=GREY, linewidth=0.8, linestyle=":")
    ax.axvline(ends[-1], color=GREY, linewidth=0.8)
    title = f"From a base of {number(base)} to {number(ends[-1])}"
    ax.set_title(title, loc="left", fontsize="medium")
    ax.use_sticky_edges = False
    ax.set_xmargin(0.2)
    return ax


def swarm(
    names: Sequence[str], contributions: Array, values: Array, label: str, ax: Axes | None
) -> Axes:
    """A dot's colour is the rank of its value. Blanks and levels are grey."""
    from scipy.stats import rankdata

    ax, rng = _rows_of(names, label, ax), np.random.default_rng(0)
    drawn = rng.permutation(len(values))[:_MOST_DOTS]
    ranks = rankdata(values[drawn], axis=0, nan_policy="omit") - 0.5
    dots = ax.scatter(
        contributions[drawn],
        np.arange(len(names)) + rng.uniform(-0.28, 0.28, ranks.shape),
        c=ranks / np.maximum((~np.isnan(ranks)).sum(0), 1),
        s=9,
        cmap=colormaps["viridis"].with_extremes(bad=GREY),
        vmin=0,
        vmax=1,
        plotnonfinite=True,
        linewidths=0,
    )
    ax.axvline(0, color=GREY, linewidth=0.8)
    scale = ax.figure.colorbar(dots, ax=ax, label="the column's value", shrink=0.7, aspect=30)
    scale.set_ticks([0, 1], labels=["low", "high"])
    return ax


def effects(
    curves: Mapping[str, Effect], lines: Sequence[str], label: str, ax: Axes | None
) -> Axes | Array:
    """A panel for each column, all on one scale."""
    grid = panels(len(curves), min(len(curves), 3), (3.4, 2.6)) if ax is None else np.array([ax])
    for i, (panel, (name, curve)) in enumerate(zip(grid, curves.items(), strict=True)):
        axes(panel, text(name, 32), "" if i % 3 else text(label, 32))
        if i:
            panel.sharey(grid[0])
        panel.axhline(0, color=GREY, linewidth=0.8)
        levels = isinstance(curve.values, list)
        x = positions(panel, "x", curve.values) if levels else curve.values
        handles: list[Artist] = []
        for k, y in enumerate(curve.effects.T):
            handles += panel.plot(x, y, marker="o", markersize=4 if levels else 2.5, **look(k))
            if levels:
                handles[-1].set(linestyle="none")
            if curve.blank is not None:
                panel.axhline(curve.blank[k], color=colour(k), linestyle=":")
        if curve.blank is not None:
            panel.set_title("dotted: blank", loc="right", fontsize="small")
        if x.dtype.kind == "M":
            panel.tick_params(axis="x", labelrotation=45)
        if not i and len(lines) > 1:
            legend(panel, handles, lines)
    return grid if ax is None else ax


def shifts(names: Sequence[str], sizes: Array, shifted: Array, ax: Axes | None) -> Axes:
    ax = _rows_of(names, "share of rows that has moved", ax)
    ax.barh(range(len(names)), sizes, 0.62, color=[colour(1) if own else GREY for own in shifted])
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    legend(ax, [Patch(color=colour(1)), Patch(color=GREY)], ["shifted", "within chance"])
    return ax


def _rows_of(names: Sequence[str], label: str, ax: Axes | None) -> Axes:
    ax = axes(ax, label, "", tall(len(names)))
    ax.grid(False, axis="y")
    ax.locator_params(axis="x", nbins=6)
    name_rows(ax, names)
    return ax
