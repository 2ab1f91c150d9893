"""Metrics, intervals and the bootstrap."""

from functools import partial

import numpy as np

from benchmarks.workload import Workload


def timed(rows, function):
    """`function(truth, score, label)` is warmed up on a few rows, and timed on them all."""

    def contestant(cores):
        rng = np.random.default_rng(0)
        truth = (rng.random(rows) < 0.3).astype(int)
        score = rng.normal(truth)
        arrays = truth, score, (score > 0.8).astype(int)
        function(*(array[:200] for array in arrays))
        return lambda: function(*arrays)

    return contestant


def ours(kind, truth, score, label):
    import foldwise as fw

    if kind == "auc":
        return fw.metrics.auc(truth, score)
    if kind == "delong":
        return fw.roc(truth, score).auc.value
    table = fw.confusion(truth, label).table()
    return [
        table.filter(statistic=name, **{"class": "1"})["value"][0]
        for name in ("precision", "recall", "f1")
    ]


def theirs(kind, truth, score, label):
    from sklearn import metrics

    if kind != "confusion":
        return metrics.roc_auc_score(truth, score)
    report = metrics.classification_report(truth, label, output_dict=True)["1"]
    return [report[name] for name in ("precision", "recall", "f1-score")]


for kind, title, target in (
    ("auc", "AUC of 5 million scores", 8),
    ("delong", "the same with DeLong's interval, against the AUC alone", 3),
    ("confusion", "every confusion statistic of 5 million labels, with intervals", 5),
):
    sides = {"foldwise": ours, "scikit-learn": theirs}
    Workload(
        kind,
        title,
        {name: timed(5_000_000, partial(f, kind)) for name, f in sides.items()},
        1e-12,
        {"scikit-learn": target},
    )


def our_bootstrap(metric, truth, score, label):
    import foldwise as fw

    if metric == "rmse":
        estimate = fw.evaluate(truth, score)["rmse"]
    else:
        estimate = (
            fw.confusion(truth, label)["f1"]
            if metric == "f1"
            else fw.roc(truth, score).average_precision
        )
    return estimate.low, estimate.high


def their_bootstrap(metric, truth, score, label):
    from sklearn import metrics

    function = {"rmse": metrics.root_mean_squared_error, "f1": metrics.f1_score}.get(
        metric, metrics.average_precision_score
    )
    rng, predicted = np.random.default_rng(0), label if metric == "f1" else score
    draws = (
        rng.integers(len(truth), size=len(truth)) for _ in range(2000 if len(truth) > 200 else 2)
    )
    return np.quantile([function(truth[rows], predicted[rows]) for rows in draws], [0.025, 0.975])


for metric in ("rmse", "f1", "average_precision"):
    sides = {"foldwise": our_bootstrap, "scikit-learn": their_bootstrap}
    Workload(
        f"bootstrap-{metric}",
        f"2,000 bootstrap resamples of {metric} on 10,000 rows, against a loop",
        {name: timed(10_000, partial(f, metric)) for name, f in sides.items()},
        5e-3,
        {"scikit-learn": 20},
    )
