"""scikit-learn objects as components: what they can be given, and the step that wraps one."""

import importlib.util
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Settings, State
from foldwise.components import Choice, Component, Parameter, Run, Spec, content_key
from foldwise.data.columns import decode
from foldwise.data.frames import to_user
from foldwise.data.sample import Sample
from foldwise.data.table import Column, Table
from foldwise.errors import FitError, FoldwiseError, blaming, unknown
from foldwise.steps.encoding import encode
from foldwise.steps.step import Step

_OWN_ENCODING = {
    "ColumnTransformer",
    "OneHotEncoder",
    "OrdinalEncoder",
    "TargetEncoder",
    "TableVectorizer",
}

_SIMPLER: dict[str, Any] = {
    **dict.fromkeys(("C", "degree", "hidden_layer_sizes", "k", "max_depth", "max_iter"), "lower"),
    **dict.fromkeys(("max_features", "max_leaf_nodes", "n_components", "n_estimators"), "lower"),
    **dict.fromkeys(("alpha", "ccp_alpha", "n_neighbors", "reg_alpha", "reg_lambda"), "higher"),
    **dict.fromkeys(("min_child_samples", "min_samples_leaf", "min_samples_split"), "higher"),
    "num_leaves": "lower",
}


class Wrapper(Component):
    """A scikit-learn estimator, pipeline or transformer. It is cloned for every fit."""

    releases_gil = False
    libraries = ("sklearn.base",)

    def __init__(self, estimator: Any) -> None:
        if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
            raise FoldwiseError(
                f"{estimator!r} is not a scikit-learn estimator. Give an instance, such as Ridge()."
            )
        from sklearn.base import clone

        self.estimator = clone(estimator)
        self.name = type(self.parts[-1]).__name__

    @cached_property
    def parts(self) -> list[Any]:
        return flattened(self.estimator)

    @cached_property
    def identity(self) -> str:
        return f"{self.name}:{content_key(self.estimator)}"

    @cached_property
    def takes_frames(self) -> bool:
        """Whether it picks columns or encodes categories itself, and so gets the user's columns."""
        return any(type(part).__name__ in _OWN_ENCODING for part in self.parts)

    @cached_property
    def takes_blanks(self) -> bool:
        from sklearn.utils import get_tags

        for part in self.parts:
            if not hasattr(part, "__sklearn_tags__") or not get_tags(part).input_tags.allow_nan:
                return False
            if type(part).__name__.endswith("Imputer"):
                break
        return True

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return dict(self.estimator.get_params())

    def parameter(self, name: str) -> Parameter:
        known = self.defaults
        if name not in known:
            raise unknown(f"{self.name} parameter", name, known)
        return Parameter(name, known[name], "any", simpler=_SIMPLER.get(name.rpartition("__")[2]))

    def preparation(self, settings: Settings) -> tuple[Choice, ...]:
        return () if self.takes_frames else (encode.choose(fill=not self.takes_blanks),)

    def fresh(self, settings: Settings, run: Run) -> Any:
        """A clone with these settings, a seed where it has none, and its share of the threads."""
        from sklearn.base import clone

        estimator = clone(self.estimator).set_params(**clone(settings, safe=False))
        changes = {}
        for name, value in estimator.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                changes[name] = run.seed
            elif name.rpartition("__")[2] == "n_jobs" and (
                value is not None or self.name.startswith(("LGBM", "XGB"))
            ):
                changes[name] = 1
        return estimator.set_params(**changes) if changes else estimator

    def given(self, x: Any) -> Any:
        """Predictors in the form that the estimator expects."""
        if not isinstance(x, Table):
            return x.values
        if not self.takes_frames:
            return x.copy_values()
        values = x.values
        frame = pl.DataFrame(
            [
                decode(values[:, j], column)
                if column.kind == "category"
                else pl.Series(column.name, values[:, j])
                for j, column in enumerate(x.columns)
            ]
        )
        if importlib.util.find_spec("pandas") is None:
            return frame
        return to_user(frame, pandas=True).fillna(np.nan)


def flattened(estimator: Any) -> list[Any]:
    """The steps of a pipeline, or the estimator alone."""
    if not hasattr(estimator, "steps"):
        return [estimator] if hasattr(estimator, "get_params") else []
    return [part for _, step in estimator.steps for part in flattened(step)]


class WrappedStep(Wrapper, Step):
    """Any scikit-learn transformer."""

    sees_target = True

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[State, Sample]:
        with blaming(self.name):
            transformer = self.fresh(settings, run)
            matrix = _dense(transformer.fit_transform(self.given(sample.x), sample.y))
        if len(matrix) != len(sample):
            raise FitError(
                f"{self.name} changed the number of rows. Use fw.steps.upsample or downsample."
            )
        state = {"estimator": transformer, "names": _names(transformer, sample.x, matrix.shape[1])}
        return state, sample.with_x(_table(matrix, state["names"], sample.x))

    def transform(self, state: State, x: Table) -> Table:
        with blaming(self.name):
            return _table(_dense(state["estimator"].transform(self.given(x))), state["names"], x)


def _dense(matrix: Any) -> Any:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype=float)


def _names(transformer: Any, x: Table, width: int) -> list[str]:
    try:
        return [str(name) for name in transformer.get_feature_names_out(x.names)]
    except (AttributeError, ValueError):
        return x.names if width == len(x.columns) else [f"x{j}" for j in range(width)]


def _table(matrix: Any, names: list[str], before: Table) -> Table:
    sources = {column.name: column.made_from for column in before.columns}
    return Table(matrix, [Column(name, made_from=sources.get(name)) for name in names])


def wrap(transformer: Any, **grid: Any) -> Spec:
    """A scikit-learn transformer as a step, with values or grids for its parameters."""
    if not hasattr(transformer, "transform") and not hasattr(transformer, "fit_transform"):
        raise FoldwiseError(
            f"{transformer!r} is not a step. Use fw.steps, or a scikit-learn transformer."
        )
    return WrappedStep(transformer)(**grid)
