"""The time that a study has left."""

import sys
import time


class OutOfTime(Exception):
    """The clock ran out. What had finished is kept, and the rest was stopped."""


class Clock:
    """Counts down from a limit. It stands still while a kernel is compiled.

    Attributes:
        overhead: The seconds that are set aside for the work around the fits.
        reserved: Those set aside for the final fit.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.overhead = 0.0
        self.reserved = 0.0
        self._started = time.monotonic()
        self._compiled_before = _seconds_compiling()

    @property
    def compiling(self) -> float:
        """The seconds that were not counted."""
        return _seconds_compiling() - self._compiled_before

    @property
    def spent(self) -> float:
        return time.monotonic() - self._started - self.compiling

    @property
    def left(self) -> float:
        """The seconds for which the search may go on."""
        return self.seconds - self.overhead - self.reserved - self.spent

    def allow_grace(self, kept_back: float = 0.0) -> None:
        """Run a little over, rather than end with no answer at all.

        The seconds `kept_back` for it are still there, however long other fits took to stop.
        """
        self.reserved = -(0.05 * self.seconds + 0.25)
        if kept_back:
            self.reserved -= max(min(kept_back, self.seconds - self.overhead) - self.left, 0)

    def check(self) -> None:
        if self.left <= 0:
            raise OutOfTime


def _seconds_compiling() -> float:
    """Until Numba is imported, nothing can have been compiled."""
    stopwatch = getattr(sys.modules.get("foldwise.compiling"), "STOPWATCH", None)
    return 0.0 if stopwatch is None else float(stopwatch.seconds)
