"""Any scikit-learn transformer as a step."""

from typing import TypedDict

import numpy as np
lazy from sklearn.utils.validation import has_fit_parameter

from foldwise.arrays import Array, ScikitEstimator, Settings
from foldwise.components import Run, Spec
from foldwise.data.sample import Sample
from foldwise.data.table import Column, Table
from foldwise.errors import FitError, FoldwiseError
from foldwise.steps.step import Step
from foldwise.steps.wrapper import Wrapper


class Transformer(TypedDict):
    estimator: ScikitEstimator
    names: list[str]  # of the columns that it gives


class WrappedStep(Wrapper, Step[Transformer]):
    """Any scikit-learn transformer."""

    sees_target = True

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[Transformer, Sample]:
        with self.calling():
            transformer = self.fresh(self.estimator, settings, run)
            weights = _weights_for(transformer, sample)
            matrix = _dense(transformer.fit_transform(self.given(sample.x), sample.y, **weights))
        if len(matrix) != len(sample):
            raise FitError(
                f"{self.name} changed the number of rows. Use fw.steps.upsample or downsample."
            )
        state = Transformer(
            estimator=transformer, names=_names(transformer, sample.x, matrix.shape[1])
        )
        return state, sample.with_x(_table(matrix, state["names"], sample.x))

    def transform(self, state: Transformer, x: Table) -> Table:
        with self.calling():
            return _table(_dense(state["estimator"].transform(self.given(x))), state["names"], x)


def _weights_for(transformer: ScikitEstimator, sample: Sample) -> dict[str, Array]:
    """The rows' weights, if the transformer takes them."""
    if sample.weights is None or not has_fit_parameter(transformer, "sample_weight"):
        return {}
    return {"sample_weight": sample.row_weights}


def _dense(matrix: object) -> Array:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype=float)


def _names(transformer: ScikitEstimator, x: Table, width: int) -> list[str]:
    try:
        return [str(name) for name in transformer.get_feature_names_out(x.names)]
    except AttributeError, ValueError:
        return x.names if width == len(x.columns) else [f"x{j}" for j in range(width)]


def _table(matrix: Array, names: list[str], before: Table) -> Table:
    if matrix.shape != (len(before), len(names)):
        raise FitError(f"A step gave {matrix.shape} values for {len(names)} columns. Correct it.")
    sources = {column.name: column.made_from for column in before.columns}
    return Table(matrix, [Column(name, made_from=sources.get(name)) for name in names])


def wrap(transformer: ScikitEstimator, **grid: object) -> Spec[Step]:
    """A scikit-learn transformer as a step, with values or grids for its parameters.

    Args:
        transformer: An instance, which is cloned for every fit.
        **grid: For any of its parameters: a value, a list of values or a span.
    """
    if not hasattr(transformer, "transform") and not hasattr(transformer, "fit_transform"):
        raise FoldwiseError(
            f"{transformer!r} is not a step. Use fw.steps, or a scikit-learn transformer."
        )
    return WrappedStep(transformer)(**grid)
