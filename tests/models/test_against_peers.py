"""Each kernel and shortcut against a plain twin from scikit-learn or brute force."""

import itertools

import numpy as np
import pytest
from made import TASKS, mixed, mixed_frame, numbers
from references import DATA, table
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import foldwise as fw
from foldwise.components import Run
from foldwise.models.linear import newton, paths
from foldwise.models.neighbours.searching import Index
from foldwise.models.svm import cost_path
from foldwise.models.svm.machines import decide

tasks = pytest.mark.parametrize("classes", TASKS.values(), ids=TASKS)
pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")


def arrays(classes, rows=300, columns=5, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows + 80, columns)).astype(np.float32).astype(float)
    y = x[:, 0] + x[:, 1] * x[:, 2] + rng.normal(size=len(x)) / 2
    y = np.digitize(y, np.quantile(y, np.linspace(0, 1, classes + 1)[1:-1])) if classes else y
    return x[:rows], y[:rows], x[rows:]


def dataset(x, y, **roles):
    return fw.Dataset(x, y, task="regression" if y.dtype == float else "classification", **roles)


def answers(model, x):
    predicted = model.predict(x)
    return predicted[:, 1:].to_numpy() if predicted.width > 1 else predicted[:, 0].to_numpy()


@pytest.mark.parametrize("seed", range(12))
def test_the_neighbour_search_is_exact_with_ties_offsets_and_outliers(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(5, 900)
    columns = rng.integers(1, 40)
    power = rng.choice([1.0, 2.0, 2.0, 3.0])
    x = (
        rng.integers(3, size=(rows + 30, columns)) + 1e7
        if seed % 2
        else rng.normal(size=(rows + 30, columns))
    )
    x[0] += 1e5 * (seed % 3)
    k = int(rng.integers(1, min(rows, 200) + 1))
    nearest, distances = Index(x[:rows], power, centred=False).nearest(x[rows:], k)
    exact = (np.abs(x[rows:, None] - x[:rows]) ** power).sum(-1)
    assert (nearest == np.argsort(exact, kind="stable")[:, :k]).all()
    np.testing.assert_allclose(distances**power, np.sort(exact)[:, :k])


@tasks
@pytest.mark.parametrize("kernel", ["uniform", "distance"])
def test_knn_equals_scikit_learns(classes, kernel):
    x, y, new = arrays(classes)
    new[0] = x[0]
    peer = (neighbors.KNeighborsClassifier if classes else neighbors.KNeighborsRegressor)(
        7, weights=kernel
    )
    peer = make_pipeline(StandardScaler(), peer).fit(x, y)
    ours = answers(fw.fit(fw.models.knn(7, kernel), dataset(x, y)), new)
    np.testing.assert_allclose(ours, peer.predict_proba(new) if classes else peer.predict(new))


@tasks
@pytest.mark.parametrize("rows", [200, 3000, 70_000], ids=["8 bits", "16 bits", "32 bits"])
def test_the_grower_finds_scikit_learns_splits(classes, rows):
    x, y, new = arrays(classes, rows)
    weights = np.random.default_rng(0).uniform(0.5, 2, rows)
    kind = tree.DecisionTreeClassifier if classes else tree.DecisionTreeRegressor
    peer = kind(max_depth=3, min_samples_leaf=12).fit(x, y, sample_weight=weights)
    model = fw.fit(
        fw.models.tree(cp=0, min_split=2, min_leaf=12, max_depth=3), dataset(x, y, weights=weights)
    )
    state = model.pipeline.state
    np.testing.assert_allclose(
        np.sort(state["nodes"]["threshold"][state["nodes"]["column"] >= 0]),
        np.sort(peer.tree_.threshold[peer.tree_.feature >= 0]),
        atol=1e-6,
    )
    np.testing.assert_allclose(model.predict(new)["predicted"], peer.predict(new))


@tasks
@pytest.mark.parametrize("seed", range(3))
def test_a_split_on_categories_is_the_best_of_all_subsets(classes, seed):
    rng = np.random.default_rng(seed)
    level = rng.integers(7, size=200)
    y = (
        (level * rng.integers(1, 4) + rng.integers(2, size=200)) % classes
        if classes
        else rng.normal(size=7)[level] + rng.normal(size=200)
    )
    targets = np.eye(classes)[y] if classes else y[:, None]

    def impurity(left):
        return sum(side.var(0).sum() * len(side) for side in (targets[left], targets[~left]))

    least = min(
        impurity(np.isin(level, subset))
        for size in (1, 2, 3)
        for subset in itertools.combinations(range(7), size)
    )
    data = dataset(level[:, None], y, categorical=["x0"])
    state = fw.fit(fw.models.tree(cp=0, min_leaf=1, max_depth=1), data).pipeline.state
    levels = state["levels"][state["nodes"][0]["first"] : state["nodes"][0]["last"]]
    assert impurity(np.isin(level, levels[levels % 2 == 0] // 2)) == pytest.approx(least)


def test_a_forest_learns_from_where_values_are_missing():
    x = np.random.default_rng(0).normal(size=(400, 2))
    y = np.arange(400) % 2
    x[y == 1, 0] = np.nan
    assert (
        fw.tune(fw.models.forest(trees=20), fw.Dataset(x, y), metric="accuracy").best().score > 0.99
    )


def test_an_outlier_costs_other_leaves_no_precision():
    x, y = np.arange(100.0)[:, None], np.r_[np.arange(99) * 1e-6, 1e12]
    model = fw.fit(fw.models.forest(trees=30, min_leaf=1), dataset(x, y))
    np.testing.assert_allclose(answers(model, x[:60]), y[:60], atol=1.5e-6)


@pytest.mark.parametrize("name", ["forest", "tree"])
def test_trees_in_a_fold_equal_trees_fitted_on_its_rows_alone(name):
    """Ranks are coded once for the whole table, and that must not show."""
    frame = mixed_frame(0)
    inside = fw.fit(name, fw.Dataset(frame, "y").rows(range(100)))
    assert inside.predict(frame[100:]).equals(
        fw.fit(name, fw.Dataset(frame[:100], "y")).predict(frame[100:])
    )


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("ames", "Sale_Price"),
        ("churn", "churn"),
        ("concrete", "compressive_strength"),
        ("credit", "Status"),
        ("mtcars", "mpg"),
        ("permeability", "permeability"),
        ("quartet", "y3"),
        ("sonar", "Class"),
        ("vehicle", "Class"),
    ],
)
def test_the_forest_is_as_accurate_as_scikit_learns(name, target):
    data = fw.Dataset(DATA / f"{name}.csv", target, drop=["mixture"] * (name == "concrete"))
    if data.classes:
        peer = ensemble.RandomForestClassifier(100)
    else:
        peer = ensemble.RandomForestRegressor(100, max_features=1 / 3, min_samples_leaf=5)
    study = fw.tune({"ours": fw.models.forest(trees=100), "peer": peer}, data, folds=5)
    ours, theirs = study.table().iter_rows(named=True)
    behind = (theirs[study.metric] - ours[study.metric]) * (1 if data.classes else -1)
    assert behind <= theirs[f"{study.metric}_se"]


@tasks
@pytest.mark.parametrize("kernel", ["radial", "linear", "polynomial"])
@pytest.mark.parametrize("small_cache", [False, True])
def test_the_svm_equals_libsvm(classes, kernel, small_cache, monkeypatch):
    monkeypatch.setattr(cost_path, "CACHE_BYTES", 1 if small_cache else cost_path.CACHE_BYTES)
    x, y, new = arrays(classes, 500)
    x[1], weights = x[0], np.random.default_rng(0).uniform(0.5, 1.5, 500)
    x, y = (x[np.argsort(y, kind="stable")], np.sort(y)) if classes else (x, y)
    options = {
        "kernel": {"radial": "rbf", "polynomial": "poly"}.get(kernel, kernel),
        "gamma": 0.2,
        "C": 5,
        "tol": 1e-6,
    }
    peer = svm.SVC(decision_function_shape="ovo", **options) if classes else svm.SVR(**options)
    peer.fit(x, y, sample_weight=weights / weights.mean())
    model = fw.fit(fw.models.svm(5, 0.2, kernel, scale=False), dataset(x, y, weights=weights))
    ours = decide([model.pipeline.state], new, Run())[0].squeeze()
    theirs = (
        peer.predict(new)
        if not classes
        else peer.decision_function(new) * (-1 if classes == 2 else 1)
    )
    np.testing.assert_allclose(ours, theirs, atol=0.02, rtol=0.01)
    assert np.abs(ours - theirs).mean() < 3e-3


def test_the_svms_label_follows_its_probability_and_cutoff():
    data = fw.Dataset(table("churn")[:900], "churn")
    model = fw.fit("svm", data.rows(range(600)))
    predicted = model.predict(data.rows(range(600, 900)))
    assert ((predicted["p_yes"] > model.cutoff) == (predicted["predicted"] == "yes")).all()
    assert abs(model.cutoff - 0.5) > 0.05


def test_the_svm_calibrates_only_when_probabilities_are_needed():
    for metric, needed in (("auc", False), ("log_loss", True)):
        results = fw.tune(fw.models.svm(), mixed(2), folds=2, metric=metric).results
        assert (results.predictions(results.candidates).probability is not None) == needed


@pytest.mark.parametrize("blanks", [False, True])
def test_closed_form_leave_one_out_equals_refitting(blanks):
    frame = mixed_frame(0, 40, blanks=blanks)
    frame[0, "shade"] = "once"
    data = fw.Dataset(frame, "y", weights=np.linspace(1, 3, 40))
    quick = fw.tune("linear", data, folds=fw.folds.leave_one_out())
    plain = fw.tune("linear", data, folds=fw.folds.given(quick.splits))
    np.testing.assert_allclose(numbers(quick.predictions()), numbers(plain.predictions()))
    refitted = sum(
        cell.seconds > 0 for cell in quick.results.cells(quick.results.candidates[0]).values()
    )
    assert refitted == (40 if blanks else 1)


def test_multinomial_fits_equal_scikit_learns(monkeypatch):
    x, y, new = arrays(4)
    plain = linear_model.LogisticRegression(C=np.inf, tol=1e-10, max_iter=2000).fit(x, y)
    options = {
        "C": 1 / (300 * 0.01),
        "l1_ratio": 0.5,
        "solver": "saga",
        "tol": 1e-9,
        "max_iter": 20_000,
    }
    if linear_model.LogisticRegression().get_params().get("penalty") == "l2":
        options["penalty"] = "elasticnet"  # Before scikit-learn 1.8, l1_ratio alone does nothing.
    penalised = make_pipeline(StandardScaler(), linear_model.LogisticRegression(**options)).fit(
        x, y
    )
    for most_at_once, tolerance in ((1500, 1e-5), (1, 1e-3)):
        monkeypatch.setattr(newton, "_MOST_AT_ONCE", most_at_once)
        for name, peer in (("logistic", plain), ("elastic_net", penalised)):
            np.testing.assert_allclose(
                answers(fw.fit(name, dataset(x, y)), new), peer.predict_proba(new), atol=tolerance
            )


@pytest.mark.parametrize("penalty", [3, 0.5, 0.05])
def test_the_lasso_is_optimal_with_more_columns_than_rows_and_duplicates(penalty):
    data = fw.Dataset(DATA / "permeability.csv", "permeability")
    x, y = data.sample.x.values, data.sample.y
    residuals = y - answers(fw.fit(fw.models.elastic_net(penalty, 1), data), data)
    slopes = np.abs(StandardScaler().fit_transform(x).T @ residuals) / len(y)
    assert slopes.max() == pytest.approx(penalty, rel=1e-6)


@pytest.mark.parametrize("name", ["logistic", "lda", "naive_bayes", "gam", "elastic_net"])
def test_perfect_separation(name):
    x = np.column_stack([np.arange(40) % 2, np.random.default_rng(0).normal(size=40)])
    assert (
        fw.tune(name, fw.Dataset(x, np.arange(40) % 2), folds=4, metric="accuracy").best().score
        == 1
    )


def test_a_gam_bends_and_straightens():
    x = np.linspace(-3, 3, 200)[:, None]
    data = dataset(x, np.sin(x[:, 0]))
    np.testing.assert_allclose(
        answers(fw.fit(fw.models.gam(1e-6), data), x), data.sample.y, atol=0.01
    )
    np.testing.assert_allclose(
        answers(fw.fit(fw.models.gam(1e6), data), x), answers(fw.fit("linear", data), x), atol=1e-4
    )


def test_a_tree_prints_as_rules():
    data = fw.Dataset(
        DATA / "churn.csv", "churn", features=["international_plan", "total_intl_minutes"]
    )
    assert fw.fit("tree", data).details["rules"] == [
        "all rows: 5,000 rows",
        "  international_plan is no: 4,527 rows -> no (89%)",
        "  international_plan is yes: 473 rows",
        "    total_intl_minutes < 13.05: 394 rows -> no (70%)",
        "    total_intl_minutes >= 13.05: 79 rows -> yes (100%)",
    ]


@tasks
def test_a_wrapped_pipeline_scores_as_grid_search_does(classes):
    x, y, _ = arrays(classes)
    pipeline = make_pipeline(StandardScaler(), svm.SVC() if classes else svm.SVR())
    grid = {f"{pipeline.steps[1][0]}__C": [0.1, 1, 10]}
    study = fw.tune(fw.models.wrap(pipeline, **grid), dataset(x, y), folds=4)
    scoring = {"auc": "roc_auc", "rmse": "neg_root_mean_squared_error"}.get(
        study.metric, study.metric
    )
    search = GridSearchCV(pipeline, grid, cv=study.splits, scoring=scoring).fit(x, y)
    np.testing.assert_allclose(
        study.table()[study.metric], np.abs(search.cv_results_["mean_test_score"])
    )


def test_a_wrapped_pipeline_gets_columns_by_name_and_the_users_labels():
    columns = make_column_transformer(
        (OneHotEncoder(), ["shade"]), (SimpleImputer(), ["income [€], net", "2nd score"])
    )
    pipeline = make_pipeline(
        columns, linear_model.LogisticRegression(class_weight={"yes": 5, "no": 1})
    )
    frame = mixed_frame(2)
    ours = fw.fit(pipeline, fw.Dataset(frame, "y")).predict(frame)
    theirs = pipeline.fit(frame.to_pandas(), frame["y"].to_numpy())
    assert ours["predicted"].to_list() == theirs.predict(frame.to_pandas()).tolist()
    # Undoing the class weights moves every row's log odds alike.
    shifts = np.log(ours["p_yes"] / ours["p_no"]) - theirs.decision_function(frame.to_pandas())
    np.testing.assert_allclose(shifts, shifts[0])


def test_a_wrapped_model_that_cannot_use_weights_is_refused():
    with pytest.raises(fw.FoldwiseError, match="KNeighborsRegressor cannot use weights"):
        fw.tune(neighbors.KNeighborsRegressor(), mixed(0, weights=np.linspace(1, 2, 160)))


def test_a_wrapped_svms_pairwise_decisions_are_not_taken_for_class_scores():
    with pytest.raises(fw.FoldwiseError, match="gives no score"):
        fw.tune(svm.SVC(decision_function_shape="ovo"), mixed(4), folds=2, metric="auc")


@pytest.mark.parametrize("power", [1, 2, 3])
@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_a_k_d_tree_finds_the_same_neighbours_in_the_same_order(power, decimals):
    from foldwise.models.neighbours.searching import Index

    train, queries = np.split(
        np.random.default_rng(0).normal(size=(2600, 2)).round(decimals), [2000]
    )
    quick, plain = (Index(train, float(power), False, count) for count in (len(queries), 1))
    assert (quick.tree is None, plain.tree is None) == (False, True)
    for found, expected in zip(quick.nearest(queries, 7), plain.nearest(queries, 7), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("rows", [90, 1500])
def test_conjugate_gradients_reach_newtons_answer(rows, monkeypatch):
    """With 90 rows the classes separate."""
    from foldwise.models.linear import classifiers

    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 30))
    y = (x[:, :8] + rng.gumbel(size=(rows, 8))).argmax(1)
    data = fw.Dataset(x, y, task="classification", weights=rng.random(rows))
    quick = fw.fit("logistic", data).predict(x)
    monkeypatch.setattr(classifiers, "_MANY_COEFFICIENTS", 10**9)
    np.testing.assert_allclose(quick[:, 1:], fw.fit("logistic", data).predict(x)[:, 1:], atol=1e-4)


