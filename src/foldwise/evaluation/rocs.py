"""`fw.roc`: one ROC analysis for two classes, and one for each class of several."""

from functools import cached_property
from typing import Any

import numpy as np

from foldwise.data.frames import to_user
from foldwise.data.target import label_names
from foldwise.display.document import Block, Grid, Result
from foldwise.errors import unknown
from foldwise.evaluation.roc import Roc, plot_curves
from foldwise.evaluation.scored import Scored, estimate_columns
from foldwise.inference.intervals import LEVEL, Estimate
from foldwise.metrics import auc
from foldwise.metrics.arguments import require_positive


class MulticlassRoc(Result):
    """A curve for each class against the rest. Index it by a class to get that `Roc`."""

    def __init__(self, scored: Scored) -> None:
        self._scored = scored
        self.curves = {
            scored.truth.labels[k]: Roc(scored.one_against_rest(k))
            for k in np.unique(scored.truth.y)
        }

    def __getitem__(self, label: Any) -> Roc:
        if label not in self.curves:
            raise unknown("class", label, self.curves)
        return self.curves[label]

    @cached_property
    def auc(self) -> Estimate:
        """Hand and Till's mean area over pairs of classes, with a bootstrap interval."""
        return self._scored.estimate(auc)

    def table(self) -> Any:
        """Each class's area against the rest."""
        return to_user(self._columns(), self._scored.pandas)

    def plot(
        self, kind: str = "roc", *, x: str | None = None, y: str | None = None, ax: Any = None
    ) -> Any:
        """The classes' curves, overlaid. The kinds are those of `Roc.plot`."""
        return plot_curves(
            dict(zip(label_names(list(self.curves)), self.curves.values(), strict=True)),
            kind,
            x,
            y,
            ax,
        )

    def blocks(self) -> list[Block]:
        return [
            f"AUC over all pairs of classes (Hand and Till): {self.auc}. "
            "Each class against the rest:",
            Grid(self._columns()),
        ]

    def _columns(self) -> dict[str, list[Any]]:
        return estimate_columns({label: curve.auc for label, curve in self.curves.items()}, "class")


def roc_of(scored: Scored) -> Any:
    return Roc(scored) if scored.truth.classes == 2 else MulticlassRoc(scored)


def roc(
    truth: Any,
    score: Any,
    *,
    positive: Any = None,
    weights: Any = None,
    groups: Any = None,
    level: float = LEVEL,
) -> Any:
    """ROC analysis: a `Roc` for two classes, and a `MulticlassRoc` for more.

    Args:
        truth: The true labels.
        score: Higher means positive; the direction is never guessed. For more than two classes, a
            frame or dict keyed by label.
        positive: Which of two classes the score is for.
        weights: How much each row counts.
        groups: Rows that belong together. Intervals and tests then allow for that.
        level: The level of the intervals.
    """
    scored = Scored.from_arrays(truth, score, "score", positive, weights, groups, level)
    require_positive("A ROC curve", scored.truth.labels, scored.named)
    return roc_of(scored)
