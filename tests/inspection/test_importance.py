import numpy as np
import polars as pl
import pytest
from made import TASKS, mixed, mixed_frame, refusal, words
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw
from foldwise.seeds import Stream, generator

STRONGEST = "income [€], net"


def with_noise(rows=400):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=rows)
    return fw.Dataset(
        {
            "signal": signal,
            "twin": 2 * signal + 1,
            "weak": (weak := rng.normal(size=rows)),
            "levels": [f"level {i}" for i in rng.integers(50, size=rows)],
            "y": signal + weak / 2 + rng.normal(size=rows) / 2,
        },
        "y",
    )


def test_noise_with_many_levels_is_near_zero_and_twins_move_together():
    study = fw.tune(fw.models.forest(trees=40), with_noise(), folds=5)
    ranking = fw.importance(study)
    table = ranking.table()
    assert table["feature"].to_list() == ["signal + twin", "weak", "levels"]
    assert ranking.groups == {"signal + twin": ["signal", "twin"]}
    assert (table["low"][1] > 0, table["low"][2] < 0 < table["high"][2]) == (True, True)
    assert abs(ranking["levels"]) < 0.03 * ranking["signal"]
    assert fw.importance(study, together=None)["signal"] < 0.6 * ranking["signal"]


def test_the_filter_gives_many_levels_of_noise_no_more_than_one_number_of_noise():
    rng = np.random.default_rng(0)
    levels = fw.Dataset(
        rng.integers(50, size=(400, 300)),
        y := rng.normal(size=400),
        categorical=[f"x{j}" for j in range(300)],
    )
    ours, plain = (
        fw.importance(data, method="filter").values
        for data in (levels, fw.Dataset(rng.normal(size=(400, 300)), y))
    )
    assert np.quantile(ours, 0.9) == pytest.approx(np.quantile(plain, 0.9), abs=0.25)


@pytest.mark.parametrize("classes", TASKS.values())
@pytest.mark.parametrize(
    "model", [fw.models.forest(trees=20), fw.models.boosting(trees=10, min_leaf=5), "knn"]
)
def test_permutation_equals_a_plain_loop(model, classes):
    fitted, new = fw.fit(model, mixed(classes)), mixed_frame(classes, 90, seed=1)
    metric = fw.metrics.brier if classes else fw.metrics.mae

    def score(frame):
        out = fitted.predict(frame)
        shares = {name[2:]: out[name] for name in out.columns[1:]}
        return metric(frame["y"], shares if classes else out["predicted"])

    ranking, rng = (
        fw.importance(fitted, new, metric=metric, repeats=3),
        generator(0, Stream.SHUFFLES),
    )
    orders = [rng.permutation(90) for _ in range(3)]
    for name in fitted.features:
        plain = np.mean([score(new.with_columns(new[name].gather(order))) for order in orders])
        assert ranking[name] == pytest.approx(plain - score(new), abs=1e-12)


@pytest.mark.parametrize("classes", TASKS.values())
@pytest.mark.parametrize("method", ["permutation", "model", "sensitivity", "filter"])
@pytest.mark.parametrize(
    "model", ["tree", fw.models.forest(trees=30), fw.models.boosting(trees=20), "elastic_net"]
)
def test_every_method_gives_one_value_for_each_of_the_users_columns(model, method, classes):
    data = mixed(classes, weights=np.arange(160) % 3 + 1)
    ranking = fw.importance(fw.tune(model, data, folds=3, widen=False), method=method, scale=True)
    table = ranking.table()
    assert sorted(table["feature"]) == sorted(data.features)
    assert (table["feature"][0], table["importance"][0], table["importance"][-1]) == (
        STRONGEST,
        pytest.approx(100),
        0,
    )
    assert STRONGEST in words(ranking)


