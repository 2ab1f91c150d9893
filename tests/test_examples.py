"""The examples in the docstrings run, and print what they show."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest
from references import DATA

import foldwise as fw

SOURCE = Path(fw.__file__).parent
MODULES = [
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_a_modules_examples(name, monkeypatch, tmp_path):
    (tmp_path / "data").symlink_to(DATA)
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    outcome = doctest.testmod(import_module(name), extraglobs={"fw": fw}, optionflags=flags)
    assert outcome.attempted and not outcome.failed
