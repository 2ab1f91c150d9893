"""foldwise against itself: racing against the grid, and two cores against one."""

import os

from benchmarks import problems
from benchmarks.workload import Workload


def nothing_shared(search, seed=0):
    """120 trees of different shapes, each a fit of its own."""
    import foldwise as fw

    data = fw.Dataset(problems.DATA / "credit.csv", "Status")
    model = fw.models.tree(
        cp=0, min_leaf=[1, 2, 4, 8, 16, 32, 64, 128, 256, 512], max_depth=range(1, 13)
    )
    return fw.tune(model, data, search=search, seed=seed)


def searching(search):
    def contestant(cores):
        nothing_shared("race")
        return lambda: nothing_shared(search).best().score

    return contestant


Workload(
    "race",
    "racing 120 trees that share nothing, credit, 10 folds",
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
