import errno
import gzip
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from made import mixed, mixed_frame, raw_frame, refusal

import foldwise as fw
from foldwise.cli.main import app, main
from foldwise.data import reading
from foldwise.io import decoding, delimited


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, classes, seed in (("train", 2, 0), ("new", 2, 1), ("numbers", 0, 0)):
        frame = mixed_frame(classes, seed=seed)
        frame.with_columns(
            id=pl.Series([f"{i:04}x" for i in range(160)]), fold=np.arange(160) % 4
        ).write_csv(f"{name}.csv")
    fw.fit("logistic", mixed(2)).save("model.fw")


@pytest.fixture
def command(capsys):
    def run(line, status=0):
        assert main(line.split()) == status, capsys.readouterr().err
        printed = capsys.readouterr()
        return (
            printed.err if status else json.loads(printed.out) if "--json" in line else printed.out
        )

    return run


def test_tune_saves_and_reports_what_the_library_would(command, tmp_path):
    got = command(
        "tune train.csv --target y --drop fold --models lda,knn --folds 3 --cutoff youden "
        "--calibrate sigmoid --require 0.6 --margin 0.2 --level 0.9 --save m.fw "
        "--save-study s.fw --store run.db --timeout 60 --report r.html --json"
    )
    train, _ = fw.Dataset("train.csv", "y", drop="fold").split()
    study = fw.tune(["lda", "knn"], train, folds=3)
    assert (
        fw.load("m.fw")
        .predict("new.csv")
        .equals(study.fit(cutoff="youden", calibrate="sigmoid").predict("new.csv"))
    )
    assert str(fw.load("s.fw")) == str(study)
    assert (got["estimate"]["low"], got["estimate"]["verdict"]) == (
        study.estimate(level=0.9).low,
        "met",
    )
    assert got["comparison"][0]["equivalent"] is True
    assert "The required 0.6 is met." in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "folds"),
    [
        ("--scheme 632+ --folds 4", fw.folds.bootstrap(4, "632+")),
        ("--scheme bootstrap", fw.folds.bootstrap()),
        ("--scheme monte_carlo --folds 3 --held-out 0.4", fw.folds.monte_carlo(3, 0.4)),
        ("--scheme validation", fw.folds.validation()),
        ("--scheme leave_one_out", fw.folds.leave_one_out()),
        ("--in-order --folds 4", fw.folds.vfold(4, shuffle=False)),
        ("--fold-column fold", fw.folds.given(np.arange(160) % 4)),
    ],
)
def test_every_scheme(command, options, folds):
    got = command(
        f"tune numbers.csv --target y --drop fold --models linear --test 0 --json {options}"
    )
    assert got["best"]["score"] == pytest.approx(
        fw.tune("linear", mixed(0), folds=folds).best().score
    )


def test_predict_gives_a_row_for_each_row_with_the_chosen_columns(command):
    expected = fw.load("model.fw").predict("new.csv")
    printed = pl.read_csv(io.StringIO(command("predict model.fw new.csv --keep ID,count")))
    assert (printed.columns[:2], printed[:, 2:].equals(expected), printed["id"][7]) == (
        ["id", "count"],
        True,
        "0007x",
    )
    assert pl.DataFrame(command("predict model.fw new.csv --json")).equals(expected)
    for name in ("out.csv", "out.TSV", "out.parquet"):
        assert command(f"predict model.fw new.csv -o {name} --keep *") == ""
        assert fw.read(name)[:, -3:].equals(expected)


def with_decimal_commas(frame):
    amounts = pl.col(pl.Float64).cast(pl.String).str.replace(".", ",", literal=True)
    return frame.with_columns(amounts).write_csv(separator=";")


