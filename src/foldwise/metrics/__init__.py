"""Scores. Each is called as `fw.metrics.<name>(truth, prediction, positive=, weights=)`."""

from foldwise.metrics.classes import (
    accuracy,
    balanced_accuracy,
    error,
    f1,
    kappa,
    mcc,
    precision,
    recall,
    sensitivity,
    specificity,
)
from foldwise.metrics.custom import custom
from foldwise.metrics.metric import Metric
from foldwise.metrics.numbers import mae, mape, mse, r2, r2_corr, rmse, rse
from foldwise.metrics.probabilities import auc, average_precision, brier, log_loss

__all__ = [
    "Metric",
    "accuracy",
    "auc",
    "average_precision",
    "balanced_accuracy",
    "brier",
    "custom",
    "error",
    "f1",
    "kappa",
    "log_loss",
    "mae",
    "mape",
    "mcc",
    "mse",
    "precision",
    "r2",
    "r2_corr",
    "recall",
    "rmse",
    "rse",
    "sensitivity",
    "specificity",
]
