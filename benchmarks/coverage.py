"""Do the estimate's interval and the ties hold on real tables?

Each trial tunes on a sample of a table. Other rows of the table give the truth.
"""

import argparse
import json
import warnings
from collections import defaultdict
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import foldwise as fw
from benchmarks.workload import heading, row
from foldwise.metrics.predictions import Truth
from foldwise.search.rules import best
from foldwise.study.comparison import Comparison
from foldwise.study.correction import Correction

HERE = Path(__file__).parent
# Only the first half may be looked at while a method or a constant is chosen.
CHOOSING = ("bikes", "diamonds", "lending", "wine", "houses", "lognormal", "spikes")
CHECKING = ("deliveries", "page_blocks", "telco", "loans", "traffic", "churn", "student")
MADE = ("lognormal", "spikes", "student")
RAW_TARGETS = {"houses": "price", "loans": "interest_rate", "traffic": "traffic_volume"}
SAMPLES = {200: 200, 800: 50, 2000: 50}
TRUTH_ROWS = 20_000
MODELS = ["elastic_net", "knn", "tree", fw.models.forest(trees=50), "svm"]


class Trial(NamedTuple):
    covers: bool
    width: float  # as a share of the truth
    error: float  # the estimate less the truth, as the same share
    tied: int
    holds_the_best: bool


def made(name):
    """A target whose errors have a long tail."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 6))
    signal = x[:, 0] + 0.7 * x[:, 1] * (x[:, 2] > 0) + np.sin(2 * x[:, 3])
    noise = rng.normal(size=len(x))
    if name == "lognormal":
        y = np.exp(0.4 * signal + 0.6 * noise)
    elif name == "spikes":
        y = signal + noise * np.where(rng.random(len(x)) < 0.03, 8, 1)
    else:
        y = signal + rng.standard_t(3, len(x))
    return pl.DataFrame(x, list("abcdef")).with_columns(target=y)


@cache
def dataset(name):
    if name in MADE:
        return fw.Dataset(made(name), "target")
    if name in RAW_TARGETS:
        return fw.Dataset(HERE / "raw" / f"{name}.csv.gz", RAW_TARGETS[name])
    if name == "churn":
        return fw.Dataset(HERE.parent / "data" / "churn.csv", "churn")
    task = {"wine": "regression", "page_blocks": "classification"}.get(name)
    return fw.Dataset(HERE / "suite" / f"{name}.parquet", "target", task=task)


def fitted(data, rows, seed, default_run):
    """A study of a sample, and the true score of each model's best."""
    order = np.random.default_rng([rows, seed]).permutation(len(data))
    sample = data.rows(np.sort(order[:rows]))
    others = data.rows(np.sort(order[rows:][:TRUTH_ROWS]))
    options = {"seed": seed, "workers": 1, "progress": False, "check_independence": False}
    if default_run:
        study = fw.tune("auto", sample, **options)
    else:
        study = fw.tune(MODELS, sample, widen=False, **options)
    truths = {}
    for name in dict.fromkeys(candidate.model for candidate in study.results.finished()):
        model = study.fit(name)
        predictions = model.predictions(model.encode(others))
        truths[name] = study.results.metrics[0].value(Truth.of(others.sample), predictions)
    return study, truths


def kept(path, fit):
    """Fit once. A later run judges the same predictions by the methods of its day."""
    truths_path, study_path = path.with_suffix(".json"), path.with_suffix(".fw")
    if truths_path.exists():
        return fw.load(study_path), json.loads(truths_path.read_text())
    study, truths = fit()
    study.save(study_path)
    truths_path.write_text(json.dumps(truths))
    return study, truths


def judged(results, truths):
    correction = Correction(results)
    estimate = correction.estimate(0, 0.95, adaptive=False)
    truth, tied = truths[best(results).model], Comparison([correction]).tied
    sign = results.metrics[0].sign
    return Trial(
        covers=estimate.low <= truth <= estimate.high,
        width=(estimate.high - estimate.low) / truth,
        error=estimate.value / truth - 1,
        tied=len(tied),
        holds_the_best=max(truths, key=lambda name: sign * truths[name]) in tied,
    )


