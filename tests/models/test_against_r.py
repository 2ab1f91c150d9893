"""The models against caret, kknn, MASS, rpart, e1071 and glmnet, on stored folds."""

import numpy as np
import polars as pl
import pytest
from references import METRICS, Case, cases, in_row_order, indicators

import foldwise as fw
from foldwise.models.trees.cart import walk

BOOKS = ("learners_regression", "learners_classification")


def every(*prefixes):
    found = [(book, key) for book in BOOKS for prefix in prefixes for key in cases(book, prefix)]
    return pytest.mark.parametrize(
        "case", [Case(*pair) for pair in found], ids=[key for _, key in found]
    )


def carets_log_loss(truth, probability):
    """caret clips at 1e-15, where scikit-learn, yardstick and we clip at 2.2e-16."""
    if isinstance(probability, dict):
        right = np.array([probability[label][i] for i, label in enumerate(truth)])
    else:
        right = np.where(np.isin(truth, ["M", "bad"]), probability, 1 - probability)
    return -np.log(np.clip(right, 1e-15, 1 - 1e-15)).mean()


def tuned(case, model, expected, data=None):
    """A study whose scores on each fold have been checked."""
    names = [name for name in expected if name in METRICS]
    clipped = fw.metrics.custom(
        carets_log_loss, needs="probability", better="lower", name="log_loss"
    )
    study = case.tune(model, [clipped if name == "logLoss" else name for name in names], data)
    for name in names:
        case.check(study.scores()[METRICS[name]], expected[name])
    return study


def check_held_out(case, study, expected):
    got = in_row_order(study)
    if got["predicted"].dtype == pl.String:
        assert got["predicted"].to_list() == expected["predicted"]
    else:
        case.check(got["predicted"], expected["predicted"])
    for label, shares in expected.get("probability", expected).items():
        if f"p_{label}" in got.columns:
            case.check(got[f"p_{label}"], shares)


def carets_model(case):
    grid = case.inputs["grid"]
    return {
        "lm": fw.models.linear,
        "glm": fw.models.logistic,
        "lda": fw.models.lda,
        "rlm": lambda: fw.models.robust(psi=["bisquare", "huber"]),
        "knn": lambda: fw.models.knn(k=grid["k"]),
        "rpart": lambda: fw.models.tree(cp=grid["cp"]),
    }[case.inputs["method"]]()


@every("lm_", "glm_", "lda_", "rlm_", "knn_", "rpart_grid")
def test_caret_train(case):
    expected = case.expected
    study = tuned(case, carets_model(case), expected["per_fold"])
    for name in expected["summary"].keys() & METRICS.keys():
        # caret averages the folds in which a score is defined. We leave the mean undefined.
        defined = ~np.isnan(np.array(expected["per_fold"][name], float).reshape(-1, 5)).any(1)
        for ours, theirs in ((METRICS[name], name), (f"{METRICS[name]}_sd", f"{name}SD")):
            case.check(study.table()[ours], np.where(defined, expected["summary"][theirs], np.nan))
    for name, value in study.best().params.items():
        assert value == (
            expected["best"][name].removeprefix("psi.") if name == "psi" else expected["best"][name]
        )
    if "held_out" in expected:
        check_held_out(case, study, expected["held_out"])
    final, model = expected.get("final", {}), study.fit()
    if "coefficients" in final:
        # R models the second of two levels, and we the positive one.
        sign = -1 if study.data.classes else 1
        case.check(sign * model.table()["coefficient"], list(final["coefficients"].values()))
        assert (
            model.table()["term"].str.replace("=", "").to_list()[1:]
            == list(final["coefficients"])[1:]
        )
    if "scale" in final:
        case.check(model.details["scale"], final["scale"])
    if "cptable" in final:
        check_cp_table(case, model, final["cptable"])
        grid = fw.tune("tree", study.data, folds=2, widen=False).table()["cp"].to_numpy()
        assert all(np.isclose(grid, cp, rtol=1e-9).any() for cp in case.inputs["grid"]["cp"][-10:])
    if "prior" in final:
        case.check(model.table("priors")["prior"], list(final["prior"].values()))
        for label in final["prior"]:
            case.check(model.table("means")[label], final["means"][label])
        for axis in ("LD1", "LD2", "LD3"):
            got = model.table()[axis].to_numpy()
            case.check(got * np.sign(got @ final["scaling"][axis]), final["scaling"][axis])


