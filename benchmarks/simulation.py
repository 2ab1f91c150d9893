"""How often are foldwise's tests and intervals wrong? Seeded trials of the public interface."""

import argparse
import warnings
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context

import numpy as np

import foldwise as fw
from benchmarks.searches import nothing_shared
from benchmarks.workload import heading, row

COLUMNS = 6
warnings.filterwarnings("ignore", category=fw.FoldwiseWarning)


def learner(name, many):
    """With `many`, 50 candidates if it has anything to tune."""
    models, unpruned = fw.models, {"min_split": 2, "min_leaf": 1}
    single = {
        "1-nn": models.knn(k=1),
        "knn": models.knn(k=5),
        "lda": models.lda(),
        "linear": models.linear(),
        "tree": models.tree(cp=0, **unpruned),
        "forest": models.forest(trees=50),
        "boosting": models.boosting(trees=30, leaves=4, min_leaf=5),
    }
    grids = {
        "knn": models.knn(k=range(1, 26), kernel=["uniform", "triweight"]),
        "tree": models.tree(cp=np.geomspace(1e-3, 0.3, 50), **unpruned),
        "svm": models.svm(cost=np.geomspace(0.1, 100, 10), gamma=np.geomspace(0.01, 1, 5)),
        "ridge": models.elastic_net(penalty=np.geomspace(1e-3, 30, 50), mixture=0),
        "forest": models.forest(mtry=range(1, 6), min_leaf=[1, 2, 4, 8, 16], trees=[25, 50]),
        "boosting": models.boosting(trees=range(5, 51, 5), leaves=[2, 3, 4, 6, 8], min_leaf=5),
        "ensembles and ridge": [
            models.forest(mtry=[1, 2, 4], min_leaf=[2, 8], trees=[15, 25, 50]),
            models.boosting(trees=range(5, 56, 5), leaves=[2, 4], min_leaf=5),
            models.elastic_net(penalty=np.geomspace(0.01, 30, 10), mixture=0),
        ],
        "three models": [
            models.knn(k=range(1, 40, 2)),
            models.tree(cp=np.geomspace(1e-3, 0.3, 20), **unpruned),
            models.elastic_net(penalty=np.geomspace(1e-3, 0.3, 10)),
        ],
    }
    return (single | grids if many else single)[name]