@pytest.mark.parametrize("form", ["plain", "european", "gzip", "parquet", "utf-16"])
def test_pieces_give_what_the_whole_file_gives(form, tmp_path, monkeypatch):
    frame = mixed_frame(2, 700, seed=3).with_columns(note=pl.lit('two\nlines, "quoted"'))
    frame[5, "shade"], frame[600, "shade"] = "mauve", "mauve"
    text = with_decimal_commas(frame) if form == "european" else frame.write_csv()
    encoding = {"european": "cp1252", "utf-16": "utf-16"}.get(form, "utf-8")
    data = ("Exported rows\n\n" + text).encode(encoding)
    (tmp_path / "in").write_bytes(gzip.compress(data) if form == "gzip" else data)
    if form == "parquet":
        frame.write_parquet("in")
    monkeypatch.setattr(decoding, "PIECE_BYTES", 3000)
    monkeypatch.setattr(delimited, "START_BYTES", 3000)
    monkeypatch.setattr(reading, "PIECE_ROWS", 90)
    with pytest.warns(fw.FoldwiseWarning, match="unseen in training in 2 rows"):
        expected = fw.load("model.fw").predict(frame)
    with pytest.warns(fw.FoldwiseWarning, match="unseen in training in 2 rows"):
        fw.load("model.fw").predict_file("in", "out.parquet", keep="note", encoding=encoding)
    found = pl.read_parquet("out.parquet")
    assert found["note"].equals(frame["note"])
    assert found["p_yes"].to_list() == pytest.approx(expected["p_yes"].to_list(), abs=1e-12)


def test_a_fault_in_a_later_piece_is_named_by_its_place_in_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "PIECE_BYTES", 2000)
    monkeypatch.setattr(delimited, "START_BYTES", 2000)
    lines = (tmp_path / "new.csv").read_text(encoding="utf-8").splitlines()
    model = fw.load("model.fw")
    for line, message in (
        ("lots," + lines[140].partition(",")[2], 'row 140 is "lots"'),
        ("1,2", "Line 141 has 2 fields, and the header on line 1 "),
    ):
        (tmp_path / "bad.csv").write_text(
            "\n".join([*lines[:140], line, *lines[141:]]), encoding="utf-8"
        )
        with refusal(message):
            model.predict_file("bad.csv", "out.csv")
        assert not (tmp_path / "out.csv").exists()
        model.predict_file("bad.csv", "skipped.csv", skip_lines=[141])
        assert fw.read("skipped.csv").height == 159


def test_text_stays_text_in_a_spreadsheet_and_on_a_terminal(command):
    labels = np.array(["=1+1", "[red]b\x1b[2J"])[np.arange(40) % 2]
    pl.DataFrame(
        {"@x": np.arange(40) % 2 * -1.5 + np.arange(40) / 99, "n": "-5", "y": labels}
    ).write_parquet("odd.pq")
    printed = command("tune odd.pq --target y --drop n --models lda --save odd.fw")
    assert ("[red]b" in printed, "\x1b" in printed) == (True, False)
    out = pl.read_csv(io.StringIO(command("predict odd.fw odd.pq --keep @x,n")))
    assert (out.columns[:4], out.row(0)[1:3]) == (
        ["'@x", "n", "predicted", "p_=1+1"],
        (-5, "'=1+1"),
    )
    assert command("predict odd.fw odd.pq --json")[0]["predicted"] == "=1+1"


def test_evaluate_takes_a_model_several_or_another_tools_predictions(command):
    model = fw.load("model.fw")
    expected = model.evaluate("new.csv")
    assert (
        command("evaluate model.fw new.csv --json")["metrics"]["auc"]["low"] == expected["auc"].low
    )
    fw.fit("tree", mixed(2)).save("other.fw")
    assert (
        len(command("evaluate model.fw other.fw new.csv --json --report two.html")["comparison"])
        == 1
    )
    command("predict model.fw new.csv --keep y -o scored.csv")
    line = "evaluate scored.csv --truth y --predicted predicted --score p_yes --report r.html"
    got = command(f"{line} --json")["metrics"]
    assert [got[name]["value"] for name in ("auc", "kappa")] == [
        expected[name].value for name in ("auc", "kappa")
    ]
    assert "kappa" in command(line)


