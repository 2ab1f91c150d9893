"""Contributions against Shapley's own formula, worked out from `predict` alone."""

import itertools
import math
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from made import TASKS, mixed, mixed_frame

import foldwise as fw
from foldwise.explanation.shapley import Game, shapley_values
from foldwise.explanation.summary import made_up_rows

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")

TREES = {
    "tree": fw.models.tree(cp=0.0, min_split=6, min_leaf=2),
    "forest": fw.models.forest(trees=12, mtry=2),
    "free boosting": fw.models.boosting(trees=15, leaves=7),
    "symmetric boosting": fw.models.boosting(trees=15, leaves=16, symmetric=True),
}


def awkward_rows(classes):
    """With blanks that training had, a blank that it lacked, and an unseen level."""
    rows = mixed_frame(classes, 6, seed=1, blanks=False).drop("y")
    return rows.with_columns(
        rows["2nd score"].scatter(1, None),
        rows["shade"].scatter(2, None).scatter(3, "mauve"),
        rows["income [€], net"].scatter(4, None),
    )


def brute_force(answer, rows, background, weights=None):
    """`answer` takes a frame, and gives a number for each of its rows."""
    names, pairs = rows.columns, rows.join(background, how="cross", maintain_order="left_right")
    coalitions = list(itertools.product([False, True], repeat=len(names)))
    hybrids = pl.concat(
        pairs.select(
            pl.col(name if inside else f"{name}_right").alias(name)
            for name, inside in zip(names, coalition, strict=True)
        )
        for coalition in coalitions
    )
    answers = np.asarray(answer(hybrids)).reshape(len(coalitions), len(rows), -1)
    worth = dict(zip(coalitions, np.average(answers, 2, weights), strict=True))
    values = np.zeros(rows.shape)
    for coalition, j in itertools.product(coalitions, range(len(names))):
        if not coalition[j]:
            joined = (*coalition[:j], True, *coalition[j + 1 :])
            ways = len(names) * math.comb(len(names) - 1, sum(coalition))
            values[:, j] += (worth[joined] - worth[coalition]) / ways
    return values


def explained(model, classes):
    """The options for `explain`, and what it then explains."""
    name = {0: "predicted", 2: "p_yes", 4: "p_d"}[classes]
    return {"label": "d"} if classes > 2 else {}, lambda rows: model.predict(rows)[name].to_numpy()


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        *((name, 0) for name in (*TREES, "linear", "elastic_net", "gam", "knn")),
        *itertools.product(["tree", "forest", "knn"], [2, 4]),
    ],
)
def test_contributions_are_shapley_values(name, classes):
    model, rows = fw.fit(TREES.get(name, name), mixed(classes)), awkward_rows(classes)
    background = mixed_frame(classes, seed=0).drop("y").head(70)
    options, answer = explained(model, classes)
    found = model.explain(rows, background=background, **options)
    assert found.method == "exact"
    assert found.contributions == pytest.approx(brute_force(answer, rows, background), abs=1e-9)
    assert found.base == pytest.approx(answer(background).mean())


@pytest.mark.parametrize(("positive", "other"), [("yes", "no"), ("no", "yes")])
@pytest.mark.parametrize("name", ["logistic", "lda", "free boosting", "symmetric boosting"])
def test_raw_values_are_those_of_the_log_odds(name, positive, other):
    model = fw.fit(TREES.get(name, name), mixed(2, positive=positive))
    rows, background = awkward_rows(2).head(4), mixed_frame(2).drop("y").head(20)

    def log_odds(rows):
        shares = model.predict(rows)
        return np.log(shares[f"p_{positive}"] / shares[f"p_{other}"]).to_numpy()

    found = model.explain(rows, background=background, scale="raw")
    assert found.contributions == pytest.approx(brute_force(log_odds, rows, background), abs=1e-6)
    assert found.base + found.contributions.sum(1) == pytest.approx(log_odds(rows), abs=1e-6)


@pytest.mark.parametrize("classes", TASKS.values(), ids=TASKS)
@pytest.mark.parametrize("name", ["elastic_net", *TREES])
def test_rescaled_values_add_up_and_stay_near_the_true_ones(name, classes):
    steps = [] if classes else [fw.steps.log_target()]
    spec = TREES.get(name, fw.models.elastic_net(penalty=0.02))
    study = fw.tune(spec, mixed(classes), steps=steps, folds=3, workers=1)
    model, rows = study.fit(calibrate="sigmoid" if classes else None), awkward_rows(classes)
    background = mixed_frame(classes).drop("y").head(20)
    options, answer = explained(model, classes)
    found = model.explain(rows, background=background, **options)
    assert found.method == "rescaled"
    assert found.base + found.contributions.sum(1) == pytest.approx(answer(rows))
    true = brute_force(answer, rows, background)
    assert abs(found.contributions - true).sum() < 0.2 * abs(true).sum()