def test_boostings_gain_and_a_forests_impurity_are_like_their_peers():
    import lightgbm

    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 4))
    y = x[:, 0] + x[:, 1] / 2 + rng.normal(size=300) > 0
    ours = fw.importance(fw.fit(fw.models.boosting(trees=10), fw.Dataset(x, y)), method="model")
    theirs = lightgbm.LGBMClassifier(n_estimators=10, importance_type="gain", verbosity=-1).fit(
        x, y
    )
    gains = theirs.feature_importances_
    assert np.argsort(-ours.values)[:2].tolist() == np.argsort(-gains)[:2].tolist()
    forest = make_pipeline(StandardScaler(), RandomForestClassifier(10, random_state=0))
    ours = fw.importance(fw.fit(forest, fw.Dataset(x, y)), method="model")
    assert ours.values == pytest.approx(forest.fit(x, y)[-1].feature_importances_)
    built_in = fw.importance(fw.fit("forest", fw.Dataset(x, y)), method="model").values
    peer = RandomForestClassifier(300, random_state=0).fit(x, y).feature_importances_
    assert built_in / built_in.sum() == pytest.approx(peer, abs=0.03)


def test_training_rows_are_named_and_workers_change_nothing():
    data = mixed(2)
    assert "trained on these rows" in words(fw.importance(fw.fit("tree", data), data))
    one, two = (fw.importance(fw.tune("knn", data, workers=n)).table() for n in (1, 2))
    assert one.equals(two)


@pytest.mark.parametrize(
    "folds", [fw.folds.leave_one_out(), fw.folds.validation(), fw.folds.bootstrap(4, "632")]
)
def test_any_scheme_gives_intervals(folds):
    assert fw.importance(fw.tune("linear", mixed(0), folds=folds)).table()["low"][0] > 0


def test_refusals():
    model = fw.fit("knn", mixed(0))
    with refusal("needs rows"):
        fw.importance(model)
    with refusal("knn has no measure"):
        fw.importance(model, method="model")
    with refusal("Give a study or a fitted model"):
        fw.importance(mixed(0))
    with refusal("over the limit of 1,000,000 points"):
        fw.importance(model, mixed(0), "sensitivity", design="global", levels=100)
    with refusal("no numeric column"):
        fw.correlated(pl.DataFrame({"a": ["x", "y", "x"]}))


def test_fewer_rows_give_like_importance_for_a_rare_class():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 2))
    study = fw.tune("logistic", fw.Dataset(x, 3 * x[:, 0] + rng.logistic(size=6000) > 7), folds=3)
    whole, some = (fw.importance(study, metric="log_loss", rows=rows) for rows in (None, 900))
    assert some["x0"] != whole["x0"] == pytest.approx(some["x0"], rel=0.2)


def test_the_scale_does_not_change_which_columns_are_useful():
    model = fw.fit("linear", fw.Dataset(mixed_frame(0), "y", features=[STRONGEST, "count"]))
    plain, scaled = (fw.importance(model, method="model", scale=scale) for scale in (False, True))
    assert scaled.clearly_useful == plain.clearly_useful == [STRONGEST, "count"]


def test_a_blank_that_training_lacked_gives_an_idle_column_no_importance():
    x = np.random.default_rng(0).normal(size=300)
    frame = pl.DataFrame({"x": x, "idle": (np.arange(300) == 0) * 1.0, "y": x})
    model = fw.fit(fw.models.forest(trees=10, min_leaf=20), fw.Dataset(frame, "y"))
    gappy = frame.with_columns(x=pl.when(pl.col("x") < 1).then("x"))
    assert fw.importance(model, gappy)["idle"] == pytest.approx(0, abs=1e-12)


def test_fewer_rows_need_no_weights_from_a_custom_metric():
    def hits(truth, predicted):
        return np.mean(truth == predicted)

    model, metric = fw.fit("lda", mixed(2)), fw.metrics.custom(hits, needs="label", better="higher")
    found = fw.importance(model, mixed(2, rows=3000, seed=1), metric=metric, rows=1000)
    assert found.features[0] == STRONGEST
