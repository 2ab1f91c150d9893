"""foldwise against itself: racing against the grid, two cores against one, and time limits."""

import os
import subprocess
import sys
import tempfile
from functools import cache

from benchmarks import problems
from benchmarks.workload import Workload


@cache
def credit():
    import foldwise as fw

    return fw.Dataset(problems.DATA / "credit.csv", "Status")


def nothing_shared(search, seed=0):
    """120 trees of different shapes, each a fit of its own."""
    import foldwise as fw

    model = fw.models.tree(
        cp=0, min_leaf=[1, 2, 4, 8, 16, 32, 64, 128, 256, 512], max_depth=range(1, 13)
    )
    return fw.tune(model, credit(), search=search, seed=seed)


def searching(search):
    def contestant(cores):
        nothing_shared("race")
        return lambda: [nothing_shared(search, seed).best().score for seed in range(5)]

    return contestant


Workload(
    "race",
    "racing 120 trees that share nothing, credit, 10 folds, five seeds",
    {"foldwise": searching("race"), "grid": searching("grid")},
    0.01,
    {"grid": 3},
)


def fashion_study(most_cores):
    def contestant(cores):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:most_cores])
        from examples.fashion_mnist import main

        return lambda: main(show=str)

    return contestant


Workload(
    "fashion-study",
    "the whole Fashion example; run it with --cores 2",
    {"foldwise": fashion_study(None), "one core": fashion_study(1)},
    0,
    {"one core": 1.7},
)


def corrections(cores):
    """Each timing gets a study whose draws have not been made yet."""
    import foldwise as fw

    data = fw.Dataset(problems.DATA / "churn.csv", "churn")
    models = [fw.models.knn(k=range(2, 52, 2)), fw.models.tree(cp=[i / 1000 for i in range(25)])]
    studies = [fw.tune(models, data) for _ in range(5)]

    def job():
        study = studies.pop()
        return study.estimate().value, study.compare().table()["p"][0]

    return job


def command(*arguments, fresh_cache=False):
    def job():
        with tempfile.TemporaryDirectory() as folder:
            cache = {"NUMBA_CACHE_DIR": folder} if fresh_cache else {}
            line = [sys.executable, "-m", "foldwise", *arguments]
            return subprocess.run(
                line, env=os.environ | cache, capture_output=True, check=True
            ).returncode

    return lambda cores: job


title = "estimate() and compare() on all of churn, 50 candidates by AUC"
Workload("estimate", title, {"foldwise": corrections}, None, limit=0.3)
Workload("help", "foldwise --help", {"foldwise": command("--help")}, None, limit=0.3)
for model in ("forest", "tree", "svm", "knn"):
    first_run = command(
        "tune", problems.DATA / "mtcars.csv", "--target", "mpg", "--models", model, fresh_cache=True
    )
    Workload(
        f"compile-{model}",
        f"a first run of {model}, which compiles",
        {"foldwise": first_run},
        None,
        limit=15,
    )
