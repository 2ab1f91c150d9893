import os
import queue
import signal
import threading
import time

import numpy as np
import pytest
from made import mixed, words
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_info

import foldwise as fw
from foldwise.engine.parallel.processes import Processes
from foldwise.engine.plan import plan
from foldwise.folds.splits import Split
from foldwise.models.constant import Baseline
from foldwise.models.neighbours.knn import Knn
from foldwise.pipeline.recipe import Recipe
from foldwise.process_state import PROCESS
from foldwise.steps.encoding import Encode


class Fragile(RegressorMixin, BaseEstimator):
    """Predicts very well, but goes wrong when it is fitted on so many rows."""

    def __init__(self, how="raise", rows=None):
        self.how, self.rows = how, rows

    def fit(self, x, y):
        self.wrong_ = self.rows in (None, len(x))
        if self.wrong_ and self.how == "raise":
            raise RuntimeError("the gears jammed")
        return self

    def predict(self, x):
        return x[:, 0] * (np.nan if self.wrong_ else 1)


def test_the_plan_groups_what_one_fit_can_serve_and_skips_what_is_done():
    recipes = [
        Recipe(fw.models.knn.choose(k=k, power=power)) for k in (1, 2, 3) for power in (1, 2)
    ]
    splits = [Split(i, 0, np.array([i])) for i in range(2)]
    tasks = plan(recipes, splits, seed=0)
    assert [(task.split.id, len(task.recipes)) for task in tasks] == [
        (0, 3),
        (0, 3),
        (1, 3),
        (1, 3),
    ]
    assert tasks[0].seed == tasks[1].seed != tasks[2].seed
    [left] = plan(
        recipes, splits, 0, done=lambda recipe, split: (recipe, split.id) != (recipes[4], 1)
    )
    assert (left.recipes, left.seed) == ((recipes[4],), tasks[2].seed)


def spy(monkeypatch, owner, method):
    calls, original = [], getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *args: calls.append(args) or original(*args))
    return calls


def test_preparation_is_learned_once_for_each_fold(monkeypatch):
    calls = spy(monkeypatch, Encode, "fit")
    fw.tune([fw.models.knn(k=[1, 5], power=[1, 2]), fw.models.svm(cost=[1, 2])], mixed(2), folds=4)
    assert [len(sample) for _, sample, *_ in calls] == [120] * 4


@pytest.mark.parametrize(
    ("how", "cause"), [("raise", "RuntimeError: the gears jammed"), ("nan", "not a finite number")]
)
def test_a_candidate_that_fails_on_one_split_cannot_win(how, cause):
    x = np.random.default_rng(0).normal(size=(41, 2))
    study = fw.tune(
        [fw.models.wrap(Fragile(how, rows=32)), fw.models.knn()], fw.Dataset(x, x[:, 0]), folds=5
    )
    row = study.table().row(0, named=True)
    assert (row["status"], np.isnan(row["rmse"]), study.best().model) == ("failed", True, "knn")
    assert cause in row["cause"]
    assert cause in words(study)
    with pytest.raises(fw.FoldwiseError, match="Candidate 0 failed"):
        study.fit(0)


def test_an_undefined_score_fails_a_candidate():
    study = fw.tune(["baseline", "linear"], mixed(0), metric="r2_corr")
    assert (
        "r2_corr is undefined in split 0: the truth or the prediction does not vary"
        in study.table()["cause"][0]
    )


def test_when_all_fail_the_cause_is_raised():
    with pytest.raises(fw.FoldwiseError, match=r"Every candidate failed.*the gears jammed"):
        fw.tune(Fragile(), mixed(0))


def test_too_many_neighbours_fail_that_candidate_alone():
    table = fw.tune(fw.models.knn(k=[5, 60]), mixed(0, rows=82), folds=2).table()
    assert table["status"].to_list() == ["ok", "failed"]
    assert "60 neighbours, but there are only 41" in table["cause"][1]


def test_our_own_bugs_are_not_swallowed(monkeypatch):
    monkeypatch.setattr(Knn, "predict", lambda *_: {}["oops"])
    with pytest.raises(KeyError):
        fw.tune("knn", mixed(0))


def test_processes_give_the_same_result(monkeypatch):
    model = fw.models.wrap(Ridge(solver="sag"), alpha=[0.1, 1, 10])
    alone = fw.tune(model, mixed(0), folds=3, workers=1)
    monkeypatch.setattr(PROCESS, "serial_seconds", 99)
    calls = spy(monkeypatch, Processes, "run")
    assert fw.tune(model, mixed(0), folds=3, workers=2).scores().equals(alone.scores())
    assert calls


def test_one_thread_budget_covers_blas_and_openmp(monkeypatch):
    seen, before, original = [], threadpool_info(), Baseline.fit

    def fit(self, sample, settings, run):
        most = max(pool["num_threads"] for pool in threadpool_info())
        seen.append((threading.get_ident(), run.threads, most))
        return original(self, sample, settings, run)

    monkeypatch.setattr(Baseline, "fit", fit)
    monkeypatch.setattr(Baseline, "brief_below", 0)
    fw.tune("baseline", mixed(0), workers=4)
    assert len({thread for thread, _, _ in seen}) <= 4
    assert {(threads, blas) for _, threads, blas in seen} == {(1, 1)}
    assert threadpool_info() == before


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_reaches_into_a_kernel(monkeypatch):
    from foldwise.models.trees import growing

    fw.fit(fw.models.forest(trees=1), mixed(0))
    x = np.random.default_rng(0).normal(size=(3000, 30))
    original = growing.grow
    grown = queue.Queue()

    def grow(*args):
        os.kill(os.getpid(), signal.SIGINT)
        while not args[-1][0]:
            time.sleep(0.001)
        grown.put(count := original(*args))
        return count

    monkeypatch.setattr(growing, "grow", grow)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    with pytest.raises(KeyboardInterrupt):
        fw.tune(fw.models.forest(), fw.Dataset(x, x[:, 0]), workers=1)
    assert grown.get(timeout=60) == 0


def test_too_many_fits_are_refused_before_any():
    with pytest.raises(fw.FoldwiseError, match="over the limit of 5,000,000"):
        fw.tune(
            fw.models.forest(mtry=range(1, 1000), trees=range(1, 1000), min_leaf=range(1, 1000)),
            mixed(0),
        )
