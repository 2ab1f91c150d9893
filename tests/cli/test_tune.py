import json
import os
import subprocess
import sys

import pytest
from references import DATA

import foldwise as fw
from foldwise.cli.main import main

CARS = [str(DATA / "mtcars.csv"), "--target", "mpg"]


def run(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def test_the_command_gives_the_librarys_result(capsys):
    options = (
        "--models forest --grid knn.k=1:5:2 --grid forest.trees=20 --grid kernel=optimal --metric "
        "mae,r2 --folds 4 --repeats 2 --test 0.25 --seed 3 --drop hp,wt --workers 1 --json"
    )
    assert main(["tune", *CARS, *options.split()]) == 0
    got = json.loads(capsys.readouterr().out)
    train, test = fw.Dataset(DATA / "mtcars.csv", "mpg", drop=["hp", "wt"]).split(0.25, seed=3)
    models = [fw.models.forest(trees=20), fw.models.knn(k=[1, 3, 5], kernel="optimal")]
    study = fw.tune(models, train, folds=fw.folds.vfold(4, 2), metric=["mae", "r2"], seed=3)
    assert [row["mae"] for row in got["candidates"]] == study.table()["mae"].to_list()
    assert (got["best"]["params"], got["estimate"]["value"]) == (
        study.best().params,
        study.estimate().value,
    )
    assert got["test"]["metrics"]["mae"]["value"] == study.fit().evaluate(test)["mae"].value


def tuned(capsys, options):
    assert main(["tune", *CARS, "--folds", "3", "--workers", "1", "--json", *options.split()]) == 0
    return json.loads(capsys.readouterr().out)


def models_in(result):
    return {row["model"] for row in result["candidates"]}


def test_the_default_run_blends_its_models_and_tests_once(capsys):
    assert main(["tune", *CARS, "--folds", "3"]) == 0
    printed = capsys.readouterr()
    assert all(name in printed.out for name in ("elastic_net", "ensemble", "(baseline)"))
    assert printed.out.count("Test score of") == 1
    assert "\x1b" not in printed.err  # A progress bar is for a terminal.


def test_the_ensemble_can_be_added_or_left_out(capsys):
    assert "ensemble" not in models_in(tuned(capsys, "--models auto --no-ensemble"))
    assert models_in(tuned(capsys, "--models knn,tree")) == {"knn", "tree"}
    assert "ensemble" in models_in(tuned(capsys, "--models knn,tree --ensemble"))


def test_the_other_commands_take_an_ensemble(capsys, tmp_path):
    saved, cars, quick = str(tmp_path / "m.fw"), CARS[0], ["--model", "auto", "--folds", "2"]
    best = tuned(capsys, f"--save {saved} --refit-all")["best"]
    assert sum(member["weight"] for member in best["members"]) == pytest.approx(1)
    for arguments, expected in [
        (["predict", saved, cars], "predicted"),
        (["evaluate", saved, cars], "training score"),
        (["importance", saved, "--method", "model"], "each member's own measure"),
        (["importance", saved, cars], "shuffled, for ensemble"),
        (["importance", *CARS, *quick], "when it is shuffled"),
        (["select", *CARS, *quick, "--sizes", "2"], "Elimination for boosting"),
    ]:
        assert main(arguments) == 0
        assert expected in " ".join(capsys.readouterr().out.split())


def test_refit_all_saves_a_model_of_every_row_after_the_same_test(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plain = tuned(capsys, "--models knn --save part.fw")
    refitted = tuned(capsys, "--models knn --save all.fw --refit-all")
    assert refitted["test"] == plain["test"]
    assert plain["saved"] == {"file": "part.fw", "rows": 25, "refitted": False}
    assert refitted["saved"] == {"file": "all.fw", "rows": 32, "refitted": True}
    cars = fw.Dataset(DATA / "mtcars.csv", "mpg")
    expected = fw.fit(fw.models.knn(**plain["best"]["params"]), cars)
    assert fw.load("all.fw").predict(cars).equals(expected.predict(cars))
    assert main(["tune", *CARS, "--models", "linear", "--save", "all.fw", "--refit-all"]) == 0
    assert "refitted on all 32 rows" in " ".join(capsys.readouterr().out.split())


def test_seconds_change_no_grid_and_leave_time_for_the_rest(capsys, tmp_path, monkeypatch):
    given, tune = [], fw.tune

    def spy(*arguments, **options):
        given.append(options["seconds"])
        return tune(*arguments, **options)

    monkeypatch.setattr(fw, "tune", spy)
    monkeypatch.chdir(tmp_path)
    for more in "", "--report r.html", "--save m.fw --refit-all", "--nested":
        result = tuned(capsys, f"--grid knn.k=1,5,9 --seconds 1000 {more}")
        assert [row["k"] for row in result["candidates"]] == [1, 5, 9]
    assert given == sorted(given, reverse=True) and given[0] < 1000
    assert "when it is shuffled" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_too_few_seconds_are_said_to_be_so(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr("foldwise.cli.time_limit._SHORTEST_SEARCH", 100)
    report = tmp_path / "r.html"
    assert main(["tune", *CARS, "--models=linear", "--seconds=0.1", f"--report={report}"]) == 0
    said = capsys.readouterr().err
    assert "will take longer" in said and "Left importance out" in said and report.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tune", "nowhere.csv", "--target", "y"], "Check the path"),
        (["tune", CARS[0]], "--target"),
        (["tune", *CARS[:2], "mgp"], 'Did you mean "mpg"'),
        (["tune", *CARS, "--models", "magic"], 'no model "magic"'),
        (["tune", *CARS, "--grid", "knn.k"], "Write it like"),
        (["tune", *CARS, "--grid", "knn.k=x"], "must be a whole number"),
        (["tune", *CARS, "--folds", "many"], "--folds"),
        (["tune", *CARS, "--seconds", "0"], "above 0"),
        (["tune", *CARS, "--refit-all"], "with --save"),
        (["tune", *CARS, "--models", "auto,knn"], "give it alone"),
        (["tune", *CARS, "--test", "20"], "between 0 and 1"),
        (["tune", *CARS, "--grid", "knn.k=99"], "Every candidate failed"),
    ],
)
def test_a_refusal_is_one_message_and_status_2(arguments, message, capsys):
    assert main(arguments) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n"), message in printed.err) == ("", 1, True)


def test_models_lists_everything(capsys):
    assert main(["models", "--json"]) == 0
    assert [len(rows) for rows in json.loads(capsys.readouterr().out).values()] == [16, 20]


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from foldwise.cli.main import main; main(['tune', '--help']); "
        "print(*sys.modules)"
    )
    printed = run("-c", code).stdout
    assert "--target" in printed
    assert not {"numpy", "polars", "numba"} & set(printed.split())


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_standard_input_and_progress_on_a_terminal():
    import pty

    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "foldwise",
        "tune",
        "-",
        "--target",
        "mpg",
        "--models",
        "linear",
        "--json",
    ]
    done = subprocess.run(
        command,
        input=(DATA / "mtcars.csv").read_bytes(),
        stdout=subprocess.PIPE,
        stderr=theirs,
        env={**os.environ, "TERM": "xterm"},
    )
    assert json.loads(done.stdout)["data"]["rows"] == 25
    assert b"time left" in os.read(ours, 1 << 16)


def test_kernels_say_that_they_compile_once_and_need_no_writable_folder(tmp_path):
    code = (
        "import foldwise as fw; print(fw.fit('knn', d := fw.Dataset([[i] for i in range(9)], "
        "range(9))).predict(d).height)"
    )
    cached = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    assert [
        "compiling the neighbour search" in run("-c", code, env=cached).stderr for _ in range(2)
    ] == [True, False]
    unwritable = (
        "import numba.core.caching as c\ndef refuse(self): "
        "raise PermissionError\nc._CacheLocator.ensure_cache_path = refuse\n"
    )
    assert run("-c", unwritable + code).stdout == "9\n"
