import numpy as np
import pytest
from made import mixed
from references import Case, cases
from sklearn import metrics as peer

import foldwise as fw
from foldwise.metrics.draws import draw
from foldwise.metrics.metric import METRICS
from foldwise.metrics.predictions import Predictions, Truth

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning:sklearn")


def macro(function, **options):
    def score(truth, predicted, sample_weight):
        average = "binary" if max(truth.max(), predicted.max()) < 2 else "macro"
        return function(
            truth,
            predicted,
            average=average,
            sample_weight=sample_weight,
            zero_division=np.nan,
            **options,
        )

    return score


def brier(truth, shares, sample_weight):
    """scikit-learn 1.6 takes two classes only, so several are summed here."""
    if shares.ndim == 1:
        return peer.brier_score_loss(truth, shares, sample_weight=sample_weight)
    return sum(brier(truth == k, column, sample_weight) for k, column in enumerate(shares.T))


FOR_NUMBERS = {
    "rmse": peer.root_mean_squared_error,
    "mse": peer.mean_squared_error,
    "mae": peer.mean_absolute_error,
    "mape": peer.mean_absolute_percentage_error,
    "r2": peer.r2_score,
    "rse": lambda *a, **k: 1 - peer.r2_score(*a, **k),
    "r2_corr": lambda a, b, sample_weight: (
        (c := np.cov(a, b, aweights=sample_weight))[0, 1] ** 2 / c[0, 0] / c[1, 1]
    ),
}
FOR_LABELS = {
    "accuracy": peer.accuracy_score,
    "error": peer.zero_one_loss,
    "kappa": peer.cohen_kappa_score,
    "mcc": peer.matthews_corrcoef,
    "balanced_accuracy": peer.balanced_accuracy_score,
    "recall": macro(peer.recall_score),
    "sensitivity": macro(peer.recall_score),
    "precision": macro(peer.precision_score),
    "f1": macro(peer.f1_score),
}
FOR_SCORES = {
    "auc": peer.roc_auc_score,
    "average_precision": peer.average_precision_score,
    "log_loss": peer.log_loss,
    "brier": brier,
}


def problem(seed, classes):
    """Ties throughout, weights for odd seeds, and of several classes one absent from each side."""
    rng, rows = np.random.default_rng(seed), [12, 60, 2500][seed % 3]
    weights = rng.integers(1, 5, rows) / 2 if seed % 2 else None
    truth = np.r_[np.arange(classes), rng.integers(max(classes, 1), size=rows - classes)]
    shares = rng.integers(4, size=(rows, max(classes, 1))) + np.eye(max(classes, 1))[truth]
    return rng, truth, shares / shares.sum(1, keepdims=True), weights


@pytest.mark.parametrize("seed", range(12))
def test_against_scikit_learn(seed):
    def check(table, truth, ours, theirs, **options):
        for name, function in table.items():
            extra = options.get(name, {"sample_weight": weights})
            got = getattr(fw.metrics, name)(truth, ours, weights=extra.get("sample_weight"))
            assert got == pytest.approx(function(truth, theirs, **extra), nan_ok=True), name

    rng, truth, shares, weights = problem(seed, 2)
    check(FOR_SCORES, truth, shares[:, 1], shares[:, 1])
    check(FOR_LABELS, truth, shares.argmax(1) * (seed != 4), shares.argmax(1) * (seed != 4))
    assert fw.metrics.specificity(truth, shares.argmax(1), weights=weights) == pytest.approx(
        peer.recall_score(truth, shares.argmax(1), pos_label=0, sample_weight=weights)
    )
    numbers = rng.integers(1, 9, (2, len(truth))) + 1e6 * (seed % 4 == 0)
    check(FOR_NUMBERS, numbers[0], numbers[1], numbers[1])
    rng, truth, shares, weights = problem(seed, 4)
    check(FOR_SCORES, truth, dict(enumerate(shares.T)), shares, auc={"multi_class": "ovo"})
    check(FOR_LABELS, truth, shares.argmax(1) + 1, shares.argmax(1) + 1)
    absent = np.minimum(truth, 2)
    assert fw.metrics.log_loss(absent, dict(enumerate(shares.T))) == pytest.approx(
        peer.log_loss(absent, shares, labels=range(4))
    )


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("seed", [1, 2, 5])
def test_all_candidates_and_draws_at_once_equal_each_alone(name, seed):
    metric = METRICS[name]
    for classes in [0] if metric.needs == "number" else [2, 3]:
        rng, y, shares, weights = problem(seed, classes)
        if classes:
            shares = np.array([shares, rng.dirichlet(np.ones(classes), len(y))])
            truth = Truth(y, tuple(range(classes)), 1, weights)
            predictions = Predictions.of_shares(shares, 1)
        else:
            truth = Truth(rng.uniform(1, 2, len(y)), weights=weights)
            predictions = Predictions(rng.normal(size=(2, len(y))))
        draws = draw(np.arange(len(y)), 4)
        together = metric.values(truth, predictions, draws)
        for candidate in range(2):
            for j in range(4):
                rows = np.repeat(np.arange(len(y)), draws.counts[:, j].astype(int))
                alone = metric.values(
                    truth.rows(rows), predictions.candidates([candidate]).rows(rows)
                )
                # Past 256 positives, the area in a draw puts neighbouring scores in one bin.
                binned = name == "auc" and len(y) > 1000
                assert together[candidate, j] == pytest.approx(
                    alone[0], abs=1e-3 if binned else 2e-6, rel=1e-5
                )


