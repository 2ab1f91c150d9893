"""What a report says is so, can be made again, and is what the command prints."""

import html
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from made import BLAME, PRAISE, mixed, mixed_frame, raw_frame, words

import foldwise as fw
from foldwise.cli.main import main
from foldwise.display.document import number
from foldwise.display.naming import described
from foldwise.process_state import PROCESS


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mixed_frame(2, rows=300).write_csv("my table.csv")


def page():
    return Path("r.html").read_text(encoding="utf-8")


def said(markup):
    body = re.sub("<style>.*</style>", "", markup, flags=re.DOTALL)
    return words(html.unescape(re.sub("<[^>]*>", " ", body)))


def code():
    return html.unescape(re.findall("<pre>(.*?)</pre>", page(), re.DOTALL)[-1])


def run(capsys, *arguments):
    PROCESS.test_uses.clear()
    assert main(list(arguments)) == 0
    return capsys.readouterr().out


TUNE = ["tune", "my table.csv", "--target", "y", "--folds", "4", "--report", "r.html"]


def test_the_command_that_a_report_gives_makes_the_same_report(capsys):
    options = ["--models=lda,knn", "--seed", "7", "--test", "0.3", "--drop", "income [€], net"]
    options += ["--cutoff", "youden", "--calibrate", "isotonic", "--rule", "one_se"]
    printed, first = run(capsys, *TUNE, *options), page()
    program, *arguments = shlex.split(code())
    Path("r.html").unlink()
    assert (program, run(capsys, *arguments), page()) == ("foldwise", printed, first)
    for fact in ("30% of the rows, seed 7", "Calibration isotonic", "Rule one_se", "same figures"):
        assert fact in said(first)


def test_a_timed_run_says_that_it_may_differ(capsys):
    run(capsys, *TUNE, "--models=lda", "--seconds=600", "--timeout=600")
    assert "had a time limit" in said(page()) and "run past --timeout" in said(page())
    assert "same figures" not in said(page())


def test_the_calls_that_a_report_gives_make_the_same_figures():
    table = mixed_frame(2, rows=300)
    train, test = fw.Dataset(table, "y", drop="count").split(0.25, seed=3)
    study = fw.tune(
        {"near": fw.models.knn(k=fw.span(3, 30)), "lda": "lda"},
        train,
        folds=fw.folds.vfold(3, repeats=2),
        steps=fw.steps.pca,
        search=fw.search.random(4),
        seed=5,
    )
    scores = study.fit("near", cutoff="youden", calibrate="sigmoid").evaluate(test)
    fw.report("r.html", study, scores)
    assert "cannot know how the table was read" in said(page())
    exec(code(), again := {"fw": fw, "table": table})
    assert again["scores"].table().equals(scores.table())
    assert again["estimate"] == study.estimate(candidate="near")


def test_a_call_holds_no_rows():
    x = np.random.default_rng(0).normal(size=(30, 2))
    fw.report("r.html", fw.tune("linear", fw.Dataset(x, x.sum(1) + 123).rows(range(25)), folds=3))
    assert "fw.Dataset(table, target=<your target>).rows(<25 positions>)" in code()


@pytest.mark.parametrize("rule", ["best", "one_se", "tolerance", "cheapest"])
def test_the_report_the_print_out_and_the_json_agree(rule, capsys):
    options = [*TUNE, "--grid", "knn.k=3,9,15,45,60,90", "--grid", "tree.max_depth=2,4"]
    if rule == "cheapest":
        options = [*TUNE, "--grid", "forest.trees=60,80,100,120"]
    options += ["--rule", rule, "--percent", "3", "--save", "m.fw"]
    got, printed = json.loads(run(capsys, *options, "--json")), words(run(capsys, *options))
    name, estimate = described(got["best"]["model"], got["best"]["params"]), got["estimate"]
    top = max(got["candidates"], key=lambda candidate: candidate["auc"])
    assert (got["best"]["candidate"] == top["candidate"]) == (rule == "best")
    assert (fw.load("m.fw").name, estimate["candidate"]) == (name, got["best"]["candidate"])

    opening, scores = said(page().partition("<nav>")[0]), got["test"]["metrics"]
    value, low, high = (estimate[part] for part in ("value", "low", "high"))
    assert f"The model is {name}, picked" in opening and f"Test score of {name}," in printed
    assert f"about {value:.3g} (95% interval {low:.3g} to {high:.3g})" in opening
    assert f"auc {value:#.4g} (95% interval {low:#.4g} to {high:#.4g})" in printed
    assert f"the model got {scores['auc']['value']:.3g} " in opening
    assert f"auc {scores['auc']['value']:.4f}" in printed
    headline = html.unescape(re.search("<h2>(.*?)</h2>", page())[1])
    events, caught = map(int, re.findall(r"\d+", headline)[:2])
    assert caught / events == scores["sensitivity"]["value"] and headline in printed
    marked = said(re.findall('<tr class="marked">.*?</tr>', page(), re.DOTALL)[-1])
    assert f"{got['best']['score']:.4f}" in marked


