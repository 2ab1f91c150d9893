import numpy as np
import polars as pl
import pytest
from made import mixed, mixed_frame, noise, numbers, words
from references import METRICS, Case
from scipy import stats
from sklearn.dummy import DummyRegressor

import foldwise as fw
from foldwise.inference.paired import adjusted, paired_difference, quartiles
from foldwise.study.correction import Scoring

MANY = fw.models.knn(k=range(1, 26), kernel=["uniform", "triweight"], power=[1, 2, 4, 8])
THREE = {"line": "linear", "near": fw.models.knn(), "tree": fw.models.tree()}


def test_the_best_of_200_on_noise_is_corrected_to_chance():
    studies = [fw.tune(MANY, noise(60, 8, seed), folds=5, metric="accuracy") for seed in range(16)]
    assert np.mean([study.best().score for study in studies]) > 0.58
    assert np.mean([study.estimate().value for study in studies]) == pytest.approx(0.5, abs=0.045)
    assert sum(s.estimate().low <= 0.5 <= s.estimate().high for s in studies) >= 14
    assert "selection score" in words(studies[0])
    assert "corrected for picking the best of 200" in words(studies[0])
    assert sum("no better than the baseline" in words(study) for study in studies) >= 14


@pytest.mark.filterwarnings("ignore:.* is undefined")
@pytest.mark.parametrize("metric", ["auc", "kappa", "brier"])
def test_the_correction_equals_a_plain_loop_over_draws(metric):
    """Whole groups are drawn, a row's repeats go together, and metrics stay within splits."""
    groups = np.arange(160) // 4
    study = fw.tune(
        fw.models.knn(k=[3, 9, 27]),
        mixed(2, groups=groups),
        folds=fw.folds.vfold(3, 2),
        metric=metric,
    )
    correction, column = study.correction, "predicted" if metric == "kappa" else "p_yes"
    for draw in range(5):
        counts = correction.draws.counts[groups, draw]
        for candidate, merits, left_out in zip(
            correction.candidates,
            correction.drawn(correction.candidates, 0),
            correction.drawn(correction.candidates, 0, Scoring(left_out=True)),
            strict=True,
        ):
            parts = study.predictions(candidate.id).partition_by("split")
            plain = [
                np.nanmean(
                    [
                        getattr(fw.metrics, metric)(p["truth"], p[column], weights=w[p["row"]])
                        for p in parts
                    ]
                )
                for w in (counts, 1.0 * (counts == 0))
            ]
            assert [merits[draw], left_out[draw]] == pytest.approx(plain, abs=1e-6)


def test_one_candidate_needs_no_correction_and_a_requirement_gets_a_verdict():
    study = fw.tune("linear", mixed(0), metric="mae")
    estimate = study.estimate()
    assert estimate.low < estimate.value == study.best().score < estimate.high
    assert [study.estimate(require=level).verdict for level in (3, estimate.value, 0.1)] == [
        "met",
        "undecided",
        "missed",
    ]
    assert fw.tune("lda", mixed(2)).estimate(require=0.7).verdict == "met"


def test_groups_widen_the_interval_and_repeats_do_not_narrow_it():
    def width(frame, repeats=1, **roles):
        estimate = fw.tune(
            "linear", fw.Dataset(frame, "y", **roles), folds=fw.folds.vfold(5, repeats)
        ).estimate()
        return estimate.high - estimate.low

    frame = mixed_frame(0)
    assert width(frame, repeats=5) == pytest.approx(width(frame), rel=0.2)
    assert width(pl.concat([frame] * 4), groups=np.tile(np.arange(160), 4)) == pytest.approx(
        width(frame), rel=0.2
    )


def test_nested_resampling_equals_tuning_inside_each_outer_split():
    data, outer = mixed(0), fw.folds.vfold(3)
    options = {"folds": 4, "metric": "mae", "widen": True, "steps": [fw.steps.keep_best([2, 4])]}
    model, scores = fw.models.knn(k=[1, 2]), []
    for fit, held_out in fw.tune("baseline", data, folds=outer).splits:
        inner = fw.tune(model, data.rows(fit), **options)
        scores.append(inner.fit(inner.best("one_se")).evaluate(data.rows(held_out))["mae"].value)
    assert fw.tune(model, data, **options).estimate(
        nested=outer, rule="one_se"
    ).value == pytest.approx(np.mean(scores))


