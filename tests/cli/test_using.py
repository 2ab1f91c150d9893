"""Intervals, cutoffs and subgroups from the command."""

import io
import json

import polars as pl
import pytest
from made import mixed_frame

import foldwise as fw
from foldwise.cli.main import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, classes, seed in (("train", 2, 0), ("new", 2, 1), ("numbers", 0, 0)):
        mixed_frame(classes, seed=seed).write_csv(f"{name}.csv")

    def run(line, status=0):
        assert main(line.split()) == status, capsys.readouterr().err
        return capsys.readouterr()[bool(status)]

    run("tune train.csv --target y --models lda --folds 4 --cost 50,10 --save model.fw")
    return run


def test_costs_and_cutoffs_are_the_librarys(command):
    model = fw.load("model.fw")
    assert model.cutoff == model.with_cutoff({"cost": 5}).cutoff
    for option, wanted in (("--cutoff 0.9", 0.9), ("--cutoff f1", "f1"), ("--cost 9", {"cost": 9})):
        expected = model.with_cutoff(wanted)
        written = pl.read_csv(io.StringIO(command(f"predict model.fw new.csv {option}")))
        assert written["predicted"].equals(expected.predict("new.csv")["predicted"])
        scores = json.loads(command(f"evaluate model.fw new.csv {option} --json"))
        assert scores["cutoff"] == expected.cutoff
    assert "such as 50,10" in command("tune train.csv --target y --cost dear", 2)
    assert "Give one of them" in command("predict model.fw new.csv --cost 2 --cutoff f1", 2)
    assert "needs two classes" in command("tune numbers.csv --target y --cutoff f1", 2)


def test_intervals_are_the_librarys(command):
    rows = json.loads(command("predict model.fw new.csv --interval 0.95 --json"))
    expected = fw.load("model.fw").predict("new.csv", interval=0.95)
    assert [row["possible"] for row in rows] == expected["possible"].to_list()
    command("tune numbers.csv --target y --models linear --save numbers.fw --refit-all")
    assert command("predict numbers.fw numbers.csv --interval 0.9").startswith("predicted,low,high")
    assert "highest level on offer" in command("predict numbers.fw new.csv --interval 0.999", 2)


def test_subgroups_of_a_model_and_of_a_table_of_predictions_agree(command):
    assert "(blank)" in command("evaluate model.fw new.csv --by shade --report report.html")
    own = json.loads(command("evaluate model.fw new.csv --by shade --json"))["subgroups"]
    command("predict model.fw new.csv --keep y,shade --output scored.csv")
    line = "evaluate scored.csv --truth y --predicted predicted --by shade --json"
    plain = json.loads(command(line))["subgroups"]
    assert sum(row["rows"] for row in own) == 160
    assert [{name: row[name] for name in plain[0]} for row in own] == plain
    assert "--by takes one saved model" in command("evaluate model.fw model.fw new.csv --by y", 2)
