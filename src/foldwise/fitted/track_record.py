"""What a model keeps of its study's held-out predictions: enough for intervals and new cutoffs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldwise.arrays import Array
from foldwise.data.table import Table
from foldwise.data.target import Target
from foldwise.display.document import number
from foldwise.errors import FoldwiseError
from foldwise.evaluation.decision import CutoffLike, Goal, Outcomes, TunedCutoff, as_goal
from foldwise.fitted.conformal import Conformal, LabelSets, Ranges, check_level
from foldwise.fitted.decided import Decided
from foldwise.io.saved import Saved
from foldwise.metrics.arguments import require_positive
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.pipeline.predictor import Predictor

_NO_STUDY = (
    "this model has none: it was fitted without a study, or saved by foldwise 0.2.0. Make it with "
    "fw.tune(model, data).fit(), or foldwise tune --save"
)


@dataclass(frozen=True)
class TrackRecord:
    """Either part can be absent, if the study's metrics had no use for scores or probabilities."""

    from_study: bool = False
    conformal: Conformal | None = None
    outcomes: Outcomes | None = None
    tuned: TunedCutoff | None = None

    def for_interval(self, level: float, predictor: Predictor) -> Conformal:
        """What gives an interval of this level, or else a refusal."""
        if predictor.classes and not predictor.ranks:
            raise FoldwiseError(
                "A set of possible labels needs a score for each class, and this model gives only "
                "labels. Choose another model."
            )
        if not self.from_study:
            raise FoldwiseError(f"An interval needs held-out errors, and {_NO_STUDY}.")
        if self.conformal is None:
            raise FoldwiseError(
                "A set of possible labels needs held-out scores, and this model's study asked it "
                'only for labels. Tune with a metric that needs them: metric=["accuracy", "auc"].'
            )
        check_level(self.conformal, level)
        return self.conformal

    def with_cutoff(
        self, wanted: CutoffLike, predictor: Predictor, target: Target
    ) -> tuple[Predictor, Self]:
        """The predictor at another cutoff, and the record to go with it."""
        goal = checked_cutoff(wanted, target)
        decided = predictor if isinstance(predictor, Decided) else Decided(predictor)
        if not isinstance(goal, Goal):
            return replace(decided, chosen_cutoff=goal), replace(self, tuned=None)
        if not self.from_study:
            raise FoldwiseError(
                f"Tuning a cutoff needs held-out predictions, and {_NO_STUDY}. Or give a number."
            )
        if self.outcomes is None or (goal.metric and not goal.metric.builtin):
            raise FoldwiseError(
                f"This model keeps too little to tune its cutoff for {goal}. Tune it from the "
                "study, with study.fit(cutoff=) or foldwise tune --cutoff, or give a number."
            )
        cutoff, tuned = self.outcomes.tune(goal, decided.calibration)
        return replace(decided, chosen_cutoff=cutoff), replace(self, tuned=tuned)

    @property
    def remark(self) -> str:
        """On a tuned cutoff."""
        if self.tuned is None:
            return ""
        scores = ", ".join(f"{name} {number(value)}" for name, value in self.tuned.scores.items())
        expect = f" On held-out rows that had no say in it: {scores}." if scores else ""
        return f"The cutoff was tuned for {self.tuned.goal}.{expect}"

    def verify(self, trial: Table) -> None:
        """Raise if it came from a damaged file."""
        if isinstance(self.conformal, Ranges):
            self.conformal.spread.of(trial, np.zeros(len(trial)))

    def to_saved(self) -> Saved:
        return {
            "from_study": self.from_study,
            "conformal": self.conformal and self.conformal.to_saved(),
            "outcomes": self.outcomes and self.outcomes.to_saved(),
            "tuned": self.tuned and self.tuned._asdict(),
        }

    @classmethod
    def from_saved(cls, saved: Saved, target: Target) -> Self:
        conformal, outcomes, tuned = saved["conformal"], saved["outcomes"], saved["tuned"]
        classes = Truth(np.empty(0), target.labels, target.positive_place)
        return cls(
            from_study=saved["from_study"],
            conformal=conformal and (LabelSets if target.labels else Ranges).from_saved(conformal),
            outcomes=outcomes and Outcomes.from_saved(outcomes, classes),
            tuned=tuned and TunedCutoff(**tuned),
        )


def checked_cutoff(wanted: CutoffLike, target: Target) -> Goal | float:
    if len(target.labels) != 2:
        raise FoldwiseError("A cutoff needs two classes. Leave out cutoff=.")
    require_positive("A cutoff", target.labels, target.positive is not None)
    return as_goal(wanted)


def require_probabilities(predictions: Predictions) -> Array:
    if predictions.probability is None:
        raise FoldwiseError(
            "A cutoff or calibration needs probabilities, and this model gives none. "
            "Choose another model."
        )
    return predictions.probability[0]
