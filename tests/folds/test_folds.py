import numpy as np
import pytest
from made import words
from sklearn import model_selection

import foldwise as fw

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 2))
SORTED = np.r_[np.zeros(190, int), np.ones(10, int)]
BALANCED = np.arange(200) % 2
SCHEMES = [
    fw.folds.vfold(5, 2),
    fw.folds.vfold(5, shuffle=False),
    fw.folds.bootstrap(5),
    fw.folds.monte_carlo(5),
    fw.folds.validation(),
    fw.folds.leave_one_out(),
]


def splits(data, folds, **options):
    return fw.tune("baseline", data, folds=folds, **{"metric": "accuracy", **options}).splits


def test_folds_and_the_split_are_stratified_exactly():
    data = fw.Dataset(X, SORTED)
    assert [(len(held), SORTED[held].sum()) for _, held in splits(data, 5)] == [(40, 2)] * 5
    assert [(len(part), part.sample.y.sum()) for part in data.split(0.2, seed=3)] == [
        (160, 8),
        (40, 2),
    ]
    assert all(SORTED[fit].sum() == 10 for fit, _ in splits(data, fw.folds.bootstrap()))
    assert all(SORTED[held].sum() == 3 for _, held in splits(data, fw.folds.monte_carlo(test=0.3)))


def test_the_seed_fixes_the_folds_and_repeats_differ():
    first, again, other = (
        splits(fw.Dataset(X, BALANCED), fw.folds.vfold(4, 2), seed=seed) for seed in (1, 1, 2)
    )
    assert np.array_equal(first[0][1], again[0][1])
    assert not np.array_equal(first[0][1], other[0][1])
    assert not np.array_equal(first[0][1], first[4][1])
    assert sorted(np.concatenate([held for _, held in first])) == sorted([*range(200)] * 2)


def test_a_class_with_three_rows():
    data = fw.Dataset(X, np.r_[np.zeros(197, int), 1, 1, 1])
    assert 'class "1" has 3 rows, so it is in only 3 of the 5 folds' in words(
        fw.tune("baseline", data, folds=5, metric="accuracy")
    )
    assert len(fw.tune("baseline", data).splits) == 3
    with pytest.raises(
        fw.FoldwiseError, match=r'class "1". That class has 3 rows. Use at most 3 folds'
    ):
        fw.tune("baseline", data, folds=5)


@pytest.mark.parametrize("scheme", [*SCHEMES, model_selection.GroupKFold(4)], ids=repr)
def test_no_group_straddles_a_split(scheme):
    groups = np.random.default_rng(1).geometric(0.05, 200)
    data = fw.Dataset(X, BALANCED, groups=groups)
    pairs = [*splits(data, scheme), [part.positions for part in data.split()]]
    assert all(len(held) and set(groups[fit]).isdisjoint(groups[held]) for fit, held in pairs)


def test_inner_splits_inherit_groups_time_and_row_identity():
    from foldwise.folds.inner import inner_splits

    groups, time = np.arange(200) // 4, RNG.permutation(200) // 3
    assert all(
        set(groups[a]).isdisjoint(groups[b])
        for a, b in inner_splits(fw.Dataset(X, BALANCED, groups=groups).sample, 5, 0)
    )
    assert all(
        time[a].max() < time[b].min()
        for a, b in inner_splits(fw.Dataset(X, BALANCED, time=time).sample, 5, 0)
    )
    doubled = fw.Dataset(X, BALANCED).sample.take(np.tile(np.arange(200), 2))
    assert all(
        set(doubled.rows[a]).isdisjoint(doubled.rows[b]) for a, b in inner_splits(doubled, 5, 0)
    )


def test_a_splitter_that_ignores_groups_is_refused():
    with pytest.raises(fw.FoldwiseError, match="one group on both sides"):
        splits(fw.Dataset(X, BALANCED, groups=np.arange(200) % 50), model_selection.KFold(3))


