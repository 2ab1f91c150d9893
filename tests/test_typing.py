"""A type checker accepts a user's script, and finds each slip in it."""

import re
import subprocess
import sys

import pytest
from references import ROOT

SOUND = """
import foldwise as fw

train, test = fw.Dataset("cars.csv", "mpg").split()
models = [fw.models.forest(trees=[50, 100]), fw.models.knn(k=fw.span(1, 9))]
study = fw.tune(models, train, search="bayes", folds=5, metric=["rmse", "mae"])
low: float = study.estimate(rule="one_se").low
study.fit(study.best("one_se")).evaluate(test)
fw.fit("linear", train, steps=[fw.steps.scale()]).predict({"wt": [3.0]})
"""
SLIPS = [
    'fw.tunee("linear", train)',
    "fw.models.forest(treez=5)",
    'fw.tune("linear", train, search="bayse")',
    'study.best("one-se")',
    "study.best().scoer",
    "study.estimate().lwo",
    "study.fit().evaluate(test).tabel()",
]


def test_mypy_finds_each_slip_and_nothing_else(tmp_path):
    pytest.importorskip("mypy")
    script = tmp_path / "script.py"
    script.write_text(SOUND + "\n".join(SLIPS))
    options = ["--follow-imports=silent", "--no-pretty", "--no-color-output"]
    command = [sys.executable, "-m", "mypy", *options, str(script)]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    lines = script.read_text().splitlines()
    faulted = [lines[int(number) - 1] for number in re.findall(r"script\.py:(\d+): error", said)]
    assert faulted == SLIPS, said
