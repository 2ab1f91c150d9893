"""Reading a large file, writing the report, and predicting from the command line."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import problems
from benchmarks.workload import Timed, Workload


def reading(ours, levels):
    def contestant(cores):
        import polars as pl

        import foldwise as fw

        rng, rows, folder = np.random.default_rng(0), 100_000, tempfile.TemporaryDirectory()
        frame = pl.DataFrame(
            {f"amount {j}": rng.normal(size=rows).round(5) for j in range(14)}
            | {f"count {j}": rng.integers(1000, size=rows) for j in range(4)}
            | {f"kind {j}": rng.choice(levels, rows) for j in range(2)}
        )
        with Path(folder.name, "large.csv").open("wb") as file:
            while file.tell() < 500e6:
                file.write(frame.write_csv(include_header=not file.tell()).encode())
        read = fw.read if ours else pl.read_csv
        return lambda: read(Path(folder.name, "large.csv"))["amount 3"].sum()

    return contestant


for name, title, levels in (
    ("read-csv", "a clean CSV of 500 MB, against polars alone", ["north", "south", "east", "west"]),
    ("read-csv-accents", "the same, with accented words", ["Zürich", "Genève", "Bern", "Basel"]),
):
    sides = {"foldwise": reading(True, levels), "polars": reading(False, levels)}
    Workload(name, title, sides, 1e-9, {"polars": 0.5})


def reporting(cores):
    """It is timed once, so that importing matplotlib counts."""
    import foldwise as fw

    train, test = fw.Dataset(problems.DATA / "churn.csv", "churn").split()
    study = fw.tune("auto", train)
    results = study, study.fit().evaluate(test), fw.importance(study)
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        fw.report(path := Path(folder, "churn.html"), *results)
        timed = Timed(time.perf_counter() - started, [path.stat().st_size])
    if timed.answers[0] > 1.5e6:
        raise ValueError("The report is over 1.5 MB.")
    print(f"The report takes {timed.answers[0] / 1e6:.2f} MB.", file=sys.stderr)
    return lambda: timed


Workload("report", "the report of the default run on churn", {"foldwise": reporting}, None, limit=3)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, check=True).returncode


def predicting(cores):
    import foldwise as fw

    folder = tempfile.TemporaryDirectory()
    model, rows = Path(folder.name, "churn.fw"), Path(folder.name, "new.csv")
    fw.fit("forest", fw.Dataset(problems.DATA / "churn.csv", "churn")).save(model)
    fw.read(problems.DATA / "churn.csv").head(10).write_csv(rows)
    fw.load(model)
    return lambda kept=folder: python("-m", "foldwise", "predict", model, rows)


Workload(
    "predict",
    "foldwise predict on 10 rows with a forest of 500 trees, against importing sklearn.ensemble",
    {
        "foldwise": predicting,
        "import": lambda cores: lambda: python("-c", "import sklearn.ensemble"),
    },
    None,
    {"import": 0.67},
)
