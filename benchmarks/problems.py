"""The benchmark's tables, each as a numeric matrix with fixed folds that every contestant gets."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

DATA = Path(__file__).parent.parent / "data"


@dataclass
class Problem:
    x: np.ndarray
    y: np.ndarray
    splits: list
    classes: bool = True
    warm_on_all: bool = False

    def small(self):
        """A little of it, to warm up on."""
        rows = np.random.default_rng(0).permutation(len(self.y))[:300]
        return with_folds(self.x[rows], self.y[rows], 2, 2, self.classes)


def with_folds(x, y, v, repeats=1, classes=True):
    rng, splits = np.random.default_rng(1), []
    for _ in range(repeats):
        order = rng.permutation(len(y))
        order = order[np.argsort(y[order], kind="stable")] if classes else order
        fold = np.argsort(order) % v
        splits += [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(v)]
    return Problem(x, y, splits, classes)


def table(name, target, drop=(), categories=True):
    """A CSV as a matrix, with indicators for all but the first level of each category."""
    import polars as pl

    frame = pl.read_csv(DATA / f"{name}.csv", infer_schema_length=None).drop(drop)
    x, y = frame.drop(target), frame[target]
    text = [column for column, dtype in x.schema.items() if dtype == pl.String]
    x = x.to_dummies(text, drop_first=True) if categories and text else x.drop(text)
    y = y.rank("dense").cast(pl.Int64) - 1 if y.dtype == pl.String else y.cast(pl.Float64)
    return x.to_numpy().astype(float, order="C"), y.to_numpy()


def churn(repeats=1):
    """2,315 rows by 16 columns, as in the Cookbook's chapter."""
    x, y = table("churn", "churn", ["state", "area_code", "account_length"])
    return with_folds(x[:2315], y[:2315], 10, repeats)


def ames(v=5, categories=False):
    return with_folds(*table("ames", "Sale_Price", categories=categories), v, classes=False)


def concrete():
    return with_folds(*table("concrete", "compressive_strength", ["mixture"]), 10, classes=False)


def vehicle(v=5):
    return with_folds(*table("vehicle", "Class"), v)


def fashion():
    from examples.fashion_mnist import shirts

    x, y = shirts()
    return with_folds(x[:9600].astype(np.float32), (y[:9600] == 6).astype(int), 10)


def continuous(rows, columns=50):
    """Normal columns, ten of which matter, with one split: `rows` to fit, a tenth more to score."""
    rng, total = np.random.default_rng(0), rows + rows // 10
    x = rng.normal(size=(total, columns))
    y = x[:, :10].sum(1) + x[:, 0] * x[:, 1] + rng.normal(size=total) > 0
    return Problem(x, y.astype(int), [(np.arange(rows), np.arange(rows, total))])
