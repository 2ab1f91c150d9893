"""Plots of predictions against the truth, for classes and for numbers."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.container import Container

from foldwise.arrays import Array
from foldwise.display.document import number
from foldwise.display.plots.labels import DIGIT_WIDTH, Ticks, texts
from foldwise.display.plots.style import GREY, PALE, Look, axes, colour, legend, look
from foldwise.display.plots.tuning import ring

_MOST_POINTS = 4000
_TITLES = {
    "fpr": "false positive rate (1 - specificity)",
    "tpr": "true positive rate (sensitivity, recall)",
    "ppv": "precision",
    "rpp": "share of rows called positive",
}
_MOST_DOTS = 20_000
# Of more curves than this, only the first few are coloured and named.
MOST_CURVES, _FIRST_FEW = 7, 5
_SMALLEST_FONT = 5


def heat_map(counts: Array, labels: Sequence[str], ax: Axes | None) -> Axes:
    """Each count is written whole, in a font that fits its cell. Of many classes, 0 is blank."""
    side = min(3.4 + 0.4 * len(labels), 14)
    ax = axes(ax, "predicted", "truth", (side + 1, side))
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1e-300)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    names, upright = texts(labels, 20), sum(map(len, labels)) > 24
    # The names and the scale take about a third of the room.
    cell = 0.65 * min(ax.bbox.size) * 72 / ax.figure.dpi / len(labels)
    ax.set_xticks(range(len(labels)), names, rotation=90 * upright, fontsize=min(cell, 10))
    ax.set_yticks(range(len(labels)), names, fontsize=min(cell, 10))
    ax.grid(False)
    cells = np.argwhere((counts > 0) | (len(labels) <= MOST_CURVES))
    written = [number(counts[i, j].item()) for i, j in cells]
    size = min(cell / (DIGIT_WIDTH * max(map(len, written))), 10)
    for (i, j), count in zip(cells, written, strict=True) if size >= _SMALLEST_FONT else ():
        shade = "white" if shares[i, j] > 0.55 else "black"
        ax.text(j, i, count, ha="center", va="center", color=shade, fontsize=size)
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="share of the true class")
    return ax


def _look(place: int, count: int) -> Look:
    is_named = count <= MOST_CURVES or place < _FIRST_FEW
    return look(place) if is_named else Look(color=PALE, linestyle="-")


def _name_curves(ax: Axes, handles: Sequence[Artist | Container], names: list[str]) -> None:
    if len(names) > MOST_CURVES:
        for handle in handles[_FIRST_FEW:]:
            assert isinstance(handle, Artist)
            handle.set_zorder(1)
        names = [*names[:_FIRST_FEW], f"{len(names) - _FIRST_FEW} others"]
    legend(ax, handles[: len(names)], names)


def curves(
    named: Mapping[str, Mapping[str, Array]], cutoffs: Array, prevalence: float, ax: Axes | None
) -> Axes:
    """Each curve is two measures by name. A lone curve is coloured by its cutoffs."""
    names = list(next(iter(named.values())))
    x_name, y_name = names[0], names[-1]
    ax = axes(ax, _TITLES.get(x_name, x_name), _TITLES.get(y_name, y_name), (5.8, 4.8))
    handles: list[Artist | Container] = []
    for i, measures in enumerate(named.values()):
        kept = np.unique(np.linspace(0, len(measures[x_name]) - 1, _MOST_POINTS).astype(int))
        points = np.column_stack([measures[x_name][kept], measures[y_name][kept]]).astype(float)
        points[~np.isfinite(points)] = np.nan
        handles += ax.plot(
            *points.T, **_look(i, len(named)), linewidth=1.8 if len(named) > 1 else 0.8
        )
        if len(named) == 1:
            pieces = LineCollection(
                list(np.stack([points[:-1], points[1:]], 1)),
                array=cutoffs[kept][1:],
                linewidth=2.6,
                zorder=3,
                capstyle="round",
                rasterized=len(points) > 1000,
            )
            ax.figure.colorbar(ax.add_collection(pieces), ax=ax, label="cutoff", format=Ticks())
    chance = {"ppv": (prevalence, prevalence), "lift": (1, 1), "tpr": (0, 1)}.get(y_name)
    if chance and x_name in ("fpr", "tpr", "rpp"):
        ax.plot((0, 1), chance, color=GREY, linestyle=":", linewidth=1)
    _name_curves(ax, handles, list(named))
    return ax


def trade_off(alarms: Array, caught: Array, chosen: tuple[float, float], ax: Axes | None) -> Axes:
    """The ROC curve in counts, with a ring at the false alarms and catches of one cutoff."""
    ax = axes(ax, "false alarms", "caught")
    ax.locator_params(integer=True, nbins=6)
    kept = np.unique(np.linspace(0, len(alarms) - 1, _MOST_POINTS).astype(int))
    marks: dict[str, Artist] = {
        "the model, at each cutoff": ax.plot(alarms[kept], caught[kept], **look(0))[0],
        "the cutoff in use": ring(ax, *chosen),
        "guessing": ax.plot((0, alarms[-1]), (0, caught[-1]), color=GREY, linestyle=":")[0],
    }
    legend(ax, list(marks.values()), list(marks))
    return ax


def calibration(named: Mapping[str, Mapping[str, Array]], ax: Axes | None) -> Axes:
    ax = axes(ax, "predicted probability", "observed share", (5.2, 4.8))
    handles: list[Artist | Container] = []
    # A rare event's probabilities would be lost in a corner of the whole range.
    top = max(max(bins["predicted"].max(), bins["high"].max()) for bins in named.values())
    ax.plot((0, top), (0, top), color=GREY, linestyle=":", linewidth=1)
    for i, bins in enumerate(named.values()):
        style = _look(i, len(named))
        ax.vlines(bins["predicted"], bins["low"], bins["high"], color=style["color"], alpha=0.5)
        handles += ax.plot(bins["predicted"], bins["observed"], marker="o", markersize=4, **style)
    if len(named) > 1:
        _name_curves(ax, handles, list(named))
    return ax


def _dots(ax: Axes, x: Array, y: Array, shade: str, weights: Array | None) -> PathCollection:
    """A dot's area follows its row's weight, as far as it can still be seen."""
    area = 1 if weights is None else np.clip(weights / weights.mean(), 0.1, 20)
    step, many = -(-len(x) // _MOST_DOTS), len(x) > 300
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
    truth: Array,
    predicted: Mapping[str, Array],
    residuals: bool,
    ax: Axes | None,
    weights: Array | None,
) -> Axes:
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
    ax: Axes | None,
    weights: Array | None,
) -> Axes:
    ax = axes(ax, name, "observed")
    order = np.argsort(x)
    _dots(ax, x, truth, "#333333", weights)
    handles = [ax.plot(x[order], p[order], **look(i))[0] for i, p in enumerate(predicted.values())]
    legend(ax, handles, list(predicted))
    return ax
