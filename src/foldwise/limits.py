"""Refuse work that cannot fit in memory, before the memory is taken."""

import os
from functools import cache
from pathlib import Path

from foldwise.errors import FitError

# Where the system does not say.
_ASSUMED_BYTES = 16 << 30


@cache
def usable_memory() -> int:
    """The bytes that this process may use, within a container's limit if it has one."""
    known = "SC_PHYS_PAGES" in getattr(os, "sysconf_names", ())
    whole = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if known else _ASSUMED_BYTES
    limit = Path("/sys/fs/cgroup/memory.max")
    allowed = limit.read_text().strip() if limit.exists() else "max"
    return whole if allowed == "max" else min(whole, int(allowed))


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
