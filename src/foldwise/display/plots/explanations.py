"""Plots of a row's reasons, of the columns' effects, and of drift."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch
lazy from scipy.stats import rankdata

from foldwise.arrays import Array
from foldwise.display.document import number
from foldwise.display.plots.labels import Ticks, texts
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
from foldwise.display.plots.tuning import positions

_MOST_DOTS, MOST_LINES = 1000, 4


class Effect(NamedTuple):
    """One panel: the `effects`, values by lines, at some numbers, dates or levels."""

    values: Array | list[str]
    effects: Array
    sizes: Array  # how much each line moves, over the rows
    blank: Array | None = None


def waterfall(
    names: Sequence[str], amounts: Array, base: float, label: str, ax: Axes | None
) -> Axes:
    ax = _rows_of(names, label, ax)
    ends = base + np.cumsum(amounts)
    colours = [colour(int(amount > 0)) for amount in amounts]
    ax.barh(range(len(names)), amounts, 0.62, left=ends - amounts, color=colours)
    # Beside the plot, no amount can run into a name.
    for row, amount in enumerate(amounts):
        signed = f" {'+' * bool(amount > 0)}{number(float(amount), 3)}"
        ax.text(1, row, signed, transform=ax.get_yaxis_transform(), va="center", fontsize="small")
    ax.axvline(base, color=GREY, linewidth=0.8, linestyle=":")
    ax.axvline(ends[-1], color=GREY, linewidth=0.8)
    title = f"From a base of {number(base)} to {number(ends[-1])}"
    ax.set_title(title, loc="right", fontsize="medium")
    ax.use_sticky_edges = False
    return ax


def swarm(
    names: Sequence[str], contributions: Array, values: Array, label: str, ax: Axes | None
) -> Axes:
    """A dot's colour is the rank of its value. Blanks and levels are grey."""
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
    curves: Mapping[str, Effect],
    columns: Sequence[str],
    lines: Sequence[str],
    label: str,
    ax: Axes | None,
) -> Axes | Array:
    """A panel for each column, all on one scale. Of many lines, those that move most.

    A name is shortened so as to differ from those of all the `columns`.
    """
    reach: Array = np.max([curve.sizes for curve in curves.values()], axis=0)
    drawn = np.sort(np.argsort(-reach, kind="stable")[:MOST_LINES])
    first = next(iter(curves.values()))
    grid = panels(len(curves), min(len(curves), 3), (3.4, 2.6)) if ax is None else np.array([ax])
    if len(curves) == 1 and isinstance(first.values, list):
        handles = _by_level(grid[0], first.values, first.effects[:, drawn], label)
    else:
        names = dict(zip(columns, texts(columns, 30, lines=2), strict=True))
        for i, (panel, (name, curve)) in enumerate(zip(grid, curves.items(), strict=True)):
            blank = "\n(dotted: when blank)" * (curve.blank is not None)
            axes(panel, "", "" if i % 3 else label).set_xlabel(names[name] + blank)
            if i:
                panel.sharey(grid[0])
            handles = _along(panel, curve, drawn)
    if len(drawn) > 1:
        legend(grid[0], handles, [lines[k] for k in drawn], "above")
    return grid if ax is None else ax


def _by_level(ax: Axes, levels: Sequence[str], effects: Array, label: str) -> list[Artist]:
    """A row for each level, where its name can be read."""
    _rows_of(levels, label, ax).axvline(0, color=GREY, linewidth=0.8)
    return [
        ax.plot(x, range(len(levels)), "o", color=colour(k))[0] for k, x in enumerate(effects.T)
    ]


def _along(ax: Axes, curve: Effect, drawn: Array) -> list[Artist]:
    ax.axhline(0, color=GREY, linewidth=0.8)
    levels = isinstance(curve.values, list)
    x = positions(ax, "x", curve.values) if isinstance(curve.values, list) else curve.values
    if x.dtype.kind == "M":
        dates_across(ax)
    handles: list[Artist] = []
    for i, k in enumerate(drawn):
        handles += ax.plot(x, curve.effects[:, k], marker="o", markersize=3, **look(i))
        if levels:
            handles[-1].set(linestyle="none")
        if curve.blank is not None:
            ax.axhline(curve.blank[k], color=colour(i), linestyle=":")
    return handles


def shifts(names: Sequence[str], sizes: Array, shifted: Array, ax: Axes | None) -> Axes:
    ax = _rows_of(names, "share of rows that has moved", ax)
    ax.barh(range(len(names)), sizes, 0.62, color=[colour(1) if own else GREY for own in shifted])
    ax.xaxis.set_major_formatter(Ticks(lambda share: f"{100 * share:g}%"))
    legend(ax, [Patch(color=colour(1)), Patch(color=GREY)], ["shifted", "within chance"], "above")
    return ax


def _rows_of(names: Sequence[str], label: str, ax: Axes | None) -> Axes:
    ax = axes(ax, label, "", tall(len(names)))
    ax.grid(False, axis="y")
    ax.locator_params(axis="x", nbins=6)
    name_rows(ax, names)
    return ax
