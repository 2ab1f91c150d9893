"""Plots of a regression's results."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.display.plots.style import GREY, axes, colour, legend, look

_MOST_POINTS = 20_000


def _dots(ax: Any, x: Array, y: Array, shade: str, weights: Array | None) -> Any:
    """A dot's area follows its row's weight, as far as it can still be seen."""
    area = 1 if weights is None else np.clip(weights / weights.mean(), 0.1, 20)
    step, many = -(-len(x) // _MOST_POINTS), len(x) > 300
    return ax.scatter(
        x[::step],
        y[::step],
        s=np.broadcast_to((9 if many else 24) * area, len(x))[::step],
        alpha=0.4 if many else 0.85,
        color=shade,
        linewidths=0,
        rasterized=len(x) > 1000,
    )


def against_predicted(
    truth: Array, predicted: Mapping[str, Array], residuals: bool, ax: Any, weights: Array | None
) -> Any:
    ax = axes(ax, "predicted", "observed - predicted" if residuals else "observed")
    handles = [
        _dots(ax, p, truth - p if residuals else truth, colour(i), weights)
        for i, p in enumerate(predicted.values())
    ]
    middle = float(np.median(truth))
    ax.axline(
        (middle, 0 if residuals else middle), slope=0 if residuals else 1, color=GREY, linestyle=":"
    )
    if len(predicted) > 1:
        legend(ax, handles, list(predicted))
    return ax


def fitted_lines(
    name: str,
    x: Array,
    truth: Array,
    predicted: Mapping[str, Array],
    ax: Any,
    weights: Array | None,
) -> Any:
    ax, order = axes(ax, name, "observed"), np.argsort(x)
    _dots(ax, x, truth, "#333333", weights)
    handles = [ax.plot(x[order], p[order], **look(i))[0] for i, p in enumerate(predicted.values())]
    legend(ax, handles, list(predicted))
    return ax
