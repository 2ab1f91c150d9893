"""Tune prediction models on a table, compare them, and learn how well the winner will do."""

from importlib import import_module
from typing import TYPE_CHECKING

from foldwise import forking as forking  # It must be watching before any fork.
from foldwise.errors import FoldwiseError, FoldwiseWarning
from foldwise.version import __version__ as __version__

if TYPE_CHECKING:
    from foldwise import folds, metrics, models, search, steps
    from foldwise.components import span
    from foldwise.data.dataset import Dataset
    from foldwise.data.reading import read
    from foldwise.evaluation.confusion import confusion
    from foldwise.evaluation.roc import roc
    from foldwise.feature_selection.elimination import rfe
    from foldwise.feature_selection.redundancy import correlated, dependent, near_constant
    from foldwise.feature_selection.subsets import subsets
    from foldwise.fitted.model import FittedModel
    from foldwise.fitted.testing import evaluate
    from foldwise.inference.intervals import Estimate
    from foldwise.inspection.effects import effects
    from foldwise.inspection.importance import importance
    from foldwise.persistence.loading import load
    from foldwise.reporting.page import report
    from foldwise.results.candidate import Candidate
    from foldwise.study.study import Study
    from foldwise.study.tuning import fit, tune

__all__ = [
    "Candidate",
    "Dataset",
    "Estimate",
    "FittedModel",
    "FoldwiseError",
    "FoldwiseWarning",
    "Study",
    "confusion",
    "correlated",
    "dependent",
    "effects",
    "evaluate",
    "fit",
    "folds",
    "importance",
    "load",
    "metrics",
    "models",
    "near_constant",
    "read",
    "report",
    "rfe",
    "roc",
    "search",
    "span",
    "steps",
    "subsets",
    "tune",
]

# Names load on first use, so that `foldwise --help` imports neither NumPy nor polars.
_HOMES = {
    "Dataset": "data.dataset",
    "Candidate": "results.candidate",
    "Estimate": "inference.intervals",
    "FittedModel": "fitted.model",
    "Study": "study.study",
    "confusion": "evaluation.confusion",
    "effects": "inspection.effects",
    "evaluate": "fitted.testing",
    "fit": "study.tuning",
    "correlated": "feature_selection.redundancy",
    "dependent": "feature_selection.redundancy",
    "near_constant": "feature_selection.redundancy",
    "importance": "inspection.importance",
    "load": "persistence.loading",
    "report": "reporting.page",
    "rfe": "feature_selection.elimination",
    "subsets": "feature_selection.subsets",
    "roc": "evaluation.roc",
    "read": "data.reading",
    "span": "components",
    "tune": "study.tuning",
}


def _load(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'foldwise' has no attribute '{name}'")
    if name not in _HOMES:
        return import_module(f"foldwise.{name}")
    globals()[name] = value = getattr(import_module(f"foldwise.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__


# A type checker that saw this would accept any name.
if not TYPE_CHECKING:
    __getattr__ = _load
