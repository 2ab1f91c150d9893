"""The default run beside AutoGluon: test error and CPU time, on one thread.

Each learns on 60% of a table and is tested on the rest. The error is 1 - AUC for two classes, log
loss for more, and RMSE for numbers. AutoGluon needs an environment of its own: give its Python.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

SUITE = Path(__file__).parent / "suite"
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)
# One nearly perfect table must not settle the mean.
LEAST_RATIO, MOST_RATIO = 0.8, 1.25


def split(path):
    """The rows to learn from, the rows to test on, and the classes if there are any."""
    import pandas as pd
    from sklearn.model_selection import train_test_split

    table = pd.read_parquet(path)
    classes = [] if table.target.dtype == float else sorted(table.target.unique())
    strata = table.target if classes else None
    parts = train_test_split(table, test_size=0.4, random_state=0, stratify=strata)
    return *(part.reset_index(drop=True) for part in parts), classes


def error(truth, predicted, classes):
    from sklearn import metrics

    if not classes:
        return metrics.root_mean_squared_error(truth, predicted)
    if len(classes) == 2:
        return 1 - metrics.roc_auc_score(truth == classes[1], predicted[:, 1])
    return metrics.log_loss(truth, predicted, labels=classes)


def foldwise(train, test, classes, seconds):
    import foldwise as fw

    data = fw.Dataset(train, "target", task="classification" if classes else "regression")
    metric = "log_loss" if len(classes) > 2 else None
    model = fw.tune("auto", data, metric=metric, seconds=seconds, workers=1).fit()
    started = time.process_time()
    predicted = model.predict(test)[[f"p_{name}" for name in classes] or "predicted"].to_numpy()
    return predicted, time.process_time() - started


def autogluon(train, test, classes, seconds):
    from autogluon.tabular import TabularPredictor

    kind, metric = {0: ("regression", "rmse"), 2: ("binary", "roc_auc")}.get(
        len(classes), ("multiclass", "log_loss")
    )
    options = {"presets": "best", "time_limit": seconds} if seconds else {"presets": "medium"}
    with tempfile.TemporaryDirectory() as folder:
        model = TabularPredictor("target", kind, metric, path=folder, verbosity=0)
        model.fit(train, num_cpus=1, **options)
        model.persist()
        started = time.process_time()
        predicted = model.predict_proba(test)[classes] if classes else model.predict(test)
        return predicted.to_numpy(), time.process_time() - started


def compete(contestant, paths, seconds):
    """Print a line of JSON for each table. Imports and compiling are paid for on a sample first."""
    warnings.simplefilter("ignore")
    for path in paths:
        train, test, classes = split(path)
        if contestant is foldwise or path == paths[0]:
            few = train.groupby("target").head(20) if classes else train.head(100)
            contestant(few, test.head(), classes, None)
        started = time.process_time()
        predicted, predicting = contestant(train, test, classes, seconds)
        spent = time.process_time() - started
        result = {"error": float(error(test.target, predicted, classes)), "seconds": spent}
        print(json.dumps({"table": path.stem, "predicting": predicting, **result}), flush=True)


def measure(python, contestant, paths, seconds, kept):
    """A contestant's results by table, from a process of its own or from an earlier one's file."""
    if kept and kept.exists():
        lines = kept.read_text()
    else:
        limit = ["--seconds", str(seconds)] if seconds else []
        command = [python, __file__, "--only", contestant, *limit, *paths]
        lines = subprocess.check_output(command, env=os.environ | ONE_THREAD, text=True)
        if kept:
            kept.write_text(lines)
    return {result["table"]: result for result in map(json.loads, lines.splitlines())}


def compare(ours, theirs):
    from benchmarks.workload import heading, row

    heading("Table", "Error", "AutoGluon's", "Ratio", "CPU seconds", "AutoGluon's", "Ratio")
    errors, times = [], []
    predicting = [own["predicting"] / theirs[name]["predicting"] for name, own in ours.items()]
    for name, own in ours.items():
        peer = theirs[name]
        errors.append(own["error"] / peer["error"])
        times.append(own["seconds"] / peer["seconds"])
        row(
            name,
            *(f"{own['error']:.4g}", f"{peer['error']:.4g}", f"{errors[-1]:.3f}"),
            *(f"{own['seconds']:.2f}", f"{peer['seconds']:.1f}", f"{times[-1]:.3f}"),
        )
    mean = statistics.geometric_mean(min(max(r, LEAST_RATIO), MOST_RATIO) for r in errors)
    print(
        f"\nThe error is {mean:.3f} of AutoGluon's, and lower on {sum(r < 1 for r in errors)} of "
        f"{len(errors)} tables, in {statistics.geometric_mean(times):.3f} of its time. "
        f"Predicting takes {statistics.geometric_mean(predicting):.2f} of its time."
    )


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.default_run", description=__doc__)
    parser.add_argument("tables", nargs="*", type=Path, default=sorted(SUITE.glob("*.parquet")))
    parser.add_argument("--python", default=sys.executable, help="the Python that has AutoGluon")
    parser.add_argument("--seconds", type=float, help="our limit; AutoGluon's best gets ten times")
    parser.add_argument("--keep", type=Path, help="keep AutoGluon's results here, or reuse them")
    parser.add_argument("--only", choices=("foldwise", "autogluon"), help="print its results alone")
    options = parser.parse_args()
    tables, seconds = options.tables, options.seconds
    if options.only:
        return compete(globals()[options.only], tables, seconds)
    ours = measure(sys.executable, "foldwise", tables, seconds, None)
    theirs = measure(options.python, "autogluon", tables, seconds and 10 * seconds, options.keep)
    return compare(ours, theirs)


if __name__ == "__main__":
    main()
