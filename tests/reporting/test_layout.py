"""Reports as a browser draws them, on a phone and on a laptop."""

import base64
import html
import json
import re
import shutil
import string
import subprocess
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from made import comments

import foldwise as fw

pytestmark = pytest.mark.skipif(shutil.which("chromium") is None, reason="chromium is not on PATH")

WIDTHS = (375, 1280)
TWINS = [
    f"share_of_the_customers_monthly_{part}_that_were_paid_late_or_never_in_the_last_year"
    for part in ("bills", "loans")
]


def tuned_and_tested(table, target, models, **roles):
    train, test = fw.Dataset(table, target, **roles).split()
    study = fw.tune(models, train, folds=3, workers=1, ensemble=len(models) > 1)
    return [study, study.fit().evaluate(test)]


def rare_event(rng):
    size, hour, abroad = rng.lognormal(4, 1, 4000), rng.integers(24, size=4000), rng.random(4000)
    odds = -10 + 1.2 * np.log(size) + 2 * (abroad < 0.1) + rng.logistic(size=4000)
    table = {"amount": size, "hour": hour, "abroad": abroad < 0.1, "fraud": odds > 0}
    study, test = tuned_and_tested(table, "fraud", ["logistic", "lda"])
    return [study, test, test.decision_curve]


def many_classes(rng):
    letter = rng.integers(26, size=2600)
    table = {
        f"stroke_{j}": rng.normal(size=26)[letter] + rng.normal(0, 0.5, 2600) for j in range(4)
    }
    table["letter"] = np.array(list(string.ascii_uppercase))[letter]
    study, test = tuned_and_tested(table, "letter", ["lda"])
    return [study, test, test.roc, test.confusion]


def prices(rng):
    area, built = rng.uniform(600, 4000, 800), rng.integers(1900, 2020, 800)
    lot, district = rng.uniform(1e5, 9e5, 800), rng.integers(14, size=800)
    price = 150 * area + 900 * (built - 1900) + 0.1 * lot + 9000 * district
    table = {
        "area": area,
        "built": built,
        "lot": lot,
        "district": [f"District of the Upper River {k}" for k in district],
        "price": (price * rng.lognormal(0, 0.08, 800)).round(),
    }
    study, test = tuned_and_tested(table, "price", ["linear", fw.models.knn(k=[3, 9, 27])])
    return [study, test, study.learning_curve()]


def a_time(rng):
    day = np.arange(700)
    heat = 12 - 10 * np.cos(day / 58) + rng.normal(size=700)
    table = {
        "day": (np.datetime64("2023-01-01") + day).astype("M8[ms]"),
        "last_offer": (np.datetime64("2022-01-01") + (lag := rng.permutation(day))).astype(
            "M8[ms]"
        ),
        "heat": heat,
        "sales": 2e6 + 4e4 * heat + 600 * lag + 300 * day + rng.normal(0, 5e4, 700),
    }
    train, test = fw.Dataset(table, "sales", time="day").split()
    study = fw.tune("linear", train, folds=3, steps=fw.steps.calendar, workers=1)
    model = study.fit()
    return [study, model.evaluate(test), model.drift(test)]


def text(rng):
    tone, stars = rng.normal(size=400), rng.integers(1, 6, 400)
    table = {"review": comments(tone, rng), "stars": stars, "returned": tone + stars / 4 < 0.6}
    train, test = fw.Dataset(table, "returned", text="review").split()
    study = fw.tune("elastic_net", train, folds=3, steps=fw.steps.text, workers=1)
    model = study.fit(cutoff="f1")
    return [study, model.evaluate(test), model.explain(test.rows([0]))]


def awkward_names(rng):
    names = [
        *TWINS,
        "$a$",
        "<b>年齢と居住地域の区分コード</b>",
        "WIDE_WWWWWWWWWWWWWWWWWWWW_MMMMMMMMMMMM",
    ]
    x, level = rng.normal(size=(5, 500)), rng.integers(3, size=500)
    signal = np.array([1, -1, 2, 0.4, 0.4]) @ x + 2 * level + rng.normal(size=500) / 2
    table = {
        **dict(zip(names, x, strict=True)),
        "_plan": np.array([*TWINS, "$5 to $10"])[level],
        f"$y$ {TWINS[0]}": np.array([*TWINS, "$b$"])[np.digitize(signal, [1, 3])],
    }
    train, test = fw.Dataset(table, f"$y$ {TWINS[0]}").split()
    models = dict(zip(TWINS, ["lda", fw.models.knn(k=[5, 15])], strict=True))
    study = fw.tune(models, train, folds=3, workers=1)
    return [study, study.fit().evaluate(test, by="_plan"), fw.correlated(train, 0.05)]


CASES = {
    case.__name__: case for case in (rare_event, many_classes, prices, a_time, text, awkward_names)
}
_PLOT = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 50"><g id="legend_1">
<g id="text_1"><text y="20">same</text></g><g id="text_2"><text y="22">same</text></g></g>
<text x="90" y="45">beyond</text></svg>"""
FAULTY = (
    f'<pre>{"long" * 99}</pre><img width=100 height=50 src="data:image/svg+xml;base64,'
    f'{base64.b64encode(_PLOT.encode()).decode()}">'
)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """One start of the browser measures every report at every width."""
    folder, pages = tmp_path_factory.mktemp("reports"), {"faulty": FAULTY}
    for name, case in CASES.items():
        fw.report(folder / f"{name}.html", *case(np.random.default_rng(0)))
        pages[name] = (folder / f"{name}.html").read_text(encoding="utf-8")
    frames = "".join(
        f'<iframe name="{name} {width}" width={width} srcdoc="{html.escape(page)}"></iframe>'
        for name, page in pages.items()
        for width in WIDTHS
    )
    script = Path(__file__).with_name("measure.js").read_text(encoding="utf-8")
    harness = folder / "harness.html"
    harness.write_text(f"<meta charset=utf-8>{frames}<script>{script}</script>", encoding="utf-8")
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--hide-scrollbars",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={folder / 'profile'}",
    ]
    done = subprocess.run(
        ["chromium", *options, "--dump-dom", harness.as_uri()],
        capture_output=True,
        text=True,
        timeout=300,
    )
    return json.loads(unquote(re.search("<pre>(%7B.*)</pre>", done.stdout)[1]))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("name", CASES)
def test_nothing_is_cut_off_overlapped_tiny_or_named_twice(measured, name, width):
    found = measured[f"{name} {width}"]
    assert found["faults"] == []
    assert found["plots"] >= 4


def test_the_measuring_finds_each_kind_of_fault(measured):
    kinds = {fault.partition(":")[0] for fault in measured["faulty 375"]["faults"]}
    assert kinds == {"cut off", "cut off in a plot", "overlap", "twice"}


def test_names_are_drawn_as_typed_and_show_where_they_differ(measured):
    drawn = measured["awkward_names 375"]["drawn"]
    assert {"$a$", "$b$", "$5 to $10"} <= set(drawn)
    assert not any("\\" in label for label in drawn)
    assert all(any(part in label for label in drawn) for part in ("bills", "loans"))


def test_large_amounts_are_written_in_full(measured):
    assert "400,000" in measured["prices 375"]["drawn"]
