"""Preparation, learned inside each fold. Call a step to fix or tune its parameters."""

from foldwise.steps.columns import impute, one_hot, power, scale
from foldwise.steps.filtering import (
    drop_constant,
    drop_correlated,
    drop_dependent,
    drop_near_constant,
    keep_best,
)
from foldwise.steps.projection import pca
from foldwise.steps.supervised import downsample, log_target, target_encode, upsample
from foldwise.steps.wrapped import wrap

__all__ = [
    "downsample",
    "drop_constant",
    "drop_correlated",
    "drop_dependent",
    "drop_near_constant",
    "impute",
    "keep_best",
    "log_target",
    "one_hot",
    "pca",
    "power",
    "scale",
    "target_encode",
    "upsample",
    "wrap",
]
