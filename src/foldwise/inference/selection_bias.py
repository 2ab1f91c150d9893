"""Correct a winner's score for its having been picked (Tsamardinos and others 2018).

Each bootstrap draw of the held-out predictions picks its own winner, which is then scored on the
rows that the draw left out. No model is fitted again.
"""

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.sums import deviation

# Scores of like models on the same rows vary about equally. Past this ratio, one is erratic.
_ERRATIC = 2


def winners(merits: Array) -> Array:
    """The best candidate in each draw.

    Candidates come simplest first, so a tie goes to that one.
    """
    return np.nan_to_num(merits, nan=-np.inf).argmax(0)


def erratic(drawn: Array, of_the_winner: Array) -> Array:
    """Which candidates' scores swing far more between draws than the winner's does.

    Such a candidate blows up on a few rows. It wins the draws that miss them, and is then scored
    on those very rows. That loss is its own: the winner did not beat it by luck.
    """
    return deviation(drawn) > _ERRATIC * deviation(of_the_winner)


def share_of_luck(lead: float, luck: float) -> float:
    """How much of the winner's luck to charge to a candidate that it leads by so much.

    Enough that the candidate is never expected to do better than the winner. Far behind, it owes
    its score to no selection.
    """
    return 1.0 if lead <= 0 else max(1 - lead / luck, 0.0) if luck > 0 else 0.0


def luck(of_each_winner: Array, of_the_winner: Array) -> float:
    """How far the winner's left-out score is from that of the draws' own winners.

    Taking the difference cancels what a metric gains or loses from having fewer rows.
    """
    gaps = of_the_winner - of_each_winner
    return float(np.nanmean(gaps)) if not np.isnan(gaps).all() else 0.0
