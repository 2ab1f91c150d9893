"""The default run on tables with dates, text and codes, beside AutoGluon, on one thread.

Each is given the target, and the time if there is one. It learns on three quarters of the rows and
is tested on the rest: the latest, if there is a time. The error is RMSE, or 1 - AUC for classes.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.default_run import ONE_THREAD, autogluon, error

FOLDER = Path(__file__).parent / "raw"


def codes():
    """A product code for every five rows. The codes explain as much as the numbers do."""
    rng, rows = np.random.default_rng(0), 10_000
    names = np.array([f"P{number:06X}" for number in rng.choice(16**6, rows // 5, replace=False)])
    code, x = rng.integers(len(names), size=rows), rng.normal(size=(rows, 4))
    effects = rng.normal(scale=1.5, size=len(names))
    sales = (
        effects[code] + x[:, 0] + np.sin(2 * x[:, 1]) + x[:, 2] * x[:, 3] + rng.normal(size=rows)
    )
    return pd.DataFrame(x, columns=list("abcd")).assign(product=names[code], sales=sales)


def daily():
    """Four years of days, with a trend, a week, and promotions that work best at weekends."""
    rng, days = np.random.default_rng(0), pd.date_range("2020-01-01", periods=1461)
    promotion = rng.random(len(days)) < 0.2
    week = np.array([0, -4, -2, 3, 12, 25, 15])[days.weekday]
    lift = promotion * np.where(days.weekday > 4, 20, 6)
    sales = 100 + 0.05 * np.arange(len(days)) + week + lift + rng.normal(scale=5, size=len(days))
    return pd.DataFrame({"day": days.astype(str), "promotion": promotion, "sales": sales})


class Problem(NamedTuple):
    target: str
    time: str | None = None
    # The least error that AutoGluon, skrub, or LightGBM on features made for the table has had.
    to_beat: float | None = None
    make: Callable[[], pd.DataFrame] | None = None


PROBLEMS = {
    "traffic": Problem("traffic_volume", time="date_time", to_beat=362),
    "houses": Problem("price", to_beat=140_200),
    "reviews": Problem("score", to_beat=0.146),
    "loans": Problem("interest_rate", to_beat=3.673),
    "codes": Problem("sales", make=codes),
    "daily": Problem("sales", time="day", make=daily),
}


def split(name):
    """The rows to learn from, the rows to test on, and the classes if there are any."""
    problem = PROBLEMS[name]
    table = problem.make() if problem.make else pd.read_csv(FOLDER / f"{name}.csv.gz")
    if problem.time:
        table = table.sort_values(problem.time, kind="stable")
    else:
        table = table.sample(frac=1, random_state=0)
    table = table.rename(columns={problem.target: "target"}).reset_index(drop=True)
    classes = [] if pd.api.types.is_numeric_dtype(table.target) else sorted(table.target.unique())
    cut = len(table) * 3 // 4
    return table[:cut], table[cut:], classes


def ours(train, test, classes, time):
    import foldwise as fw

    data = fw.Dataset(train, "target", time=time, positive=classes[-1] if classes else None)
    model = fw.tune("auto", data, workers=1).fit()
    return model.predict(test)[[f"p_{name}" for name in classes] or "predicted"].to_numpy()


def theirs(train, test, classes, time):
    return autogluon(train, test, classes, None)[0]


def compete(contestant, names):
    """Print a line of JSON for each table. Imports and compiling are paid for on a sample first."""
    warnings.simplefilter("ignore")
    for name in names:
        train, test, classes = split(name)
        if contestant is ours or name == names[0]:
            contestant(train.head(100), test.head(), classes, PROBLEMS[name].time)
        started = time.process_time()
        predicted = contestant(train, test, classes, PROBLEMS[name].time)
        spent = time.process_time() - started
        result = {"error": float(error(test.target, predicted, classes)), "seconds": spent}
        print(json.dumps({"table": name, **result}), flush=True)


def measure(python, contestant, names):
    command = [python, "-m", "benchmarks.raw_tables", "--only", contestant, *names]
    return subprocess.check_output(command, env=os.environ | ONE_THREAD, text=True)


def compare(own_lines, peer_lines):
    from benchmarks.workload import heading, row

    peers = {result["table"]: result for result in map(json.loads, peer_lines.splitlines())}
    heading("Table", "Error", "To beat", "Ratio", "CPU seconds", "AutoGluon's", "Ratio")
    public = []
    for own in map(json.loads, own_lines.splitlines()):
        peer, problem = peers[own["table"]], PROBLEMS[own["table"]]
        to_beat = problem.to_beat or peer["error"]
        ratio = own["error"] / to_beat
        public += [] if problem.make else [ratio]
        row(
            own["table"],
            *(f"{own['error']:,.6g}", f"{to_beat:,.6g}", f"{ratio:.3f}"),
            *(f"{own['seconds']:.1f}", f"{peer['seconds']:.1f}"),
            f"{own['seconds'] / peer['seconds']:.3f}",
        )
    if public:
        mean = statistics.geometric_mean(public)
        print(f"\nOn the public tables, the error is {mean:.3f} of the one to beat.")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.raw_tables", description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(PROBLEMS), help=", ".join(PROBLEMS))
    parser.add_argument("--python", default=sys.executable, help="the Python that has AutoGluon")
    parser.add_argument("--only", choices=("ours", "theirs"), help="print one side's results alone")
    options = parser.parse_args()
    if options.only:
        return compete(globals()[options.only], options.tables)
    kept = FOLDER / "autogluon.jsonl"
    if not kept.exists():
        kept.write_text(measure(options.python, "theirs", list(PROBLEMS)))
    return compare(measure(sys.executable, "ours", options.tables), kept.read_text())


if __name__ == "__main__":
    main()
