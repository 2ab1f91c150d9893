"""Resampling schemes. Each takes its strata, groups and time from the `Dataset`."""

from foldwise.folds.schemes import (
    Scheme,
    bootstrap,
    leave_one_out,
    monte_carlo,
    out_of_bag,
    rolling,
    validation,
    vfold,
)
from foldwise.folds.supplied import given

__all__ = [
    "Scheme",
    "bootstrap",
    "given",
    "leave_one_out",
    "monte_carlo",
    "out_of_bag",
    "rolling",
    "validation",
    "vfold",
]
