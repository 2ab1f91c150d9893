"""Progress with the time left, on a terminal's standard error or in a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


@contextmanager
def progress_bar(shown: bool | None) -> Iterator[Callable[[int, int], None] | None]:
    """Yields a function to call with the tasks added and finished, or None if nobody is looking."""
    if not (_is_watched() if shown is None else shown):
        yield None
        return
    from rich import progress
    from rich.console import Console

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
