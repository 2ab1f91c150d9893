"""Time and peak memory as a table grows: tune one setting on three folds, then refit it."""

import argparse
import math
import resource
import time
from multiprocessing import get_context

import numpy as np

import foldwise as fw
from benchmarks.workload import heading, row

COLUMNS = 50
MODELS = {
    "logistic": fw.models.logistic(),
    "tree": fw.models.tree(cp=0.001),
    "forest": fw.models.forest(trees=20),
    "boosting": fw.models.boosting(),
}


def dataset(rows):
    """The caller's array is counted until the Dataset has copied it."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, COLUMNS))
    return fw.Dataset(x, x[:, :10].sum(1) + x[:, 0] * x[:, 1] + rng.normal(size=rows) > 0)


def size_of(state):
    if isinstance(state, dict | list):
        return sum(map(size_of, state.values() if isinstance(state, dict) else state))
    return getattr(state, "nbytes", 0)


def measure(name, rows):
    """In a process of its own, whose peak includes Python and the libraries."""
    fw.tune(MODELS[name], dataset(300), folds=3).fit()
    data, times = dataset(rows), []
    while len(times) < 5 and sum(times) < 3:
        started = time.perf_counter()
        model = fw.tune(MODELS[name], data, folds=3).fit()
        times.append(time.perf_counter() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return float(np.median(times)), peak, size_of(model.pipeline.state)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    options = parser.parse_args()
    heading(
        "Model",
        "Rows",
        "Seconds",
        "Growth",
        "n log n",
        "Peak MB",
        "Model MB",
        "Peak less model, in tables",
    )
    for name in options.models:
        before = None
        for rows in options.rows:
            with get_context("spawn").Pool(1) as pool:
                seconds, peak, model = pool.apply(measure, (name, rows))
            now = np.array([seconds, rows * math.log(rows)])
            growth = ["", ""] if before is None else [f"{ratio:.1f}x" for ratio in now / before]
            tables, before = (peak - model) / (8 * rows * COLUMNS), now
            row(
                name,
                f"{rows:,}",
                f"{seconds:.3g}",
                *growth,
                f"{peak / 1e6:,.0f}",
                f"{model / 1e6:.0f}",
                f"{tables:.1f}",
            )


if __name__ == "__main__":
    main()
