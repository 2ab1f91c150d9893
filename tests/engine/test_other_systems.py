"""Containers, Slurm, Windows, macOS and forks. Systems that are not at hand are mocked."""

import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from foldwise import limits
from foldwise.engine.parallel.budget import run_alone
from foldwise.engine.store import Store

GB = 1 << 30
UNLIMITED_V1 = 9223372036854771712
# Each is what /proc/self/cgroup says, the files under /sys/fs/cgroup, and the limit.
CGROUPS = {
    "version 2, container": ("0::/", {"memory.max": 2 * GB}, 2 * GB),
    "version 2, no limit": ("0::/user.slice", {"user.slice/memory.max": "max"}, 64 * GB),
    "version 2, Slurm": (
        "0::/slurm/job_7/step_0",
        {"slurm/job_7/memory.max": 3 * GB, "slurm/job_7/step_0/memory.max": "max"},
        3 * GB,
    ),
    "version 1, container": (
        "5:cpu,cpuacct:/docker/ab\n4:memory:/docker/ab\n0::/",
        {"memory/memory.limit_in_bytes": 4 * GB},
        4 * GB,
    ),
    "version 1, Slurm": (
        "4:memory:/slurm/job_7/step_0",
        {
            "memory/memory.limit_in_bytes": UNLIMITED_V1,
            "memory/slurm/job_7/memory.limit_in_bytes": 5 * GB,
            "memory/slurm/job_8/memory.limit_in_bytes": GB,
        },
        5 * GB,
    ),
}


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """64 GB and 32 cores, with neither cgroups nor Slurm."""
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 * GB))
    monkeypatch.setattr(limits, "cpu_count", lambda: 32)
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    return SimpleNamespace(
        memory=limits.usable_memory.__wrapped__, cores=limits.usable_cores.__wrapped__
    )


def test_memory_is_known_without_sysconf_or_cgroups_as_on_windows(machine, monkeypatch):
    monkeypatch.delattr(os, "sysconf", raising=False)
    assert machine.memory() == 64 * GB


@pytest.mark.parametrize(("own", "files", "limit"), CGROUPS.values(), ids=CGROUPS)
def test_a_cgroups_limit_is_kept(machine, tmp_path, own, files, limit):
    for name, value in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert machine.memory() == limit


@pytest.mark.parametrize(
    ("variables", "memory", "cores"),
    [
        ({"MEM_PER_NODE": 8192, "CPUS_ON_NODE": 4}, 8 * GB, 4),
        ({"MEM_PER_CPU": 2048, "CPUS_ON_NODE": 3}, 6 * GB, 3),
        ({"MEM_PER_NODE": 0}, 64 * GB, 32),
    ],
)
def test_a_slurm_jobs_share_is_kept(machine, monkeypatch, variables, memory, cores):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert (machine.memory(), machine.cores()) == (memory, cores)


class Accelerate(threading.local):
    """As in Apple's, each thread has a setting of its own."""

    setting = 0

    def BLASGetThreading(self):
        return self.setting

    def BLASSetThreading(self, setting):
        self.setting = setting


def test_accelerate_has_one_thread_in_each_of_ours_and_is_put_back(monkeypatch):
    library = Accelerate()
    monkeypatch.setattr(limits, "_accelerate", lambda: library)

    def work(run):
        return [library.setting, *run.map(lambda _: library.setting, range(4))]

    assert run_alone(work, 0, 2) == [1] * 5
    assert library.setting == 0


@pytest.mark.parametrize(("library", "found"), [(Accelerate(), True), (object(), False)])
def test_accelerate_is_left_alone_before_macos_15(monkeypatch, library, found):
    monkeypatch.setattr(limits, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(limits, "ctypes", SimpleNamespace(CDLL=lambda path: library))
    assert (limits._accelerate.__wrapped__() is library) == found


def uses_a_log(path):
    """The header's two version bytes are 2 in write-ahead mode."""
    return Path(path).read_bytes()[18:20] == b"\2\2"


def test_a_store_needs_no_shared_memory(tmp_path):
    with closing(Store(tmp_path / "run.db")) as store:
        store.add("key", [{"value": np.arange(3)}])
        assert [path.name for path in tmp_path.iterdir()] == ["run.db"]
    assert not uses_a_log(tmp_path / "run.db")


def test_what_a_killed_run_left_in_a_write_ahead_log_is_kept(tmp_path):
    shutil.copy(
        Path(__file__).parents[1] / "persistence" / "format-1" / "store.db", tmp_path / "old.db"
    )
    assert uses_a_log(tmp_path / "old.db")
    with closing(sqlite3.connect(tmp_path / "old.db", isolation_level=None)) as old:
        old.execute("INSERT INTO work SELECT 'late', record FROM work")
        for ending in (".db", ".db-wal"):
            shutil.copy(tmp_path / f"old{ending}", tmp_path / f"killed{ending}")
        with closing(Store(tmp_path / "old.db")) as shared:
            assert len(shared.records("late")) == 3
    with closing(Store(tmp_path / "killed.db")) as store:
        assert len(store.records("late")) == 3
    assert not uses_a_log(tmp_path / "killed.db")


POOL = """
import multiprocessing, sys
import numpy as np, polars, foldwise as fw
from troubled import Troubled

def tune():
    x = np.random.default_rng(0).normal(size=(60, 2))
    try:
        study = fw.tune(["linear", Troubled()], fw.Dataset(x, x[:, 0]), folds=2, workers=2)
    except fw.FoldwiseError as error:
        return str(error)
    return " ".join(study.table()["status"])

def in_a_fork():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(tune).get(200)

print(in_a_fork())
fw.Dataset({"a": [1, 2, 3, 4], "y": list("abab")}, "y")
print(in_a_fork())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks by custom.")
def test_a_fork_works_before_a_table_is_read_and_is_refused_after():
    tests = Path(__file__).parent.parent
    done = subprocess.run([sys.executable, "-c", POOL], cwd=tests, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    before, after = done.stdout.splitlines()
    assert before == "ok ok"
    assert '"spawn"' in after
