"""What this process may use of the machine, and refusing work that cannot fit in memory."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath

import psutil
lazy from joblib import cpu_count

from foldwise.errors import FitError

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
_ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
_SINGLE_THREADED = 1


@cache
def usable_cores() -> int:
    """The cores that this process may use, within a container's quota or a Slurm job's share."""
    cores: int = cpu_count()
    return min(cores, _slurm("CPUS_ON_NODE") or cores)


@cache
def _accelerate() -> ctypes.CDLL | None:
    """Apple's BLAS, which threadpoolctl cannot limit. It has had a switch since macOS 15."""
    library = ctypes.CDLL(_ACCELERATE) if sys.platform == "darwin" else None
    return library if hasattr(library, "BLASSetThreading") else None


def limit_accelerate() -> None:
    """The limit belongs to the thread that sets it."""
    if library := _accelerate():
        library.BLASSetThreading(_SINGLE_THREADED)


@contextmanager
def single_threaded_accelerate() -> Iterator[None]:
    library = _accelerate()
    before = library.BLASGetThreading() if library else None
    limit_accelerate()
    try:
        yield
    finally:
        if library:
            library.BLASSetThreading(before)


@cache
def usable_memory() -> int:
    """The bytes that this process may use, within a container's or a Slurm job's limit."""
    whole: int = psutil.virtual_memory().total
    megabytes = _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE")
    return min(whole, megabytes << 20 or whole, *_cgroup_limits())


def _slurm(name: str) -> int:
    """One of the job's limits. As in Slurm, 0 is no limit."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0


def _cgroup_limits() -> Iterator[int]:
    """psutil sees only the host. A limit may be on this process's group, or on any above it."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            root, name = _CGROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = _CGROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            # A container sees its own group as the root, and no limit is written "max".
            with suppress(OSError, ValueError):
                yield int((root / folder / name).read_text())


def memory_limit() -> int:
    """The most bytes for any one table, matrix or file: half, so that there is room to use it."""
    return usable_memory() // 2


def require_memory(needed: float, what: str, way_out: str) -> None:
    """Inside a fit, the refusal fails that candidate alone."""
    if needed > memory_limit():
        raise FitError(
            f"{what} would take {needed / 1e9:,.1f} GB, and the limit is half of this machine's "
            f"memory, {memory_limit() / 1e9:,.1f} GB. {way_out}"
        )
