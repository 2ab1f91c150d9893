import numpy as np
import pytest
from references import Case, as_caret_codes, cases
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import foldwise as fw


def values(ranking, names):
    return [ranking[name] for name in names]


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
