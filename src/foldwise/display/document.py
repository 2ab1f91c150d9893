"""A result says what it has to say once, as blocks. They are rendered as text or as HTML."""

import html
import math
import shutil
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from foldwise.arrays import Array
from foldwise.terminal import printable

type Values = Sequence[object] | Array
# A table by column, before it is a frame or text.
type Columns = Mapping[str, Values]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Lines:
    """Text whose lines and indents matter."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Grid:
    """A table, by column. `marked` is a row to point at.

    With `one_scale`, all its numbers are in one unit, and get the decimals that suit the largest.
    """

    columns: Columns
    marked: int | None = None
    one_scale: bool = False

    def cells(self) -> list[tuple[list[str], bool]]:
        """Each column as text, and whether it is numeric."""
        everything = [value for values in self.columns.values() for value in values]
        largest = max(_sizes(everything), default=None) if self.one_scale else None
        return [_cells(values, largest) for values in self.columns.values()]


type Block = str | Heading | Bullets | Lines | Grid


class Result:
    """Prints in words, and shows as HTML in a notebook."""

    def blocks(self) -> list[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self.blocks())

    def _repr_html_(self) -> str:
        return f'<div class="foldwise">{as_html(self.blocks())}</div>'


def number(value: object, digits: int = 4) -> str:
    """A value for reading: about four significant digits, and no exponent in the usual range."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return "" if value is None else " ".join(str(value).split("\n"))
    if isinstance(value, Integral):
        return str(value)
    size = abs(float(value))
    if math.isnan(size):
        return "undefined"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= size < 1e12 else f"{value:.{digits}g}"


def _sizes(values: Values) -> list[float]:
    return [abs(v) for v in values if isinstance(v, float) and math.isfinite(v) and v]


def _cells(values: Values, largest: float | None) -> tuple[list[str], bool]:
    """Numbers of like size get the same decimals."""
    present = [value for value in values if value is not None]
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in present)
    sizes = [largest] if largest else _sizes(present)
    if not (numeric and sizes and 1e-3 <= max(sizes) < min(300 * min(sizes), 1e12)):
        return [number(value) for value in values], numeric
    decimals = min(max(3 - math.floor(math.log10(max(sizes))), 0), 4)
    finite = [isinstance(value, float) and math.isfinite(value) for value in values]
    pairs = zip(values, finite, strict=True)
    return [f"{value:z,.{decimals}f}" if ok else number(value) for value, ok in pairs], True


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )


def _grid_text(grid: Grid, width: int) -> str:
    """Columns that do not fit go in a further table, under the first column again."""
    columns = []
    for name, (cells, numeric) in zip(grid.columns, grid.cells(), strict=True):
        texts = [printable(text) for text in (name.strip(), *cells)]
        widest = max(map(_width, texts))
        gaps = [" " * (widest - _width(text)) for text in texts]
        columns.append(
            [gap + text if numeric else text + gap for gap, text in zip(gaps, texts, strict=True)]
        )
    pages = [[columns[0]]]
    for column in columns[1:]:
        if len(pages[-1]) > 1 and sum(_width(c[0]) + 2 for c in (*pages[-1], column)) > width:
            pages.append([columns[0]])
        pages[-1].append(column)
    return "\n\n".join(
        "\n".join(
            ("> " if i - 1 == grid.marked else "  ") + "  ".join(row).rstrip()
            for i, row in enumerate(zip(*page, strict=True))
        )
        for page in pages
    )


def as_text(blocks: Sequence[Block]) -> str:
    """Plain text, fitted to the terminal."""
    columns = max(shutil.get_terminal_size((100, 24)).columns, 30)

    def wrapped(text: str, first: str = "") -> str:
        return textwrap.fill(
            printable(text),
            min(columns, 100),
            initial_indent=first,
            subsequent_indent=" " * len(first),
            break_on_hyphens=False,
        )

    parts = []
    for block in blocks:
        if isinstance(block, Heading):
            title = wrapped(block.text)
            parts.append(f"{title}\n{'-' * min(_width(title), columns)}")
        elif isinstance(block, Bullets):
            parts.append("\n".join(wrapped(item, "- ") for item in block.items))
        elif isinstance(block, Lines):
            parts.append("\n".join(map(printable, block.lines)))
        else:
            parts.append(_grid_text(block, columns) if isinstance(block, Grid) else wrapped(block))
    return "\n\n".join(part for part in parts if part)


def _grid_html(grid: Grid) -> str:
    columns = grid.cells()
    aligns = ["right" if numeric else "left" for _, numeric in columns]

    def row(tag: str, cells: Sequence[str], marked: bool = False) -> str:
        pairs = zip(aligns, cells, strict=True)
        inner = "".join(f'<{tag} style="text-align:{a}">{html.escape(c)}</{tag}>' for a, c in pairs)
        return (
            f'<tr class="marked" style="font-weight:bold">{inner}</tr>'
            if marked
            else f"<tr>{inner}</tr>"
        )

    body = zip(*(cells for cells, _ in columns), strict=True)
    rows = "".join(row("td", cells, i == grid.marked) for i, cells in enumerate(body))
    head = row("th", list(grid.columns))
    table = f"<table><thead>{head}</thead><tbody>{rows}</tbody></table>"
    return f'<div style="overflow-x:auto">{table}</div>'


def as_html(blocks: Sequence[Block]) -> str:
    """HTML in which every piece of text is escaped."""
    parts = []
    for block in blocks:
        if isinstance(block, Heading):
            parts.append(f"<h3>{html.escape(block.text)}</h3>")
        elif isinstance(block, Bullets):
            items = "".join(f"<li>{html.escape(item)}</li>" for item in block.items)
            parts.append(f"<ul>{items}</ul>" if items else "")
        elif isinstance(block, Lines):
            parts.append(f"<pre>{html.escape(chr(10).join(block.lines))}</pre>")
        else:
            parts.append(
                _grid_html(block) if isinstance(block, Grid) else f"<p>{html.escape(block)}</p>"
            )
    return "\n".join(parts)