@tasks
@pytest.mark.parametrize(
    "model", [fw.models.tree(cp=0, min_split=2, min_leaf=1), fw.models.forest(trees=3)]
)
def test_rows_of_a_large_table_grow_the_trees_that_they_would_alone(classes, model):
    """Among 80,000 ranks, nodes are tallied in packed bins, and the smallest by counting."""
    x, y, new = arrays(classes, 80_000)
    x[:600:7, 0], x[1:600:5, 1] = np.nan, x[0, 1]
    within, alone = dataset(x, y).rows(np.arange(600)), dataset(x[:600], y[:600])
    assert fw.fit(model, within).predict(new).equals(fw.fit(model, alone).predict(new))


@pytest.mark.parametrize("copies", [0, 2])
def test_many_columns_give_least_squares_answer_with_or_without_copies(copies):
    x = np.random.default_rng(0).normal(size=(600, 250))
    x, y = np.hstack([x, x[:, :copies]]), x[:, 0] + np.sin(x[:, 1])
    design = np.column_stack([np.ones(600), x])
    predicted = fw.fit("linear", fw.Dataset(x, y)).predict(x)["predicted"]
    np.testing.assert_allclose(predicted, design @ np.linalg.lstsq(design, y)[0], atol=1e-9)


@tasks
@pytest.mark.parametrize("mixture", [0, 0.3, 1])
def test_a_wide_elastic_net_equals_the_fit_on_all_cross_products(classes, mixture, monkeypatch):
    x, y, _ = arrays(classes, rows=50, columns=210)
    x[:, -1] = x[:, 0]
    sample = fw.Dataset(x, y, weights=np.arange(50) % 3 + 1).sample
    settings = [{"penalty": size, "mixture": mixture} for size in (5, 0.2, 0.05, 0.01)]

    def path():
        states = fw.models.elastic_net.fit(sample, settings, Run())
        return np.array([state["coefficients"] for state in states])

    quick = path()
    monkeypatch.setattr(paths, "_MANY_TERMS", 1000)
    np.testing.assert_allclose(quick, path(), atol=1e-4)
    np.testing.assert_allclose(quick[:, 1], quick[:, -1], atol=1e-4)


