"""Scores for new groups and later rows, asked for and unasked."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from made import refusal, words

import foldwise as fw
from foldwise.cli.main import main
from foldwise.study import dependence

NEAR = fw.models.knn(k=[1, 3])


def dates(days):
    return [date(2020, 1, 1) + timedelta(int(day)) for day in days]


def people(people=40, each=15, name="subject#", seed=0):
    """Each person can be recognised, and has a level of their own."""
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.repeat(np.arange(people), each))
    traits = rng.normal(size=(people, 3))[who] + 0.03 * rng.normal(size=(len(who), 3))
    y = 5 * rng.normal(size=people)[who] + rng.normal(size=len(who))
    return pl.DataFrame(traits, list("abc")).with_columns(pl.Series(name, who), y=y)


def entered(drift, rows=400, seed=0):
    """With a clerk who makes no difference, and a slope that may change with the date."""
    rng = np.random.default_rng(seed)
    a, day = rng.normal(size=rows), rng.integers(365, size=rows)
    clerks = [f"C{number}" for number in rng.integers(12, size=rows)]
    y = a * (1 + drift * (day > 280)) + rng.normal(size=rows) / 2
    return pl.DataFrame({"a": a, "clerk": clerks, "entered": dates(day), "y": y})


def test_by_a_column_equals_tuning_with_it_as_the_groups():
    frame = people()
    study = fw.tune(fw.models.knn(k=3), fw.Dataset(frame, "y"))
    grouped = fw.Dataset(frame, "y", groups=frame["subject#"].to_numpy())
    ours, plain = study.estimate(by="subject#"), fw.tune(fw.models.knn(k=3), grouped).estimate()
    assert (ours.value, ours.low, ours.high) == pytest.approx((plain.value, plain.low, plain.high))
    assert ours.low > 2 * study.estimate().high
    assert (ours.by, ours.raw) == ("subject#", study.best().score)
    assert 'new values of "subject#"' in str(ours)


def test_by_a_date_equals_fitting_the_past_and_scoring_each_later_period():
    frame = entered(0, rows=100).with_columns(entered=pl.Series(dates(range(100))))
    data = fw.Dataset(frame, "y", features=["a", "entered"])
    errors = [
        fw.fit("linear", data.rows(range(start)))
        .evaluate(data.rows(range(start, start + 10)))["mae"]
        .value
        for start in range(50, 100, 10)
    ]
    estimate = fw.tune("linear", data, metric="mae").estimate(by="entered")
    assert estimate.value == pytest.approx(np.mean(errors))


def test_by_takes_the_values_of_a_dropped_column_and_keeps_the_studys_own_groups_whole():
    frame = people()
    train, _ = fw.Dataset(frame, "y", drop="subject#").split()
    study = fw.tune(NEAR, train)
    whole = study.estimate(by=frame["subject#"])
    assert whole == study.estimate(by=frame["subject#"].gather(train.positions))
    assert whole.low > study.estimate().high
    assert study.estimate(by="subject#").low > study.estimate().high
    assert study.dependence[0].column == "subject#"

    grouped = fw.tune(NEAR, fw.Dataset(frame, "y", groups="subject#"))
    assert grouped.estimate(by="subject#").value == grouped.estimate().value
    assert grouped.estimate(by=np.arange(len(frame))).low > study.estimate().high


def test_by_refuses_what_cannot_divide_the_rows():
    study = fw.tune(NEAR, fw.Dataset(people(), "y"))
    with refusal("nobody"):
        study.estimate(by="nobody")
    with refusal("by= has 3 values and the study has 600 rows"):
        study.estimate(by=[1, 2, 3])
    with refusal('Cannot estimate for new values of "by"'):
        study.estimate(by=np.ones(600))
    with refusal('"y" is the target'):
        study.estimate(by="y")
    with refusal("Nearly every group begins early"):
        fw.tune("linear", fw.Dataset(entered(0), "y", time="entered")).estimate(by="clerk")
    with refusal("takes no nesting"):
        study.estimate(by="subject#", nested=True)


@pytest.mark.parametrize(
    "frame",
    [people(), people(300, 2, "patient_id"), people(6, 100, "Site")],
    ids=["people", "pairs", "sites"],
)
def test_recognised_subjects_are_reported_unasked(frame, tmp_path):
    study = fw.tune(NEAR, fw.Dataset(frame, "y"))
    [found] = study.dependence
    assert (found.column, found.role) == (frame.columns[3], "groups")
    assert found.new > 2 * found.seen
    assert f'groups="{found.column}"' in study.findings[0]
    assert found.figures in words(study).partition("Expect on new rows")[2]
    study.save(tmp_path / "a.fw")
    opened = fw.load(tmp_path / "a.fw")
    assert (opened.dependence, words(opened)) == (study.dependence, words(study))
    again = opened.estimate(by=found.column, data=fw.Dataset(frame, "y"))
    assert again == study.estimate(by=found.column)


def test_a_change_over_time_is_reported_and_an_idle_clerk_is_not():
    study = fw.tune("linear", fw.Dataset(entered(drift=3), "y"))
    assert [(one.column, one.role) for one in study.dependence] == [("entered", "time")]
    assert not any(
        fw.tune("linear", fw.Dataset(entered(0, seed=s), "y")).dependence for s in range(8)
    )


def test_a_rare_class_raises_no_false_alarm():
    frame = entered(0).with_columns(y=pl.int_range(400) < 8)
    assert not fw.tune("logistic", fw.Dataset(frame, "y")).dependence


def test_the_check_keeps_to_a_fifth_of_the_cost_and_fits_nothing_without_cause(monkeypatch):
    costs, rerun = [], dependence.rerun

    def counted(results, recipe, workers, resamples, **options):
        costs.extend(recipe.cost(len(s.fitted), len(results.sample.x.columns)) for s in resamples)
        return rerun(results, recipe, workers, resamples, **options)

    monkeypatch.setattr(dependence, "rerun", counted)
    frame = people()
    by_person = fw.tune(NEAR, fw.Dataset(frame, "y", groups="subject#")).splits
    fw.tune(NEAR, fw.Dataset(frame, "y"), folds=by_person)
    fw.tune(NEAR, fw.Dataset(frame, "y"), check_independence=False)
    fw.tune(NEAR, fw.Dataset(frame.rename({"subject#": "cost per patient"}), "y"))
    assert not costs
    study = fw.tune("linear", fw.Dataset(entered(0), "y"), folds=5)
    assert 0 < sum(costs) <= 0.2 * 5 * study.best().recipe.cost(320, 3)


def test_the_command(tmp_path, capsys):
    people().write_csv(tmp_path / "a.csv")

    def run(*options):
        command = ["tune", str(tmp_path / "a.csv"), "--target", "y", "--grid", "knn.k=3", "--json"]
        assert not main([*command, *options])
        return json.loads(capsys.readouterr().out)

    found = run("--learning-curve")
    assert found["dependence"][0]["column"] == "subject#"
    assert found["learning_curve"]["helps"]
    assert not found["agreement"]["disagrees"]
    by = run("--by", "subject#", "--drop", "subject#")["estimate"]
    assert (by["by"], by["low"] > found["estimate"]["high"]) == ("subject#", True)
    assert not run("--no-check-independence")["dependence"]
