"""Text in a plot: names that stay as typed and distinct, and ticks that never collide."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise, starmap, takewhile

import numpy as np
from matplotlib import rcParams
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import Formatter

from foldwise.terminal import printable

DIGIT_WIDTH = 0.64  # in units of the font's size
_LONGEST_WORD = 30
_GLIMPSE = 4  # how many characters show that two names differ


def text(value: object, most: int = 48) -> str:
    """A user's text, shortened, and never read as a formula."""
    return texts([value], most)[0]


def texts(values: Iterable[object], most: int = 48, lines: int = 1) -> list[str]:
    """The same for several, in one or two `lines` of `most` characters. They stay distinct."""
    names = [printable(str(value)) for value in values]
    if any(unicodedata.east_asian_width(letter) in "WF" for name in names for letter in name):
        most = most * 3 // 5
    return [_plain(_folded(name, most)) for name in _shortened(names, most * lines)]


def caption(value: object) -> str:
    """An axis's label. matplotlib wraps it at spaces, so a long word is broken here."""
    [whole] = _shortened([printable(str(value))], 2 * _LONGEST_WORD)
    return _plain(" ".join(_folded(word, _LONGEST_WORD) for word in whole.split(" ")))


def _plain(name: str) -> str:
    return name.replace("$", r"\$")


def _shortened(names: Sequence[str], most: int) -> list[str]:
    """Each loses its middle, unless that is where it differs from another."""
    ordered = sorted(set(names))
    # In order, each name is most like one of its neighbours.
    shared = [0, *starmap(_shared, pairwise(ordered)), 0]
    short = {}
    for place, name in enumerate(ordered):
        parting = max(shared[place : place + 2])
        is_hidden = len(name) > most and most // 2 - _GLIMPSE < parting <= len(name) - most // 2
        short[name] = _around(name, parting, most) if is_hidden else _ends(name, most)
    # Names that differ in several far-apart places can still be alike.
    counts = Counter(short.values())
    for place, name in enumerate([name for name in ordered if counts[short[name]] > 1], 1):
        short[name] = f"{_ends(short[name], most - 6)} ({place})"
    return [short[name] for name in names]


def _shared(name: str, other: str) -> int:
    """How many characters both start with."""
    return len(list(takewhile(bool, map(str.__eq__, name, other, strict=False))))


def _ends(name: str, most: int) -> str:
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def _around(name: str, place: int, most: int) -> str:
    """The name's start, and its part around one place."""
    head = most // 3
    width = most - head - 2
    start = max(min(place - width // 2, len(name) - width), head)
    gap, rest = "…" * (start > head), "…" * (start + width < len(name))
    return f"{name[:head]}{gap}{name[start : start + width]}{rest}"


def _folded(name: str, width: int) -> str:
    """On two lines if it needs them, broken between words if both then fit."""
    if len(name) <= width:
        return name
    breaks = [found.end() for found in re.finditer(r"[\s_\-…]", name)]
    fitting = [place for place in breaks if len(name) - width <= place <= width]
    place = min(fitting, key=lambda place: abs(2 * place - len(name)), default=len(name) // 2)
    return f"{name[:place]}\n{name[place:]}"


def font_size(axis: Axis) -> float:
    """That of its ticks, in points."""
    return FontProperties(size=rcParams[f"{axis.axis_name}tick.labelsize"]).get_size_in_points()  # type: ignore[attr-defined, index]


class Ticks(Formatter):
    """Numbers in full, with no offset to add. Where they would collide, some are left out."""

    def __init__(self, spell: Callable[[float], str] | None = None) -> None:
        self._spell = spell

    def __call__(self, x: float, pos: int | None = None) -> str:
        if self._spell:
            return self._spell(x)
        # A year has no separator.
        return f"{x:z,.12g}" if max(map(abs, self._view)) >= 10_000 else f"{x:z.12g}"

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        low, high = self._view
        if self._axis.get_scale() == "linear":
            values = [value * (abs(value) > 1e-9 * (high - low)) for value in values]
        labels = [self(value) for value in values]
        slack = 1e-9 * (high - low)
        inside = [i for i, value in enumerate(values) if low - slack <= value <= high + slack]
        zero = next((place for place, i in enumerate(inside) if not values[i]), 0)
        for step in range(1, len(inside) + 1):
            kept = inside[zero % step :: step]
            if self._have_room([values[i] for i in kept], [labels[i] for i in kept]):
                return [label if i in kept else "" for i, label in enumerate(labels)]
        return labels

    @property
    def _axis(self) -> Axis:
        assert isinstance(self.axis, Axis)
        return self.axis

    @property
    def _view(self) -> list[float]:
        return sorted(self._axis.get_view_interval())

    def _have_room(self, values: list[float], labels: list[str]) -> bool:
        ax = self._axis.axes
        across = self._axis is ax.xaxis
        pixels = ax.transData.transform(np.column_stack([values, values]))[:, 0 if across else 1]
        places = pixels * 72 / ax.figure.dpi / font_size(self._axis)
        sizes = [DIGIT_WIDTH * len(label) + 0.6 if across else 1.3 for label in labels]
        pairs = zip(abs(np.diff(places)), pairwise(sizes), strict=True)
        return all(gap >= (one + other) / 2 for gap, (one, other) in pairs)
