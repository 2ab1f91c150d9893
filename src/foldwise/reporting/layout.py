"""From sections to one page of HTML, which fits a phone, a laptop and paper."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.figure import Figure

from foldwise.display.document import Block, Grid, as_html
from foldwise.reporting.glossary import Glossary
from foldwise.reporting.outcomes import Answer

# Text stays text in the picture, which keeps it small, sharp and quick to draw.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "foldwise", "font.size": 10}
# In inches. At this width a plot's text can be read on a phone.
_WIDTH, _HEIGHT, _FOR_THE_AXIS = 4.4, 3.0, 0.8
_FOR_A_NAME, _FOR_ONE_OF_MANY, _FEW_NAMES = 0.31, 0.16, 12
# In characters: how wide a table can be on a phone and on paper, and what a column needs.
_ON_A_PHONE, _ON_PAPER = 41, 72
_LONGEST_UNBROKEN, _WHEN_BROKEN, _PADDING = 18, 13, 2


class Plot(NamedTuple):
    """`finding` is its title, and `alternative` tells someone who cannot see it what it shows."""

    finding: str
    alternative: str
    draw: Callable[..., object]  # takes ax=
    names: int = 0  # how many named rows it must have room for
    square: bool = False  # whether it needs that room across, too
    keys: Sequence[str] = ()  # the names in a legend above it


type Part = Block | Plot


class Section(NamedTuple):
    title: str
    parts: Sequence[Part]


class _Column(NamedTuple):
    name: str
    cells: list[str]
    numeric: bool

    @property
    def longest_word(self) -> int:
        words = (word for text in (self.name, *self.cells) for word in text.split())
        return max(map(len, words), default=0)

    @property
    def is_long(self) -> bool:
        return self.longest_word > _LONGEST_UNBROKEN

    @property
    def need(self) -> int:
        """Its least width, at which no number or ordinary word is broken."""
        return (_WHEN_BROKEN if self.is_long else self.longest_word) + _PADDING

    @property
    def kind(self) -> str:
        """Its styles. Only a long word may be broken anywhere."""
        return "number" * self.numeric + " long" * self.is_long


class _Table(NamedTuple):
    columns: list[_Column]
    marked: int | None

    @property
    def is_wide(self) -> bool:
        """On a phone, each row of a wide table is a paragraph."""
        return sum(column.need for column in self.columns) > _ON_A_PHONE


def render(title: str, answer: Answer | None, sections: Sequence[Section]) -> str:
    """The whole page. Every piece of text in it is escaped."""
    loader = jinja2.PackageLoader("foldwise.reporting", ".")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    templates.filters |= {
        "html": lambda block: Markup(as_html([block])),
        "new_terms": Glossary().new_terms,
        "picture": _picture,
        "runs": _runs,
        "tables": _tables,
    }
    templates.tests |= {"grid": lambda part: isinstance(part, Grid)}
    return templates.get_template("report.html").render(
        title=title, answer=answer, sections=sections
    )


class _Run(NamedTuple):
    plots: list[Plot]
    block: Block | None

    @property
    def words(self) -> list[Block]:
        return [plot.finding for plot in self.plots] if self.block is None else [self.block]


def _runs(parts: Sequence[Part]) -> Iterator[_Run]:
    """Each block alone, and neighbouring plots together."""
    for _, run in groupby(parts, lambda part: isinstance(part, Plot)):
        alike = list(run)
        if plots := [part for part in alike if isinstance(part, Plot)]:
            yield _Run(plots, None)
        yield from (_Run([], part) for part in alike if not isinstance(part, Plot))


def _tables(grid: Grid) -> list[_Table]:
    """Columns that would not fit on paper go in a further table, under the first column again."""
    named = zip(grid.columns, grid.cells(), strict=True)
    first, *rest = (_Column(name, cells, numeric) for name, (cells, numeric) in named)
    pages = [[first]]
    for column in rest:
        if sum(one.need for one in (*pages[-1], column)) > _ON_PAPER:
            pages.append([first])
        pages[-1].append(column)
    return [_Table(columns, grid.marked) for columns in pages]


def _size(plot: Plot) -> tuple[float, float]:
    legend = sum(_FOR_ONE_OF_MANY * min(1 + len(key) // 32, 2) for key in plot.keys)
    if not plot.names:
        return _WIDTH, _HEIGHT + legend
    rows = plot.names * (_FOR_A_NAME if plot.names <= _FEW_NAMES else _FOR_ONE_OF_MANY)
    if plot.square:
        return max(rows + 3, _WIDTH), rows + 2
    return _WIDTH, max(rows, 2 * _FOR_A_NAME) + _FOR_THE_AXIS + legend


def _picture(plot: Plot) -> str:
    """An image's address that holds the image. Within an image, no markup can act on the page."""
    with rc_context(_STYLE), warnings.catch_warnings():
        # The reader's browser draws the letters, with whatever fonts it has.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, image = Figure(_size(plot), layout="constrained"), io.BytesIO()
        plot.draw(ax=figure.add_subplot())
        figure.savefig(image, format="svg", dpi=170, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
