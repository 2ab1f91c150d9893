import base64
import html
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import pytest
from made import TASKS, mixed, mixed_frame, refusal

import foldwise as fw

HOSTILE = "<img src=//x.invalid/a onerror=console.error(1)></td><script>alert(1)</script>$x_$"


def everything(classes):
    frame = mixed_frame(classes).rename({"income [€], net": HOSTILE, "y": f"{HOSTILE}!"})
    train, test = fw.Dataset(frame, f"{HOSTILE}!").split()
    study = fw.tune({HOSTILE: "knn", "tree": "tree", "baseline": "baseline"}, train, folds=3)
    model = study.fit(HOSTILE)
    return [
        study,
        study.compare(),
        model.evaluate(test),
        fw.importance(study),
        fw.importance(study, method="sensitivity"),
        fw.rfe("tree", train, folds=3),
        fw.correlated(train, 0.05),
        fw.evaluate([model, study.fit("tree")], test),
        study.fit("tree"),
    ]


def written(path, *results):
    fw.report(path, *results)
    return path.read_text(encoding="utf-8")


@pytest.mark.parametrize("classes", TASKS.values())
def test_the_report_has_every_part_and_no_markup_from_a_name(classes, tmp_path):
    results = everything(classes)
    page = written(tmp_path / "r.html", *results)
    titles = re.findall("<h2>(.*?)</h2>", page)
    assert titles[1:4] == [
        "What drives the predictions",
        "Where the model is wrong",
        "How the data was used",
    ]
    assert titles[-4:] == [
        "How the model was chosen",
        "The figures in full",
        "Methods",
        "To run it again",
    ]
    assert (HOSTILE in page, HOSTILE in html.unescape(page), plt.get_fignums()) == (False, True, [])
    for picture in re.findall('base64,(.*?)"', page):
        tags = {
            node.tag.rpartition("}")[2]
            for node in ElementTree.fromstring(base64.b64decode(picture)).iter()
        }
        assert not tags & {"script", "img"}
    for result in results:
        assert "<script>" not in result._repr_html_()


def test_it_opens_with_the_answer(tmp_path):
    frame = mixed_frame(2)
    study = fw.tune(["lda", "logistic"], fw.Dataset(frame.vstack(frame), "y"))
    study.save(tmp_path / "study")
    page = written(tmp_path / "r.html", study)
    opening = html.unescape(page.partition("<nav>")[0])
    for part in (
        f"The model is {study.best().model}",
        f"{study.estimate().low:.3g}",
        "The baseline gets 0.5.",
        "each made by a fit that had not seen its row",
        "exact duplicate",
    ):
        assert part in opening
    opened = fw.load(tmp_path / "study")
    without_table = written(tmp_path / "again.html", opened)
    assert without_table.partition("<nav>")[0] == page.partition("<nav>")[0]
    opened.attach(study.data)
    assert written(tmp_path / "again.html", opened) == page
    with refusal("Cannot report a DataFrame"):
        fw.report(tmp_path / "r.html", study.table())


@pytest.mark.skipif(shutil.which("chromium") is None, reason="chromium is not on PATH")
def test_a_browser_finds_no_error_no_request_and_no_markup(tmp_path):
    page, log = tmp_path / "r.html", tmp_path / "network.json"
    # The page's own policy would hide a request by blocking it, and then logs an error.
    pictures = written(page, *everything(2)).count('<img src="data:')
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--enable-logging=stderr",
        "--disable-background-networking",
    ]
    options += [
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--log-net-log={log}",
    ]

    def opened():
        done = subprocess.run(
            ["chromium", *options, "--dump-dom", page.as_uri()],
            capture_output=True,
            text=True,
            timeout=120,
        )
        requests = [event.get("params", {}) for event in json.loads(log.read_text())["events"]]
        # The browser's own requests have no origin; a page's have "null" or a file.
        own = [
            r["url"]
            for r in requests
            if "url" in r and r.get("initiator", "not an origin") != "not an origin"
        ]
        return done.stdout, re.findall(".*CONSOLE.*", done.stderr), own

    document, console, requests = opened()
    assert (console, requests) == ([], [])
    # Text in an attribute may be written back with its angle brackets.
    tags = re.findall(r"<(script|img)\b", re.sub(r'="[^"]*"', "", document))
    assert tags == ["img"] * pictures
    page.write_text('<script>console.error(1); fetch("http://x.invalid/")</script>')
    assert all(opened()), "the check must be able to fail"


@pytest.mark.parametrize("classes", TASKS.values())
def test_every_result_draws_on_the_axes_that_it_is_given(classes):
    for result in everything(classes)[: 7 if classes > 2 else 8]:
        ax = plt.subplots()[1]
        assert result.plot(ax=ax) is ax
        ax.figure.canvas.draw()
    assert (
        len(
            fw.importance(fw.fit("tree", mixed(classes)), mixed(classes), "sensitivity").plot(
                "responses"
            )
        )
        == 5
    )
