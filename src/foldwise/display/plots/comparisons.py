"""Plots of several models' scores on the same splits."""

from collections.abc import Mapping
from itertools import product

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import Container
lazy from scipy.stats import gaussian_kde

from foldwise.arrays import Array
from foldwise.display.plots.labels import text, texts
from foldwise.display.plots.style import (
    GREY,
    axes,
    colour,
    legend,
    look,
    name_rows,
    panels,
    tall,
)


def box(scores: Mapping[str, Array], metric: str, ax: Axes | None) -> Axes:
    ax = axes(ax, f"{metric} on each split", "", tall(len(scores)))
    ax.boxplot(
        list(scores.values()),
        positions=range(len(scores)),
        orientation="horizontal",
        widths=0.5,
        medianprops={"color": colour(1), "linewidth": 2},
        flierprops={"markersize": 4},
    )
    name_rows(ax, list(scores))
    return ax


def density(scores: Mapping[str, Array], metric: str, ax: Axes | None) -> Axes:
    ax = axes(ax, f"{metric} on each split", "density")
    handles: list[Artist | Container] = []
    everything = np.concatenate(list(scores.values()))
    grid = np.linspace(
        everything.min() - 0.2 * np.ptp(everything),
        everything.max() + 0.2 * np.ptp(everything),
        300,
    )
    for i, values in enumerate(scores.values()):
        spread = np.ptp(values) > 0
        handles.append(
            ax.plot(grid, gaussian_kde(values)(grid), **look(i))[0]
            if spread
            else ax.axvline(values[0], **look(i))
        )
        ax.plot(values, np.zeros(len(values)), "|", color=colour(i))
    legend(ax, handles, list(scores))
    return ax


def paired(scores: Mapping[str, Array], metric: str, ax: Axes | None) -> Axes:
    """A line for each split, across the models."""
    ax = axes(ax, f"{metric} on each split, and its mean", "", tall(len(scores)))
    values = np.array(list(scores.values()))
    ax.plot(values, range(len(scores)), color=colour(0), alpha=0.4, linewidth=0.9)
    ax.plot(values.mean(1), range(len(scores)), color=colour(1), marker="o", linewidth=2)
    name_rows(ax, list(scores))
    return ax


def scatter_matrix(scores: Mapping[str, Array], metric: str, ax: Axes | Array | None) -> Array:
    """Each pair of models, split by split. Returns the array of axes."""
    names, size = list(scores), len(scores) - 1
    grid = (
        panels(size**2, size, (2.3, 2.2) if size > 1 else (4.4, 4.2))
        if ax is None
        else np.asarray(ax)
    ).reshape(size, size)
    labels = texts(names, 20, lines=2)
    for i, j in product(range(size), repeat=2):
        if j > i:
            grid[i, j].set_visible(False)
            continue
        x, y = scores[names[j]], scores[names[i + 1]]
        panel = axes(grid[i, j], "", "")
        panel.set(xlabel=labels[j] if i == size - 1 else "", ylabel="" if j else labels[i + 1])
        panel.scatter(x, y, s=14, color=colour(0))
        panel.axline((x.mean(), x.mean()), slope=1, color=GREY, linestyle=":")
    grid[0, 0].figure.suptitle(text(f"{metric} on each split"), fontsize="medium")
    return grid
