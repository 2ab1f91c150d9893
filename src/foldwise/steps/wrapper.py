"""scikit-learn objects as components: their parameters, and what they can be given."""

import copy
import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, cast

import numpy as np
import polars as pl
lazy import pandas as pd
lazy from sklearn import clone, config_context, get_config
lazy from sklearn.utils import _safe_indexing, get_tags
lazy from sklearn.utils.validation import _check_method_params

from foldwise.arrays import Array, ScikitEstimator, Settings
from foldwise.components import Choice, Component, Parameter, Run
from foldwise.data.columns import decode
from foldwise.data.frames import to_user
from foldwise.data.table import Table
from foldwise.errors import FoldwiseError, blaming, unknown
from foldwise.keys import code_in, code_version, content_key
from foldwise.steps.encoding import encode
from foldwise.steps.step import Step

_OWN_ENCODING = {
    "ColumnTransformer",
    "OneHotEncoder",
    "OrdinalEncoder",
    "TargetEncoder",
    "TableVectorizer",
}
_KNOWN_PACKAGES = {"builtins", "lightgbm", "numpy", "scipy", "sklearn", "xgboost"}
# As scikit-learn, LightGBM, XGBoost, CatBoost and imbalanced-learn name them.
_CLASS_WEIGHTS = {
    "auto_class_weights",
    "class_weight",
    "class_weights",
    "is_unbalance",
    "sampling_strategy",
    "scale_pos_weight",
}

_SIMPLER: dict[str, Literal["lower", "higher"]] = {
    **dict.fromkeys(("C", "degree", "hidden_layer_sizes", "k", "max_depth", "max_iter"), "lower"),
    **dict.fromkeys(("max_features", "max_leaf_nodes", "n_components", "n_estimators"), "lower"),
    **dict.fromkeys(("alpha", "ccp_alpha", "n_neighbors", "reg_alpha", "reg_lambda"), "higher"),
    **dict.fromkeys(("min_child_samples", "min_samples_leaf", "min_samples_split"), "higher"),
    "num_leaves": "lower",
}


@dataclass(frozen=True)
class Rows(Table):
    """Predictors in any form that scikit-learn takes: an array, a frame, a sparse matrix, text.

    The scikit-learn front adds the target and the fit parameters, as they were given.
    """

    has_matrix = False
    columns = ()

    given: Any
    count: int
    target: Any = None
    fit_params: dict[str, object] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.count

    def take(self, rows: Array) -> Rows:
        values, target = _safe_indexing(self.given, rows), _safe_indexing(self.target, rows)
        params = self.fit_params and _check_method_params(self.given, self.fit_params, rows)
        return Rows(values, len(rows), target, params)


class Wrapper(Component):
    """A scikit-learn estimator, pipeline or transformer. It is cloned for every fit."""

    releases_gil = False
    interruptible = False
    libraries = ("sklearn.base",)

    def __init__(self, estimator: ScikitEstimator) -> None:
        if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
            raise FoldwiseError(
                f"{estimator!r} is not a scikit-learn estimator. Give an instance, such as Ridge()."
            )
        self.estimator, self.config = clone(estimator), get_config()
        self.name = type(self.parts[-1]).__name__
        packages = {str(code.__module__).partition(".")[0] for code in code_in(estimator)}
        self.may_crash = not packages <= _KNOWN_PACKAGES
        nested = (self.estimator, *self.defaults.values())
        self.imputes = any(type(part).__name__.endswith("Imputer") for part in nested)

    @cached_property
    def parts(self) -> list[ScikitEstimator]:
        return flattened(self.estimator)

    @cached_property
    def identity(self) -> str:
        return f"{self.name}:{content_key(self.estimator)}"

    @cached_property
    def revision(self) -> str:
        return "|".join(sorted(set(map(code_version, [type(self), *code_in(self.estimator)]))))

    @cached_property
    def takes_frames(self) -> bool:
        """Whether it picks columns or encodes categories itself, and so gets the user's columns."""
        return any(type(part).__name__ in _OWN_ENCODING for part in self.parts)

    @cached_property
    def takes_blanks(self) -> bool:
        for part in self.parts:
            if not hasattr(part, "__sklearn_tags__") or not get_tags(part).input_tags.allow_nan:
                return False
            if type(part).__name__.endswith("Imputer"):
                break
        return True

    @cached_property
    def defaults(self) -> Settings:
        return dict(self.estimator.get_params())

    def parameter(self, name: str) -> Parameter:
        known = self.defaults
        if name not in known:
            raise unknown(f"{self.name} parameter", name, known)
        return Parameter(name, known[name], "any", simpler=simpler_direction(name))

    def preparation(self, settings: Settings) -> tuple[Choice[Step], ...]:
        return () if self.takes_frames else (encode.choose(fill=not self.takes_blanks),)

    def balances(self, settings: Settings) -> bool:
        """By a setting that weights the classes, at any depth, or by a part that draws rows."""
        given = self.defaults | settings
        for stage, part in settings.items():
            if hasattr(part, "get_params") and not isinstance(part, type):
                given |= {f"{stage}__{key}": value for key, value in part.get_params().items()}
        return any(
            hasattr(value, "fit_resample")
            or (name.rpartition("__")[2] in _CLASS_WEIGHTS and _weights_classes(name, value))
            for name, value in given.items()
        )

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Around any call into the estimator. scikit-learn's settings belong to a thread."""
        with config_context(**self.config), blaming(self.name):
            yield

    def fresh(self, estimator: ScikitEstimator, settings: Settings, run: Run) -> ScikitEstimator:
        """A clone with these settings, a seed where it has none, and one thread."""
        estimator, changes = configured(estimator, settings), {}
        for name, value in estimator.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                changes[name] = run.seed
            elif name.rpartition("__")[2] == "n_jobs" and (
                value is not None or self.name.startswith(("LGBM", "XGB"))
            ):
                changes[name] = 1
        return estimator.set_params(**changes) if changes else estimator

    def given(self, x: Table) -> Any:
        """The predictors in the form that it expects. It may write on them, so a copy."""
        if isinstance(x, Rows):
            keeps_order = isinstance(x.given, np.ndarray) or not hasattr(x.given, "copy")
            return copy.copy(x.given) if keeps_order else x.given.copy()
        if not self.takes_frames:
            return x.copy_values()
        pairs = zip(x.columns, x.values.T, strict=True)
        frame = pl.DataFrame(
            [decode(v, c) if c.kind == "category" else pl.Series(c.name, v) for c, v in pairs]
        )
        if importlib.util.find_spec("pandas") is None:
            return frame
        return cast("pd.DataFrame", to_user(frame, pandas=True)).fillna(np.nan)


def _weights_classes(name: str, value: object) -> bool:
    if name.endswith("scale_pos_weight"):
        return value is not None and value != 1
    return value is not None and value is not False


def simpler_direction(name: str) -> Literal["lower", "higher"] | None:
    return _SIMPLER.get(name.rpartition("__")[2])


def configured(estimator: ScikitEstimator, settings: Settings) -> ScikitEstimator:
    return clone(estimator).set_params(**clone(settings, safe=False))


def flattened(estimator: ScikitEstimator) -> list[ScikitEstimator]:
    """The steps of a pipeline, or the estimator alone."""
    if not hasattr(estimator, "steps"):
        return [estimator] if hasattr(estimator, "get_params") else []
    return [part for _, step in estimator.steps for part in flattened(step)]