@every("kknn_ames", "kknn_sonar")
def test_kknn(case):
    for kernel, expected in case.expected.items():
        if case.spec()["levels"] and case.spec()["target"] not in case.spec()["levels"]:
            if kernel != "optimal":
                check_kknn_with_its_own_factor_weights(case, kernel, expected)
            continue
        model = fw.models.knn(k=case.inputs["k"], kernel=kernel, power=case.inputs["distance"])
        study = tuned(case, model, expected["per_fold"])
        if "held_out" in expected:
            check_held_out(case, study, expected["held_out"])


def check_kknn_with_its_own_factor_weights(case, kernel, expected):
    """kknn gives a factor all its indicators, one pooled sd, and the weight 1 / levels."""
    frame, folds = case.frame(), np.array(case.fold_numbers)
    y = frame[:, -1].to_numpy()
    blocks = [
        np.column_stack(
            [c == level for level in c.dtype.categories] if c.dtype == pl.Enum else [c]
        ).astype(float)
        for c in frame[:, :-1]
    ]
    for fold, rmse in enumerate(expected["per_fold"]["RMSE"]):
        fit = folds != fold
        x = np.hstack([b / np.sqrt(b[fit].var(0, ddof=1).mean()) / b.shape[1] for b in blocks])
        model = fw.fit(
            fw.models.knn(k=5, kernel=kernel, power=1, scale=False), fw.Dataset(x[fit], y[fit])
        )
        case.check(model.evaluate(fw.Dataset(x[~fit], y[~fit]))["rmse"].value, rmse)


def check_cp_table(case, model, expected):
    got = model.table("cp_table")
    for ours, theirs in (("cp", "CP"), ("splits", "nsplit"), ("relative_error", "rel error")):
        case.check(got[ours], expected[theirs])


def check_tree(case):
    model, expected = fw.fit(fw.models.tree(cp=case.inputs["cp"]), case.data()), case.expected
    check_cp_table(case, model, expected["cptable"])
    state, nodes = model.pipeline.state, expected["nodes"]
    labels, ours = model.schema.target.labels, []
    for node, _, _ in walk(state):
        column = (
            model.features[state["nodes"]["column"][node]]
            if state["complexity"][node]
            else "<leaf>"
        )
        value = (
            labels[state["value"][node].argmax()] if labels else f"{state['value'][node, 0]:.9g}"
        )
        ours.append((int(state["rows"][node]), column, value, f"{state['risk'][node]:.8g}"))
    values = nodes["value"] if labels else [f"{value:.9g}" for value in nodes["value"]]
    assert sorted(ours) == sorted(
        zip(nodes["n"], nodes["var"], values, (f"{d:.8g}" for d in nodes["dev"]), strict=True)
    )


@every("rpart_concrete", "rpart_ames", "rpart_churn", "rpart_credit", "rpart_vehicle")
def test_rpart(case):
    check_tree(case)


@every("naive_bayes")
def test_naive_bayes(case):
    study = tuned(
        case, fw.models.naive_bayes(laplace=case.inputs["laplace"]), case.expected["per_fold"]
    )
    check_held_out(case, study, case.expected["held_out"])
    model, final = study.fit(), case.expected["final"]
    case.check(
        model.table("priors")["prior"] * len(study.data), list(final["class_counts"].values())
    )
    for name, expected in final["tables"].items():
        if name in case.spec()["levels"]:
            got = model.table("level_shares").filter(pl.col("term").str.starts_with(f"{name}="))
        else:
            got = pl.concat(
                model.table(part).filter(term=name) for part in ("means", "standard_deviations")
            )
        case.check(got.drop("term").to_numpy().T, expected)


