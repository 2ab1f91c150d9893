"""The default run against its limits: of time, of growth, of memory, and of chance."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import foldwise as fw
from benchmarks.default_run import SUITE, error, split
from benchmarks.workload import heading, row

COLUMNS = 50


def nonlinear(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, COLUMNS))
    signal = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + np.abs(x[:, 3]) + x[:, 4:10].sum(1) / 3
    return x, signal + rng.normal(size=rows) / 2


def timed(data, models="auto", **options):
    started = time.perf_counter()
    model = fw.tune(models, data, **options).fit()
    return model, time.perf_counter() - started


def rmse(model):
    x, y = nonlinear(10_000, seed=1)
    return float(np.sqrt(np.mean((model.predict(x)["predicted"].to_numpy() - y) ** 2)))


def seconds(sizes):
    """The call and the fit, beside what `seconds=` allows."""
    heading("Rows", "Models", "Limit", "Allowed", "Took", "RMSE", "elastic_net's")
    for rows in sizes or (1000, 10_000, 100_000, 1_000_000):
        data = fw.Dataset(*nonlinear(rows))
        linear = rmse(fw.fit("elastic_net", data))
        runs = [*(("auto", limit) for limit in (2, 10, 60)), (["forest", "svm", "knn"], 2)]
        for models, limit in runs:
            model, took = timed(data, models, seconds=limit)
            figures = 1.1 * limit + 0.5, took, rmse(model), linear
            name = models if models == "auto" else ", ".join(models)
            row(f"{rows:,}", name, limit, *(f"{figure:.3g}" for figure in figures))


def growth(sizes):
    """With no limit. Each size has a process of its own, for the sake of its peak."""
    heading("Rows", "Workers", "Seconds", "Peak less the model, in tables", "RMSE")
    for rows in sizes or (10_000, 100_000, 1_000_000):
        for workers in (1, 2) if rows == 100_000 else (1,):
            command = [sys.executable, "-m", __spec__.name, "one_size", str(rows), str(workers)]
            subprocess.run(command, check=True)


def one_size(arguments):
    rows, workers = arguments
    model, took = timed(fw.Dataset(*nonlinear(rows)), workers=workers)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    tables = (peak - saved_size(model)) / (8 * rows * COLUMNS)
    row(f"{rows:,}", workers, f"{took:.1f}", f"{tables:.1f}", f"{rmse(model):.3f}")


def saved_size(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.fw")
        return path.stat().st_size


def chance(arguments):
    """How often the ensemble's interval holds 0.5, on labels that are random."""
    [runs] = arguments or [400]
    heading("Rows", "Runs", "Holds chance", "Mean estimate")
    for grouped in (False, True):
        found = []
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            group = np.arange(80) // (2 if grouped else 1)
            x = rng.normal(size=(80, 4))[group] + rng.normal(size=(80, 4)) / 3
            table = {f"x{j}": column for j, column in enumerate(x.T)} | {"y": group % 2 == 0}
            roles = {"groups": "group"} if grouped else {}
            data = fw.Dataset(table | ({"group": group} if grouped else {}), "y", **roles)
            found.append(fw.tune("auto", data, seed=seed, workers=1).estimate(candidate="ensemble"))
        held = np.mean([own.low <= 0.5 <= own.high for own in found])
        mean = np.mean([own.value for own in found])
        row("in groups" if grouped else "apart", runs, f"{held:.1%}", f"{mean:.3f}")


def in_use(_):
    """On the suite: the saved model, its speed, its estimate and its calibration."""
    from sklearn.linear_model import LogisticRegression

    heading("Table", "MB", "One row, ms", "A row in bulk, µs", "Estimate / test", "Slope")
    gaps = []
    for path in sorted(SUITE.glob("*.parquet")):
        train, test, classes = split(path)
        data = fw.Dataset(train, "target", task="classification" if classes else "regression")
        study = fw.tune("auto", data, metric="log_loss" if len(classes) > 2 else None, workers=1)
        model, columns = study.fit(), [f"p_{name}" for name in classes] or "predicted"
        one, bulk = (min(spent(model, rows) for _ in range(3)) for rows in (test.head(1), test))
        predicted, expected = model.predict(test)[columns].to_numpy(), study.estimate().value
        slope = ""
        if len(classes) == 2:
            logits, expected = np.log(predicted[:, 1:] / predicted[:, :1]), 1 - expected
            slope = f"{LogisticRegression(C=1e9).fit(logits, test.target).coef_[0, 0]:.2f}"
        gaps.append(expected / error(test.target, predicted, classes))
        figures = saved_size(model) / 1e6, 1e3 * one, 1e6 * bulk / len(test), gaps[-1]
        row(path.stem, *(f"{figure:.3g}" for figure in figures), slope)
    logs = np.log(gaps)
    spread = logs.std(ddof=1) / len(logs) ** 0.5
    print(f"\nlog(estimated error / test error): {logs.mean():.3f}, standard error {spread:.3f}.")


def spent(model, rows):
    started = time.process_time()
    model.predict(rows)
    return time.process_time() - started


def main():
    parts = {part.__name__: part for part in (seconds, growth, one_size, chance, in_use)}
    parser = argparse.ArgumentParser("python -m benchmarks.default_limits", description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("sizes", nargs="*", type=int, help="rows; or for chance, how many runs")
    options = parser.parse_args()
    warnings.simplefilter("ignore", fw.FoldwiseWarning)
    # Kernels are compiled or loaded before anything is timed.
    timed(fw.Dataset(*nonlinear(60)), workers=1)
    parts[options.part](options.sizes)


if __name__ == "__main__":
    main()