def show(rows, trials):
    print(f"\n{rows:,} rows\n")
    heading("Table", "Samples", "Coverage", "Width", "Bias", "Tied", "Holds the best")
    real = [name for name in trials if name not in MADE]
    pools = {"real": real, "choosing": CHOOSING, "checking": CHECKING, "all": list(trials)}
    for label, names in ({name: [name] for name in trials} | pools).items():
        if own := [trial for name in names for trial in trials.get(name, ())]:
            covers, width, error, tied, holds = np.mean(own, 0)
            figures = (
                f"{covers:.1%}",
                f"{width:.0%}",
                f"{error:+.1%}",
                f"{tied:.2f}",
                f"{holds:.1%}",
            )
            row(label, len(own), *figures)


def idle_columns(samples):
    """How often is a clerk or an entry date that carries nothing mentioned?"""
    mentions = []
    for seed, name in product(range(samples), (*CHOOSING, *CHECKING)):
        rng, data = np.random.default_rng(seed), dataset(name)
        frame = data.rows(rng.permutation(len(data))[:500]).frame()
        frame = frame.with_columns(
            clerk=pl.Series([f"C{number}" for number in rng.integers(15, size=500)]),
            entered=pl.Series(rng.integers(18_000, 18_700, size=500)).cast(pl.Date),
        )
        sample = fw.Dataset(frame, data.target, task=data.task)
        models = ["tree", fw.models.forest(trees=20)]
        study = fw.tune(models, sample, folds=5, seed=seed, workers=1, progress=False)
        mentions.append(any(one.column in ("clerk", "entered") for one in study.dependence))
    print(f"An idle clerk or date was mentioned in {sum(mentions)} of {len(mentions)} runs.")


def random_labels(samples):
    """How often does the default run's interval hold chance, when there is nothing to learn?"""
    for size in (1, 4):
        held = 0
        for seed in range(samples):
            rng, group = np.random.default_rng(seed), np.arange(120) // size
            x = rng.normal(size=(120, 5))[group] + rng.normal(size=(120, 5)) / 2
            data = fw.Dataset(x, group % 2, groups=group if size > 1 else None)
            estimate = fw.tune("auto", data, seed=seed, workers=1, progress=False).estimate()
            held += estimate.low <= 0.5 <= estimate.high
        print(f"In groups of {size}, the interval held chance in {held} of {samples} runs.")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("tables", nargs="*", default=[*CHOOSING, *CHECKING])
    parser.add_argument("--rows", type=int, nargs="*", default=list(SAMPLES))
    parser.add_argument("--samples", type=int, help="default: 200 of 200 rows, and otherwise 50")
    parser.add_argument("--default-run", action="store_true", help="in place of the five models")
    parser.add_argument("--keep", type=Path, help="a folder for the fits, to use them again")
    parser.add_argument("--nothing", action="store_true", help="try idle columns and random labels")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", category=fw.FoldwiseWarning)
    if options.nothing:
        idle_columns(options.samples or 20)
        random_labels(options.samples or 200)
        return
    tables = {name: dataset(name) for name in options.tables}
    run = "default" if options.default_run else "five"
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    for rows in options.rows:
        trials = defaultdict(list)
        for seed, name in product(range(options.samples or SAMPLES.get(rows, 50)), tables):
            fit = partial(fitted, tables[name], rows, seed, options.default_run)
            try:
                study, truths = (
                    kept(options.keep / f"{run}-{name}-{rows}-{seed}", fit)
                    if options.keep
                    else fit()
                )
            except fw.FoldwiseError as error:
                print(f"Left out sample {seed} of {name}: {error}")
                continue
            trials[name].append(judged(study.results, truths))
        show(rows, trials)


if __name__ == "__main__":
    main()