@pytest.mark.parametrize("decimals", [0, 3, 15])
@pytest.mark.parametrize("shift", [-20, 1, 20])
def test_the_area_of_many_rows(decimals, shift):
    truth = np.arange(9000) % 3 == 0
    score = np.random.default_rng(0).normal(shift * truth).round(decimals)
    expected = peer.roc_auc_score(truth, score)
    assert [fw.metrics.auc(truth, score), fw.roc(truth, score).auc.value] == pytest.approx(
        [expected] * 2, abs=1e-12
    )


def test_draws_are_a_bootstrap_at_every_size():
    for rows in (30, 3000, 50_000):
        draws = draw(np.arange(rows), 400)
        values = np.random.default_rng(0).normal(size=rows)
        means = fw.metrics.mse.values(Truth(values), Predictions(np.zeros((1, rows))), draws)[0]
        assert means.std() == pytest.approx((values**2).std() / rows**0.5, rel=0.12)


YARDSTICK = {
    "accuracy": "accuracy",
    "kap": "kappa",
    "mcc": "mcc",
    "sens": "sensitivity",
    "spec": "specificity",
    "precision": "precision",
    "recall": "recall",
    "f_meas": "f1",
    "bal_accuracy": "balanced_accuracy",
    "roc_auc": "auc",
    "roc_auc_hand_till": "auc",
    "average_precision": "average_precision",
    "mn_log_loss": "log_loss",
    "brier_class": "brier",
    "rmse": "rmse",
    "rsq": "r2_corr",
    "rsq_trad": "r2",
    "mae": "mae",
    "mape": "mape",
}


@pytest.mark.parametrize("key", cases("metrics", "yardstick"))
@pytest.mark.parametrize("weighting", ["unweighted", "weighted"])
def test_against_yardstick(key, weighting):
    case = Case("metrics", key)
    given, expected = case.inputs, dict(case.expected[weighting])
    options = {
        "positive": given.get("positive"),
        "weights": given["weights"] if weighting == "weighted" else None,
    }
    probability = given.get("probability")
    if "macro" in expected:
        # For several classes the conventions are scikit-learn's.
        probability = dict(zip(given["levels"], np.transpose(probability), strict=True))
        expected |= {
            name: expected["macro"][name]
            for name in ("sens", "spec", "precision", "recall", "average_precision")
        }
        expected |= {"bal_accuracy": expected["recall"], "brier_class": 2 * expected["brier_class"]}
    for theirs in expected.keys() & YARDSTICK.keys():
        metric = METRICS[YARDSTICK[theirs]]
        prediction = given["predicted"] if metric.needs in ("label", "number") else probability
        # For the Brier score alone, yardstick takes the exponential of the weights.
        odd = theirs == "brier_class" and weighting == "weighted"
        own = {**options, "weights": np.exp(given["weights"])} if odd else options
        got = metric(given["truth"], prediction, **own)
        case.check(got * (100 if theirs == "mape" else 1), expected[theirs])