def test_classes_that_take_turns_reach_the_same_wide_elastic_net(monkeypatch):
    x, y, new = arrays(3, rows=50, columns=210)
    model, data = fw.models.elastic_net(penalty=0.1), dataset(x, y)
    together = fw.fit(model, data).predict(new)[:, 1:].to_numpy()
    monkeypatch.setattr(newton, "_MOST_CHOSEN_AT_ONCE", 0)
    np.testing.assert_allclose(fw.fit(model, data).predict(new)[:, 1:], together, atol=1e-4)


def test_the_default_run_counts_no_more_elastic_net_terms_than_rows():
    def too_costly(classes, rows, columns):
        sample = dataset(*arrays(classes, rows, columns)[:2]).sample
        return fw.models.elastic_net.too_costly(sample) is not None

    assert not too_costly(2, rows=40, columns=3100)
    assert too_costly(10, rows=310, columns=3100)


def test_a_wide_elastic_net_needs_no_memory_for_pairs_of_columns():
    x = np.random.default_rng(0).normal(size=(40, 100_000))
    model = fw.fit(fw.models.elastic_net(penalty=0.3, mixture=1), fw.Dataset(x, 3 * x[:, 7]))
    assert np.flatnonzero(model.pipeline.state["coefficients"][1:]).tolist() == [7]
