"""Reasons beside SHAP's interventional tree explainer, and how often drift is right.

Times are CPU time on one thread, with kernels compiled. SHAP explains scikit-learn's forest and
LightGBM, grown to the same size as ours, against the same background rows. It needs `shap`.

usage: python -m benchmarks.explanations trees | ensemble | drift
"""

import sys
import time
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_friedman1

import foldwise as fw
from benchmarks.workload import heading, row

DATA = Path(__file__).parents[1] / "data"
TREES, LEAVES = 100, 31
SEEDS = 400


def seconds(work, *arguments, **options):
    start = time.process_time()
    work(*arguments, **options)
    return time.process_time() - start


def trees():
    import lightgbm
    import shap
    from sklearn.ensemble import RandomForestRegressor

    x, y = make_friedman1(3000, 20, noise=1, random_state=0)
    train, new, data = x[:2000], x[2000:], fw.Dataset(x[:2000], y[:2000])
    forest = RandomForestRegressor(TREES, min_samples_leaf=5, max_features=6, random_state=0)
    boosting = lightgbm.LGBMRegressor(n_estimators=TREES, num_leaves=LEAVES, n_jobs=1, verbose=-1)
    symmetric = clone(boosting).set_params(num_leaves=64, max_depth=6, min_child_samples=1)
    pairs = {
        "forest": (fw.models.forest(trees=TREES, min_leaf=5, mtry=6), forest),
        "boosting": (fw.models.boosting(trees=TREES, leaves=LEAVES), boosting),
        "symmetric boosting": (
            fw.models.boosting(trees=TREES, leaves=64, symmetric=True),
            symmetric,
        ),
    }
    heading("Model", "Background rows", "foldwise, s", "SHAP, s", "Ratio")
    for name, (spec, estimator) in pairs.items():
        model = fw.fit(spec, data, workers=1)
        estimator.fit(train, y[:2000])
        model.explain(new[:1])
        for size in (32, 100):
            explainer = shap.TreeExplainer(
                estimator, train[:size], feature_perturbation="interventional"
            )
            ours = seconds(model.explain, new, background=train[:size])
            theirs = seconds(explainer.shap_values, new, check_additivity=False)
            row(name, size, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}")


def ensemble():
    heading("Table", "Columns", "Model", "One row, s", "Greatest error / greatest contribution")
    for name, target in (
        ("concrete", "compressive_strength"),
        ("sonar", "Class"),
        ("churn", "churn"),
    ):
        model = fw.tune("auto", fw.Dataset(DATA / f"{name}.csv", target), workers=1).fit("ensemble")
        one = fw.read(DATA / f"{name}.csv").head(1)
        found = model.explain(one)
        share = found.errors.max() / abs(found.contributions).max()
        row(
            name,
            len(model.features),
            model.model,
            f"{seconds(model.explain, one):.2f}",
            f"{share:.0%}",
        )


def drift():
    """Each seed has its own training rows, of 20 normal columns."""
    heading("Training rows", "Shifted column found", "Another flagged", "Any alarm with no shift")
    for rows in (300, 2000):
        counts = np.zeros(3)
        for seed in range(SEEDS):
            rng = np.random.default_rng(seed)
            x, new = rng.normal(size=(rows, 20)), rng.normal(size=(500, 20))
            data = fw.Dataset(x, x[:, :3].sum(1) + rng.normal(size=rows))
            model = fw.tune("linear", data, folds=3, workers=1).fit()
            shifted = set(model.drift(new + 0.5 * (np.arange(20) == 0)).shifted)
            counts += ["x0" in shifted, bool(shifted - {"x0"}), model.drift(new).drifted]
        row(rows, *(f"{count / SEEDS:.1%}" for count in counts))


if __name__ == "__main__":
    {"trees": trees, "ensemble": ensemble, "drift": drift}[sys.argv[1]]()
