"""A first default run compiles the net in a second process, which it can do without."""

import subprocess
import sys

import numba
import pytest
from numba.core import event

from foldwise.models.boosting import binning
from foldwise.study import precompiling
from foldwise.study.precompiling import compiling_the_net

KERNEL = next(
    value for value in vars(binning).values() if hasattr(value, "stats") and value.stats.cache_path
)


def miss(dispatcher=KERNEL):
    with event.trigger_event("numba:compile", {"dispatcher": dispatcher}):
        pass


@pytest.fixture
def started(monkeypatch):
    processes, start = [], subprocess.Popen

    def recorded(*arguments, **options):
        processes.append(start(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", recorded)
    return processes


def test_one_process_fits_a_net_however_many_kernels_are_missing(started):
    with compiling_the_net(spare_core=True):
        assert not started
        miss()
        miss()
        assert [process.wait() for process in started] == [0]


def test_ctrl_c_ends_the_process(started, monkeypatch):
    monkeypatch.setattr(precompiling, "_PROGRAM", "import time; time.sleep(600)")
    with pytest.raises(KeyboardInterrupt), compiling_the_net(spare_core=True):
        miss()
        raise KeyboardInterrupt
    assert started[0].returncode


def test_none_starts_without_a_core_a_cache_or_an_interpreter(started, monkeypatch):
    with compiling_the_net(spare_core=False):
        miss()
    with compiling_the_net(spare_core=True):
        miss(numba.njit(lambda: 0))
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    with compiling_the_net(spare_core=True):
        miss()
    assert not started
