import gc
import gzip
import os
import signal
import threading
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster
from made import mixed, mixed_frame, noise, refusal, results
from troubled import Troubled

import foldwise as fw
from foldwise import limits
from foldwise.cli.main import main
from foldwise.engine import spill
from foldwise.engine.engine import Engine
from foldwise.engine.fitting import Job
from foldwise.engine.parallel import cluster
from foldwise.pipeline.recipe import Recipe

CAUSES = {
    "sleep": "time limit of 1 s",
    "spin": "time limit of 1 s",
    "crash": "crashed its worker",
    "memory": "MemoryError",
}


@pytest.mark.parametrize(("trouble", "cause"), CAUSES.items())
def test_a_fit_that_hangs_or_dies_fails_that_candidate_alone(trouble, cause):
    timeout = 1 if "time" in cause else None
    model = fw.models.wrap(Troubled(), trouble=[None, trouble])
    table = fw.tune([model, "linear"], mixed(0), folds=3, timeout=timeout, workers=2).table()
    assert table["status"].to_list() == ["ok", "failed", "ok"]
    assert cause in table["cause"][1]


def test_a_shared_fit_that_runs_out_of_time_spares_its_quick_settings():
    model, data = fw.models.forest(trees=[1, 100_000]), noise(5000, 20, 0)
    assert fw.tune(model, data, folds=3, timeout=1).table()["status"].to_list() == ["ok", "failed"]
    with refusal("seconds above 0"):
        fw.tune(model, data, timeout=0)


def test_an_estimator_that_cannot_be_pickled_stays_in_this_process():
    lock = threading.Lock()
    metric = fw.metrics.custom(lambda a, b: float(lock.locked()), needs="number", better="lower")
    assert fw.tune(Troubled(), mixed(0), metric=metric, workers=2).best().score == 0


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local) as client,
    ):
        yield client


def test_the_default_run_is_the_same_on_a_cluster(client):
    data = mixed(0, 80)
    local, remote = (fw.tune("auto", data, folds=3, workers=workers) for workers in (1, client))
    assert results(remote).equals(results(local))
    assert remote.fit().predict(data).equals(local.fit().predict(data))
    assert fw.importance(remote).table().equals(fw.importance(local).table())


def test_a_cluster_gives_the_same_result_and_gets_the_table_once(
    client, monkeypatch, tmp_path, capsys
):
    models = ["knn", fw.models.forest(trees=[5, 20]), "svm", "lda"]
    sent = []
    scatter = client.scatter
    monkeypatch.setattr(
        client, "scatter", lambda job, **options: sent.append(job) or scatter(job, **options)
    )
    local, remote = (fw.tune(models, mixed(2), folds=3, workers=workers) for workers in (1, client))
    assert results(remote).equals(results(local))
    assert remote.fit().predict(mixed(2)).equals(local.fit().predict(mixed(2)))
    assert [type(job) for job in sent] == [Job]
    mixed_frame(2).write_csv(path := tmp_path / "t.csv")
    command = ["tune", str(path), "--target", "y", "--models", "knn", "--test", "0"]
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert (main([*command, "--scheduler", client.scheduler.address]), capsys.readouterr().out) == (
        0,
        printed,
    )


def test_a_time_limit_holds_on_a_cluster(client):
    model = fw.models.wrap(Troubled(), trouble=[None, "sleep"])
    table = fw.tune(model, mixed(0), folds=2, timeout=1, workers=client).table()
    assert table["status"].to_list() == ["ok", "failed"]


@pytest.mark.parametrize("victims", [1, 2])
def test_killing_workers_mid_run_changes_nothing(client, victims, tmp_path):
    client.wait_for_workers(2)
    log, pids = tmp_path / "fits", list(client.run(os.getpid).values())[:victims]
    model = fw.models.wrap(Troubled(log=str(log)), pause=[0.05, 0.06, 0.07])

    def kill():
        while not log.exists() or len(log.read_text().split()) < 6:
            time.sleep(0.01)
        for pid in pids:
            os.kill(pid, signal.SIGKILL)

    (killer := threading.Thread(target=kill, daemon=True)).start()
    remote = fw.tune(model, mixed(0), workers=client)
    killer.join()
    assert not set(pids) & set(client.run(os.getpid).values())
    assert results(remote).equals(results(fw.tune(model, mixed(0), workers=1)))


def test_predictions_past_the_budget_go_to_disk_and_change_nothing(monkeypatch):
    whole = fw.tune(fw.models.knn(k=[1, 3]), mixed(4))
    monkeypatch.setattr(spill, "MOST_BYTES", 2000)
    monkeypatch.setattr(spill, "_SLAB_BYTES", 4096)
    spilled = fw.tune(fw.models.knn(k=[1, 3]), mixed(4))
    cells = spilled.results.cells(spilled.results.candidates[0]).values()
    assert sum(not cell.batches[0].response.flags.owndata for cell in cells) >= 8
    assert (str(spilled), spilled.predictions().equals(whole.predictions())) == (str(whole), True)


def test_folds_are_positions_in_one_shared_table():
    data = noise(300, 4, 0)
    fold = data.sample.take(fw.tune("lda", data).splits[0][0]).x
    assert fold._base is data.sample.x._base


def test_what_cannot_fit_in_memory_is_refused_before_it_is_taken(tmp_path, monkeypatch):
    with refusal("10,000,000,000 rows by 50 columns"):
        fw.Dataset(np.broadcast_to(0.0, (10**10, 50)), np.broadcast_to(0.0, 10**10))
    (path := tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 10**6))
    levels = fw.Dataset({"level": [f"l{i % 150}" for i in range(3000)]}, np.arange(3000.0))
    monkeypatch.setattr(limits, "usable_memory", lambda: 10**6)
    with refusal("half of this machine's memory"):
        fw.read(path)
    assert fw.tune(["linear", "tree"], levels, folds=2).table()["status"][0] == "failed"


def test_dasks_memory_manager_drops_no_workers_table(client):
    client.wait_for_workers(2)
    data = mixed(0)
    job = Job(data.sample, (fw.metrics.rmse,))
    engine = Engine(job, fw.tune("linear", data).results.resamples, 0, client)

    def fill(k):
        engine.fill([Recipe(fw.models.knn.choose(k=k))], list(engine.results.resamples))
        return client.run(lambda: [id(job) for job in cluster._held.values()])

    def fetched():
        return client.run(lambda dask_worker: dask_worker.state.transfer_incoming_count_total)

    held, transfers = fill(1), fetched()
    assert all(held.values())
    for k in (2, 3):
        client.amm.run_once()
        assert fill(k) == held
    assert fetched() == transfers
    engine = None
    deadline = time.monotonic() + 60
    while any(client.run(lambda: len(cluster._held)).values()):
        # An earlier test's engine may be garbage that still holds its own table there.
        gc.collect()
        client.run(gc.collect)
        assert time.monotonic() < deadline, "The workers still hold the table."
