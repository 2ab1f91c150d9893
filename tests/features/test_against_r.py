import numpy as np
import polars as pl
import pytest
from references import METRICS, Case, cases, indicators
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import foldwise as fw


def values(ranking, names):
    return [ranking[name] for name in names]


def as_caret_codes(case):
    spec = case.spec()
    positive = (spec["levels"] or {}).get(spec["target"], [None])[0]
    return fw.Dataset(indicators(case.frame(), spec["target"]), spec["target"], positive=positive)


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


@pytest.mark.parametrize(
    ("key", "columns"),
    [
        ("filter_binary", {"importance": "M"}),
        ("filter_regression", {"importance": "Overall"}),
        ("filter_multiclass_all_pairs", {f"auc_{k}": k for k in ("bus", "opel", "saab", "van")}),
        ("filter_binary_factors", {"importance": "bad"}),
    ],
)
def test_filters(key, columns):
    case = Case("features", key)
    rows = {
        row["feature"]: row
        for row in fw.importance(case.data(), method="filter").table().to_dicts()
    }
    # caret scores Job on its levels' codes, whose order means nothing.
    kept = [(i, name) for i, name in enumerate(case.expected["variable"]) if name != "Job"]
    for ours, theirs in columns.items():
        case.check(
            [rows[name][ours] for _, name in kept], [case.expected[theirs][i] for i, _ in kept]
        )


@pytest.mark.parametrize(("key", "model"), [("varimp_lm", "linear"), ("varimp_glm", "logistic")])
def test_t_statistics(key, model):
    case = Case("features", key)
    fitted = fw.fit(model, as_caret_codes(case))
    for kind in ("raw", "scaled"):
        ranking = fw.importance(fitted, method="model", scale=kind == "scaled")
        case.check(values(ranking, case.expected["variable"]), case.expected[kind])


def test_the_cookbooks_two_importance_tables():
    case = Case("cookbook", "rpart_caret_varimp")
    model = fw.fit(fw.models.tree(cp=case.inputs["cp"]), as_caret_codes(case))
    expected = case.expected["importance"]
    case.check(
        values(fw.importance(model, method="model", measure="improvements"), expected),
        [*expected.values()],
    )
    case = Case("cookbook", "rpart_variable_importance")
    ranking = fw.importance(fw.fit("tree", case.data()), method="model")
    expected = case.expected["variable_importance"]
    case.check(values(ranking, expected), [*expected.values()])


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
    whole = result.study.trials.cells(result.study.trials.candidates[-1])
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


@pytest.mark.parametrize("key", [key for key in cases("sensitivity") if key != "cookbook_svm"])
def test_sensitivity(key):
    case = Case("sensitivity", key)
    inputs, data, names = case.inputs, case.data(), case.expected["variable"]
    pairwise = make_pipeline(
        StandardScaler(), PolynomialFeatures(interaction_only=True), LinearRegression()
    )
    models = {
        "logistic regression": "logistic",
        "LDA": "lda",
        "least squares, main effects": "linear",
    }
    model = fw.fit(models.get(inputs["model"], pairwise), data)
    options = {
        "design": {"1D-SA": "single", "DSA": "data", "GSA": "global"}[inputs["method"]],
        "levels": inputs["RealL"],
        "spacing": "even" if inputs["sampling"] == "regular" else "quantile",
        "centre": inputs["baseline"],
    }
    for measure, expected in case.expected["measures"].items():
        if measure == "gradient" and data.classes:
            continue  # rminer gives its range again.
        ranking = fw.importance(
            model, data, "sensitivity", measure=measure.replace("AAD", "deviation"), **options
        )
        case.check(values(ranking, names), expected["value"])
        shares = dict(ranking.table()["feature", "share"].rows())
        case.check([shares[name] for name in names], expected["importance"])
    for name, curve in case.expected.get("responses", {}).items():
        found = ranking.responses(name).drop("value")
        case.check(
            (found["predicted"] if np.ndim(curve["y"]) == 1 else found).to_numpy(), curve["y"]
        )


def test_the_cookbooks_most_sensitive_column():
    case = Case("sensitivity", "cookbook_svm")
    model = fw.fit(fw.models.svm(gamma=0.045), case.data())
    table = fw.importance(model, case.data(), "sensitivity", measure="variance").table()
    assert table["feature"][0] == case.expected["most_important"]
