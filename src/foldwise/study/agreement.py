"""Does a test score contradict the estimate, given that both are uncertain?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from foldwise.data.schema import Schema
from foldwise.display.document import number
from foldwise.errors import FoldwiseError
from foldwise.evaluation.evaluation import Evaluation
from foldwise.inference.intervals import Estimate, critical
from foldwise.study.correction import StudyEstimate
from foldwise.study.dependence import Dependence


@dataclass(frozen=True)
class Agreement:
    """A test score beside the estimate. It prints as a verdict.

    Attributes:
        outside: Whether the test score is outside the estimate's interval.
        disagrees: Whether the two differ by more than their joint uncertainty.
        causes: If they do, the likely reasons.
    """

    metric: str
    estimate: float
    test: float
    outside: bool
    disagrees: bool
    causes: tuple[str, ...] = ()

    def __str__(self) -> str:
        causes = f" Likely causes: {'; '.join(self.causes)}." if self.disagrees else ""
        return self.verdict + causes

    @property
    def verdict(self) -> str:
        """In words, without the causes."""
        score = f"The test's {self.metric}, {number(self.test)},"
        if not self.outside:
            return f"{score} is within the estimate's interval."
        if not self.disagrees:
            return (
                f"{score} is outside the estimate's interval, but the two do not disagree: that "
                "interval is for the true score, and a test of this size has a margin of its own."
            )
        return (
            f"{score} and the estimate, {number(self.estimate)}, disagree by more than chance "
            "usually explains."
        )


def agreement(
    estimate: StudyEstimate,
    test: Evaluation,
    sign: int,
    schema: Schema,
    dependence: Sequence[Dependence],
) -> Agreement:
    """`sign` is 1 if higher is better, and otherwise -1."""
    tested = test[estimate.metric]
    for which, one in {"estimate": estimate, "test score": tested}.items():
        if math.isnan(one.value):
            raise FoldwiseError(f"There is nothing to compare: the {which} is {one.method}.")
    gap = tested.value - estimate.value
    # Each interval's half that faces the other, as both may be lopsided (Zou and Donner 2008).
    own_margin = _margin(estimate, gap)
    test_margin = _margin(tested, -gap) * critical(estimate.level) / critical(tested.level)
    disagrees = abs(gap) > math.hypot(own_margin, test_margin)
    causes: list[str] = []
    if disagrees:
        is_worse = sign * gap < 0
        causes = _why_worse(estimate, schema, dependence) if is_worse else _why_better(test)
        if schema.time is not None:
            causes.insert(0, f'the test rows are later by "{schema.time}", and things have changed')
        if not schema.target.labels:
            side = "test" if is_worse else "study"
            causes.append(f"a few large errors fell among the {side}'s rows")
    return Agreement(
        metric=estimate.metric,
        estimate=estimate.value,
        test=tested.value,
        outside=abs(gap) > own_margin,
        disagrees=disagrees,
        causes=tuple(causes),
    )


def _margin(estimate: Estimate, direction: float) -> float:
    return estimate.high - estimate.value if direction > 0 else estimate.value - estimate.low


def _why_worse(
    estimate: StudyEstimate, schema: Schema, dependence: Sequence[Dependence]
) -> list[str]:
    causes = [f'the folds mixed rows that are alike by "{one.column}"' for one in dependence]
    if not dependence and schema.groups is None and schema.time is None:
        causes.append("rows of one person, place or period were in several folds (groups=, time=)")
    causes.append("the test rows come from another source (drift() shows which columns moved)")
    if estimate.approximate:
        causes.append("the search adapted to the folds (nested=True allows for all of it)")
    return causes


def _why_better(test: Evaluation) -> list[str]:
    causes = ["the model was trained on some of the test rows"] * (test.kind != "test")
    if test.uses > 1:
        causes.append("the test rows have been used before, and may have guided a choice")
    return [
        *causes,
        "the final model learned from more rows than any fold's did (see learning_curve())",
        "the test rows are easier ones, or near copies of training rows",
    ]
