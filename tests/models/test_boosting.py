"""Boosting: its kernels against plain NumPy, its error against LightGBM's, and hard tables."""

import copy
import tracemalloc
from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from made import TASKS, mixed, mixed_frame, numbers

import foldwise as fw
from foldwise.components import Run
from foldwise.models import boosting
from foldwise.models.boosting import prediction
from foldwise.models.boosting.binning import cuts_of, encode
from foldwise.models.boosting.coding import learn_coding
from foldwise.models.shares import softmax

tasks = pytest.mark.parametrize("classes", TASKS.values())
shapes = pytest.mark.parametrize("symmetric", [False, True])
NO_CHANCE = {"row_share": 1.0, "noise": 0.0, "cuts": 255}


def fit(sample, run=None, **values):
    return boosting.fit(sample, [boosting.choose(**values).settings], run or Run())[0]


def predict(state, x):
    return boosting.predict([state], x, Run()).values[0]


def plain_gain(rows, stays, gradients, curvature, weights, penalty, min_leaf):
    sides = rows & stays, rows & ~stays
    if min(side.sum() for side in sides) < min_leaf:
        return 0.0

    def fall(side):
        mass = curvature[side].sum() + penalty * weights[rows].mean()
        return (gradients[side].sum(0) ** 2).sum() / mass

    return fall(sides[0]) + fall(sides[1]) - fall(rows)


def plain_tree(questions, gain, rows, count, symmetric):
    """Each leaf as a mask of rows, and the tree's whole gain."""
    leaves, total = [np.ones(rows, bool)], 0.0
    while len(leaves) < count:
        gains = np.array([[gain(leaf, stays) for stays in questions] for leaf in leaves])
        if symmetric:
            stays, total = questions[gains.sum(0).argmax()], total + gains.sum(0).max()
            leaves = [leaf & side for leaf in leaves for side in (stays, ~stays)]
        else:
            place, question = np.unravel_index(gains.argmax(), gains.shape)
            leaf, stays, total = leaves.pop(place), questions[question], total + gains.max()
            leaves += [leaf & stays, leaf & ~stays]
    return leaves, total


def plain_boosting(sample, trees, rate, leaves, min_leaf, symmetric, penalty, bins):
    """The training rows' predictions and the total gain, with every split tried in floats."""
    coding, codes = learn_coding(sample, bins, Run())
    questions = [
        line <= cut if feature["ordered"] else line == cut
        for feature, line in zip(coding["features"], codes, strict=True)
        for cut in range(feature["bins"])
    ]
    weights, classes, total = sample.row_weights, sample.classes, 0.0
    truth = np.eye(classes)[sample.y] if classes else sample.y[:, None]
    mean = np.average(truth, 0, weights)
    scores = np.tile(np.log(mean) if classes else mean, (len(sample), 1))
    moving = slice(classes == 2, None)
    for _ in range(trees):
        fitted = softmax(scores) if classes else scores
        gradients = (weights[:, None] * (truth - fitted))[:, moving]
        hessians = weights[:, None] * (fitted * (1 - fitted) if classes else 1)
        curvature = hessians.sum(1) / (2 if classes else 1)

        def gain(rows, stays, known=(gradients, curvature, weights, penalty, min_leaf)):
            return plain_gain(rows, stays, *known)

        masks, gained = plain_tree(questions, gain, len(sample), leaves, symmetric)
        total += gained
        for leaf in masks:
            if leaf.sum() >= min_leaf:
                mass = hessians[leaf][:, moving].sum(0) + penalty * weights[leaf].mean()
                scores[leaf, moving] += rate * gradients[leaf].sum(0) / mass
    return softmax(scores) if classes else scores, total


