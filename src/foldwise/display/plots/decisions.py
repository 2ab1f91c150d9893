"""Plots for those who act on a model: whom it serves, and what it gains."""

from collections.abc import Mapping

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from foldwise.arrays import Array
from foldwise.display.plots.style import GREY, axes, colour, legend, look, name_rows, tall
from foldwise.inference.intervals import Estimate


def subgroups(
    estimates: Mapping[str, Estimate], overall: float, metric: str, ax: Axes | None
) -> Axes:
    ax = axes(ax, metric, "", tall(len(estimates)))
    values, lows, highs = np.array([(e.value, e.low, e.high) for e in estimates.values()]).T
    ax.hlines(range(len(values)), lows, highs, color=colour(0))
    ax.plot(values, range(len(values)), "o", color=colour(0))
    legend(ax, [ax.axvline(overall, color=GREY, linestyle=":")], ["all rows"], "above")
    name_rows(ax, list(estimates))
    return ax


def net_benefit(named: Mapping[str, Mapping[str, Array]], ax: Axes | None) -> Axes:
    ax = axes(ax, "threshold", "net benefit")
    handles: list[Artist] = []
    for i, curve in enumerate(named.values()):
        handles += ax.plot(curve["threshold"], curve["net_benefit"], **look(i))
    first = next(iter(named.values()))
    handles += ax.plot(first["threshold"], first["act_on_all"], color=GREY, linestyle="--")
    handles.append(ax.axhline(0, color=GREY, linestyle=":"))
    top = max(max(curve["net_benefit"].max() for curve in named.values()), 1e-3)
    ax.set_ylim(-0.25 * top, 1.1 * top)
    legend(ax, handles, [*named, "act on all", "act on none"])
    return ax