@pytest.mark.parametrize("key", ["credit_resamples", "ames_resamples"])
def test_summaries_and_plain_tests_against_caret(key):
    case = Case("comparison", key)
    for metric, values in case.inputs["values"].items():
        summary, expected = case.expected["summary"][metric], case.expected["differences"][metric]
        case.check(
            [list(quartiles(np.array(values[m])).values()) for m in summary["model"]],
            np.array(list(summary.values())[1:]).T,
        )
        gaps = [
            paired_difference(np.subtract(values[a], values[b]), "plain", 0.1, 0)
            for a, b in zip(expected["a"], expected["b"], strict=True)
        ]
        check_gaps(case, gaps, expected, case.expected["interval_level"])
        for method in ("holm", "bonferroni"):
            case.check(adjusted(np.array([gap.p for gap in gaps]), method), expected[f"p_{method}"])


def check_gaps(case, gaps, expected, level):
    got = [(gap.value, gap.statistic, gap.freedom, gap.p, *gap.interval(level)) for gap in gaps]
    case.check(
        np.transpose(got),
        [expected[name] for name in ("mean_a_minus_b", "t", "df", "p", "lower", "upper")],
    )


@pytest.mark.parametrize("key", ["credit_nadeau_bengio", "ames_nadeau_bengio"])
def test_nadeau_and_bengios_test(key):
    case = Case("comparison", key)
    values, pairs = case.inputs["values"], zip(case.expected["a"], case.expected["b"], strict=True)
    gaps = [
        paired_difference(
            np.subtract(values[a], values[b]),
            "nadeau_bengio",
            0.1,
            case.inputs["n_test_over_n_train"],
        )
        for a, b in pairs
    ]
    check_gaps(case, gaps, case.expected, 0.95)


@pytest.mark.parametrize(("key", "model"), [("bootstrap_lm", "linear"), ("bootstrap_lda", "lda")])
def test_the_bootstraps_against_caret(key, model):
    case = Case("comparison", key)
    names = list(case.expected["apparent"])
    for method, expected in (
        ("out_of_bag", "out_of_bag"),
        (".632", "boot632"),
        ("optimism", "optimism_boot"),
    ):
        folds = fw.folds.bootstrap(method=method, samples=case.inputs["samples"])
        study = fw.tune(model, case.data(), folds=folds, metric=[METRICS[name] for name in names])
        for name in names:
            case.check(study.table()[METRICS[name]][0], case.expected[expected][name])
            case.check(study.scores()[METRICS[name]], case.expected["out_of_bag_per_sample"][name])


def test_632_plus_is_not_fooled_by_a_model_that_memorises():
    def error(method):
        return (
            fw.tune(
                fw.models.knn(k=1),
                noise(200, 3, 0),
                folds=fw.folds.bootstrap(method=method),
                metric="error",
            )
            .best()
            .score
        )

    out_of_bag = error("out_of_bag")
    capped = min(out_of_bag, 0.5)
    weight, overfit = 1 - np.exp(-1), capped / 0.5
    assert error("632") == pytest.approx(weight * out_of_bag)
    assert error("632+") == pytest.approx(
        weight * out_of_bag
        + capped * weight * (1 - weight) * overfit / (1 - (1 - weight) * overfit)
    )


def test_a_comparison():
    study = fw.tune(THREE, mixed(0), folds=fw.folds.vfold(5, 3), metric=["rmse", "mae"])
    scores = study.scores().pivot("model", index="split", values="rmse")
    plain = study.compare(test="plain", adjust="none").table()
    assert plain.select("a", "b").rows() == [("line", "near"), ("line", "tree"), ("near", "tree")]
    assert plain["p"][2] == pytest.approx(stats.ttest_rel(scores["near"], scores["tree"]).pvalue)
    comparison = study.compare(margin=0.55)
    table = comparison.table()
    assert (table["high"] - table["low"] > plain["high"] - plain["low"]).all()
    assert comparison.tied == ["line"]
    assert table["equivalent"].equals((table["low"] > -0.55) & (table["high"] < 0.55))
    assert set(table["equivalent"]) == {True, False}
    assert (len(comparison.summary()), len(comparison.table("mae"))) == (6, 3)
    np.testing.assert_allclose(study.table()["rmse_se"], study.table()["rmse_sd"] / np.sqrt(5))


