"""What a fit shows of itself, as blocks."""

from foldwise.display.document import Block, Grid, Lines, number
from foldwise.models.family import Details

_MOST_SHOWN = 60


def detail_blocks(details: Details) -> list[Block]:
    return [block for name, detail in details.items() for block in _shown(name, detail)]


def _shown(name: str, detail: object) -> list[Block]:
    """A number, or the start of a list of lines or of a table."""
    heading = name.replace("_", " ").capitalize()
    if isinstance(detail, list):
        rows, body = len(detail), list[Block]([Lines(detail[:_MOST_SHOWN])])
    elif isinstance(detail, dict):
        rows = len(next(iter(detail.values())))
        body = [Grid({key: values[:_MOST_SHOWN] for key, values in detail.items()})]
    else:
        return [f"{heading}: {number(detail)}"]
    cut = f" (the first {_MOST_SHOWN} of {rows:,})" if rows > _MOST_SHOWN else ""
    return [f"{heading}{cut}:", *body]
