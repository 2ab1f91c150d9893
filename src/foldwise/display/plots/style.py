"""The one look that all plots share."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict

import matplotlib.pyplot as plt
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import Container
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from foldwise.arrays import Array
from foldwise.display.plots.labels import Ticks, caption, texts

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")
GREY, PALE = "#777777", "#cccccc"
_MOST_ON_TWO_LINES = 12


class Look(TypedDict):
    color: str
    linestyle: str


def look(i: int) -> Look:
    """The colour and dashes of the i-th series."""
    return {
        "color": _COLOURS[i % len(_COLOURS)],
        "linestyle": _DASHES[i // len(_COLOURS) % len(_DASHES)],
    }


def colour(i: int) -> str:
    return _COLOURS[i % len(_COLOURS)]


def axes(ax: Axes | None, x: str, y: str, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    """The axes given, or new ones, labelled and cleared of clutter."""
    if ax is None:
        ax = plt.subplots(figsize=size, layout="constrained")[1]
    for axis, label in ((ax.xaxis, x), (ax.yaxis, y)):
        axis.set_label_text(caption(label), wrap=True)
        axis.set_major_formatter(Ticks())
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e6e6e6", linewidth=0.7)
    return ax


def dates_across(ax: Axes) -> None:
    """Label the x axis with a few short dates."""
    places = AutoDateLocator(minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_locator(places)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(places))  # type: ignore[no-untyped-call]


def panels(count: int, columns: int, size: tuple[float, float]) -> Array:
    """A new figure with this many axes, as a flat array."""
    rows = -(-count // columns)
    grid = plt.subplots(
        rows,
        columns,
        figsize=(size[0] * columns, size[1] * rows),
        layout="constrained",
        squeeze=False,
    )[1].ravel()
    for spare in grid[count:]:
        spare.remove()
    return grid[:count]


def legend(
    ax: Axes,
    handles: Sequence[Artist | Container],
    labels: Sequence[object],
    where: Literal["inside", "beside", "above"] = "inside",
) -> None:
    """Given its handles, matplotlib shows even a label that starts with an underscore."""
    names = texts(labels, 24 if where == "beside" else 32, lines=2)
    places: dict[str, dict[str, Any]] = {
        "inside": {},
        "beside": {"loc": "upper left", "bbox_to_anchor": (1, 1)},
        "above": {
            "loc": "lower right",
            "bbox_to_anchor": (1, 1),
            "borderaxespad": 0,
            "frameon": False,
            "ncols": len(names) if sum(len(name) + 6 for name in names) <= 44 else 1,
        },
    }
    ax.legend(handles, names, edgecolor="#dddddd", fontsize="small", **places[where])


def name_rows(ax: Axes, names: Sequence[object]) -> None:
    """Label the y axis with one name a row, the first on top."""
    if len(names) > _MOST_ON_TWO_LINES:
        ax.set_yticks(range(len(names)), texts(names, 32), fontsize="small")
    else:
        ax.set_yticks(range(len(names)), texts(names, 22, lines=2), linespacing=1)
    ax.set_ylim(len(names) - 0.4, -0.6)


def tall(rows: int) -> tuple[float, float]:
    """The size of a figure with this many named rows."""
    return 6.8, min(1.4 + (0.19 if rows > _MOST_ON_TWO_LINES else 0.33) * rows, 30)
