import numpy as np
import pytest
from made import words
from references import Case, cases

import foldwise as fw

CARET = {
    "Sensitivity": "sensitivity",
    "Specificity": "specificity",
    "Pos Pred Value": "ppv",
    "Neg Pred Value": "npv",
    "Precision": "precision",
    "Recall": "recall",
    "F1": "f1",
    "Prevalence": "prevalence",
    "Detection Rate": "detection_rate",
    "Detection Prevalence": "detection_prevalence",
    "Balanced Accuracy": "balanced_accuracy",
}
BOOK = {"counts": [[73, 16], [68, 861]], "labels": ["yes", "no"], "rows": "predicted"}


@pytest.mark.parametrize(
    ("book", "key"),
    [
        ("cookbook", "confusion_matrix"),
        *(("metrics", key) for key in cases("metrics", "confusion")),
    ],
)
@pytest.mark.parametrize("from_labels", [False, True])
def test_against_caret(book, key, from_labels):
    case = Case(book, key)
    levels = case.inputs["levels"]
    table = np.array(case.inputs["table"])
    prevalence = case.inputs.get("prevalence")
    options = {
        "positive": case.expected["positive"],
        "prevalence": dict(zip(levels, prevalence, strict=True))
        if isinstance(prevalence, list)
        else prevalence,
    }
    result = fw.confusion(counts=table, labels=levels, rows="predicted", **options)
    if from_labels:
        predicted, truth = (
            np.repeat(np.array(levels)[side.ravel()], table.ravel())
            for side in np.indices(table.shape)
        )
        result = fw.confusion(truth, predicted, **options)
    accuracy = result["accuracy"]
    overall = [
        accuracy.value,
        result["kappa"].value,
        accuracy.low,
        accuracy.high,
        result["no_information_rate"].value,
        result.p_no_information,
        result.p_mcnemar,
    ]
    case.check(overall, list(case.expected["overall"].values()))
    by_class = case.expected["by_class"]
    for place, label in enumerate(by_class.get("class", [case.expected["positive"]])):
        for theirs, ours in CARET.items():
            expected, got = np.ravel(by_class[theirs])[place], result[ours, label].value
            # caret leaves these undefined when a class is never hit, unlike scikit-learn and us.
            if expected is None and ours in ("f1", "ppv", "npv") and not np.isnan(got):
                assert got == (1 if ours == "npv" else 0)
            else:
                case.check(got, expected)


@pytest.mark.parametrize("key", cases("metrics", "yardstick_m"))
@pytest.mark.parametrize("weighting", ["unweighted", "weighted"])
def test_averages_against_yardstick(key, weighting):
    case = Case("metrics", key)
    result = fw.confusion(
        case.inputs["truth"],
        case.inputs["predicted"],
        weights=case.inputs["weights"] if weighting == "weighted" else None,
    )
    names = {
        "sens": "sensitivity",
        "spec": "specificity",
        "precision": "precision",
        "npv": "npv",
        "bal_accuracy": "balanced_accuracy",
        "detection_prevalence": "detection_prevalence",
    }
    names |= {} if "never" in key else {"f_meas": "f1", "ppv": "ppv"}
    for theirs, how in (("macro", "macro"), ("macro_weighted", "weighted"), ("micro", "micro")):
        case.check(
            [result.average(ours, how).value for ours in names.values()],
            [case.expected[weighting][theirs][name] for name in names],
        )


def test_every_figure_has_an_interval_and_the_axes_are_labelled():
    result = fw.confusion(**BOOK)
    table = result.table()
    assert (
        (table["low"] <= table["value"])
        & (table["value"] <= table["high"])
        & (table["low"] < table["high"])
    )[:-11].all()
    assert (
        'The positive class is "yes". truth predicted yes predicted no yes 73 68 no 16 861'
        in words(result)
    )
    ax = result.plot()
    assert (ax.get_xlabel(), ax.get_ylabel(), [text.get_text() for text in ax.texts]) == (
        "predicted",
        "truth",
        ["73", "68", "16", "861"],
    )


def test_drawing_cells_equals_drawing_rows_and_groups_widen_it():
    truth = np.repeat([1, 1, 0, 0], [73, 68, 16, 861])
    predicted = np.repeat([1, 0, 1, 0], [73, 68, 16, 861])
    cells, rows = (
        fw.confusion(truth, predicted, weights=weights)["kappa"]
        for weights in (None, np.ones(1018))
    )
    grouped = fw.confusion(
        np.tile(truth, 4), np.tile(predicted, 4), groups=np.tile(np.arange(1018), 4)
    )["kappa"]
    for other in (rows, grouped):
        assert [other.low, other.high] == pytest.approx([cells.low, cells.high], abs=0.012)


def test_nothing_is_guessed():
    with pytest.raises(fw.FoldwiseError, match='rows="truth" or "predicted"'):
        fw.confusion(counts=BOOK["counts"], labels=BOOK["labels"])
    unnamed = fw.confusion(["a", "b", "b"], ["a", "b", "a"])
    assert (unnamed["sensitivity", "b"].value, "(average)" in words(unnamed)) == (0.5, True)
    with pytest.raises(fw.FoldwiseError, match="which class is positive"):
        unnamed["sensitivity"]
    assert (
        fw.confusion([0, 1], [0, 0])["precision"].method
        == "undefined: no row is predicted positive"
    )
