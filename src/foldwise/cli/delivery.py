"""Get a result to the user, though standard output or a file fails."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from foldwise.errors import FoldwiseError


def prepare_standard_output() -> None:
    """Any character can be printed, and no write is cut short in silence."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    # With PYTHONUNBUFFERED, Python drops what a write leaves over. A buffer tries it again.
    if isinstance(sys.stdout.buffer, io.RawIOBase):
        raw = io.FileIO(sys.stdout.fileno(), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), sys.stdout.encoding)
    sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def to_standard_output() -> Iterator[None]:
    """Around what writes there. All of it has arrived at the end, or that is an error."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        # Python's own last flush would fail too, so it is sent nowhere.
        with suppress(OSError), open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise
        raise FoldwiseError(
            f"Cannot write to standard output: {error.strerror or error}. What is there is "
            "incomplete. Free some space, or send it elsewhere."
        ) from None


def show(*parts: object) -> None:
    with to_standard_output():
        print(*parts, sep="\n\n")


class Delivery:
    """Within it, a file that fails costs neither the other files nor the printed result."""

    def __init__(self) -> None:
        self._failures: list[str] = []

    def __enter__(self) -> Delivery:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if isinstance(error, FoldwiseError):
            self._failures.append(str(error))
        elif error is not None and not isinstance(error, BrokenPipeError):
            return
        if self._failures:
            raise FoldwiseError(" ".join(self._failures)) from None

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A refusal in here waits until the delivery ends."""
        try:
            yield
        except FoldwiseError as error:
            self._failures.append(str(error))