def test_importance_of_a_table_and_of_a_saved_model(command):
    got = command("importance train.csv --target y --drop fold --model lda --folds 3 --json")
    assert got["importance"] == fw.importance(fw.tune("lda", mixed(2), folds=3)).table().to_dicts()
    got = command("importance model.fw new.csv --method sensitivity --scale --report r.html --json")
    assert got["importance"][0]["importance"] == pytest.approx(100)
    assert "t statistic" in command("importance model.fw --method model")
    assert "its own AUC" in command("importance model.fw new.csv --method filter")


def test_select(command):
    got = command(
        "select numbers.csv --target y --drop fold --model linear --sizes 1:3 --save few.fw "
        "--report r.html --json"
    )
    assert got["features"] == fw.rfe("linear", mixed(0), sizes=[1, 2, 3]).features
    assert sorted(fw.load("few.fw").features) == sorted(got["features"])
    assert "by bic" in command("select numbers.csv --target y --method exhaustive --criterion bic")
    assert len(command("select numbers.csv --method forward --sizes 2 --json")["features"]) == 2
    assert (
        len(
            command("select numbers.csv --method correlated --cutoff 0.8 --report r.html --json")[
                "drop"
            ]
        )
        == 1
    )
    assert "No column is" in command("select numbers.csv --method near-constant")


def test_check_says_how_the_file_was_read_and_what_is_wrong(command, tmp_path):
    frame = mixed_frame(2).with_columns(
        copy=pl.col("y"), id=pl.Series([f"c{i}" for i in range(160)])
    )
    (tmp_path / "t.csv").write_text("Export\n" + with_decimal_commas(frame), encoding="utf-16")
    got = command("check t.csv --target y --json")
    assert [got["file"][key] for key in ("header_line", "separator", "decimal")] == [2, ";", ","]
    assert [(column["role"], column["type"]) for column in got["columns"][2:]] == [
        ("predictor", "number"),
        ("predictor", "category"),
        ("predictor", "category"),
        ("target", "text"),
        ("predictor", "category"),
        ("left out", "text"),
    ]
    assert '"copy" gives the target away' in got["findings"][0]
    assert "with semicolons between fields" in command("check t.csv")


def test_check_lists_every_problem_and_says_how_the_rest_is_used(capsys, tmp_path):
    frame = raw_frame(2).with_columns(
        day=pl.lit("01/02/2024"), size=pl.Series([1.0, np.inf] * 80), weight=pl.lit(-1)
    )
    frame.write_csv(path := tmp_path / "t.csv")
    assert main(["check", str(path), "--target", "y", "--weights", "weight", "--json"]) == 2
    printed = capsys.readouterr()
    got = json.loads(printed.out)
    for name, problem in zip(("day", "size", "weight"), got["problems"], strict=True):
        assert f'"{name}"' in problem
    uses = {column["column"]: column["use"] for column in got["columns"]}
    assert "hour, weekday" in uses["when"] and "words" in uses["comment"]
    assert "spelling" in uses["code"] and "3 problems" in printed.err


def test_text_and_a_gap_can_be_asked_for(command, tmp_path):
    raw_frame(0).drop_nulls("when").write_csv(tmp_path / "t.csv")
    options = "--time when --text code --steps text,calendar --folds 3 --gap 2w --save t.fw"
    assert "gap of 14 days" in " ".join(
        command(f"tune t.csv --target y --models linear {options}").split()
    )
    spellings = {c.name: c.spelling for c in fw.load(tmp_path / "t.fw").schema.features}
    assert spellings["code"] == spellings["comment"] == "text"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict model.fw new.csv -o new.csv", "also an input"),
        ("predict model.fw new.csv -o ./link.csv", "also an input"),
        ("predict model.fw new.csv -o model.fw", "also an input"),
        ("tune train.csv --target y --report train.csv", "also an input"),
        ("tune train.csv --target y --save a --report a", "another output"),
        ("tune train.csv --target y --save nowhere/a.fw", "folder is missing"),
        ("tune train.csv --target y --scheme validation --repeats 2", "--repeats does not go with"),
        ("predict new.csv model.fw", "not a file that foldwise saved"),
        ("predict model.fw new.csv -o out.xlsx", "Use .csv"),
        ("predict model.fw new.csv --keep nope", 'no column "nope"'),
        ("evaluate new.csv", "--truth"),
        ("importance model.fw", "needs rows"),
        ("select new.csv", "--target"),
    ],
)
def test_refusals_leave_every_file_as_it_was(command, line, message, tmp_path):
    os.link("new.csv", "link.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in command(line, status=2)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", [name for name in app if not name.startswith("-")])
