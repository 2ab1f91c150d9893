"""The kernels' cache is used, is never stale, and can be done without."""

import os
import subprocess
import sys

import pytest

KERNEL = """
from foldwise.compiling import kernel
from far import dotted
from far.middle import middle
from far.numbers import STEP

@kernel("a sum")
def total(x):
    return middle(x) + dotted.thousands() + STEP
"""
INLINE = "from foldwise.compiling import inline\n{}\n@inline\ndef {}:\n    return {}\n"
ALONE = """
from foldwise.compiling import kernel
@kernel("a product")
def twice(x):
    return 2 * x
"""


def run(program, folder, **variables):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | variables
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_an_edit_to_anything_compiled_into_a_kernel_is_noticed(tmp_path):
    far = tmp_path / "far"
    far.mkdir()
    (tmp_path / "near.py").write_text(KERNEL)
    (far / "middle.py").write_text(INLINE.format("from far.end import end", "middle(x)", "end(x)"))
    (far / "end.py").write_text(INLINE.format("", "end(x)", "x"))
    (far / "dotted.py").write_text(INLINE.format("", "thousands()", "1000"))
    (far / "numbers.py").write_text("STEP = 10")

    def answer():
        done = run("import near; print(near.total(1))", tmp_path)
        return int(done.stdout), "compiling a sum" in done.stderr

    assert answer() == (1011, True)
    assert answer() == (1011, False)
    (far / "end.py").write_text(INLINE.format("", "end(x)", "2 * x"))
    assert answer() == (1012, True)
    (far / "dotted.py").write_text(INLINE.format("", "thousands()", "2000"))
    assert answer() == (2012, True)
    (far / "numbers.py").write_text("STEP = 20")
    assert answer() == (2022, True)


def test_a_cached_kernel_loads_without_the_rest_of_the_compiler(tmp_path):
    (tmp_path / "alone.py").write_text(ALONE)
    program = "import sys, alone; print(alone.twice(2), 'numba.np.linalg' in sys.modules)"
    assert [run(program, tmp_path).stdout for _ in range(2)] == ["4 True\n", "4 False\n"]


FITS = """
import numpy as np, foldwise as fw
random = np.random.default_rng(0)
a, b = random.normal(size=(2, 40))
data = fw.Dataset({"a": a, "b": b, "y": np.where(a + b > 0, "up", "down")}, "y")
m = fw.models
for model in m.tree(), m.forest(trees=3), m.knn(k=3), m.svm(), m.boosting(trees=3, leaves=4):
    print(*np.ravel(fw.fit(model, data).predict({"a": a, "b": b}).drop("predicted").to_numpy()))
# Enough rows for the forest's bins, with two classes and with many.
c, d = random.normal(size=(2, 1100))
for y in c + d > 0, np.digitize(c + d, [-2, -1, 0, 1, 2]):
    data = fw.Dataset({"c": c, "d": d, "y": y}, "y", task="classification")
    model = fw.fit(m.forest(trees=1), data)
    print(*np.ravel(model.predict({"c": a, "d": b}).drop("predicted").to_numpy()))
data = fw.Dataset({"c": c, "d": np.where(c > 1, np.nan, d), "y": c * d}, "y")
print(*fw.fit(m.forest(trees=1, mtry=2), data).predict({"c": a, "d": b})["predicted"])
"""


def test_models_give_the_same_answers_with_numba_turned_off(tmp_path):
    compiled = run(FITS, tmp_path).stdout.split()
    interpreted = run(FITS, tmp_path, NUMBA_DISABLE_JIT="1").stdout.split()
    assert len(compiled) == 40 * (5 * 2 + 2 + 6 + 1)
    assert list(map(float, interpreted)) == pytest.approx(list(map(float, compiled)), abs=1e-6)
