"""Preparation, learned inside each fold. Call a step to fix or tune its parameters."""

from foldwise.steps.bounds import clip, not_negative
from foldwise.steps.columns import impute, one_hot, power, scale
from foldwise.steps.dates import calendar, detrend
from foldwise.steps.filtering import (
    drop_constant,
    drop_correlated,
    drop_dependent,
    drop_near_constant,
    keep_best,
)
from foldwise.steps.free_text import text
from foldwise.steps.projection import pca
from foldwise.steps.subsampling import subsample
from foldwise.steps.supervised import downsample, log_target, target_encode, upsample
from foldwise.steps.wrapped import wrap

__all__ = [
    "calendar",
    "clip",
    "detrend",
    "downsample",
    "drop_constant",
    "drop_correlated",
    "drop_dependent",
    "drop_near_constant",
    "impute",
    "keep_best",
    "log_target",
    "not_negative",
    "one_hot",
    "pca",
    "power",
    "scale",
    "subsample",
    "target_encode",
    "text",
    "upsample",
    "wrap",
]