def test_each_command_has_examples_and_json(command, name):
    printed = command(f"{name} --help")
    assert (f"foldwise {name} " in printed.partition("For example:")[2], "--json" in printed) == (
        True,
        True,
    )


def test_pipes_narrow_terminals_and_no_colour(tmp_path):
    environment = os.environ | {"COLUMNS": "44", "NO_COLOR": "1"}
    foldwise = f"{sys.executable} -m foldwise"
    fw.read("new.csv")[np.arange(20_000) % 160].write_csv("long.csv")
    line = (
        f"cat long.csv | {foldwise} predict model.fw - | head -2; "
        f"{foldwise} evaluate model.fw new.csv"
    )
    done = subprocess.run(line, shell=True, capture_output=True, text=True, env=environment)
    lines = done.stdout.splitlines()
    assert (lines[0], done.stderr, "\x1b" in done.stdout) == ("predicted,p_no,p_yes", "", False)
    assert max(map(len, lines[2:])) <= 44


def test_labels_keep_their_spelling(command):
    pl.DataFrame({"x": range(40), "y": ["1.1", "1.10"] * 20}).write_csv("versions.csv")
    got = command("tune versions.csv --target y --models logistic --folds 3 --json")
    assert got["data"]["classes"] == ["1.1", "1.10"]


def test_labelled_rows_are_read_as_the_model_learned(command, tmp_path):
    days = pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 4, 30), eager=True)
    table = pl.DataFrame({"day": days.dt.to_string("%d/%m/%Y"), "y": np.arange(121) + 0.5})
    fw.fit("linear", fw.Dataset(table, "y")).save("days.fw")
    table[31:41].write_csv("early.csv")
    got = command("evaluate days.fw early.csv --json")
    assert got["metrics"]["rmse"]["value"] == pytest.approx(0, abs=1e-6)


def test_the_options_that_settle_a_file(command, tmp_path):
    (tmp_path / "old.csv").write_bytes("Köln,7\nGenève,-1\nKöln,4\n".encode("cp1252"))
    assert "--no-header" in command("check old.csv", status=2)
    got = command("check old.csv --encoding cp1252 --no-header --missing x1=-1 --json")
    assert got["file"]["kind"] == "CP1252 text"
    assert [(c["column"], c["blank"]) for c in got["columns"]] == [("x0", 0), ("x1", 1)]


@pytest.mark.parametrize("failing", ["save", "report"])
def test_a_file_that_fails_late_costs_nothing_else(failing, capsys, monkeypatch, tmp_path):
    replace = Path.replace

    def full_disk(draft, target):
        if target.name == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", full_disk)
    line = "tune train.csv --target y --models logistic --folds 3 --save save --report report"
    assert main([*line.split(), "--json"]) == 2
    printed = capsys.readouterr()
    assert json.loads(printed.out)["best"]["model"] == "logistic"
    assert f'Cannot write "{failing}": No space left' in printed.err
    assert [name for name in ("save", "report") if not (tmp_path / name).exists()] == [failing]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("evaluate model.fw new.csv --weights count", "are for a table of predictions"),
        ("select numbers.csv --method correlated --weights count", "need a --target"),
        ("select numbers.csv --target y --criterion bic", "--criterion is for a search"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(command, line, cause):
    assert cause in command(line, status=2)
