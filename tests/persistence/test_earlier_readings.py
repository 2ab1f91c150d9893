"""Models and studies from 0.2.0, which read these columns otherwise. The files are never remade."""

import json
from pathlib import Path

import polars as pl
import pytest
from made import refusal

import foldwise as fw

FOLDER = Path(__file__).parent / "format-1-columns"
CASES = json.loads((FOLDER / "expected.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")


def source(form, name):
    path = FOLDER / (f"{name}-commas.csv" if form == "commas" else f"{name}.csv")
    if form == "text":
        return pl.read_csv(path, infer_schema=False).fill_null("")
    if form == "zones":
        frame = pl.read_csv(path, schema_overrides={"long": pl.String}).drop("long")
        return frame.with_columns(pl.col("zoned").str.to_datetime(time_zone="Asia/Tokyo"))
    return path


def training(case):
    data = fw.Dataset(source(case["form"], "train"), case["target"], **case["roles"])
    return data.split()[0] if case["split"] else data


def assert_as_stored(found, case):
    for name, values in case["predictions"].items():
        is_number = found[name].dtype.is_numeric()
        expected = pytest.approx(values, rel=1e-7, abs=1e-9) if is_number else values
        assert found[name].to_list() == expected


def importances(subject, data):
    return dict(fw.importance(subject, data, repeats=2).table()["feature", "importance"].rows())


@pytest.mark.parametrize("name", CASES)
def test_a_model_predicts_as_it_did(name, tmp_path):
    case, model = CASES[name], fw.load(FOLDER / f"{name}.fw")
    new = source(case["form"], "new")
    assert_as_stored(model.predict(new), case)
    if isinstance(new, Path):
        assert_as_stored(model.predict(fw.read(new)), case)
    model.save(tmp_path / "again.fw")
    assert_as_stored(fw.load(tmp_path / "again.fw").predict(new), case)


@pytest.mark.parametrize("name", CASES)
def test_a_study_refits_from_its_file(name):
    case, path = CASES[name], FOLDER / f"{name}-study.fw"
    data, new = training(case), source(case["form"], "new")
    assert_as_stored(fw.load(path, data=data).fit().predict(new), case)
    assert_as_stored(fw.load(path).fit(data=data).predict(new), case)
    with refusal("This is not the Dataset"):
        fw.load(path, data=data.rows(range(1, len(data))))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("kind", "suffix"), [("model", ""), ("study", "-study")])
def test_importance_is_as_it_was(name, kind, suffix):
    case = CASES[name]
    found = importances(fw.load(FOLDER / f"{name}{suffix}.fw"), training(case))
    assert found == pytest.approx(case[f"{kind} importance"], rel=1e-6, abs=1e-8)
