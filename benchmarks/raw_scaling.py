"""How the time and memory for text and for many levels grow, on one thread.

Each size runs in a process of its own: it makes a `Dataset`, fits the step `text` and a linear
model, and predicts the same rows as new ones.
"""

import json
import os
import resource
import subprocess
import sys
import time
import warnings

import numpy as np
import polars as pl

import foldwise as fw
from benchmarks.default_run import ONE_THREAD
from benchmarks.workload import heading, row


def texts(rows):
    """Fifty words each, from 50,000 whose frequencies follow Zipf's law."""
    rng = np.random.default_rng(0)
    letters = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (50_000, 9))
    words = np.array(["".join(own[: rng.integers(3, 10)]) for own in letters], dtype=object)
    shares, effects = 1 / np.arange(1, 50_001), rng.normal(size=50_000)
    pieces = []
    for _ in range(rows // 1000):
        drawn = rng.choice(50_000, (1000, 50), p=shares / shares.sum())
        y = effects[drawn].sum(1) + rng.normal(scale=5, size=1000)
        pieces.append(pl.DataFrame({"text": list(map(" ".join, words[drawn])), "y": y}))
    return pl.concat(pieces)


def levels(rows):
    """A code for every ten rows."""
    rng = np.random.default_rng(0)
    names = pl.Series([f"P{n:07X}" for n in rng.choice(16**7, rows // 10, replace=False)])
    code, x = rng.integers(len(names), size=rows), rng.normal(size=rows)
    y = rng.normal(size=len(names))[code] + x + rng.normal(size=rows)
    return pl.DataFrame({"code": names.gather(code), "x": x, "y": y})


def job(table):
    fw.fit("linear", fw.Dataset(table, "y"), steps=["text"], workers=1).predict(table)


def measure(make, rows):
    """CPU seconds, and the megabytes that the job adds to the process's peak."""
    warnings.simplefilter("ignore")
    table = make(rows)
    job(table.head(300))
    started, before = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    job(table)
    added = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return time.process_time() - started, added / (1 << (20 if sys.platform == "darwin" else 10))


def main():
    if len(sys.argv) > 1:
        return print(json.dumps(measure(globals()[sys.argv[1]], int(sys.argv[2]))))
    heading("Table", "Rows", "CPU seconds", "Megabytes")
    for name, most in (("texts", 100_000), ("levels", 1_000_000)):
        for rows in (most // 10, most):
            command = [sys.executable, "-m", "benchmarks.raw_scaling", name, str(rows)]
            printed = subprocess.check_output(command, env=os.environ | ONE_THREAD)
            seconds, megabytes = json.loads(printed)
            row(name, f"{rows:,}", f"{seconds:.2f}", f"{megabytes:.0f}")


if __name__ == "__main__":
    main()
