"""What only some families can do. A family has a capability by having its members."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from typing_extensions import TypeVar

from foldwise.arrays import Array, Settings
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.models.family import Family, Outputs, S
from foldwise.models.score import Score

_Read = TypeVar("_Read", contravariant=True, default=Any)
_Made = TypeVar("_Made", covariant=True, default=Any)


class LeftOut(NamedTuple):
    """Each row's prediction from a fit without it."""

    outputs: Outputs
    exact: Array  # false for a row that needs a fit of its own


class Shuffles(NamedTuple):
    """Groups of columns, each of which is to be put in each of some orders of the rows."""

    groups: Sequence[Array]
    orders: Array


@runtime_checkable
class HasLeaveOneOut(Protocol):
    def leave_one_out(self, sample: Sample, settings: Settings) -> LeftOut | None:
        """Leave-one-out in closed form, or None if that does not hold for these rows."""


@runtime_checkable
class HasOutOfBag(Protocol[_Read]):
    def out_of_bag(self, states: Sequence[_Read], sample: Sample, run: Run) -> Outputs:
        """Each training row, predicted by the parts of the model that did not see it."""


@runtime_checkable
class HasShuffles(Protocol[_Read]):
    def predict_shuffled(
        self, state: _Read, x: Table, shuffles: Shuffles, run: Run
    ) -> Outputs | None:
        """The outputs for each group in each order, group by group; None if no way is quick."""


@runtime_checkable
class HasImportance(Protocol[_Read]):
    @property
    def measures(self) -> tuple[str, ...]:
        """The names of its own measures of a column's importance, the default first."""

    def importance(self, state: _Read, measure: str, columns: int) -> Array:
        """One of its `measures`, for each of the columns that it was given."""


@runtime_checkable
class HasScore(Protocol[_Read]):
    def score(self, state: _Read, x: Table) -> Score:
        """These rows' raw scores as a sum of terms or trees, which can be explained exactly."""


@runtime_checkable
class HasCutoff(Protocol[_Read]):
    def cutoff(self, state: _Read, positive: int) -> float:
        """With two classes, the probability of the positive one at which the label changes."""


@runtime_checkable
class SharesSubsets(Protocol[_Made]):
    def on_subsets(self, sample: Sample, settings: Settings, run: Run) -> Callable[[Array], _Made]:
        """A function that fits on some of the sample's columns, with work shared among calls."""


def measures_of(family: Family) -> tuple[str, ...]:
    """The names of a family's own measures of importance, if it has any."""
    return family.measures if isinstance(family, HasImportance) else ()


def subset_fitter(
    family: Family[S], sample: Sample, settings: Settings, run: Run
) -> Callable[[Array], S]:
    """A function that fits on some of the sample's columns."""
    if isinstance(family, SharesSubsets):
        return family.on_subsets(sample, settings, run)

    def fit(columns: Array) -> S:
        subset = sample.with_x(sample.x.select(columns))
        family.check(subset, settings)
        return family.fit(subset, [settings], run)[0]

    return fit
