"""What anything that predicts is. Saving, importance and evaluation know a fit only by this."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from foldwise.components import Component, Run
from foldwise.data.sample import Label
from foldwise.data.table import Table
from foldwise.io.bounds import require, within
from foldwise.io.saved import Saved, Trusted
from foldwise.metrics.predictions import Predictions
from foldwise.models.capabilities import Shuffles
from foldwise.models.family import Details
from foldwise.pipeline.saving import is_built_in

_KINDS: dict[str, type[Predictor]] = {}


@dataclass(frozen=True)
class Opening:
    """What a predictor is told when it is opened from a file."""

    classes: int
    positive: int
    trusted: Trusted


class Predictor(ABC):
    """Predicts coded rows. It is one fitted recipe, or is made of other predictors, its `parts`.

    Attributes:
        kind: A subclass's name in a saved file.
        classes: How many classes there are; 0 for numbers.
        positive: With two classes, the place of the positive one.
    """

    kind: ClassVar[str]
    classes: int
    positive: int

    def __init_subclass__(cls) -> None:
        _KINDS[cls.kind] = cls

    @abstractmethod
    def predict(self, x: Table, run: Run) -> Predictions:
        """The predictions of one candidate."""

    @property
    @abstractmethod
    def key(self) -> str:
        """Equal for two that predict alike if they had the same rows and seed."""

    @abstractmethod
    def to_saved(self) -> Saved:
        """Arrays and JSON. A part is saved with `save_predictor`."""

    @classmethod
    @abstractmethod
    def from_saved(cls, saved: Saved, opening: Opening) -> Self:
        """The reverse of `to_saved`."""

    @property
    def parts(self) -> Sequence[Predictor]:
        return ()

    @property
    def components(self) -> list[Component]:
        """Every model and step in it."""
        return [component for part in self.parts for component in part.components]

    @property
    def ranks(self) -> bool:
        """Whether it gives scores that rank the rows, and not labels alone."""
        return all(part.ranks for part in self.parts)

    @property
    def reads_text(self) -> bool:
        """Whether it can use the text of a level that training lacked."""
        return all(part.reads_text for part in self.parts)

    @property
    def cutoff(self) -> float:
        """With two classes, the probability of the positive one at which the label changes."""
        return 0.5

    @property
    def remark(self) -> str:
        """A sentence on how to read its answers, if they need one."""
        return ""

    def details(self, labels: Sequence[Label]) -> Details:
        """What it has learned, for people to read."""
        return {}

    def predict_shuffled(self, x: Table, shuffles: Shuffles, run: Run) -> Predictions | None:
        """If there is a quick way: a candidate for each group in each order, group by group."""
        return None

    def verify(self, trial: Table) -> None:
        """Raise `ValueError` if it came from a damaged file. The first trial row is typical."""
        for part in self.parts:
            part.verify(trial)
        if all(map(is_built_in, self.components)):
            self.verify_answers(trial)

    def verify_answers(self, trial: Table) -> None:
        labels = self.predict(trial, Run()).response
        require(labels.shape == (1, len(trial)), "a prediction")
        require(not self.classes or within(labels, 0, self.classes).all(), "a class")


def save_predictor(predictor: Predictor) -> Saved:
    return {"kind": predictor.kind, **predictor.to_saved()}


def load_predictor(saved: Saved, opening: Opening) -> Predictor:
    return _KINDS[saved["kind"]].from_saved(saved, opening)