@pytest.mark.parametrize(
    "folds",
    [fw.folds.leave_one_out(), fw.folds.validation(0.4), fw.folds.bootstrap(10, "632+")],
    ids=repr,
)
def test_other_schemes_can_be_compared_and_printed(folds):
    study = fw.tune({**THREE, "same": "linear"}, mixed(0, 300), folds=folds)
    assert study.compare().tied == ["line", "same"]
    assert study.estimate().low < study.estimate().value < study.estimate().high
    assert (study.table()["rmse_se"] > 0).all()
    assert "Expect on new rows" in words(study)


def test_separate_studies_are_compared_only_on_the_same_folds_and_rows():
    data = mixed(0)
    first, together = fw.tune("linear", data), fw.tune(["linear", fw.models.knn()], data)
    apart = first.compare(fw.tune(fw.models.knn(), data, folds=first.splits))
    np.testing.assert_allclose(numbers(apart.table()), numbers(together.compare().table()), 1e-9)
    for other in (fw.tune("knn", data, seed=1), fw.tune("knn", data.rows(range(159, -1, -1)))):
        with pytest.raises(fw.FoldwiseError, match="not scored on the same rows and folds"):
            first.compare(other)


def test_findings():
    frame = mixed_frame(2)
    assert fw.tune("lda", fw.Dataset(frame, "y")).findings == []
    assert (
        "exact duplicate in another fold"
        in fw.tune("lda", fw.Dataset(pl.concat([frame] * 2), "y")).findings[0]
    )
    for table, copy in (
        (frame, pl.col("y") + "!"),
        (frame, (pl.col("y") == "yes") * 3.0),
        (mixed_frame(0), pl.col("y").exp()),
    ):
        study = fw.tune("tree", fw.Dataset(table.with_columns(copy=copy), "y"))
        assert '"copy" gives the target away' in study.findings[0]
        assert words(study).index("Findings") < words(study).index("Results")


def test_a_few_rows_that_carry_the_error_are_named_and_stretch_the_interval_upwards():
    frame = mixed_frame(0, 300)
    spiked = frame.with_columns(pl.col("y") + 12 * (pl.int_range(300) < 3))
    even, tailed = (fw.tune("linear", fw.Dataset(table, "y")) for table in (frame, spiked))
    assert even.findings == []
    assert "Over half of the error comes from 2 of the 300 rows" in tailed.findings[0]
    estimate = tailed.estimate()
    assert estimate.high - estimate.value > 2 * (estimate.value - estimate.low)


def test_the_interval_follows_the_predictions_and_not_the_models_name():
    ours, wrapped = (
        fw.tune(model, mixed(0, 100)).estimate() for model in ("baseline", DummyRegressor())
    )
    assert (ours.low, ours.high) == pytest.approx((wrapped.low, wrapped.high))


@pytest.mark.parametrize("classes", [0, 2])
def test_intervals_p_values_ties_and_the_cheapest_agree(classes):
    models = ["elastic_net", fw.models.knn(k=[1, 9]), fw.models.tree(), "baseline"]
    for seed in range(3):
        study = fw.tune(models, mixed(classes, 80, seed), folds=4)
        comparison, beaten = study.compare(), set()
        for a, b, difference, low, high, p, *_ in comparison.table().rows():
            assert (p < 0.05) == (not low <= 0 <= high)
            if p < 0.05:
                beaten.add(b if (difference > 0) == bool(classes) else a)
        assert set(comparison.tied) == set(comparison.models) - beaten
        assert study.best("cheapest").model in comparison.tied
        assert '"baseline"' in comparison.verdict.partition("clearly behind")[0]
        assert comparison.verdict in words(study)


def test_a_test_score_is_judged_with_its_own_uncertainty():
    frame = mixed_frame(0, 2000)
    study = fw.tune("linear", fw.Dataset(frame[:1500], "y"))
    model = study.fit()
    verdicts = [study.agreement(model.evaluate(frame[i : i + 50])) for i in range(1500, 2000, 50)]
    unlucky = [verdict for verdict in verdicts if verdict.outside]
    assert len(unlucky) >= 3
    assert sum(verdict.disagrees for verdict in verdicts) <= 1
    assert any("the two do not disagree" in str(verdict) for verdict in unlucky)
    shifted = study.agreement(model.evaluate(frame[1500:].with_columns(pl.col("y") + 1)))
    assert shifted.disagrees
    assert "another source" in str(shifted)
