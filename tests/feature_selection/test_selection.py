from itertools import combinations

import numpy as np
import pytest
from made import mixed, mixed_frame, noise, planted, refusal, words
from sklearn.linear_model import Ridge

import foldwise as fw

FIVE = [f"x{j}" for j in range(5)]
SEARCHES = ["forward", "backward", "exhaustive", "genetic", "annealing"]
MODELS = {
    "linear": ("linear", 0),
    "lda": ("lda", 4),
    "logistic": ("logistic", 2),
    "naive_bayes": ("naive_bayes", 2),
    "forest": (fw.models.forest(trees=20), 2),
    "bagging": (fw.models.bagging(trees=10), 0),
    "svm": ("svm", 2),
    "gam": ("gam", 0),
    "wrapped": (Ridge(), 0),
}


@pytest.mark.parametrize(("model", "classes"), MODELS.values(), ids=MODELS)
def test_a_size_scores_as_a_plain_fit_on_that_splits_own_columns(model, classes):
    frame, metric = mixed_frame(classes), "accuracy" if classes else "rmse"
    data = fw.Dataset(frame, "y")
    result = fw.rfe(model, data, folds=3, metric=metric, sizes=3, rerank=True, workers=1)
    results = result.study.results
    for split in range(3):
        kept = [
            data.features[j] for j in sorted(results.cells(results.candidates[0])[split].found[0])
        ]
        fixed = getattr(fw.models, model)() if isinstance(model, str) else model
        plain = fw.tune(
            fixed, fw.Dataset(frame, "y", features=kept), folds=result.study.splits, metric=metric
        )
        assert result.study.scores()[metric][split] == pytest.approx(plain.scores()[metric][split])
    assert result.features[0] == "income [€], net"
    assert result.fit().predict(frame[result.features]).height == len(frame)


@pytest.mark.parametrize("rank", ["filter", "model", "coefficient", "permutation", "sensitivity"])
def test_elimination_finds_five_columns_among_a_hundred(rank):
    result = fw.rfe("linear", planted(300, 100, 0), sizes=[2, 5, 20], folds=3, rank=rank)
    assert sorted(result.features) == FIVE
    assert result.frequencies().filter("chosen")["share"].to_list() == [1] * 5


@pytest.mark.parametrize("search", SEARCHES)
def test_each_search_finds_five_columns_among_a_hundred(search):
    result = fw.subsets(
        "linear", planted(300, 100, 0), search=search, criterion="bic", sizes=range(1, 6), folds=2
    )
    assert result.features == FIVE
    assert result.estimate().low < 0.5 < result.estimate().high


@pytest.mark.parametrize("search", SEARCHES)
def test_each_search_finds_them_by_a_resampled_metric_too(search):
    options = {"sizes": 5, "folds": 2, "inner": 2, "screen": 8, "budget": 120}
    assert (
        fw.subsets("lda", planted(400, 100, 1, classes=True), search=search, **options).features
        == FIVE
    )


CHANCE = {
    **{
        rank: (fw.rfe, {"rank": rank, "sizes": [2, 10]})
        for rank in ("filter", "model", "coefficient")
    },
    **{
        rank: (fw.rfe, {"rank": rank, "sizes": [2, 10], "slow": True})
        for rank in ("permutation", "sensitivity")
    },
    **{
        s: (fw.subsets, {"search": s, "sizes": [1, 2], "inner": 2, "screen": 8, "budget": 40})
        for s in SEARCHES
    },
}


@pytest.mark.parametrize("method", CHANCE)
def test_choosing_among_noise_reports_chance(method, thorough):
    choose, options = CHANCE[method][0], dict(CHANCE[method][1])
    columns = 100 if options.pop("slow", False) and not thorough else 2000
    seeds = 40 if thorough else 8
    found = [
        choose("lda", noise(60, columns, seed), folds=3, **options).estimate().value
        for seed in range(seeds)
    ]
    print(method, round(np.mean(found), 3))
    # One estimate has a standard deviation of about 0.085.
    assert abs(np.mean(found) - 0.5) < 3 * 0.085 / seeds**0.5