def test_a_category_with_many_levels_is_one_player_in_boosting():
    rng = np.random.default_rng(0)
    level, x = rng.integers(40, size=600), rng.normal(size=600)
    frame = pl.DataFrame({"town": [f"t{i}" for i in level], "x": x})
    data = fw.Dataset(frame.with_columns(y=level % 5 * x + level % 3), "y")
    model = fw.fit(fw.models.boosting(trees=30), data)
    true = brute_force(explained(model, 0)[1], frame.head(5), frame.tail(30))
    found = model.explain(frame.head(5), background=frame.tail(30))
    assert found.contributions == pytest.approx(true, abs=1e-9)


@pytest.mark.parametrize("step", ["pca", "normalizer"])
def test_steps_that_mix_columns_are_noticed(step):
    from sklearn.preprocessing import Normalizer

    step = fw.steps.pca() if step == "pca" else fw.steps.wrap(Normalizer())
    frame = mixed_frame(0, blanks=False).drop("shade", "member")
    model = fw.fit(TREES["forest"], fw.Dataset(frame, "y"), steps=[step])
    rows, background = frame.drop("y").head(3), frame.drop("y").tail(9)
    true = brute_force(explained(model, 0)[1], rows, background)
    assert model.explain(rows, background=background).contributions == pytest.approx(true)
    with pytest.raises(fw.FoldwiseError, match="raw score"):
        model.explain(rows, scale="raw")


def test_sampled_values_have_the_error_that_they_state():
    rng = np.random.default_rng(0)
    mixing, rows = rng.normal(size=(9, 4)), rng.normal(size=(22, 9))
    rows[:, 0] = rows[:, 0] > 0
    game = Game(rows[:6], rows[6:], np.full(16, 1 / 16), np.zeros(6, int))

    def respond(x):
        return np.tanh(x @ mixing).prod(1, keepdims=True)

    true = shapley_values(respond, game, orders=100, seed=0)
    runs = [shapley_values(respond, game, orders=2, seed=seed) for seed in range(20)]
    assert true.errors is None
    assert runs[0].values.sum(1) == pytest.approx(true.values.sum(1))
    actual = np.mean([(run.values - true.values) ** 2 for run in runs])
    assert 0.8 < actual / np.mean([run.errors**2 for run in runs]) < 1.25


def test_a_sampled_row_does_not_depend_on_those_beside_it():
    x = np.random.default_rng(0).normal(size=(80, 10))
    model = fw.fit("knn", fw.Dataset(x, x[:, 0] * x[:, 1]))
    found, predicted = model.explain(x[:3]), model.predict(x[:3])["predicted"].to_numpy()
    assert found.method == "sampled" and "sampled" in repr(found)
    assert found.table()["error"].max() > 0
    assert found.base + found.contributions.sum(1) == pytest.approx(predicted)
    assert model.explain(x[2:3]).contributions[0] == pytest.approx(found.contributions[2])


def test_each_row_is_explained_for_its_predicted_class():
    model, rows = fw.fit("lda", mixed(4)), awkward_rows(4)
    found, predicted = model.explain(rows), model.predict(rows)
    assert found.table()["class"].gather_every(5).to_list() == predicted["predicted"].to_list()
    most = predicted.drop("predicted").max_horizontal().to_numpy()
    assert found.base + found.contributions.sum(1) == pytest.approx(most)


def test_weights_count_in_a_background_and_groups_get_no_share():
    frame = mixed_frame(0).with_columns(w=np.arange(160) % 4, site=np.arange(160) // 8)
    model = fw.fit(TREES["forest"], fw.Dataset(frame, "y", weights="w", groups="site"))
    rows, background = awkward_rows(0), frame.head(12)
    true = brute_force(
        explained(model, 0)[1], rows, background.select(rows.columns), background["w"].to_numpy()
    )
    assert model.explain(rows, background=background).contributions == pytest.approx(true)


def test_the_stored_background_follows_weights_and_correlations_and_has_no_training_row():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 1)) + 0.2 * rng.normal(size=(2000, 3))
    weights, y = np.exp(x[:, 0]), x.sum(1)
    frame = pl.DataFrame(x, schema=["a", "b", "c"]).with_columns(y=y, w=weights)
    model = fw.fit(fw.models.knn(k=5), fw.Dataset(frame, "y", weights="w"))
    assert model.explain(frame.head(1)).base == pytest.approx(np.average(y, weights=weights), 0.1)
    rows = made_up_rows(model.training.summary, model.schema.features, 32)
    assert np.corrcoef(rows.T).min() > 0.8
    assert not (rows[:, None] == x).all(2).any()


