"""Steps that change each column on its own."""

import warnings

import numpy as np

from foldwise.arrays import Array, Settings, State
from foldwise.components import Parameter, Run, switch
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.errors import blaming
from foldwise.steps.encoding import centre_and_scale, encode
from foldwise.steps.step import Step, registered


class Impute(Step):
    """Fill blanks: a number with the training median or mean, a category with the commonest level.

    Args:
        strategy: `"median"` or `"mean"`.
    """

    name = "impute"
    parameters = (Parameter("strategy", "median", "choice", choices=("median", "mean")),)

    def learn(self, sample: Sample, settings: Settings, run: Run) -> State:
        ordered = sample.x.values.T.copy()
        ordered.sort()  # Blanks go last.
        counts, columns = (~np.isnan(ordered)).sum(1), np.arange(len(ordered))
        if settings["strategy"] == "mean":
            fills = np.nansum(ordered, 1) / np.maximum(counts, 1)
        else:
            fills = (ordered[columns, (counts - 1) // 2] + ordered[columns, counts // 2]) / 2
        for j in np.flatnonzero(sample.x.categorical):
            fills[j] = np.bincount(ordered[j, : counts[j]].astype(np.intp), minlength=1).argmax()
        return {"fills": np.nan_to_num(fills)}

    def transform(self, state: State, x: Table) -> Table:
        values = x.values
        return Table(np.where(np.isnan(values), state["fills"], values), x.columns)


class Scale(Step):
    """Give each numeric column mean 0 and standard deviation 1."""

    name = "scale"

    def learn(self, sample: Sample, settings: Settings, run: Run) -> State:
        means, factors, _ = centre_and_scale(sample.x.copy_values(), scale=True)
        categorical = sample.x.categorical
        return {
            "means": np.where(categorical, 0, means),
            "factors": np.where(categorical, 1, factors),
        }

    def transform(self, state: State, x: Table) -> Table:
        return Table((x.values - state["means"]) * state["factors"], x.as_numbers)


class OneHot(Step):
    """Give each category's levels indicators. A category with two levels gets one.

    Args:
        drop_first: Whether to leave out every category's first level.
    """

    name = "one_hot"
    parameters = (switch("drop_first", False),)

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[State, Sample]:
        return encode.fit(sample, encode.choose(fill=False, **settings).settings, run)

    def transform(self, state: State, x: Table) -> Table:
        return encode.transform(state, x)


class Power(Step):
    """Make each numeric column more nearly normal, by Yeo and Johnson's transform."""

    name = "power"
    libraries = ("scipy.stats",)
    releases_gil = False

    def learn(self, sample: Sample, settings: Settings, run: Run) -> State:
        from scipy.stats import yeojohnson_normmax

        powers = np.ones(len(sample.x.columns))
        for j, column in enumerate(sample.x.values.T):
            present = column[~np.isnan(column)]
            if not sample.x.categorical[j] and len(np.unique(present)) > 2:
                with (
                    blaming(self.name),
                    warnings.catch_warnings(action="ignore", category=RuntimeWarning),
                ):
                    powers[j] = yeojohnson_normmax(present)
        return {"powers": np.clip(powers, -5, 5)}

    def transform(self, state: State, x: Table) -> Table:
        return Table(
            np.column_stack(
                [_yeo_johnson(c, p) for c, p in zip(x.values.T, state["powers"], strict=True)]
            ),
            x.as_numbers,
        )


def _yeo_johnson(column: Array, power: float) -> Array:
    from scipy.special import boxcox1p

    if power == 1:
        return column
    return np.sign(column) * boxcox1p(np.abs(column), np.where(column >= 0, power, 2 - power))


impute, scale, one_hot, power = map(registered, (Impute(), Scale(), OneHot(), Power()))
