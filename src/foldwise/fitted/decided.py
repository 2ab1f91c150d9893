"""A predictor whose probabilities are calibrated, or whose labels change at a chosen cutoff."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from foldwise.components import Run
from foldwise.data.sample import Label
from foldwise.data.table import Table
from foldwise.evaluation.calibration import CalibrationMap
from foldwise.evaluation.decision import decided
from foldwise.io.saved import Saved
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.models.capabilities import Shuffles
from foldwise.models.family import Details
from foldwise.pipeline.predictor import Opening, Predictor, load_predictor, save_predictor


@dataclass(frozen=True)
class Decided(Predictor):
    """Another predictor's answers after a calibration, and then a cutoff."""

    kind = "decided"

    inner: Predictor
    calibration: list[CalibrationMap] = field(default_factory=list)
    chosen_cutoff: float | None = None
    classes: int = field(init=False)
    positive: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", self.inner.classes)
        object.__setattr__(self, "positive", self.inner.positive)

    @property
    def parts(self) -> Sequence[Predictor]:
        return (self.inner,)

    @property
    def key(self) -> str:
        return f"{self.inner.key}|{self.chosen_cutoff}|{self.calibration!r}"

    @property
    def cutoff(self) -> float:
        if self.chosen_cutoff is not None:
            return self.chosen_cutoff
        return 0.5 if self.calibration else self.inner.cutoff

    @property
    def remark(self) -> str:
        return "Its probabilities are calibrated." if self.calibration else self.inner.remark

    def details(self, labels: Sequence[Label]) -> Details:
        return self.inner.details(labels)

    def predict(self, x: Table, run: Run) -> Predictions:
        return self.decide(self.inner.predict(x, run))

    def predict_shuffled(self, x: Table, shuffles: Shuffles, run: Run) -> Predictions | None:
        predictions = self.inner.predict_shuffled(x, shuffles, run)
        return None if predictions is None else self.decide(predictions)

    def decide(self, predictions: Predictions) -> Predictions:
        """What it makes of its inner predictor's answers."""
        truth = Truth(np.empty(0), tuple(range(self.classes)), self.positive)
        return decided(predictions, truth, self.calibration, self.chosen_cutoff)

    def to_saved(self) -> Saved:
        return {
            "inner": save_predictor(self.inner),
            "calibration": self.calibration,
            "cutoff": self.chosen_cutoff,
        }

    @classmethod
    def from_saved(cls, saved: Saved, opening: Opening) -> Self:
        return cls(load_predictor(saved["inner"], opening), saved["calibration"], saved["cutoff"])
