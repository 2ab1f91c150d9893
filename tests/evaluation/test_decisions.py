"""Tuned cutoffs, the calibration line, the decision curve and rare events."""

import numpy as np
import polars as pl
import pytest
from made import mixed, refusal, words
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import foldwise as fw


def events(rows, seed, strength=1.5, start=-1.5):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows))
    y = rng.random(rows) < expit(start + strength * a)
    return pl.DataFrame({"a": a, "b": b, "w": rng.integers(1, 5, rows), "y": y.astype(int)})


def study_of(frame, model="logistic", folds=5, **roles):
    data = fw.Dataset(frame, "y", features=["a", "b"], task="classification", **roles)
    return fw.tune(model, data, folds=folds, workers=1)


def cost(y, called, sample_weight):
    return -np.average(50 * (y > called) + 10 * (y < called), weights=sample_weight)


GOALS = [
    ("f1", metrics.f1_score),
    (fw.metrics.mcc, metrics.matthews_corrcoef),
    ("error", metrics.accuracy_score),
    ({"cost": (50, 10)}, cost),
]


@pytest.mark.parametrize(("goal", "merit"), GOALS)
@pytest.mark.parametrize("positive", [0, 1])
def test_a_tuned_cutoff_is_the_best_of_all_by_weight(goal, merit, positive):
    frame = events(90, 0)
    study = study_of(frame, weights="w", positive=positive)
    held_out = study.predictions()
    y, p = (held_out["truth"] == positive).to_numpy() * 1, held_out[f"p_{positive}"].to_numpy()
    weights = frame["w"].to_numpy()[held_out["row"]]
    best = max(merit(y, (p >= cutoff) * 1, sample_weight=weights) for cutoff in [*p, 2])
    cutoff = study.fit(cutoff=goal).cutoff
    assert merit(y, (p >= cutoff) * 1, sample_weight=weights) == pytest.approx(best)
    assert study.fit().with_cutoff(goal).cutoff == pytest.approx(cutoff)


def test_a_custom_metric_tunes_a_cutoff_from_the_study():
    study = study_of(events(100, 1))
    own = fw.metrics.custom(metrics.f1_score, needs="label", better="higher")
    assert study.fit(cutoff=own).cutoff == study.fit(cutoff="f1").cutoff
    with refusal("study.fit(cutoff=)"):
        study.fit().with_cutoff(own)


def test_on_random_labels_the_held_out_score_of_a_tuned_cutoff_is_unbiased():
    honest, flattered = [], []
    for seed in range(80):
        study = study_of(events(120, seed, strength=0, start=0))
        model, held_out = study.fit(cutoff="balanced_accuracy"), study.predictions()
        honest.append(model.cutoff_scores["balanced_accuracy"])
        called = held_out["p_1"] >= model.cutoff
        flattered.append(metrics.balanced_accuracy_score(held_out["truth"], called))
    assert abs(np.mean(honest) - 0.5) < 2.5 * np.std(honest) / np.sqrt(80) < 0.02
    assert np.mean(flattered) > 0.53


