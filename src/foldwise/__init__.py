"""Tune prediction models on a table, compare them, and learn how well the winner will do."""

from foldwise import forking as forking  # It must be watching before any fork.
from foldwise.errors import FoldwiseError, FoldwiseWarning
from foldwise.version import __version__ as __version__

# Names load on first use, so that `foldwise --help` imports neither NumPy nor polars.
lazy from foldwise import folds, metrics, models, search, steps
lazy from foldwise.components import span
lazy from foldwise.data.dataset import Dataset
lazy from foldwise.data.reading import read
lazy from foldwise.evaluation.confusion import confusion
lazy from foldwise.evaluation.roc import roc
lazy from foldwise.feature_selection.elimination import rfe
lazy from foldwise.feature_selection.redundancy import correlated, dependent, near_constant
lazy from foldwise.feature_selection.subsets import subsets
lazy from foldwise.fitted.model import FittedModel
lazy from foldwise.fitted.testing import evaluate
lazy from foldwise.inference.intervals import Estimate
lazy from foldwise.inspection.effects import effects
lazy from foldwise.inspection.importance import importance
lazy from foldwise.persistence.loading import load
lazy from foldwise.reporting.page import report
lazy from foldwise.results.candidate import Candidate
lazy from foldwise.study.study import Study
lazy from foldwise.study.tuning import fit, tune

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


def __dir__() -> list[str]:
    return __all__
