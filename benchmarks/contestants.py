"""Ways to run a tuning job. Each warms up first, outside the timing."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.workload import Timed


class Unavailable(Exception):
    """A peer is not installed."""


def _warmed(load, job):
    def contestant(cores):
        problem = load()
        job(problem if problem.warm_on_all else problem.small(), cores)
        return lambda: job(problem, cores)

    return contestant


def foldwise(load, models, metric=None):
    """`models` is a function of `fw.models`. The timing includes making the Dataset."""

    def job(problem, cores):
        import foldwise as fw

        task = "classification" if problem.classes else "regression"
        name = metric or ("accuracy" if problem.classes else "rmse")
        data, folds = fw.Dataset(problem.x, problem.y, task=task), fw.folds.given(problem.splits)
        study = fw.tune(models(fw.models), data, folds=folds, metric=name, workers=cores)
        return study.table()[name].to_list()

    return _warmed(load, job)


def grid_search(load, build):
    """`build` returns an estimator and its grid. With one split, the estimator gets the cores."""

    def job(problem, cores):
        from sklearn.model_selection import GridSearchCV

        estimator, grid = build()
        alone = len(problem.splits) == 1
        if "n_jobs" in estimator.get_params():
            estimator.set_params(n_jobs=cores if alone else 1)
        scoring = "accuracy" if problem.classes else "neg_root_mean_squared_error"
        jobs = 1 if alone else cores
        search = GridSearchCV(
            estimator, grid, cv=problem.splits, scoring=scoring, refit=False, n_jobs=jobs
        )
        return np.abs(search.fit(problem.x, problem.y).cv_results_["mean_test_score"]).tolist()

    return _warmed(load, job)


def grid_search_in(variable, load, build):
    """The same, under the Python that an environment variable names."""

    def contestant(cores):
        if not (python := os.environ.get(variable)):
            raise Unavailable(f"{variable} is not set")
        parcel = pickle.dumps((load(), build, cores))
        command = [python, "-c", "from benchmarks.contestants import serve; serve()"]

        def job():
            done = subprocess.run(command, input=parcel, stdout=subprocess.PIPE, check=True)
            return Timed(*json.loads(done.stdout.splitlines()[-1]))

        return job

    return contestant


def serve():
    """The other end of `grid_search_in`."""
    problem, build, cores = pickle.load(sys.stdin.buffer)
    job = grid_search(lambda: problem, build)(cores)
    started = time.perf_counter()
    answers = job()
    print(json.dumps([time.perf_counter() - started, answers]))


def library(load, job):
    """Any other way: `job(problem, cores)` returns the answers."""
    return _warmed(load, job)


def in_r(load, script, **settings):
    """Run `benchmarks/r/<script>.R`, which times itself once its data and packages are loaded."""

    def contestant(cores):
        rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
        if rscript is None:
            raise Unavailable("no Rscript on PATH or in RSCRIPT")
        problem = load()

        def job():
            with tempfile.TemporaryDirectory() as folder:
                np.column_stack([problem.y, problem.x]).astype(float).T.tofile(
                    Path(folder, "table")
                )
                splits = [
                    {"fit": (a + 1).tolist(), "held": (b + 1).tolist()} for a, b in problem.splits
                ]
                facts = {"rows": len(problem.y), "classes": problem.classes, "cores": cores}
                Path(folder, "job.json").write_text(
                    json.dumps({**facts, "splits": splits, **settings})
                )
                scripts = Path(__file__).parent / "r"
                command = [rscript, scripts / "run.R", folder, scripts / f"{script}.R"]
                output = subprocess.run(
                    command, check=True, stdout=subprocess.PIPE, text=True
                ).stdout
            return Timed(**json.loads(output.splitlines()[-1]))

        return job

    return contestant