def e1071_data(case, role="dataset"):
    """e1071 keeps every level of the first factor only, and scales no indicator."""
    spec = case.spec(role)
    frame = indicators(
        case.frame(role), spec["target"], [n for n in spec["features"] if n in spec["levels"]][:1]
    )
    levels = pl.Enum(["false", "true"])
    return case.data(role, frame.with_columns(pl.col(pl.Boolean).cast(pl.String).cast(levels)))


@every("svm_")
def test_svm(case):
    data, expected = e1071_data(case), case.expected
    study = case.tune(
        fw.models.svm(), [name for name in expected["per_fold"] if name in METRICS], data
    )
    case.check(study.fit().details["gamma"], expected["final"]["gamma"])
    got, held_out = in_row_order(study)["predicted"].to_numpy(), expected["held_out"]
    if not data.classes:
        case.check(got, held_out["predicted"])
        case.check(study.scores()["rmse"], expected["per_fold"]["RMSE"])
        return
    clear = np.abs(held_out.get("decision", np.ones(len(got)))) > case.tolerance["abs"]
    assert (got == np.array(held_out["predicted"]))[clear].all()
    case.check(study.scores()["accuracy"], expected["per_fold"]["Accuracy"])
    if "decision" in held_out:
        results = study.results
        case.check(
            results.predictions(results.candidates).score[0],
            np.array(held_out["decision"])[results.resamples.scored_rows],
        )


@every("glmnet")
def test_glmnet(case):
    data, penalties = case.data(positive=1), case.inputs["lambda"]
    for expected in case.expected["fits"]:
        names = [name for name in expected["per_fold"] if name in METRICS]
        study = case.tune(
            fw.models.elastic_net(penalty=penalties, mixture=expected["alpha"]), names, data
        )
        for name in names:
            case.check(
                study.scores().sort("split", "candidate")[METRICS[name]], expected["per_fold"][name]
            )
        for candidate, coefficients in enumerate(expected["coefficients"]):
            case.check(study.fit(candidate).table()["coefficient"], coefficients)


def test_cookbook_ten_svm_accuracies():
    case = Case("cookbook", "contiguous_cv_svm")
    study = fw.tune(
        fw.models.svm(),
        e1071_data(case),
        folds=fw.folds.vfold(10, shuffle=False),
        metric="accuracy",
    )
    case.check(study.scores()["accuracy"], case.expected["accuracy"])
    assert round(study.best().score, 7) == 0.9213852


def test_cookbook_naive_bayes():
    case = Case("cookbook", "contiguous_cv_naive_bayes")
    case.check(
        case.tune(fw.models.naive_bayes(), ["accuracy"]).scores()["accuracy"],
        case.expected["accuracy"],
    )


def test_cookbook_tuned_svm():
    case, model = Case("cookbook", "tune_svm_table"), fw.models.svm(gamma=0.01, cost=100)
    data = e1071_data(case)
    assert fw.fit(model, data).evaluate(data).confusion.counts.tolist() == [[234, 108], [13, 1960]]
    case = Case("cookbook", "tune_svm_error")
    row = case.tune(model, ["error"], data).table().row(0, named=True)
    case.check(
        [row["error"], row["error_sd"]], [case.expected["error"], case.expected["dispersion"]]
    )


def test_cookbook_cp_grid():
    case = Case("cookbook", "rpart_cp_grid")
    case.check(
        fw.tune("tree", case.data(), folds=2, widen=False).table()["cp"][-3:], case.expected["cp"]
    )
    case = Case("cookbook", "rpart_repeated_cv")
    study = case.tune(fw.models.tree(cp=case.expected["cp"]), ["Accuracy", "Kappa"])
    for name in ("Accuracy", "Kappa"):
        case.check(study.table()[METRICS[name]], case.expected[name])
        case.check(study.table()[f"{METRICS[name]}_sd"], case.expected[f"{name}SD"])
    assert study.best().params["cp"] == case.expected["cp"][0]
    check_tree(Case("cookbook", "rpart_variable_importance"))