@tasks
@shapes
@pytest.mark.parametrize("min_leaf", [1, 9])
def test_it_grows_the_trees_that_trying_every_split_does(classes, symmetric, min_leaf):
    sample = mixed(classes, weights=np.random.default_rng(0).uniform(0.5, 3, 160)).sample
    settings = {"trees": 3, "rate": 0.3, "leaves": 4, "penalty": 2.0, "bins": 12}
    settings |= {"symmetric": symmetric, "min_leaf": min_leaf}
    state = fit(sample, **settings, **NO_CHANCE)
    expected, gain = plain_boosting(sample, **settings)
    np.testing.assert_allclose(predict(state, sample.x), expected, atol=1e-4)
    assert boosting.importance(state, "gain", 5).sum() == pytest.approx(gain, rel=1e-3)


@shapes
def test_prediction_equals_a_walk_down_each_tree(symmetric):
    state = fit(mixed(0).sample, trees=5, leaves=8, symmetric=symmetric)
    x = mixed(0, 50, seed=1).sample.x
    scores = np.zeros(len(x))
    for row, codes in enumerate(encode(state["coding"], x, Run()).T):
        for size, splits, values in zip(
            *map(state.get, ("sizes", "splits", "values")), strict=True
        ):
            leaf = 0
            for i, split in enumerate(splits[:size]):
                if not split["low"] <= codes[split["feature"]] <= split["high"]:
                    leaf = leaf + 2**i if symmetric else i + 1 if leaf == split["parent"] else leaf
            scores[row] += values[0, leaf]
    np.testing.assert_allclose(predict(state, x)[:, 0], state["centre"] + state["spread"] * scores)


@pytest.mark.parametrize("bins", [4, 13, 255])
def test_codes_equal_a_search_of_the_cuts(bins):
    coding, _ = learn_coding(mixed(0, 600).sample, bins, Run())
    x = mixed(0, 80, seed=1).sample.x
    for feature, codes in zip(coding["features"], encode(coding, x, Run()), strict=True):
        values, own = x.values[:, feature["column"]], slice(feature["first"], feature["last"])
        if feature["categorical"]:
            plain = coding["lookup"][own][np.nan_to_num(values).astype(int)]
        else:
            plain = feature["offset"] + np.searchsorted(coding["cuts"][own], values)
        np.testing.assert_array_equal(codes, np.where(np.isnan(values), feature["blank"], plain))


def test_cuts_are_at_quantiles_or_between_all_the_values():
    values = np.sort(np.random.default_rng(0).normal(size=800))
    np.testing.assert_allclose(cuts_of(values, 8), (values[99:-1:100] + values[100::100]) / 2)
    assert cuts_of(np.repeat([0.0, 1, 2, 6], [1, 500, 1, 2]), 4).tolist() == [0.5, 1.5, 4]


@tasks
@shapes
def test_a_run_does_not_depend_on_its_stops(classes, symmetric):
    sample, new = mixed(classes).sample, mixed(classes, 40, seed=1).sample.x
    learner = boosting.start(sample, boosting.choose(symmetric=symmetric).settings, [new], Run())
    states = {}
    for length in (1, 7, 30):
        learner.extend(length, Run())
        states[length] = learner.state(), learner.outputs()[0].values[0]
    for length, (state, watched) in states.items():
        alone = predict(fit(sample, trees=length, symmetric=symmetric), new)
        np.testing.assert_array_equal(predict(state, new), alone)
        np.testing.assert_array_equal(watched, alone)


@pytest.mark.parametrize(("classes", "symmetric"), [(0, False), (4, True)])
def test_threads_do_not_change_a_large_fit(classes, symmetric):
    sample = mixed(classes, 61_000).sample
    one, three = (fit(sample, Run(threads=n), trees=6, symmetric=symmetric) for n in (1, 3))
    np.testing.assert_array_equal(one["values"], three["values"])
    assert one["splits"].tolist() == three["splits"].tolist()


def test_it_stops_when_told():
    learner, run = boosting.start(mixed(0).sample, boosting.choose().settings, [], Run()), Run()
    run.stop[0] = 1
    with pytest.raises(KeyboardInterrupt):
        learner.extend(20_000, run)
    assert not len(learner.state()["sizes"])