def test_a_large_background_is_drawn_from():
    frame = mixed_frame(0, rows=1000)
    model = fw.fit("linear", fw.Dataset(frame, "y"))
    found = model.explain(frame.head(1), background=frame)
    assert "256 of the 1,000 background rows" in " ".join(repr(found).split())
    assert found.base == pytest.approx(frame["y"].mean(), abs=0.4)


def test_a_saved_model_explains_alike_and_writes_reasons(tmp_path):
    model, rows = fw.fit(TREES["free boosting"], mixed(2)), awkward_rows(2)
    model.save(tmp_path / "m.fw")
    loaded, table = fw.load(tmp_path / "m.fw"), model.explain(rows).table()
    assert loaded.explain(rows).table().equals(table)
    assert table.columns == ["row", "feature", "value", "contribution"]
    assert table.filter(feature="shade")["value"].to_list()[2:4] == [None, "(unseen level)"]

    rows.write_csv(tmp_path / "new.csv")
    loaded.predict_file(tmp_path / "new.csv", tmp_path / "out.csv", reasons=2)
    written, first = pl.read_csv(tmp_path / "out.csv"), table.gather_every(5)
    assert written["reason_1"].str.split(" = ").list.first().equals(first["feature"])
    assert written["contribution_1"].to_numpy() == pytest.approx(first["contribution"].to_numpy())

    rows.clear().write_parquet(tmp_path / "none.parquet")
    loaded.predict_file(tmp_path / "none.parquet", tmp_path / "out.csv", reasons=2)
    assert pl.read_csv(tmp_path / "out.csv").columns == written.columns


def test_an_ensemble_is_explained_as_a_whole():
    study = fw.tune(["lda", TREES["forest"]], mixed(2), ensemble=True, folds=3, workers=1)
    model, rows = study.fit("ensemble"), awkward_rows(2)
    background = mixed_frame(2).drop("y").head(8)
    true = brute_force(explained(model, 2)[1], rows, background)
    assert model.explain(rows, background=background).contributions == pytest.approx(true)


def test_a_date_gets_its_trend_and_its_calendar_and_a_text_its_words():
    rng, words = np.random.default_rng(0), ["box", "late", "came", "broken", "the", "rain", "was"]
    frame = pl.DataFrame(
        {
            "when": [date(2024, 1, 1) + timedelta(day) for day in range(300)],
            "note": [" ".join(rng.choice(words, 6)) for _ in range(300)],
            "x": rng.normal(size=300),
        }
    )
    y = pl.int_range(300) / 30 + pl.col("x") + pl.col("note").str.contains("broken")
    data = fw.Dataset(frame.with_columns(y=y).head(250), "y", time="when", text=["note"])
    steps = [fw.steps.detrend(), fw.steps.text(), fw.steps.calendar()]
    model = fw.fit(TREES["free boosting"], data, steps=steps)
    rows, background = frame.select(model.features).tail(3), frame.select(model.features)[240:270]
    true = brute_force(explained(model, 0)[1], rows, background)
    found = model.explain(rows, background=background)
    assert sorted(model.features) == ["note", "when", "x"]
    assert found.contributions == pytest.approx(true)
    assert model.explain(rows, background=background, scale="raw").base == pytest.approx(found.base)


@pytest.mark.parametrize("name", ["boosting", "tree"])
def test_a_format_1_model_needs_a_background(name):
    folder = Path(__file__).parents[1] / "persistence" / "format-1"
    model = fw.load(folder / f"{name}-numbers.fw")
    rows = fw.read(folder / "train.csv").select(model.features).head(8)
    true = brute_force(explained(model, 0)[1], rows.head(2), rows)
    assert model.explain(rows.head(2), background=rows).contributions == pytest.approx(true)
    with pytest.raises(fw.FoldwiseError, match="background="):
        model.explain(rows)
    with pytest.raises(fw.FoldwiseError, match="Fit it again"):
        model.drift(rows)


def test_it_prints_and_plots():
    model, rows = fw.fit("logistic", mixed(2)), awkward_rows(2)
    one, many = model.explain(rows.head(1)), model.explain(rows)
    assert 'the probability of "yes"' in repr(one) and "income [€], net = " in repr(one)
    assert "in 6 rows" in " ".join(repr(many).split())
    widths = [bar.get_width() for bar in one.plot(top=2).patches]
    assert len(widths) == 3 and one.base + sum(widths) == pytest.approx(one.predicted[0])
    assert len(many.plot().collections[0].get_offsets()) == 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "maybe"}, 'no class "maybe"'),
        ({"label": "no"}, "the other sign"),
        ({"scale": "log"}, 'no scale "log"'),
        ({"orders": 1}, "orders must be"),
        ({"background": mixed_frame(2).clear()}, "no rows in the background"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fw.FoldwiseError, match=message):
        fw.fit("lda", mixed(2)).explain(awkward_rows(2), **options)
