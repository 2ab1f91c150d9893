"""What the run store costs, and what a second Dask worker gives."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks import problems
from benchmarks.contestants import library
from benchmarks.workload import Workload


def svm_grid(stored):
    def job(problem, cores):
        import foldwise as fw

        model = fw.models.svm(cost=2.0 ** np.arange(-2, 8), gamma=2.0 ** np.arange(-7, -2))
        data, folds = fw.Dataset(problem.x, problem.y), fw.folds.given(problem.splits)
        with tempfile.TemporaryDirectory() as folder:
            store = Path(folder, "run.db") if stored else None
            return (
                fw.tune(model, data, folds=folds, workers=cores, store=store)
                .table()["auc"]
                .to_list()
            )

    return library(problems.churn, job)


Workload(
    "store",
    "the churn svm grid into a new store, against no store",
    {"foldwise": svm_grid(True), "no store": svm_grid(False)},
    0,
    {"no store": 0.91},
)


def on_dask(workers, study):
    def contestant(cores):
        from distributed import Client, LocalCluster

        import foldwise as fw

        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=50,
        )
        client = Client(cluster)
        problem = problems.fashion()
        fw.tune(
            fw.models.forest(trees=2), fw.Dataset(problem.x[:300], problem.y[:300]), workers=client
        )
        return lambda: study(client)

    return contestant


def fashion_study(client):
    from examples.fashion_mnist import main

    return main(show=str, workers=client)


Workload(
    "dask",
    "the whole Fashion example on two Dask workers, against one; run it with --cores 2",
    {"foldwise": on_dask(2, fashion_study), "one worker": on_dask(1, fashion_study)},
    0,
    {"one worker": 1.6},
)


def empty_tasks(client):
    import foldwise as fw

    data = fw.Dataset(np.arange(2000.0)[:, None], np.arange(2000.0))
    return fw.tune("baseline", data, folds=fw.folds.vfold(10, 100), workers=client).best().score


Workload(
    "dask-tasks",
    "1,000 tasks that do nothing, on two Dask workers",
    {"foldwise": on_dask(2, empty_tasks)},
    None,
    limit=20,
)
