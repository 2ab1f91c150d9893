"""Keep users' text from acting on a terminal."""

import re
from typing import TextIO

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, other than those in `keep`, as escapes."""
    return _CONTROL.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


class Screened:
    """Takes the bytes of a table, and shows them on a terminal."""

    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal

    def write(self, data: bytes) -> None:
        self._terminal.write(printable(data.decode(), keep="\n\t"))
