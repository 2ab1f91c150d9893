"""A store serves no result of code that has since been edited."""

import importlib
import sys
from functools import partial

import cloudpickle
import pytest
import sklearn
from sklearn.linear_model import Ridge

from foldwise.keys import code_in, code_version

PACKAGE = """
__version__ = "1.0"
FACTOR = 2
LIMIT = 50
UNUSED = 7
calls = 0

def doubled(x, limit=LIMIT):
    return [min(FACTOR * value, limit) for value in x]

class Base:
    @staticmethod
    def offset():
        return 100

class Model(Base):
    def predict(self, x):
        global calls
        calls += 1
        return doubled(x)[0] + self.offset()
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def loaded(source):
        (tmp_path / "in_progress.py").write_text(source)
        sys.modules.pop("in_progress", None)
        importlib.invalidate_caches()
        return importlib.import_module("in_progress")

    yield loaded
    del sys.modules["in_progress"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[0] +", "[-1] +"),
        ("min(FACTOR", "max(1 + FACTOR"),
        ("FACTOR = 2", "FACTOR = 30"),
        ("LIMIT = 50", "LIMIT = 5"),
        ("return 100", "return 1"),
    ],
)
def test_an_edit_to_anything_that_a_class_uses_is_noticed(load, old, new):
    before = code_version(load(PACKAGE).Model)
    assert code_version(load(PACKAGE.replace(old, new)).Model) != before


def test_other_edits_and_calls_change_nothing(load):
    before = code_version(load(PACKAGE).Model)
    edited = load(PACKAGE.replace("UNUSED = 7", "UNUSED = 80"))
    edited.Model().predict([1])
    assert code_version(edited.Model) == before


def test_code_behind_a_lazy_import_counts(load):
    source = "lazy from sklearn.linear_model import Ridge\ndef make():\n    return Ridge()"
    assert f"sklearn {sklearn.__version__}" in code_version(load(source).make)


def test_a_function_with_a_pending_lazy_import_travels(load):
    module = load("lazy from fractions import Fraction\nhalf = lambda: Fraction(1, 2)")
    assert cloudpickle.loads(cloudpickle.dumps(module.half))() == 0.5


def test_a_partial_is_made_of_its_function(load):
    function = load(PACKAGE).doubled
    assert function in code_in(partial(function, limit=3))


def test_an_installed_package_goes_by_its_version():
    assert code_version(Ridge) == f"sklearn {sklearn.__version__}"
