import numpy as np
import polars as pl
import pytest
from references import METRICS, Case, cases, indicators

import foldwise as fw


def test_the_cookbooks_four_correlated_columns():
    case = Case("cookbook", "find_correlation")
    assert fw.correlated(case.data(), 0.75) == case.expected["exact"]


def by_the_documented_rule(matrix, cutoff):
    size = np.abs(matrix) - np.eye(len(matrix))
    order, left, dropped = np.argsort(-size.sum(1), kind="stable"), np.ones(len(size), bool), []
    for place, a in enumerate(order):
        for b in order[place + 1 :]:
            if left[a] and left[b] and size[a, b] > cutoff:
                dropped.append(a if size[a, left].mean() > size[b, left].mean() else b)
                left[dropped[-1]] = False
    return dropped


def test_correlation_lists_follow_carets_documented_rule():
    """caret's code departs from its rule in five of these eight lists."""
    same = 0
    for key in cases("features", "correlation"):
        case = Case("features", key)
        data = case.data()
        matrix = np.corrcoef(data.frame()[data.features].to_numpy().T)
        for entry in case.expected["drop"]:
            found = fw.correlated(data, entry["cutoff"])
            assert found == [
                data.features[j] for j in by_the_documented_rule(matrix, entry["cutoff"])
            ]
            same += found == entry["exact"]
    assert same == 3


@pytest.mark.parametrize("key", ["nzv_ames", "nzv_credit_missing"])
def test_near_constant_columns(key):
    case = Case("features", key)
    # In a table that has text, caret counts numbers as printed: here, to five decimals.
    data = case.data(
        frame=case.frame().with_columns(
            pl.selectors.float().map_elements(lambda v: float(f"{v:.5f}"), pl.Float64)
        )
    )
    table = fw.near_constant(data, case.inputs["freqCut"], case.inputs["uniqueCut"]).table()
    assert table["feature"].to_list() == case.expected["variable"]
    names = {
        "ratio": "freqRatio",
        "percent_unique": "percentUnique",
        "constant": "zeroVar",
        "near_constant": "nzv",
    }
    for ours, theirs in names.items():
        case.check(table[ours].to_list(), case.expected[theirs])


@pytest.mark.parametrize("key", cases("features", "combos"))
def test_linear_dependencies(key):
    case = Case("features", key)
    frame, names = case.frame(), case.inputs["columns"]
    frame = indicators(frame, case.spec()["target"], keep_first_of=frame.columns)
    frame = frame.with_columns(pl.lit(1).alias("(Intercept)"))[names]
    found = fw.dependent(frame)
    assert found == [names[j] for j in case.expected["remove"]]
    assert [[name, *parts] for name, parts in found.table().rows()] == [
        [names[j] for j in combination] for combination in case.expected["combinations"]
    ]
    model = fw.fit("linear", fw.Dataset(frame, np.arange(len(frame)) / 3), steps="drop_dependent")
    assert model.table().height - 1 == case.expected["rank"]


def eliminated(case, data, model, **options):
    metrics = [METRICS[name] for name in case.expected["by_size"] if name in METRICS]
    return fw.rfe(model, data, folds=fw.folds.given(case.fold_numbers), metric=metrics, **options)


@pytest.mark.parametrize("key", cases("features", "rfe"))
def test_elimination(key):
    case = Case("features", key)
    model, rank = ("lda", "filter") if "lda" in key else ("linear", "coefficient")
    options = {"sizes": case.inputs["sizes"], "rank": rank, "rerank": case.inputs["rerank"]}
    result, expected = eliminated(case, case.data(), model, **options), case.expected
    table, scores = result.table(), result.study.scores()
    assert table["size"].to_list() == expected["by_size"]["Variables"]
    for name in METRICS.keys() & expected["by_size"].keys():
        case.check(table[METRICS[name]].to_list(), expected["by_size"][name])
        case.check(table[f"{METRICS[name]}_sd"].to_list(), expected["by_size"][f"{name}SD"])
        case.check(scores[METRICS[name]].to_list(), expected["per_fold"][name])
    assert result.features == expected["variables"]
    assert table.filter("chosen")["size"].item() == expected["best_size"]
    whole = result.study.results.cells(result.study.results.candidates[-1])
    names = np.array(case.data().features)
    assert [names[whole[i].found[0]].tolist() for i in sorted(whole)] == expected[
        "ranking_per_fold"
    ]


def test_the_cookbooks_elimination():
    case = Case("cookbook", "rfe_lda")
    frame = case.frame().rename({"international_plan": "intl_", "voice_mail_plan": "voice_"})
    data = fw.Dataset(indicators(frame, "churn", ["intl_", "voice_"]), "churn")
    result = eliminated(case, data, "lda", sizes=range(1, 19), rank="filter")
    case.check(result.table()["accuracy"].to_list(), case.expected["by_size"]["Accuracy"])
    assert len(result.features) == case.expected["best_size"]
    # Minutes and charge tie for the last place.
    assert {*result.features[:11]} == {*case.expected["variables"][:11]}
    assert result.features[11] in ("total_intl_charge", "total_intl_minutes")


@pytest.mark.parametrize("search", ["exhaustive", "forward", "backward"])
@pytest.mark.parametrize("key", cases("features", "subsets"))
def test_subsets(key, search):
    case = Case("features", key)
    result = fw.subsets("linear", case.data(), search=search, criterion="bic")
    expected = case.expected[search]
    assert result.table()["features"].to_list() == expected["subsets"]
    case.check(result.table()["bic"].to_list(), expected["bic"])
    assert result.features == expected["subsets"][np.argmin(expected["bic"])]