def test_sums_do_not_overflow_at_two_million_rows():
    x = np.arange(2_000_000.0)[:, None] % 4
    sample = fw.Dataset(x, 1.5 * x[:, 0] ** 2, task="regression").sample
    state = fit(sample, trees=1, rate=1, penalty=0, leaves=4, row_share=1)
    np.testing.assert_allclose(
        predict(state, sample.x.take(np.arange(4)))[:, 0], [0, 1.5, 6, 13.5], atol=1e-5
    )


def test_a_folds_fit_makes_no_copy_of_the_table():
    x = np.random.default_rng(0).normal(size=(30_000, 100))
    fold = fw.Dataset(x, x[:, 0]).sample.take(np.arange(25_000))
    fit(mixed(0).sample, trees=1)
    tracemalloc.start()
    fit(fold, trees=1, leaves=4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2


def loss(sample, values):
    if sample.classes:
        return -np.log(values[np.arange(len(sample)), sample.y]).mean()
    return np.mean((values[:, 0] - sample.y) ** 2)


def many_levels(rows):
    rng = np.random.default_rng(0)
    shop, x = rng.integers(300, size=rows), rng.normal(size=rows)
    y = rng.normal(size=300)[shop] + x + rng.normal(size=rows) / 2
    return fw.Dataset({"shop": [f"s{k}" for k in shop], "x": x, "y": y}, "y")


def many_classes(rows):
    x = np.random.default_rng(0).uniform(size=(rows, 3))
    noisy = np.clip(x + np.random.default_rng(1).normal(0, 0.05, x.shape), 0, 0.99)
    return fw.Dataset(x, (noisy[:, :2] * 4).astype(int) @ [1, 4], task="classification")


@pytest.mark.parametrize(
    "make",
    [*(lambda rows, k=k: mixed(k, rows) for k in TASKS.values()), many_levels, many_classes],
    ids=[*TASKS, "many levels", "many classes"],
)
def test_its_error_is_no_higher_than_lightgbms(make):
    sample = make(3000).sample
    train, test = sample.take(np.arange(1000)), sample.take(np.arange(1000, 3000))
    options = {"objective": "multiclass", "num_class": sample.classes} if sample.classes else {}
    categories = np.flatnonzero(sample.x.categorical).tolist()
    peer = lightgbm.train(
        {**options, "verbosity": -1, "num_threads": 1},
        lightgbm.Dataset(train.x.values, train.y, categorical_feature=categories),
    )
    theirs = peer.predict(test.x.values, num_threads=1).reshape(len(test), -1)
    assert loss(test, predict(fit(train), test.x)) <= loss(test, theirs)


def test_thirty_rows_are_fitted():
    x = np.linspace(0, 1, 30)[:, None]
    sample = fw.Dataset(x, 10 * x[:, 0]).sample
    assert np.abs(predict(fit(sample), sample.x)[:, 0] - sample.y).max() < 0.5


@pytest.mark.parametrize("classes", [0, 2])
def test_light_rows_are_fitted_beside_heavy_ones(classes):
    x = np.random.default_rng(0).uniform(size=(400, 2))
    light = x[:, 0] > 0.5
    y = light & (x[:, 1] > 0.5) | (x[:, 0] < 0.2)
    task = "classification" if classes else "regression"
    sample = fw.Dataset(x, y * 1, weights=np.where(light, 1, 1e4), task=task).sample
    assert np.abs(predict(fit(sample), sample.x)[:, -1] - y)[light].mean() < 0.1


def test_a_category_is_used_in_a_small_table():
    shop = np.arange(180) % 6
    y = 10.0 * (shop % 2) + np.random.default_rng(0).normal(0, 0.1, 180)
    data = fw.Dataset({"shop": [f"s{k}" for k in shop], "y": y}, "y")
    assert fw.tune("boosting", data, folds=3).best().score < 0.5


@pytest.mark.parametrize("penalty", [0, 3])
def test_classes_of_one_row_do_not_blow_it_up(penalty):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(400, 2))
        y = np.where(x[:, 0] + rng.normal(size=400) / 2 > 0, "a", "b")
        y[:3] = ["c", "d", "e"]
        sample = fw.Dataset(x.round(), y).sample
        state = fit(sample, rate=0.5, min_leaf=5, penalty=penalty)
        assert loss(sample, predict(state, sample.x)) < 0.5