@pytest.mark.parametrize("seed", range(4))
def test_branch_and_bound_equals_trying_every_subset(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(50, 7)) @ rng.normal(size=(7, 7))
    level, y = rng.integers(3, size=50), x @ rng.normal(size=7) + 3 * rng.normal(size=50)
    frame = {f"x{j}": x[:, j] for j in range(7)} | {
        "copy": x[:, 0],
        "level": np.array(["a", "b", "c"])[level],
    }
    blocks = [*(x[:, [j]] for j in (*range(7), 0)), np.eye(3)[level][:, 1:]]

    def bic(subset):
        design = np.hstack([np.ones((50, 1)), *(blocks[j] for j in subset)])
        rest = y - design @ np.linalg.lstsq(design, y)[0]
        return 50 * np.log(rest.var() / y.var()) + design.shape[1] * np.log(50)

    table = fw.subsets(
        "linear", fw.Dataset(frame, y), search="exhaustive", criterion="bic", folds=2
    ).table()
    assert table["bic"].to_list() == pytest.approx(
        [min(map(bic, combinations(range(9), n))) for n in range(1, 10)]
    )


@pytest.mark.parametrize("search", SEARCHES)
def test_with_no_target_one_column_stands_for_each_cluster(search):
    rng = np.random.default_rng(0)
    x = np.repeat(rng.normal(size=(200, 3)), 4, axis=1) + rng.normal(size=(200, 12)) / 5
    result = fw.subsets(None, x, search=search, sizes=3, budget=200)
    kept = [int(name[1:]) for name in result.features]
    z = (x - x.mean(0)) / x.std(0)
    explained = 1 - np.linalg.lstsq(z[:, kept], z)[1].sum() / z.size
    assert ([j // 4 for j in kept], result.table()["variance"][0]) == (
        [0, 1, 2],
        pytest.approx(explained),
    )
    assert result.estimate().low < explained < result.estimate().high
    assert "variance of new rows" in words(result)


def test_a_studys_rules_pick_the_size():
    result = fw.rfe("linear", mixed(0))
    simpler = result.pick("tolerance", percent=80)
    assert len(simpler.features) < len(result.features)
    assert simpler.features == fw.rfe("linear", mixed(0), rule="tolerance", percent=80).features
    assert "corrected for picking the best of 5" in words(result)


def test_nested_resampling_covers_a_whole_elimination():
    result = fw.rfe("linear", mixed(0), folds=3)
    nested = result.estimate(nested=3)
    assert ("nested" in nested.method, nested.low < result.estimate().value < nested.high) == (
        True,
        True,
    )


def test_held_out_targets_never_reach_a_splits_choice():
    rng, folds = np.random.default_rng(0), np.arange(60) % 3
    x, y = rng.normal(size=(60, 12)), rng.normal(size=60)
    for choose in (fw.rfe, fw.subsets):
        a, b = (
            choose(
                "linear", fw.Dataset(x, target), folds=fw.folds.given(folds), sizes=[3]
            ).study.predictions(0)
            for target in (y, np.where(folds == 0, 5 * x[:, 7], y))
        )
        assert a.filter(split=0)["predicted"].equals(b.filter(split=0)["predicted"])


def test_refusals():
    with refusal("rfe takes one setting"):
        fw.rfe(fw.models.knn(k=[1, 2]), mixed(0))
    with refusal("from 1 to 5, not 9"):
        fw.rfe("linear", mixed(0), sizes=[9])
    with refusal('rank by "permutation" or "filter"'):
        fw.rfe("linear", mixed(0), steps="pca", rank="model")
    with refusal("BIC is for"):
        fw.subsets("knn", mixed(0), criterion="bic")
    with refusal("the limit is 20,000"):
        fw.subsets("linear", planted(200, 60, 0), search="exhaustive")
    with refusal("would leak within the search"):
        fw.subsets("linear", mixed(0), folds=fw.folds.bootstrap(2))
