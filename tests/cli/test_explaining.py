"""`explain`, `effects`, `drift` and `predict --reasons` give what the library gives."""

import json

import polars as pl
import pytest
from made import mixed_frame

import foldwise as fw
from foldwise.cli.main import main


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = mixed_frame(2).rename({"income [€], net": "=income"})
    frame.with_columns(pl.col("count") + 3).write_csv("new.csv")
    model = fw.tune("logistic", fw.Dataset(frame, "y"), folds=3, workers=1).fit()
    model.save("model.fw")
    return model


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        assert main(line.split()) == status
        printed = capsys.readouterr()
        text = printed.err if status else printed.out
        return json.loads(text) if "--json" in line else text

    return run


def test_explain(model, run):
    found = model.explain("new.csv", background="new.csv")
    got = run("explain model.fw new.csv --row 3 --background new.csv --json")
    expected = found.table().filter(row=2)["contribution"].to_list()
    assert [one["contribution"] for one in got["contributions"]] == pytest.approx(expected)
    assert got["contributions"][0]["row"] == 3 and got["base"] == [pytest.approx(found.base)]
    assert "reason 1" in run("explain model.fw new.csv")
    assert "from 1 to 160" in run("explain model.fw new.csv --row 161", status=2)


def test_reasons_beside_predictions_stay_text_in_a_spreadsheet(model, run):
    written = pl.read_csv(run("predict model.fw new.csv --reasons 3").encode())
    assert written.columns[-2:] == ["reason_3", "contribution_3"]
    assert written["reason_1"].str.starts_with("'=income = ").any()
    assert written["p_yes"].to_list() == pytest.approx(model.predict("new.csv")["p_yes"].to_list())
    assert "reasons must be" in run("predict model.fw new.csv --reasons=-1", status=2)


def test_effects(model, run):
    got = run("effects model.fw new.csv --columns count,shade --json")
    assert got["sentences"] == fw.effects(model, "new.csv", columns=["count", "shade"]).sentences
    assert got["odds_ratios"][0]["term"] == "=income"
    assert "Odds ratios" in run("effects model.fw new.csv")


def test_drift(model, run):
    got = run("drift model.fw new.csv --json")
    assert got["drifted"] and got["features"] == model.drift("new.csv").table().to_dicts()
    assert '- "count": ' in run("drift model.fw new.csv")


def test_all_three_go_in_a_report(model, tmp_path):
    results = model.explain("new.csv"), fw.effects(model, "new.csv"), model.drift("new.csv")
    fw.report("page.html", *results)
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count("<img") == 7
