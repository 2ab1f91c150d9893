import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from made import mixed, mixed_frame, refusal, results
from references import ROOT

import foldwise as fw
from foldwise.engine.parallel import workers
from foldwise.engine.store import Store


@pytest.fixture
def store(tmp_path):
    return tmp_path / "run.db"


@pytest.fixture
def computed(monkeypatch):
    """The settings of each (candidate, split) that is fitted."""
    done, original = [], workers.run_task

    def run_task(job, task, *rest):
        done.extend(recipe.model.settings for recipe in task.recipes)
        return original(job, task, *rest)

    monkeypatch.setattr(workers, "run_task", run_task)
    return done


def knn(*ks):
    return fw.models.knn(k=list(ks))


@pytest.mark.parametrize("folds", [4, fw.folds.bootstrap(3, "optimism")])
def test_only_what_is_new_is_computed(folds, store, computed):
    options = {"data": mixed(2), "folds": folds, "metric": ["auc", "f1"]}
    whole = fw.tune([knn(1, 3, 5), "lda"], **options)
    fw.tune(knn(3, 1), store=store, **options)
    computed.clear()
    for _ in range(2):
        again = fw.tune([knn(1, 3, 5), "lda"], store=store, **options)
        assert results(again).equals(results(whole))
        assert again.predictions(0).equals(whole.predictions(0))
    assert [setting.get("k") for setting in computed].count(5) == len(computed) / 2 == 4


