import numpy as np
import pytest
from references import Case, cases
from sklearn.metrics import roc_auc_score

import foldwise as fw
from foldwise.evaluation.curve import ALIASES


def curve(case, side="", **options):
    return fw.roc(case.inputs[f"truth{side}"], case.inputs[f"score{side}"], positive=1, **options)


@pytest.mark.parametrize("key", cases("roc", "proc"))
def test_against_proc(key):
    case = Case("roc", key)
    roc, expected = curve(case), case.expected
    case.check([roc.auc.value, roc.variance], [expected["auc"], expected["delong_variance"]])
    for level in (95, 90):
        area = curve(case, level=level / 100).auc
        case.check([area.low, area.high], expected[f"delong_ci_{level}"])
    for focus, lower, upper, area, corrected in zip(*expected["partial_auc"].values(), strict=True):
        case.check(
            [roc.partial_auc(**{focus: (lower, upper)}, corrected=c).value for c in (False, True)],
            [area, corrected],
        )
    cutoffs = {
        "youden": roc.best_cutoff(),
        "closest_topleft": roc.best_cutoff("corner"),
        "youden_cost_3_prevalence_0.2": roc.best_cutoff(cost=3, prevalence=0.2),
    }
    for name, cutoff in cutoffs.items():
        best = expected[f"best_{name}"]
        case.check(cutoff.ties, best["threshold"])
        case.check(
            [cutoff.sensitivity.value, cutoff.specificity.value],
            [best["sensitivity"][0], best["specificity"][0]],
        )
    table = roc.table().reverse()
    case.check(
        [roc.curve.thresholds[::-1], table["tnr"], table["tpr"]], list(expected["curve"].values())
    )


@pytest.mark.parametrize("key", cases("roc", "delong"))
def test_delongs_test_against_proc(key):
    case = Case("roc", key)
    a, b, expected = curve(case, "_a"), curve(case, "_b"), case.expected
    test = a.test(b)
    assert test.paired == case.inputs["paired"]
    case.check(
        [a.auc.value, b.auc.value, test.statistic],
        [expected["auc_a"], expected["auc_b"], expected["statistic"]],
    )
    for alternative in ("two_sided", "greater", "less"):
        case.check(a.test(b, alternative=alternative).p, expected[f"p_{alternative}"])
    if test.paired:
        case.check([test.difference.low, test.difference.high], expected["difference_ci_95"])
        case.check(
            (a.variance + b.variance - (test.difference.value / test.statistic) ** 2) / 2,
            expected["covariance"],
        )
    else:
        case.check(test.freedom, expected["df"])


def test_against_rocr():
    case = Case("roc", "rocr_tied")
    roc, expected = curve(case), case.expected
    table = roc.table().with_columns(
        cost_fp_1_fn_4=roc.table(cost=4)["cost"], **{"f_alpha_0.2": roc.table(beta=2)["f"]}
    )
    case.check(
        [table[name] for name in ("cutoff", "tp", "fp", "tn", "fn")],
        [expected[name] for name in ("cutoffs", "tp", "fp", "tn", "fn")],
    )
    for name, values in expected["by_cutoff"].items():
        # ROCR leaves F and the mutual information undefined when no row is called positive.
        known = [value is not None or name not in ("f", "f_alpha_0.2", "mi") for value in values]
        case.check(table[ALIASES.get(name, name)].filter(known), np.array(values, object)[known])
    given, scalar = (case.inputs["truth"], case.inputs["score"]), expected["scalar"]
    ours = [
        roc.auc.value,
        fw.metrics.log_loss(*given),
        fw.metrics.brier(*given) ** 0.5,
        roc.partial_auc(specificity=(0.7, 1)).value,
    ]
    case.check(ours, [scalar[name] for name in ("auc", "mxe", "rmse", "auc_fpr_stop_0.3")])
    case.check(
        table.filter("hull").select("fpr", "tpr").to_numpy().T,
        list(expected["curves"]["rch"].values()),
    )
    case.check(
        table.filter(table["ppv"] == table["tpr"]).select("cutoff", "tpr").to_numpy().T,
        list(expected["curves"]["prbe"].values()),
    )


def scores(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=rows)
    return truth, (1 / (1 + np.exp(-rng.normal(2 * truth - 1)))).round(2)


def test_weights_and_groups():
    truth, score = scores(3000)
    plain = fw.roc(truth, score)
    assert fw.roc(truth, score, weights=np.full(3000, 7)).variance == pytest.approx(plain.variance)
    assert fw.roc(
        np.tile(truth, 3), np.tile(score, 3), groups=np.tile(np.arange(3000), 3)
    ).variance == pytest.approx(plain.variance, rel=0.01)
    weights = np.linspace(0, 2, 3000)
    assert fw.roc(truth, score, weights=weights).auc.value == pytest.approx(
        roc_auc_score(truth, score, sample_weight=weights)
    )
    whole = plain.partial_auc(specificity=(0, 1))
    assert [whole.value, whole.low, whole.high] == pytest.approx(
        [plain.auc.value, plain.auc.low, plain.auc.high], abs=1e-3
    )


def test_a_cutoff_at_a_required_sensitivity():
    roc = fw.roc(*scores())
    cutoff, table = roc.best_cutoff(sensitivity=0.95), roc.table()
    assert cutoff.sensitivity.value >= 0.95
    assert cutoff.specificity.value == pytest.approx(
        table.filter(table["tpr"] >= 0.95)["tnr"].max()
    )


def test_several_classes():
    case = Case("metrics", "yardstick_multiclass")
    roc = fw.roc(
        case.inputs["truth"],
        dict(zip(case.inputs["levels"], np.transpose(case.inputs["probability"]), strict=True)),
    )
    case.check(
        [roc.auc.value, roc.table()["value"].mean()],
        [
            case.expected["unweighted"]["roc_auc_hand_till"],
            case.expected["unweighted"]["macro"]["roc_auc"],
        ],
    )
    assert roc.auc.low < roc.auc.value < roc.auc.high
    assert roc.plot().get_legend().texts[3].get_text() == f"van (AUC {roc['van'].auc.value:.3f})"


def test_calibration_bins():
    rng = np.random.default_rng(0)
    probability = rng.random(5000)
    bins = fw.roc(rng.random(5000) < probability, probability).calibration(5)
    assert bins["rows"].to_list() == [1000] * 5
    assert bins["predicted"].is_between(bins["low"], bins["high"]).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kind": "precision_recall"},
        {"kind": "lift"},
        {"kind": "gain"},
        {"x": "cutoff", "y": "acc"},
    ],
    ids=str,
)
def test_a_plot_draws_the_tables_columns(options):
    roc = fw.roc(*scores())
    ax = roc.plot(**options)
    np.testing.assert_allclose(
        ax.lines[0].get_xydata()[1:].T, np.array(list(roc.points(**options).values()))[:, 1:]
    )
    assert (ax.figure.axes[1].get_ylabel(), "AUC" in ax.get_legend().texts[0].get_text()) == (
        "cutoff",
        True,
    )
