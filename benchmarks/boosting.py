"""`boosting` beside LightGBM, both at their defaults of 100 trees, on one thread.

Each learns on 60% of a table and is tested on the rest. The time is the CPU time of fitting and
predicting from the same matrix, with kernels compiled. The error is 1 - AUC for two classes, log
loss for more, and RMSE for numbers. With `million`, the table has a million rows to learn from.

usage: python -m benchmarks.boosting [million]
"""

import sys
import time
from pathlib import Path
from statistics import geometric_mean

import lightgbm
import numpy as np
import polars as pl
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split

import foldwise as fw
from benchmarks.workload import heading, row
from foldwise.components import Run

SUITE = Path(__file__).parent / "suite"


def ours(train, test):
    family = fw.models.boosting
    states = family.fit(train, [family.choose().settings], Run())
    return family.predict(states, test.x, Run()).values[0]


def theirs(train, test):
    options = {"verbosity": -1, "num_threads": 1}
    if train.classes == 2:
        options |= {"objective": "binary"}
    elif train.classes:
        options |= {"objective": "multiclass", "num_class": train.classes}
    categories = np.flatnonzero(train.x.categorical).tolist()
    rows = lightgbm.Dataset(train.x.values, train.y, categorical_feature=categories)
    predicted = lightgbm.train(options, rows).predict(test.x.values, num_threads=1)
    return predicted.reshape(len(test), -1)


def error(test, predicted):
    if test.classes > 2:
        return log_loss(test.y, predicted)
    if test.classes:
        return 1 - roc_auc_score(test.y, predicted[:, -1])
    return root_mean_squared_error(test.y, predicted[:, 0])


def measure(contestant, train, test):
    start = time.process_time()
    predicted = contestant(train, test)
    return time.process_time() - start, error(test, predicted)


def suite_table(path):
    table = pl.read_parquet(path)
    is_numeric = table["target"].dtype.is_float()
    data = fw.Dataset(table, "target", task="regression" if is_numeric else "classification")
    strata = None if is_numeric else data.sample.y
    parts = train_test_split(np.arange(len(table)), test_size=0.4, random_state=0, stratify=strata)
    return tuple(map(data.sample.take, parts))


def million_rows():
    """Friedman's first function, in 50 columns."""
    sample = fw.Dataset(*make_friedman1(1_050_000, 50, noise=1, random_state=0)).sample
    return sample.take(np.arange(1_000_000)), sample.take(np.arange(1_000_000, len(sample)))


def main():
    tables = {path.stem: suite_table(path) for path in sorted(SUITE.glob("*.parquet"))}
    for contestant in (ours, theirs):
        contestant(*tables["airfoil"])
    if "million" in sys.argv[1:]:
        tables = {"a million rows": million_rows()}
    heading("Table", "Seconds", "LightGBM's", "Speed", "Error, over LightGBM's")
    speeds, errors = [], []
    for name, parts in tables.items():
        seconds, our_error = measure(ours, *parts)
        their_seconds, their_error = measure(theirs, *parts)
        speeds.append(their_seconds / seconds)
        errors.append(our_error / their_error)
        times = f"{seconds:.3f}", f"{their_seconds:.3f}"
        row(name, *times, f"{speeds[-1]:.1f}x", f"{errors[-1]:.3f}")
    speed, relative_error = geometric_mean(speeds), geometric_mean(errors)
    row("Geometric mean", "", "", f"{speed:.1f}x", f"{relative_error:.3f}")


if __name__ == "__main__":
    main()
