"""The manual's examples run, its links lead somewhere, and its reference is current."""

import re
import runpy
import shlex

import pytest
from references import DATA, ROOT

from foldwise.cli.main import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_page(page, monkeypatch, tmp_path):
    (tmp_path / "data").symlink_to(DATA)
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    shell = "\n".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    for line in re.findall(r"^foldwise (.*)", shell, re.MULTILINE):
        assert main(shlex.split(line)) == 0, line
    for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (name, anchor)


@pytest.mark.parametrize(("name", "low", "high"), [("mtcars", 1, 6), ("churn", 0.85, 0.95)])
def test_a_worked_study(name, low, high):
    assert low < runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"]() < high


def test_the_reference_is_current():
    written = runpy.run_path(str(ROOT / "docs" / "make_api.py"))["page"]()
    assert (ROOT / "docs" / "api.md").read_text(encoding="utf-8") == written, "run docs/make_api.py"
