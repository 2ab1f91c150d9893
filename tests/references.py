"""The tables in `data/`, and the answers that R gives on them."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import foldwise as fw

ROOT = Path(__file__).parent.parent
DATA = ROOT / "data"
METRICS = {
    "RMSE": "rmse", "Rsquared": "r2_corr", "MAE": "mae", "Accuracy": "accuracy", "Kappa": "kappa",
    "ROC": "auc", "Sens": "sensitivity", "Spec": "specificity", "logLoss": "log_loss",
    "rmse": "rmse", "rsq": "r2_corr", "rsq_trad": "r2",
}  # fmt: skip


@cache
def table(name):
    return pl.read_csv(DATA / f"{name}.csv", infer_schema_length=None)


@cache
def book(name):
    return json.loads((ROOT / "tests" / "reference" / f"{name}.json").read_text())


def cases(name, prefix=""):
    return [key for key in book(name)["cases"] if key.startswith(prefix)]


class Case:
    """One stored answer, with its inputs and its tolerance."""

    def __init__(self, name, key):
        self.datasets, case = book(name).get("datasets"), book(name)["cases"][key]
        self.inputs = case["inputs"]
        self.expected = case["expected"]
        self.tolerance = case["tolerance"]

    def spec(self, role="dataset"):
        return self.datasets[self.inputs[role]]

    def frame(self, role="dataset"):
        """The rows and columns that R had, with its order of levels."""
        spec = self.spec(role)
        frame = table(spec["file"].removesuffix(".csv")).select(*spec["features"], spec["target"])
        frame = frame if spec["rows"] is None else frame[spec["rows"]]
        return frame.cast(
            {name: pl.Enum(levels) for name, levels in (spec["levels"] or {}).items()}
        )

    def data(self, role="dataset", frame=None, positive=0):
        """caret takes the first of two levels as positive."""
        spec = self.spec(role)
        classes = (spec["levels"] or {}).get(spec["target"], [])
        frame = self.frame(role) if frame is None else frame
        return fw.Dataset(
            frame, spec["target"], positive=classes[positive] if len(classes) == 2 else None
        )

    @property
    def fold_numbers(self):
        return self.inputs.get("repeats") or self.inputs.get("folds") or self.spec()["folds"]

    def tune(self, model, metrics, data=None, **options):
        names = [METRICS.get(name, name) for name in metrics]
        return fw.tune(
            model,
            data or self.data(),
            folds=fw.folds.given(self.fold_numbers),
            metric=names,
            **options,
        )

    def check(self, got, expected):
        def numbers(values):
            return np.array(np.array(values, object).tolist(), float)

        np.testing.assert_allclose(
            numbers(got), numbers(expected), rtol=self.tolerance["rel"], atol=self.tolerance["abs"]
        )


def in_row_order(study, candidate=None):
    return study.predictions(candidate).sort("row")


def indicators(frame, target, keep_first_of=()):
    """R's model matrix, with each indicator as a category of two levels, which is never scaled."""
    columns = []
    for column in frame.drop(target):
        if not isinstance(column.dtype, pl.Enum):
            columns.append(column)
            continue
        levels = column.dtype.categories[0 if column.name in keep_first_of else 1 :]
        columns += [(column == level).alias(column.name + level) for level in levels]
    return pl.DataFrame([*columns, frame[target]])


def as_caret_codes(case):
    spec = case.spec()
    positive = (spec["levels"] or {}).get(spec["target"], [None])[0]
    return fw.Dataset(indicators(case.frame(), spec["target"]), spec["target"], positive=positive)