@dataclass(frozen=True)
class Setting:
    learner: str
    rows: int
    classes: bool = True
    repeats: int = 1
    grouped: bool = False
    search: str = "grid"
    signal: float = 0.35
    metric: str = "accuracy"

    def __str__(self):
        target = self.metric if self.classes else "rmse"
        extras = [f"10 x {self.repeats}"] * (self.repeats > 1) + ["groups of 4"] * self.grouped
        extras += [self.search] * (self.search != "grid") + ["noise"] * (not self.signal)
        return ", ".join([self.learner, target, f"{self.rows:,} rows", *extras])

    def rows_for(self, rng, rows, strengths):
        """A target, and for each strength a block of columns that carry that much of it."""
        size = 4 if self.grouped else 1
        y = np.repeat(
            np.arange(rows // size) % 2 * 2.0 - 1
            if self.classes
            else rng.normal(size=rows // size),
            size,
        )
        blocks = []
        for strength in strengths:
            shared = np.repeat(rng.normal(size=(rows // size, COLUMNS)), size, axis=0)
            blocks.append(
                0.8 * shared + 0.6 * rng.normal(size=shared.shape) + strength * y[:, None]
            )
        y = y > 0 if self.classes else y
        return [
            fw.Dataset(x, y, groups=np.arange(rows) // size if self.grouped else None)
            for x in blocks
        ]

    def tune(self, data, seed, many):
        model = learner(self.learner, many)
        search = (
            getattr(fw.search, self.search)(24)
            if many and self.search in ("random", "bayes")
            else self.search
        )
        options = {
            "folds": fw.folds.vfold(10, self.repeats),
            "seed": seed,
            "workers": 1,
            "progress": False,
        }
        return fw.tune(
            model,
            data,
            metric=self.metric if self.classes else "rmse",
            search=search if many else "grid",
            **options,
        )


# Two models see different columns of equal strength, so they are equally good.
TESTS = [
    Setting("1-nn", 60),
    Setting("1-nn", 60, repeats=3),
    Setting("1-nn", 200, repeats=10),
    Setting("knn", 200, metric="auc"),
    Setting("tree", 200, repeats=3),
    Setting("lda", 60, repeats=3),
    Setting("lda", 2000, metric="auc"),
    Setting("knn", 200, grouped=True),
    Setting("linear", 60, classes=False, repeats=3),
    Setting("tree", 200, classes=False),
    # On noise all candidates are equally good, and here the best of many meets a single one.
    Setting("knn", 60, signal=0),
    Setting("knn", 200, signal=0, search="random"),
    Setting("knn", 200, signal=0, search="race"),
    Setting("knn", 200, signal=0, search="bayes"),
    Setting("forest", 100, repeats=3),
    Setting("boosting", 200, metric="auc"),
]
ESTIMATES = [
    Setting("knn", 60),
    Setting("knn", 60, signal=0),
    Setting("knn", 200, metric="auc", signal=0.2),
    Setting("knn", 200, grouped=True, signal=0.2),
    Setting("knn", 2000, signal=0.1),
    Setting("knn", 60, classes=False, signal=0.2),
    Setting("tree", 200, signal=0.2),
    Setting("tree", 60, repeats=3, signal=0.2),
    Setting("ridge", 60, classes=False, signal=0.2),
    Setting("svm", 100, signal=0.2),
    Setting("knn", 200, signal=0.2, search="random"),
    Setting("knn", 200, signal=0.2, search="race"),
    Setting("knn", 200, signal=0.2, search="bayes"),
    Setting("forest", 100, signal=0.2),
    Setting("boosting", 100, metric="auc", signal=0.2),
    Setting("three models", 150, metric="auc", signal=0.2),
    # These two have one candidate, so nothing is picked.
    Setting("1-nn", 200, signal=0.2),
    Setting("lda", 200, signal=0.2),
    Setting("forest", 60, repeats=3, signal=0.2),
    Setting("ensembles and ridge", 100, metric="auc", signal=0.3),
    Setting("ensembles and ridge", 100, classes=False, signal=0.2),
    Setting("three models", 100, classes=False, signal=0.2),
]


def p_values(setting, unequal, seed):
    """The p-value of each test. If `unequal`, the first model's columns are the stronger."""
    gap = 3 / setting.rows**0.5 * (2 if setting.grouped else 1) * unequal
    pair = setting.rows_for(
        np.random.default_rng(seed), setting.rows, [setting.signal + gap, setting.signal]
    )
    first, second = (
        setting.tune(data, seed, many)
        for data, many in zip(pair, [not setting.signal, False], strict=True)
    )
    return [
        first.compare(second, test=test).table()["p"][0]
        for test in ("corrected", "nadeau_bengio", "plain")
    ]


def errors(setting, seed):
    """Each figure less the truth, which is the refitted winner's score on many new rows."""
    rng = np.random.default_rng(seed)
    (data,), (new,) = (
        setting.rows_for(rng, rows, [setting.signal])
        for rows in (setting.rows, max(4000, 10 * setting.rows))
    )
    study = setting.tune(data, seed, many=True)
    predicted = study.fit().predict(new)[:, -1 if study.metric == "auc" else 0]
    truth = getattr(fw.metrics, study.metric)(new.frame()[new.target], predicted)
    estimate, half = study.estimate(), 1.96 * study.table()[f"{study.metric}_se"][study.best().id]
    return (
        np.array(
            [
                estimate.raw,
                estimate.value,
                estimate.low,
                estimate.high,
                estimate.raw - half,
                estimate.raw + half,
            ]
        )
        - truth
    )


def tests(run, trials, only):
    others = "Nadeau-Bengio", "plain"
    heading("Setting", "False alarms: default", *others, "Power: default", *others)
    for setting in (setting for setting in TESTS if only in str(setting)):
        alarms = np.mean(run(partial(p_values, setting, False), trials) < 0.05, 0)
        power = np.mean(run(partial(p_values, setting, True), trials // 4) < 0.05, 0)
        row(setting, *(f"{share:.1%}" for share in (*alarms, *power)))


def estimates(run, trials, only):
    biases, plain = ("Bias: raw", "corrected"), "raw ± 1.96 se"
    heading("Setting", *biases, "Coverage: default", plain, "Width: default", plain)
    for setting in (setting for setting in ESTIMATES if only in str(setting)):
        raw, corrected, *ends = run(partial(errors, setting), trials).T
        intervals = ends[:2], ends[2:]
        cover = (f"{np.mean((low <= 0) & (high >= 0)):.1%}" for low, high in intervals)
        width = (f"{np.mean(high - low):.3f}" for low, high in intervals)
        row(setting, f"{raw.mean():+.4f}", f"{corrected.mean():+.4f}", *cover, *width)


def race_against_grid(seed):
    grid, race = (nothing_shared(search, seed) for search in ("grid", "race"))
    table = grid.table()
    shortfall = grid.best().score - table["auc"][race.best().id]
    return shortfall <= table["auc_se"][grid.best().id], len(race.scores()) / len(grid.scores())


def racing(run, trials, only):
    close, work = run(race_against_grid, 20).T
    print(
        f"Racing's pick was within one standard error of the grid's in {close.sum():.0f} of 20 "
        f"runs, with {work.mean():.0%} of the fits."
    )


def main():
    parts = {"tests": tests, "estimates": estimates, "racing": racing}
    parser = argparse.ArgumentParser("python -m benchmarks.simulation", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--only", default="", help="only the settings whose names hold this")
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    with get_context("spawn").Pool(options.processes) as pool:
        for part in options.parts or parts:
            parts[part](
                lambda trial, count: np.array(pool.map(trial, range(count))),
                options.trials,
                options.only,
            )


if __name__ == "__main__":
    main()
