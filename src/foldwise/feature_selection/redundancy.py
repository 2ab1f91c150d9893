"""Columns that add nothing: correlated, near-constant, or exact combinations of others."""

from collections.abc import Sequence

import numpy as np
lazy from matplotlib.axes import Axes

from foldwise import filters
from foldwise.arrays import Array
from foldwise.data import roles
from foldwise.data.dataset import Dataset
from foldwise.data.frames import Frame, TableLike, declared_categories, is_pandas, to_user
from foldwise.data.reading import open_table
from foldwise.data.table import Table
from foldwise.display.document import Block, Columns, Grid, Result
from foldwise.errors import FoldwiseError
from foldwise.steps.filtering import drop_correlated, drop_near_constant
lazy from foldwise.display.plots.features import heat_map

_MOST_SHOWN, _MOST_DRAWN = 30, 100


class Redundant(Result, list[str]):
    """A list of the names to drop, which also says why."""

    def __init__(self, names: Sequence[str], reason: str, columns: Columns, pandas: bool) -> None:
        super().__init__(names)
        self._reason = reason
        self._columns = columns
        self._pandas = pandas

    def table(self) -> Frame:
        """The evidence, with a row for each `feature`."""
        return to_user(self._columns, self._pandas)

    def blocks(self) -> list[Block]:
        if not self:
            return [f"No column is {self._reason}."]
        places = {name: i for i, name in enumerate(self._columns["feature"])}
        rows = [places[name] for name in self[:_MOST_SHOWN]]
        shown = {name: [values[i] for i in rows] for name, values in self._columns.items()}
        cut = f" These are the first {_MOST_SHOWN}." * (len(self) > _MOST_SHOWN)
        return [f"{len(self):,} to drop, as {self._reason}.{cut}", Grid(shown)]


class Correlated(Redundant):
    correlations: Array
    features: list[str]

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """A heat map, with like columns side by side; of a wide table, the 100 most correlated."""
        kept = np.sort(np.argsort(-(self.correlations**2).sum(0), kind="stable")[:_MOST_DRAWN])
        names = [self.features[j] for j in kept]
        return heat_map(self.correlations[np.ix_(kept, kept)], names, set(self), ax)


def predictors(source: Dataset | TableLike) -> tuple[Table, bool]:
    """A `Dataset`'s predictors or all of a table's columns, and whether they came as pandas."""
    if isinstance(source, Dataset):
        source.sample.require_predictors()
        return source.sample.x, source.schema.pandas
    if isinstance(source, np.ndarray) and source.ndim == 2 and source.dtype.kind in "biuf":
        return roles.array_predictors(source).table, False
    frame = open_table(source)
    coded = roles.code_predictors(frame, frame.columns, set(declared_categories(source)))
    return coded.table, is_pandas(source)


def _numeric(source: Dataset | TableLike) -> tuple[Table, bool]:
    x, pandas = predictors(source)
    if x.categorical.all():
        raise FoldwiseError("The table has no numeric column. Add one.")
    return x.select(np.flatnonzero(~x.categorical)) if x.categorical.any() else x, pandas


def _weights(source: Dataset | TableLike) -> Array | None:
    return source.sample.weights if isinstance(source, Dataset) else None


def correlated(data: Dataset | TableLike, cutoff: float = 0.9) -> Correlated:
    """The numeric columns to drop so that no pair is more correlated than the cutoff.

    Of each such pair, it drops the one with the larger mean absolute correlation among those left.

    Args:
        data: A `Dataset`, a table or a file.
        cutoff: The highest absolute correlation allowed.

    Examples:
        >>> list(fw.correlated({"a": [1, 2, 3, 4], "b": [2, 4, 6, 9], "c": [1, 0, 0, 1]}))
        ['b']
    """
    drop_correlated.parameter("cutoff").checked(cutoff, "correlated")
    x, pandas = _numeric(data)
    matrix, names = filters.correlations(x.values, _weights(data)), x.names
    pairs = filters.correlated_columns(matrix, cutoff)
    columns = {
        "feature": [names[j] for j in pairs],
        "partner": [names[j] for j in pairs.values()],
        "correlation": matrix[list(pairs), list(pairs.values())].tolist(),
    }
    reason = f"correlated with another by more than {cutoff:g}"
    found = Correlated(columns["feature"], reason, columns, pandas)
    found.correlations, found.features = matrix, names
    return found


def near_constant(
    data: Dataset | TableLike, ratio: float = 19, percent_unique: float = 10
) -> Redundant:
    """The columns that are constant or nearly so. The table has every column's figures.

    Args:
        data: A `Dataset`, a table or a file.
        ratio: A column is listed if its commonest value outnumbers the next by more than this,
        percent_unique: and its distinct values are no more than this percentage of the rows.
    """
    drop_near_constant(ratio, percent_unique)
    x, pandas = predictors(data)
    variation = filters.Variation.of(x.values, _weights(data))
    lopsided = variation.near_constant(ratio, percent_unique)
    columns = {
        "feature": x.names,
        "ratio": variation.frequency_ratio.tolist(),
        "percent_unique": (100 * variation.distinct / len(x)).tolist(),
        "constant": (variation.distinct < 2).tolist(),
        "near_constant": lopsided.tolist(),
    }
    names = [x.columns[j].name for j in np.flatnonzero(lopsided)]
    return Redundant(names, "constant or nearly so", columns, pandas)


def dependent(data: Dataset | TableLike) -> Redundant:
    """The numeric columns that are exact linear combinations of earlier ones.

    Args:
        data: A `Dataset`, a table or a file. Rows with a blank are left out.
    """
    x, pandas = _numeric(data)
    names, found = x.names, filters.dependent_columns(x.values)
    columns: Columns = {
        "feature": [names[j] for j in found],
        "made_of": [[names[i] for i in parts] for parts in found.values()],
    }
    return Redundant([names[j] for j in found], "a linear combination of others", columns, pandas)