def test_cookbook_lda():
    case = Case("cookbook", "lda_12_variables")

    def encoded(role):
        plans = {"intl": "international_plan", "voice": "voice_mail_plan"}
        flags = {
            f"{short}_{level}": pl.col(name) == level
            for short, name in plans.items()
            for level in ("no", "yes")
        }
        return case.data(
            role, case.frame(role).with_columns(**flags).select(*case.inputs["variables"], "churn")
        )

    model, expected = fw.fit("lda", encoded("dataset")), case.expected
    case.check(model.table("priors").sort("class", descending=True)["prior"], expected["prior"])
    case.check(model.table("means")["yes"], expected["means_yes"])
    case.check(model.table("means")["no"], expected["means_no"])
    axis = model.table()["LD1"].to_numpy()
    case.check(axis * np.sign(axis @ expected["ld1"]), expected["ld1"])
    result = model.evaluate(encoded("test"))
    case.check([result["accuracy"].value, result["kappa"].value], list(expected["test"].values()))


@pytest.mark.parametrize(("key", "name"), [("quartet_lm", "linear"), ("quartet_rlm", "robust")])
def test_cookbook_quartet(key, name):
    case = Case("cookbook", key)
    model = fw.fit(name, case.data())
    result = model.evaluate(case.data())
    case.check(model.table()["coefficient"], case.expected["coefficients"])
    case.check(
        [result[m].value for m in ("rmse", "rse", "r2")],
        [case.expected[m] for m in ("rmse", "rse", "r_squared")],
    )
    assert result.kind == "training"


def test_cookbook_quartet_cross_validated():
    case = Case("cookbook", "quartet_tune_lm")
    case.check(case.tune("linear", ["mse"]).best().score, case.expected["error"])


def kernlab_data(case, role="dataset"):
    """kernlab scales the indicators too."""
    return case.data(role, indicators(case.frame(role), "churn"))


@pytest.mark.parametrize(
    ("key", "model", "data"),
    [
        ("svm_radial_auc", fw.models.svm(gamma=0.045), kernlab_data),
        ("rocr_svm_auc", fw.models.svm(), e1071_data),
        ("glm_auc", fw.models.logistic(), Case.data),
        ("rpart_auc", fw.models.tree(cp=19 / 342), Case.data),
    ],
)
def test_cookbook_test_areas(key, model, data):
    case = Case("cookbook", key)
    case.check(
        fw.fit(model, data(case)).evaluate(data(case, "test"))["auc"].value, case.expected["auc"]
    )


def test_cookbook_radial_table():
    case = Case("cookbook", "svm_radial_table")
    counts = (
        fw.fit(fw.models.svm(gamma=0.043), kernlab_data(case))
        .evaluate(kernlab_data(case, "test"))
        .confusion.counts
    )
    case.check(counts.T, [case.expected["predicted_yes"], case.expected["predicted_no"]])


def test_cookbook_resamples():
    case = Case("cookbook", "resamples_summary")
    models = {
        "glm": fw.models.logistic(),
        "svm": fw.models.svm(gamma=0.045),
        "rpart": fw.models.tree(cp=case.inputs["cp"]),
    }
    study = case.tune(models, ["ROC", "Sens", "Spec"], kernlab_data(case))
    summary = study.compare().summary()
    for name, by_model in case.expected["summary"].items():
        for model, expected in by_model.items():
            if model == "svm" and name != "ROC":
                continue  # caret's labels come from a sigmoid fitted on R's own random folds.
            row = summary.filter(model=model, metric=METRICS[name])
            case.check(row.select("min", "q1", "median", "mean", "q3", "max").row(0), expected)
            scores = (
                study.scores()
                .filter(model=model)[METRICS[name]]
                .to_numpy()
                .reshape(3, 10)
                .T.ravel()
            )
            case.check(scores, case.expected["per_resample"][f"{model}~{name}"])