@pytest.mark.parametrize("key", cases("metrics", "post_resample"))
def test_against_post_resample(key):
    from references import METRICS as NAMES

    case = Case("metrics", key)
    for name, expected in case.expected.items():
        if "missing" in key:
            with pytest.raises(fw.FoldwiseError, match="prediction is missing in row 2"):
                METRICS[NAMES[name]](*case.inputs.values())
        else:
            case.check(METRICS[NAMES[name]](*case.inputs.values()), expected)


def test_the_direction_is_never_flipped():
    assert fw.metrics.auc([0, 0, 1, 1], [0.9, 0.8, 0.2, 0.1]) == 0
    assert fw.roc([0, 0, 1, 1], [0.9, 0.8, 0.2, 0.1]).auc.value == 0


def test_r2_is_not_the_squared_correlation():
    assert fw.metrics.r2([1, 2, 3], [11, 12, 13]) == pytest.approx(-149)
    assert fw.metrics.r2_corr([1, 2, 3], [11, 12, 13]) == pytest.approx(1)


def test_weights_reach_scoring():
    assert fw.metrics.mae([0, 0], [0, 10], weights=[9, 1]) == 1
    weights = np.linspace(1, 9, 160)
    study = fw.tune("linear", mixed(0, weights=weights), folds=2, metric="mae")
    part = study.predictions().filter(split=0)
    assert study.scores()["mae"][0] == pytest.approx(
        fw.metrics.mae(part["truth"], part["predicted"], weights=weights[part["row"]])
    )


@pytest.mark.parametrize(
    ("name", "arguments", "reason"),
    [
        ("mape", ([0, 1], [1, 1]), "a true value is 0"),
        ("precision", ([0, 1], [0, 0]), "no row is predicted positive"),
        ("auc", ([1, 1], [0.2, 0.4]), "a class has no rows"),
        ("r2", ([0.1] * 3, [1, 2, 3]), "does not vary"),
    ],
)
def test_an_undefined_score_is_nan_with_its_reason(name, arguments, reason):
    with pytest.warns(fw.FoldwiseWarning, match=reason):
        assert np.isnan(METRICS[name](*arguments))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("auc", (["a", "b"], [0.1, 0.2]), "which class is positive"),
        ("auc", (["a", "b", "c"], [0.1, 0.2, 0.3]), "keyed by label"),
        ("accuracy", ([0, 1], [0.2, 0.7]), "Apply a cutoff"),
        ("accuracy", (["a", "b"], [0, 1]), "same kind"),
        ("brier", ([0, 1], [-1, 2]), "from 0 to 1"),
        ("rmse", ([1, 2], [1]), "2 rows and the prediction has 1"),
    ],
)
def test_refusals(name, arguments, message):
    with pytest.raises(fw.FoldwiseError, match=message):
        METRICS[name](*arguments)


def test_custom_metrics_and_scorers():
    def worst(truth, predicted):
        return np.abs(truth - predicted).max()

    custom = fw.metrics.custom(worst, needs="number", better="lower")
    study = fw.tune("linear", mixed(0), folds=3, metric=[custom, peer.get_scorer("neg_max_error")])
    assert study.table()["worst"][0] == -study.table()["neg_max_error"][0]
    assert study.estimate().low < study.best().score
    assert study.fit().evaluate(mixed(0, seed=1))["worst"].value > 0
    with pytest.raises(fw.FoldwiseError, match="worst cannot use weights"):
        fw.tune("linear", mixed(0, weights=np.linspace(1, 2, 160)), metric=custom)
    scorers = [
        peer.get_scorer("roc_auc"),
        peer.make_scorer(peer.f1_score, pos_label="yes"),
        "auc",
        "f1",
    ]
    row = fw.tune("lda", mixed(2), folds=3, metric=scorers).table().row(0, named=True)
    assert [row["roc_auc_score"], row["f1_score"]] == pytest.approx([row["auc"], row["f1"]])


def test_a_custom_metric_may_name_types_that_only_a_checker_imports():
    def worst(truth: Missing, predicted: Missing):  # noqa: F821
        return np.abs(truth - predicted).max()

    assert fw.metrics.custom(worst, better="lower", needs="number")([1.0, 2.0], [1.0, 5.0]) == 3