@pytest.mark.parametrize("role", [None, "groups", "time"])
def test_no_row_is_labelled_by_a_cutoff_that_it_or_its_group_or_a_later_row_chose(role):
    frame = events(300, 2).with_columns(unit=np.arange(300) // 10)
    study = study_of(frame, **({role: "unit"} if role else {}))
    found, held_out = study.evaluate(cutoff="youden"), study.predictions()
    labels = dict(zip(found.rows, found.scored.predictions.response[0], strict=True))
    lots = held_out["split"].to_numpy()
    if role == "time":
        days = held_out["row"].to_numpy() // 10
        lots = np.searchsorted(np.sort(days), days) * 10 // len(days)
    for lot in np.unique(lots)[role == "time" :]:
        others = held_out.filter(lots < lot if role == "time" else lots != lot)
        cutoff = fw.roc(others["truth"], others["p_1"]).best_cutoff().threshold
        own = held_out.filter(lots == lot)
        assert [labels.pop(row) for row in own["row"]] == (own["p_1"] >= cutoff).to_list()
    assert not labels
    scores = study.fit(cutoff="youden").cutoff_scores
    assert scores["sensitivity"] == pytest.approx(found["sensitivity"].value)


def test_a_saved_model_changes_its_cutoff_and_nothing_else(tmp_path):
    study, new = study_of(events(5000, 3)), events(500, 4)
    tuned = study.fit(cutoff={"cost": 4}, calibrate="sigmoid")
    tuned.save(tmp_path / "model.fw")
    model = fw.load(tmp_path / "model.fw")
    assert model.cutoff_scores == tuned.cutoff_scores
    assert "tuned for a cost of 4 a miss and 1 a false alarm" in words(model)
    before = model.predict(new, interval=0.9)
    for wanted in (0.7, "f1", {"sensitivity": 0.9}):
        changed = model.with_cutoff(wanted)
        after = changed.predict(new, interval=0.9)
        assert after.drop("predicted").equals(before.drop("predicted"))
        assert (after["predicted"] == (after["p_1"] >= changed.cutoff)).all()
        whole = study.fit(cutoff=wanted, calibrate="sigmoid")
        assert changed.cutoff == pytest.approx(whole.cutoff, abs=0.02)
        assert changed.cutoff_scores == pytest.approx(whole.cutoff_scores, abs=0.03)
    assert "tuned" not in words(model.with_cutoff(0.7))
    assert model.predict(new, interval=0.9).equals(before)


def test_cutoffs_that_cannot_be_had_are_refused():
    model = study_of(events(100, 0)).fit()
    for wanted, message in (
        ("auc", "A cutoff cannot change auc"),
        ("f2", 'There is no cutoff method "f2"'),
        ({"costs": 2}, 'Did you mean "cost"?'),
        ({"cost": (1, 0)}, "A cost is above 0"),
        ({"cost": float("nan")}, "A cost is above 0"),
        (1.5, "from 0 to 1"),
    ):
        with refusal(message):
            model.with_cutoff(wanted)
    with refusal("A cutoff needs two classes"):
        fw.fit("linear", mixed(0)).with_cutoff(0.5)
    plain = fw.fit("logistic", mixed(2))
    assert plain.with_cutoff(0.2).cutoff == 0.2
    with refusal("fw.tune(model, data).fit()"):
        plain.with_cutoff("f1")


def scored(frame, **roles):
    """A model whose probabilities are too extreme and too high for these rows."""
    train = events(3000, 9, strength=3, start=0)
    model = fw.fit("logistic", fw.Dataset(train, "y", features=["a"], task="classification"))
    data = fw.Dataset(frame, "y", features=["a"], task="classification", **roles)
    return model.evaluate(data), model.predict(frame)["p_1"].to_numpy()


def test_the_calibration_line_is_a_weighted_logistic_regression_on_the_log_odds():
    frame = events(800, 5).filter(pl.col("a").abs() < 2.5)
    found, p = scored(frame, weights="w")
    y, weights = frame["y"].to_numpy(), frame["w"].to_numpy()
    peer = LogisticRegression(C=1e12, tol=1e-10).fit(logit(p)[:, None], y, weights)
    assert found.calibration_slope.value == pytest.approx(peer.coef_[0, 0], rel=1e-5)
    shifted = expit(logit(p) + found.calibration_intercept.value)
    assert weights @ shifted == pytest.approx(weights @ y)
    assert "The probabilities are too extreme and too high on average." in words(found)


def test_copies_of_a_row_in_its_group_do_not_narrow_the_calibration_interval():
    frame = events(300, 6).with_row_index("unit")
    once = scored(frame)[0].calibration_slope
    grouped = scored(pl.concat([frame] * 4), groups="unit")[0].calibration_slope
    assert (grouped.low, grouped.high) == pytest.approx((once.low, once.high))
    assert once.low < 0.5 < once.high


def test_a_slope_is_undefined_where_no_line_fits():
    frame = events(60, 0)
    apart = scored(frame.with_columns(y=(pl.col("a") > 0).cast(int)))[0]
    assert "part the classes perfectly" in apart.calibration_slope.method
    assert "Calibration slope" not in words(apart)
    flat = fw.fit("baseline", mixed(2)).evaluate(mixed(2, seed=1))
    assert "the same probability" in flat.calibration_slope.method
    with refusal("for a target of two classes"):
        fw.fit("lda", mixed(4)).evaluate(mixed(4, seed=1)).plot("decision")


def test_the_decision_curve_is_catches_less_weighted_false_alarms():
    frame = events(400, 7)
    found, p = scored(frame, weights="w")
    y, weights = frame["y"].to_numpy(), frame["w"].to_numpy()
    for threshold, benefit, of_all in found.decision_curve.table().rows():
        gains = np.where(y, 1, -threshold / (1 - threshold))
        assert benefit == pytest.approx(np.average(gains * (p >= threshold), weights=weights))
        assert of_all == pytest.approx(np.average(gains, weights=weights))
    assert "beats both acting on every row and on none at thresholds" in words(found.decision_curve)
    assert found.plot("decision").get_ylabel() == "net benefit"


def test_a_rare_event_is_told_by_what_its_catches_cost():
    frame = events(2000, 8, start=-4.5)
    found, p = scored(frame, weights="w")
    y, weights = frame["y"].to_numpy(), frame["w"].to_numpy()
    precision = metrics.average_precision_score(y, p, sample_weight=weights)
    assert f"Average precision is {precision:.3g}" in words(found)
    grid = found.rare_event[1].columns
    for cutoff, price in zip(grid["cutoff"], grid["false alarms for each catch"], strict=True):
        flagged = weights * (p >= cutoff)
        assert price == pytest.approx((flagged @ (1 - y)) / (flagged @ y))
    assert "average_precision" in found.table()["metric"]
    assert "is rare" not in words(scored(events(300, 8))[0])
