"""What only some families can do. A family has a capability by having its members."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from foldwise.arrays import Array, Settings
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.models.family import Family, Outputs
from foldwise.models.score import Score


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
class HasOutOfBag[S = Any](Protocol):
    def out_of_bag(self, states: Sequence[S], sample: Sample, run: Run) -> Outputs:
        """Each training row, predicted by the parts of the model that did not see it."""


@runtime_checkable
class HasShuffles[S = Any](Protocol):
    def predict_shuffled(self, state: S, x: Table, shuffles: Shuffles, run: Run) -> Outputs | None:
        """The outputs for each group in each order, group by group; None if no way is quick."""


@runtime_checkable
class HasImportance[S = Any](Protocol):
    @property
    def measures(self) -> tuple[str, ...]:
        """The names of its own measures of a column's importance, the default first."""

    def importance(self, state: S, measure: str, columns: int) -> Array:
        """One of its `measures`, for each of the columns that it was given."""


@runtime_checkable
class HasScore[S = Any](Protocol):
    def score(self, state: S, x: Table) -> Score:
        """These rows' raw scores as a sum of terms or trees, which can be explained exactly."""


@runtime_checkable
class HasCutoff[S = Any](Protocol):
    def cutoff(self, state: S, positive: int) -> float:
        """With two classes, the probability of the positive one at which the label changes."""


@runtime_checkable
class SharesSubsets[S = Any](Protocol):
    def on_subsets(self, sample: Sample, settings: Settings, run: Run) -> Callable[[Array], S]:
        """A function that fits on some of the sample's columns, with work shared among calls."""


def measures_of(family: Family) -> tuple[str, ...]:
    """The names of a family's own measures of importance, if it has any."""
    return family.measures if isinstance(family, HasImportance) else ()


def subset_fitter[S](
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
