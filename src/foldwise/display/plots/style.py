"""The one look that all plots share."""

from collections.abc import Sequence
from typing import TypedDict

import matplotlib.pyplot as plt
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import Container

from foldwise.arrays import Array
from foldwise.terminal import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")
GREY = "#777777"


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


def text(value: object, most: int = 48) -> str:
    """A user's text, shortened, and never read as a formula."""
    whole = printable(str(value))
    short = whole if len(whole) <= most else f"{whole[: most // 2]}…{whole[1 - most // 2 :]}"
    return short.replace("$", r"\$")


def axes(ax: Axes | None, x: str, y: str, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    """The axes given, or new ones, labelled and cleared of clutter."""
    if ax is None:
        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.set(xlabel=text(x, 70), ylabel=text(y, 70), axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e6e6e6", linewidth=0.7)
    return ax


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
    ax: Axes, handles: Sequence[Artist | Container], labels: Sequence[object], outside: bool = False
) -> None:
    """Given its handles, matplotlib shows even a label that starts with an underscore."""
    ax.legend(
        handles,
        [text(label) for label in labels],
        edgecolor="#dddddd",
        fontsize="small",
        loc="upper left" if outside else None,
        bbox_to_anchor=(1, 1) if outside else None,
    )


def name_rows(ax: Axes, names: Sequence[object]) -> None:
    """Label the y axis with one name a row, the first on top."""
    ax.set_yticks(
        range(len(names)),
        [text(name) for name in names],
        fontsize="small" if len(names) > 12 else None,
    )
    ax.set_ylim(len(names) - 0.4, -0.6)


def tall(rows: int) -> tuple[float, float]:
    """The size of a figure with this many named rows."""
    return 6.8, min(1.4 + (0.3 if rows < 15 else 0.19) * rows, 30)
