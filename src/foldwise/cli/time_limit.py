"""How `--seconds` is shared between the search and the rest of `foldwise tune`."""

import time
import warnings

import numpy as np

import foldwise as fw
from foldwise.engine.clock import Clock
lazy from foldwise.study.resampling import default_folds

# Starting Python is all computation. A program that calls `main` has computed other things too.
_LONGEST_START = 0.5
_SHORTEST_SEARCH = 0.25
# The estimate, the comparison, the test and the files.
_TO_FINISH, _TO_FINISH_A_ROW, _TO_FINISH_A_CELL = 0.4, 5e-6, 2e-8
_SHARE_TO_FINISH = 0.03
_TO_DRAW = 1.5
_SHARE_FOR_IMPORTANCE = 0.1
_TO_SCORE_A_ROW = 3e-6
_FEWEST_SHUFFLED, _TIMED_ROWS = 30, 300


class TimeLimit:
    """The time for a whole command, counted from the start of its process."""

    def __init__(self, seconds: float) -> None:
        if not 0 < seconds < 1e7:
            raise fw.FoldwiseError(f"--seconds must be above 0, not {seconds:g}.")
        self._clock = Clock(seconds)
        self._clock.overhead = min(time.process_time(), _LONGEST_START)

    def for_the_search(
        self,
        train: fw.Dataset,
        rows: int,
        *,
        blends: bool,
        refits: float,
        nested: bool,
        report: bool,
    ) -> float:
        """The seconds to give `fw.tune`, for a table of this many rows and this further work.

        `refits` is how many times over the winner's fits will be made again.
        """
        shares = 1 + _SHARE_TO_FINISH
        for_a_row = _TO_FINISH_A_ROW + _TO_FINISH_A_CELL * len(train.features)
        left = self._clock.left - _TO_FINISH - rows * for_a_row
        # An ensemble's members may be all of the search, and a single model half of it.
        shares += refits * (1 if blends else 0.5)
        if nested:
            shares += default_folds(train.sample)
        if report:
            left -= _TO_DRAW
            shares += _SHARE_FOR_IMPORTANCE
        if left < _SHORTEST_SEARCH:
            warnings.warn(
                f"Starting, reading and writing need all of the {self._clock.seconds:g} s, so "
                "this will take longer. Allow more --seconds.",
                fw.FoldwiseWarning,
                stacklevel=2,
            )
        return max(left / shares, _SHORTEST_SEARCH)

    def rows_to_shuffle(
        self, model: fw.FittedModel, rows: fw.Dataset, repeats: int
    ) -> fw.Dataset | None:
        """As many of these rows as there is time to measure importance on, if that is enough."""
        order = np.random.default_rng(model.seed).permutation(len(rows))
        x = model.encode(rows.rows(order[:_TIMED_ROWS]))
        started = self._clock.spent
        model.predictions(x)
        for_a_row = (self._clock.spent - started) / len(x) + _TO_SCORE_A_ROW
        count = int((self._clock.left - _TO_DRAW) / (for_a_row * repeats * len(model.features)))
        if count >= min(_FEWEST_SHUFFLED, len(rows)):
            return rows.rows(np.sort(order[:count]))
        warnings.warn(
            "Left importance out of the report, for lack of time. Allow more --seconds.",
            fw.FoldwiseWarning,
            stacklevel=2,
        )
        return None