FRAME = mixed_frame(0)
CHANGES = {
    "a value": {"data": fw.Dataset(FRAME.with_columns(FRAME["count"].clone().scatter(7, 9)), "y")},
    "the target": {"data": fw.Dataset(FRAME.with_columns(FRAME["y"].clone().scatter(7, 9)), "y")},
    "a type": {"data": mixed(0, categorical="count")},
    "weights": {"data": mixed(0, weights=np.arange(160) + 1)},
    "folds": {"folds": fw.folds.given(np.arange(160) // 54)},
    "steps": {"steps": "log_target"},
    "seed": {"seed": 1},
    "a setting": {"models": fw.models.forest(trees=3, min_leaf=2)},
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_changed_work_is_never_reused(change, store, computed):
    options = {
        "models": fw.models.forest(trees=3),
        "data": mixed(0),
        "folds": fw.folds.given(np.arange(160) % 3),
    }
    fw.tune(**options, store=store)
    fw.tune(**options | change, store=store)
    assert len(computed) == 6


def test_a_changed_metric_is_scored_again_with_no_fit(store, computed):
    for factor in (1, 2):
        metric = fw.metrics.custom(
            lambda a, b, f=factor: f * np.abs(a - b).mean(), needs="number", better="lower"
        )
        study = fw.tune("linear", mixed(0), folds=3, metric=[metric, "mae"], store=store)
        assert study.best().score == pytest.approx(factor * study.table()["mae"][0])
    assert len(computed) == 3


@pytest.mark.parametrize(
    "model", ["Mine()", "fw.models.wrap(Pipeline([('a', Dummy())]), a=[Mine()])"]
)
def test_an_edited_estimator_is_fitted_again(model, store, tmp_path):
    script, scores = tmp_path / "script.py", []
    for answer in (1, 2):
        script.write_text(
            "import foldwise as fw, numpy as np\n"
            "from sklearn.dummy import DummyRegressor as Dummy\n"
            "from sklearn.pipeline import Pipeline\n"
            "class Mine(Dummy):\n"
            f"    def predict(self, x): return np.full(len(x), {answer})\n"
            "data = fw.Dataset(np.eye(30), np.arange(30) / 100)\n"
            f"print(fw.tune({model}, data, workers=1, store={str(store)!r}).best().score)"
        )
        scores.append(float(subprocess.check_output([sys.executable, script])))
    assert scores[1] - scores[0] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("stored", [True, False])
def test_ctrl_c_at_fit_90_of_100_leaves_10_to_do(stored, store, computed, monkeypatch):
    options = {"models": "linear", "data": mixed(0), "folds": fw.folds.vfold(10, 10)}
    whole, counting = fw.tune(**options), workers.run_task
    options["store"] = store if stored else None
    computed.clear()

    def interrupted(*arguments):
        if len(computed) == 90:
            signal.raise_signal(signal.SIGINT)
        return counting(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(workers, "run_task", interrupted)
        fw.tune(**options)
    assert results(fw.tune(**options)).equals(results(whole))
    assert len(computed) == 100


def test_foreign_newer_and_damaged_stores(store, computed):
    store.write_text("a,b\n" * 100)
    with refusal("Cannot use the store"):
        fw.tune("linear", mixed(0), store=store)
    assert store.read_text() == "a,b\n" * 100
    store.unlink()
    whole = fw.tune("linear", mixed(0), store=store)
    with closing(sqlite3.connect(store)) as connection, connection:
        connection.execute("UPDATE work SET record = substr(record, 9) WHERE rowid = 2")
    assert results(fw.tune("linear", mixed(0), store=store)).equals(results(whole))
    assert len(computed) == 11
    for pragma, message in (
        ("user_version", "Upgrade foldwise"),
        ("application_id", "another program"),
    ):
        with closing(sqlite3.connect(store)) as connection:
            connection.execute(f"PRAGMA {pragma} = 2")
        with refusal(message):
            fw.tune("linear", mixed(0), store=store)


def test_a_store_in_format_1_still_opens_whole(store):
    shutil.copy(Path(__file__).parents[1] / "persistence" / "format-1" / "store.db", store)
    with closing(sqlite3.connect(store)) as connection:
        keys = [key for (key,) in connection.execute("SELECT key FROM work")]
    with closing(Store(store)) as opened:
        shapes = [record["sets"][0][0].shape for key in keys for record in opened.records(key)]
    assert shapes == [(2, 20)] * 3


RUN = """
import sys, foldwise as fw
from made import mixed, results
models = [fw.models.knn(k=[1, 2, 3]), fw.models.svm(cost=[1, 9]), fw.models.forest(trees=[5, 30])]
fw.tune(models, mixed(2), folds=2)
print("ready", flush=True)
study = fw.tune(models, mixed(2), folds=fw.folds.vfold(10, 3), widen=True, store=sys.argv[1] or
None)
print(results(study).write_csv(), study.estimate())
"""


def started(code, *arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment
    )
    assert process.stdout.readline() == "ready\n"
    return process


def finished(process):
    output = process.stdout.read()
    process.communicate()
    assert process.returncode == 0
    return output


def test_a_run_killed_at_any_moment_resumes_to_the_same_result(tmp_path, thorough):
    whole, process = finished(started(RUN, "")), started(RUN, tmp_path / "timed")
    began = time.monotonic()
    process.stdout.readline()
    seconds, killed = time.monotonic() - began, 0
    process.communicate()
    for seed, share in enumerate(np.random.default_rng(0).random(50 if thorough else 2)):
        process = started(RUN, store := tmp_path / str(seed))
        time.sleep(0.7 * share * seconds)
        process.kill()
        killed += not process.communicate()[0]
        assert finished(started(RUN, store)) == whole
    print(f"{killed} were killed before they ended")


def test_two_runs_can_share_a_store(store):
    code = RUN.replace("flush=True)", "flush=True); input()")
    pair = [
        subprocess.Popen(
            [sys.executable, "-c", code, store],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=ROOT / "tests",
        )
        for _ in range(2)
    ]
    assert [process.stdout.readline() for process in pair] == ["ready\n"] * 2
    for process in pair:
        print(file=process.stdin, flush=True)
    first, second = (process.communicate()[0] for process in pair)
    assert (first, [process.returncode for process in pair]) == (second, [0, 0])
    assert "corrected for picking" in first


LONG = {
    "forest": "fw.models.forest(trees=100_000)",
    "svm": "fw.models.svm(cost=1e6, gamma=0.02)",
    "libsvm": "__import__('sklearn.svm').svm.SVC(C=1e6, gamma=0.02)",
    "libsvm in this process": "__import__('sklearn.svm').svm.SVC(C=1e6, gamma=0.02); workers = 1",
    "processes": "__import__('troubled').Troubled('sleep')",
}


@pytest.mark.parametrize("model", LONG.values(), ids=LONG)
def test_ctrl_c_stops_work_that_would_take_hours(model):
    code = f"""
import time, foldwise as fw
from made import noise, planted
workers = 2
model = {model}
data = planted(99, 5, 0) if "Troubled" in str(model) else noise(20_000, 20, 0)
if data.classes:
    fw.fit(fw.models.forest(trees=1) if "forest" in str(model) else "svm", noise(20, 2, 0))
print("ready", flush=True)
try:
    fw.tune(model, data, folds=2, workers=workers)
except KeyboardInterrupt:
    print(time.time(), flush=True)
"""
    process = started(code)
    time.sleep(1)
    sent = time.time()
    process.send_signal(signal.SIGINT)
    stopped = float(process.communicate(timeout=30)[0])
    print(f"stopped after {stopped - sent:.2f} s")
    assert process.returncode == 0