def test_with_no_test_the_counts_are_held_out_ones_at_the_cutoff(capsys):
    run(capsys, *TUNE, "--models=logistic", "--test=0", "--cutoff=0.97")
    held_out = fw.tune("logistic", fw.Dataset("my table.csv", "y"), folds=4).predictions()
    events, flagged = held_out["truth"] == "yes", held_out["p_yes"] >= 0.97
    caught, alarms = (events & flagged).sum(), (~events & flagged).sum()
    assert f"catches {caught} and misses {150 - caught}, with {alarms} false" in said(page())
    assert "a cutoff of 0.97" in said(page())


def test_missing_most_events_is_a_caution():
    train, test = mixed(2, rows=300).split()
    fw.report("r.html", fw.tune("lda", train, folds=3).fit(cutoff=0.999).evaluate(test))
    assert 'Beware The model misses most of the "yes" rows. A cutoff of' in said(page())


def test_amounts_have_their_usual_error_and_directions():
    train, test = mixed(0, rows=300).split()
    study = fw.tune("linear", train, folds=3)
    scores = study.fit().evaluate(test)
    fw.report("r.html", study, scores)
    assert f'"y" are off by {number(scores["mae"].value, 3)} on average' in said(page())
    assert '"income [€], net": the predicted "y" rises by' in said(page())
    ranges = study.fit().predict(train, interval=0.9)
    width = float(re.search(r"usually about ([\d.]+) wide", said(page()))[1])
    assert width == pytest.approx((ranges["high"] - ranges["low"]).median(), rel=0.02)


def test_rows_that_are_not_independent_are_in_the_headline():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(30), 20)
    voice, y = (rng.normal(size=30)[person] + rng.normal(0, 0.001, 600) for _ in range(2))
    table = {"subject": [f"S{k}" for k in person], "voice": voice, "y": y}
    study = fw.tune(fw.models.knn(k=3), fw.Dataset(table, "y"), folds=3)
    fw.report("r.html", study)
    assert study.dependence[0].figures in html.unescape(re.search("<h2>(.*?)</h2>", page())[1])


def test_leave_one_out_has_a_report_though_it_has_no_roc_curve():
    fw.report("r.html", fw.tune("lda", mixed(2, rows=40), folds=fw.folds.leave_one_out()))
    assert "That is on 40 predictions" in said(page())


def test_free_text_shows_its_strongest_words():
    data = fw.Dataset(raw_frame(2), "y", features="comment", text="comment")
    fw.report("r.html", fw.tune("logistic", data, folds=3, steps=fw.steps.text))
    drivers = said(page().split("<section")[2])
    assert re.search(rf"({'|'.join(PRAISE)}) \d", drivers)
    assert re.search(rf"({'|'.join(BLAME)}) -\d", drivers)


def test_a_time_adds_drift_and_a_refit_is_mentioned(capsys):
    mixed_frame(0).with_columns(day=np.arange(160)).write_csv("my table.csv")
    run(
        capsys,
        *TUNE,
        "--time=day",
        "--models=linear,tree",
        "--ensemble",
        "--save=m.fw",
        "--refit-all",
    )
    assert "32 later rows served only to test it" in said(page())
    assert "shifted since training" in said(page()) and "refitted on all 160" in said(page())


def test_a_test_that_disagrees_is_a_caution_with_its_causes():
    study = fw.tune("linear", mixed(0), folds=3)
    moved = mixed_frame(0, seed=1).with_columns(y=mixed_frame(0, seed=2)["y"])
    fw.report("r.html", study, study.fit().evaluate(moved))
    assert re.search("Beware The test's rmse, .* disagree .* Plan on the worse", said(page()))
    assert "come from another source" in said(page())


def test_weights_count_in_the_answer():
    truth, predicted = ["yes", "yes", "no", "no"], ["yes", "no", "yes", "no"]
    fw.report("r.html", fw.evaluate(truth, predicted, weights=[5, 2, 3, 10]))
    assert "catches 5 and misses 2, with 3 false alarms" in said(page())


def test_many_classes_have_whole_counts_and_the_worst_confusion_first():
    truth = np.repeat(list("ABCDEFGHIJKL"), 2000)
    predicted = truth.copy()
    predicted[:7], predicted[-1234:] = "B", "C"
    fw.report("r.html", fw.evaluate(truth, predicted))
    assert "taken for rows L C 1234 A B 7" in said(page())
    assert "L 2000 766 C (1,234) A 2000 1993 B (7)" in said(page())


def test_each_plot_has_a_finding_and_each_term_is_explained_once_at_once():
    train, test = mixed(2).split()
    study = fw.tune(["lda", "knn"], train, folds=3)
    fw.report("r.html", study, study.fit().evaluate(test))
    plots = re.findall('<figcaption>(.+?)</figcaption><img src=".+?" alt="(.+?)">', page())
    assert len(plots) == page().count("<img") > 5
    assert all(title.endswith(".") and title != alternative for title, alternative in plots)
    for term in ("auc", "cutoff", "interval", "kappa", "knn", "p-value", "held-out"):
        before, _ = page().split(f"<dt>{term}</dt>")
        assert term not in said(before.rpartition("<section")[0]).lower()


def test_the_default_ensembles_costly_members_are_not_fitted_again(monkeypatch):
    study = fw.tune("auto", mixed(2), workers=1)
    assert study.best().model == "ensemble"
    for family in (fw.models.boosting, fw.models.neural_net, fw.models.kernel_ridge):
        monkeypatch.setattr(type(family), "fit", None)
    fw.report("r.html", study)
    assert "The model relies most on" in said(page()) and "Its members" in said(page())
