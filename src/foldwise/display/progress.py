"""Progress on standard error: a bar on a terminal or in a notebook, and elsewhere plain lines."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic

lazy from rich import progress
lazy from rich.console import Console

# Lines come at least so many seconds apart, and further apart as a run goes on.
_LEAST_GAP, _MOST_GAP, _GAP_AS_SHARE = 30.0, 600.0, 0.25


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


class _Lines:
    """For a log. A short run writes nothing, unless its first line is wanted at once."""

    def __init__(self, at_once: bool) -> None:
        self._started = monotonic()
        self._due = 0.0 if at_once else _LEAST_GAP
        self._total = self._done = 0

    def __call__(self, added: int, finished: int) -> None:
        self._total += added
        self._done += finished
        spent = monotonic() - self._started
        if spent < self._due or not self._done or sys.stderr is None:
            return
        self._due = spent + min(max(spent * _GAP_AS_SHARE, _LEAST_GAP), _MOST_GAP)
        line = f"Tuning: {self._done:,} of {self._total:,} fits planned so far, in {spent:,.0f} s."
        # A log that is full or closed must not cost the run.
        with suppress(OSError, ValueError):
            print(line, file=sys.stderr, flush=True)


@contextmanager
def progress_bar(shown: bool | None) -> Iterator[Callable[[int, int], None] | None]:
    """Yields a function to call with the tasks added and finished, or None if none is wanted."""
    if shown is False or not _is_watched():
        yield None if shown is False else _Lines(at_once=bool(shown))
        return
    columns = (
        progress.TextColumn("Tuning"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("fits, time left"),
        progress.TimeRemainingColumn(compact=True),
    )
    bar = progress.Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    )
    task, total = bar.add_task("", total=None), 0

    def report(added: int, finished: int) -> None:
        nonlocal total
        total += added
        bar.update(task, total=total, advance=finished)

    with bar:
        yield report