def test_a_grouped_fold_that_lacks_a_class():
    y = np.r_[np.arange(180) % 2, [2] * 20]
    data = fw.Dataset(X, y, groups=np.arange(200) // 20, task="classification")
    predictions = fw.tune("lda", data, folds=5).predictions()
    assert (predictions.filter(truth=2)["p_2"] == 0).all()
    with pytest.raises(
        fw.FoldwiseError, match=r'auc is undefined in fold \d, which has no row of the class "2"'
    ):
        fw.tune("lda", data, folds=5, metric="auc")


@pytest.mark.parametrize(
    "scheme",
    [
        None,
        4,
        fw.folds.rolling(4, window=2),
        fw.folds.validation(),
        model_selection.TimeSeriesSplit(3),
    ],
    ids=repr,
)
@pytest.mark.parametrize("grouped", [False, True])
def test_with_time_the_past_predicts_the_future(scheme, grouped):
    time = np.random.default_rng(2).permutation(200)
    groups = time // 10 if grouped else None
    data = fw.Dataset(X, BALANCED, time=time, groups=groups)
    pairs = [*splits(data, scheme), [part.positions for part in data.split()]]
    assert all(time[fit].max() < time[held].min() for fit, held in pairs)
    assert not grouped or all(set(groups[fit]).isdisjoint(groups[held]) for fit, held in pairs)


@pytest.mark.parametrize(
    "scheme", [*SCHEMES[:4], SCHEMES[5], model_selection.KFold(3), fw.folds.out_of_bag()], ids=repr
)
def test_with_time_other_schemes_are_refused(scheme):
    with pytest.raises(fw.FoldwiseError, match="rolling"):
        splits(fw.Dataset(X, BALANCED, time=np.arange(200)), scheme)


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        ([0, 1], "2 fold numbers for 200 rows"),
        ([([0, 1], [1, 2])], "also fits"),
        ([([0], [200])], "from 0 to 199"),
        ([0] * 200, "no rows to fit"),
        (201, "at most 200 folds"),
        (1, "from 2 to"),
        ("ten", "Cannot split"),
    ],
)
def test_bad_folds_are_refused(folds, message):
    with pytest.raises(fw.FoldwiseError, match=message):
        splits(fw.Dataset(X, BALANCED), folds)


def test_large_tables_get_fewer_folds():
    data = fw.Dataset(RNG.normal(size=(200_001, 1)), np.arange(200_001) % 2)
    assert len(splits(data, None)) == 3


def test_leave_one_out_pools_its_predictions():
    y = X[:30, 0] + RNG.normal(size=30)
    study = fw.tune("linear", fw.Dataset(X[:30], y), folds=fw.folds.leave_one_out(), metric="r2")
    assert study.best().score == pytest.approx(fw.metrics.r2(y, study.predictions()["predicted"]))
    assert "pooled predictions" in words(study)
    classes = fw.Dataset(X[:30], BALANCED[:30])
    assert fw.tune("lda", classes, folds=fw.folds.leave_one_out()).metric == "accuracy"
    for metric in ("auc", ["accuracy", "auc"]):
        with pytest.raises(fw.FoldwiseError, match="even the baseline scores 0"):
            fw.tune("lda", classes, folds=fw.folds.leave_one_out(), metric=metric)
    held_out = fw.tune("lda", classes, folds=fw.folds.leave_one_out()).evaluate()
    assert "auc" not in held_out.table()["metric"]


def test_out_of_bag_rows():
    folds, signal = fw.folds.out_of_bag(), fw.Dataset(X, X[:, 0] + RNG.normal(size=200) / 2)
    model = fw.models.forest(trees=[60, 200])
    scores = fw.tune(model, signal, folds=folds).table()["rmse"]
    np.testing.assert_allclose(scores, fw.tune(model, signal).table()["rmse"], rtol=0.06)
    assert scores[0] == fw.tune(fw.models.forest(trees=60), signal, folds=folds).best().score
    assert abs(fw.tune(model, fw.Dataset(X, BALANCED), folds=folds).estimate().value - 0.5) < 0.12
    for name, data, steps, message in (
        ("knn", signal, None, "no out-of-bag rows"),
        ("forest", signal, ["target_encode"], "sees the target"),
        ("forest", fw.Dataset(X, BALANCED, groups=np.arange(200) // 2), None, "share groups"),
    ):
        with pytest.raises(fw.FoldwiseError, match=message):
            fw.tune(name, data, folds=folds, steps=steps)