@pytest.mark.parametrize("role", ["groups", "time"])
def test_a_rows_code_knows_no_target_of_its_own_group_or_time(role):
    """Each shop is one group, or is open on one day. So no row has any other to learn from."""
    sample = many_levels(900).sample
    shop = sample.x.values[:, 0].astype(int)

    def correlation(sample):
        coding, codes = learn_coding(sample, 32, Run())
        lines = codes[coding["features"]["categorical"]]
        return max(abs(np.corrcoef(line, sample.y)[0, 1]) for line in lines)

    assert correlation(sample) > 0.3
    assert correlation(replace(sample, **{role: shop})) < 0.15


def test_levels_that_mean_nothing_are_not_put_in_order_of_their_own_targets():
    rng = np.random.default_rng(0)
    state = [f"s{k}" for k in rng.integers(50, size=3000)]
    sample = fw.Dataset({"state": state, "y": rng.random(3000) < 0.05}, "y").sample
    _, codes = learn_coding(sample, 128, Run())
    assert max(abs(np.corrcoef(line, sample.y)[0, 1]) for line in codes) < 0.06


def test_a_rows_code_knows_no_later_target():
    sample = replace(many_levels(900).sample, time=np.arange(900.0)[::-1])
    coding, codes = learn_coding(sample, 32, Run())
    learned = (codes != encode(coding, sample.x, Run())).any(1)
    earliest = 899 - np.unique(sample.x.values[::-1, 0], return_index=True)[1]
    assert len(np.unique(codes[learned][:, earliest])) == 1


@pytest.mark.parametrize(
    ("path", "field", "value"),
    [
        (("coding", "features"), "column", 5),
        (("coding", "features"), "last", 10**6),
        (("coding", "features"), "first", -1),
        (("splits",), "feature", 99),
        (("sizes",), ..., 31),
    ],
)
def test_a_damaged_state_is_refused(path, field, value):
    state = copy.deepcopy(fit(mixed(0).sample, trees=2))
    boosting.verify(state, 5)
    array = state
    for key in path:
        array = array[key]
    array[field] = value
    with pytest.raises(ValueError):
        boosting.verify(state, 5)


@shapes
def test_a_saved_model_predicts_as_before(tmp_path, symmetric):
    model, new = (
        fw.fit(boosting(trees=9, symmetric=symmetric), mixed(4)),
        mixed_frame(4, 30, seed=2),
    )
    model.save(tmp_path / "model.fw")
    found = fw.load(tmp_path / "model.fw").predict(new)
    np.testing.assert_array_equal(numbers(found), numbers(model.predict(new)))


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("signal", [0, 1])
def test_coding_only_the_columns_in_use_changes_no_answer(symmetric, signal, monkeypatch):
    x = np.random.default_rng(0).normal(size=(100, 200))
    data = fw.Dataset(x * signal + np.eye(100, 200) * (1 - signal), x[:, 150] + x[:, 20])
    model = fw.fit(fw.models.boosting(trees=5, leaves=4, min_leaf=5, symmetric=symmetric), data)
    rows = x[:9] * signal
    quick, reasons = model.predict(rows).to_numpy(), model.explain(rows)
    assert reasons.base + reasons.contributions.sum(1) == pytest.approx(quick[:, 0])
    monkeypatch.setattr(prediction, "_renumbered", lambda state: (state, None))
    np.testing.assert_array_equal(quick, model.predict(rows).to_numpy())
