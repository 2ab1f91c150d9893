"""Steps that change each column on its own."""

from typing import TYPE_CHECKING, Literal, Self, TypedDict

import numpy as np
lazy from scipy.optimize import minimize_scalar

from foldwise.arrays import Array, Settings
from foldwise.components import Parameter, Run, Spec, Tunable, switch
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.steps.encoding import Encoding, centre_and_scale, encode
from foldwise.steps.step import Step, registered

_MOST_POWER = 5
# The logarithm of how far a power may shrink the gaps between values: 6 digits of 16.
_MOST_SQUEEZE = 14


class Fills(TypedDict):
    fills: Array


class Scaling(TypedDict):
    means: Array
    factors: Array


class Powers(TypedDict):
    powers: Array


class Impute(Step[Fills]):
    """Fill blanks: a number with the training median or mean, a category with the commonest level.

    Args:
        strategy: `"median"` or `"mean"`.
    """

    name = "impute"
    parameters = (Parameter("strategy", "median", "choice", choices=("median", "mean")),)
    imputes = True

    if TYPE_CHECKING:

        def __call__(self, strategy: Tunable[Literal["median", "mean"]] = ...) -> Spec[Self]: ...

    def learn(self, sample: Sample, settings: Settings, run: Run) -> Fills:
        values, weights = sample.x.values, sample.row_weights
        if settings["strategy"] == "mean":
            fills = centre_and_scale(values, False, sample.weights)[0]
        elif sample.weights is None:
            fills = _medians(values)
        else:
            fills = np.array([weighted_median(column, weights) for column in values.T])
        for j in np.flatnonzero(sample.x.categorical):
            present = ~np.isnan(values[:, j])
            codes = values[present, j].astype(np.intp)
            fills[j] = np.bincount(codes, weights[present], minlength=1).argmax()
        return {"fills": np.nan_to_num(fills)}

    def transform(self, state: Fills, x: Table) -> Table:
        values = x.values
        return Table(np.where(np.isnan(values), state["fills"], values), x.columns)


def _medians(values: Array) -> Array:
    ordered = values.T.copy()
    ordered.sort()  # Blanks go last.
    counts, columns = (~np.isnan(ordered)).sum(1), np.arange(len(ordered))
    return (ordered[columns, (counts - 1) // 2] + ordered[columns, counts // 2]) / 2


def weighted_median(values: Array, weights: Array) -> float:
    """The median of the values that are not blank, as if each were repeated by its weight."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    if not len(order):
        return np.nan
    below = np.cumsum(weights[order])
    middle = np.searchsorted(below / below[-1], [0.5 - 1e-12, 0.5 + 1e-12])
    return float(values[order[middle]].mean())


class Scale(Step[Scaling]):
    """Give each numeric column mean 0 and standard deviation 1."""

    name = "scale"

    if TYPE_CHECKING:

        def __call__(self) -> Spec[Self]: ...

    def learn(self, sample: Sample, settings: Settings, run: Run) -> Scaling:
        means, factors, _ = centre_and_scale(sample.x.copy_values(), True, sample.weights)
        categorical = sample.x.categorical
        return {
            "means": np.where(categorical, 0, means),
            "factors": np.where(categorical, 1, factors),
        }

    def transform(self, state: Scaling, x: Table) -> Table:
        return Table((x.values - state["means"]) * state["factors"], x.as_numbers)


class OneHot(Step[Encoding]):
    """Give each category's levels indicators. A category with two levels gets one.

    Args:
        drop_first: Whether to leave out every category's first level.
    """

    name = "one_hot"
    parameters = (switch("drop_first", False),)

    if TYPE_CHECKING:

        def __call__(self, drop_first: Tunable[bool] = ...) -> Spec[Self]: ...

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[Encoding, Sample]:
        return encode.fit(sample, encode.choose(fill=False, **settings).settings, run)

    def transform(self, state: Encoding, x: Table) -> Table:
        return encode.transform(state, x)


class Power(Step[Powers]):
    """Make each numeric column more nearly normal, by Yeo and Johnson's transform."""

    name = "power"
    libraries = ("scipy.optimize",)
    releases_gil = False

    if TYPE_CHECKING:

        def __call__(self) -> Spec[Self]: ...

    def learn(self, sample: Sample, settings: Settings, run: Run) -> Powers:
        powers = np.ones(len(sample.x.columns))
        for j, column in enumerate(sample.x.values.T):
            present = ~np.isnan(column)
            if not sample.x.categorical[j] and len(np.unique(column[present])) > 2:
                powers[j] = _likeliest_power(column[present], sample.row_weights[present])
        return {"powers": powers}

    def transform(self, state: Powers, x: Table) -> Table:
        pairs = zip(x.values.T, state["powers"], strict=True)
        changed = [_yeo_johnson(column, power) for column, power in pairs]
        return Table(np.column_stack(changed), x.as_numbers)


def _likeliest_power(column: Array, weights: Array) -> float:
    shares, sign, logs = weights / weights.sum(), np.sign(column), np.log1p(np.abs(column))
    stretch = shares @ (sign * logs)

    def loss(power: float) -> float:
        changed = _stretched(sign, logs, power)
        variance = shares @ (changed - shares @ changed) ** 2
        if not 0 < variance < np.inf:
            return 1e10
        return float(np.log(variance) / 2 - (power - 1) * stretch)

    # Far from zero, a strong power would round every value to the same number.
    middle = float(np.median(sign * logs))
    low = -_MOST_SQUEEZE / middle if middle > 0 else -np.inf
    high = 2 - _MOST_SQUEEZE / middle if middle < 0 else np.inf
    bounds = max(low, -_MOST_POWER), min(high, _MOST_POWER)
    with np.errstate(over="ignore", invalid="ignore"):
        return float(minimize_scalar(loss, bounds=bounds, options={"xatol": 1e-7}).x)


def _yeo_johnson(column: Array, power: float) -> Array:
    if power == 1:
        return column
    with np.errstate(over="ignore"):
        return _stretched(np.sign(column), np.log1p(np.abs(column)), power)


def _stretched(sign: Array, logs: Array, power: float) -> Array:
    """The transform, from log(1 + |x|). Below zero, the power is mirrored about 1."""
    # Near a power of 0 the ratio tends to the logarithm itself, as it should.
    above, below = power or 1e-100, 2 - power or 1e-100
    powers = np.where(sign < 0, below, above)
    return sign * np.expm1(powers * logs) / powers


impute = registered(Impute())
scale = registered(Scale())
one_hot = registered(OneHot())
power = registered(Power())
