"""The report's opening, in plain words, and its paragraph of methods."""

from collections.abc import Sequence
from typing import NamedTuple

from foldwise.display.document import number
from foldwise.display.naming import described, setting
from foldwise.errors import listing
from foldwise.evaluation.evaluation import Evaluation
from foldwise.inference.intervals import Estimate
from foldwise.inspection.importance import Importance
from foldwise.study.comparison import Comparison
from foldwise.study.correction import StudyEstimate
from foldwise.study.study import Study

_MEANINGS = {
    "auc": "AUC is the chance that the model ranks a row of one class above a row of another: 0.5 "
    "is guessing, and 1 is perfect.",
    "accuracy": "Accuracy is the share of rows that get the right class.",
    "rmse": "RMSE is the size of a typical error, in the target's own units. Lower is better.",
    "mae": "MAE is the size of the average error, in the target's own units. Lower is better.",
    "r2": "R² is the share of the target's variation that the model explains.",
}
_TESTS = {
    "corrected": "a paired test corrected for overlapping training sets and for tuning",
    "nadeau_bengio": "Nadeau and Bengio's corrected paired t-test",
    "plain": "an uncorrected paired t-test",
}


class Figure(NamedTuple):
    """A number to show large."""

    label: str
    value: str
    detail: str


class Answer(NamedTuple):
    headline: str
    figures: list[Figure]
    sentences: list[str]
    cautions: list[str]


def _range(estimate: Estimate) -> str:
    return f"{estimate.level:.0%} interval {number(estimate.low, 3)} to {number(estimate.high, 3)}"


def answer(
    study: Study,
    estimate: StudyEstimate,
    comparison: Comparison,
    test: Evaluation | None,
    ranking: Importance | None,
) -> Answer:
    winner = study.find(estimate.candidate)
    metric, count = estimate.metric, len(study.results.candidates)
    value, baseline = number(estimate.value, 3), number(study.baseline[metric], 3)
    figures = [
        Figure(f"Expected {metric}", value, _range(estimate)),
        Figure("Baseline", baseline, "ignoring every predictor"),
    ]
    chosen = f", with {setting(winner.params)}" if winner.params else ""
    headline = (
        f"The best model is {winner.model}." if count > 1 else f"The model is {winner.model}."
    )
    picked = f"It came first of {count:,} candidates{chosen}. " if count > 1 else ""
    if winner.id != (top := study.best()).id:
        headline = f"The chosen model is {winner.model}."
        by = f" by the rule {estimate.rule}" if estimate.rule else ""
        picked = (
            f"It was picked{by} from {count:,} candidates{chosen}. The best score was that of "
            f"{described(top.model, top.params)}. "
        )
    allowed = ", allowing for the luck of having been picked" * (count > 1)
    sentences = [
        f"{picked}On new rows its {metric} should be about {value}{allowed}; the true figure is "
        f"likely to be between {number(estimate.low, 3)} and {number(estimate.high, 3)}. Ignoring "
        f"the predictors scores {baseline}. {_MEANINGS.get(metric, '')}"
    ]
    if estimate.verdict:
        sentences.append(f"The required {estimate.required:g} is {estimate.verdict}.")
    if len(comparison.table()):
        sentences.append(comparison.verdict)
    cautions = list(study.findings)
    if not study.data.fingerprint:
        cautions.append("The study never held the table, so it was not checked for leaks.")
    if test is not None:
        cautions += test.notes
        if metric in [one.name for one in test.metrics]:
            tested, rows = test[metric], f"{len(test.scored):,} {test.kind} rows"
            figures.append(Figure(f"On {rows}", number(tested.value, 3), _range(tested)))
            if test.name != described(winner.model, winner.params):
                sentences.append(f"The model that was tested is another: {test.name}.")
            elif tested.high < estimate.low or tested.low > estimate.high:
                cautions.append(
                    "The test score and the estimate disagree by more than chance would explain."
                )
    if ranking is not None and (leading := ranking.clearly_useful[:3]):
        sentences.append(f"What matters most: {listing(leading)}.")
    return Answer(headline, figures, sentences, cautions)


def _joined(names: Sequence[str]) -> str:
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else names[0]


def methods(
    study: Study,
    estimate: StudyEstimate,
    comparison: Comparison,
    test: Evaluation | None,
    ranking: Importance | None,
    version: str,
) -> str:
    results, schema = study.results, study.data.schema
    chosen = study.find(estimate.candidate)
    models, count = [*dict.fromkeys(c.model for c in results.candidates)], len(results.candidates)
    steps = [*dict.fromkeys(step.component.name for step in chosen.recipe.steps)]
    kept = [f'rows with the same "{schema.groups}" were kept together'] * bool(schema.groups)
    kept += [f'models were always fitted on earlier values of "{schema.time}"'] * bool(schema.time)
    kept += [f'rows were weighted by "{schema.weights}"'] * bool(schema.weights)
    tried = (
        f"{count:,} candidates of {_joined(models)}, chosen by {study.tuned.search},"
        if count > 1
        else models[0]
    )
    sentences = [
        f'We predicted "{schema.target.name}" from {len(schema.features):,} predictors in '
        f"{len(study.data):,} rows, using foldwise {version}.",
        f"We scored {tried} by {study.metric} on "
        f"{results.resamples.name}{''.join(f'; {k}' for k in kept)}.",
        f"All preparation{f' (including {_joined(steps)})' if steps else ''} was learned from the "
        "training rows of each split alone.",
    ]
    if estimate.rule not in (None, "best"):
        sentences.append(f"The final candidate was picked by the rule {estimate.rule}.")
    if "nested" in estimate.method:
        sentences.append(f"The performance of the whole procedure was estimated {estimate.method}.")
    elif count > 1:
        sentences.append(
            "The final candidate's score was corrected for selection by bootstrapping the held-out "
            "predictions, after Tsamardinos, Greasidou and Borboudakis (2018)"
            + (
                "; the correction is approximate, as the search adapted to the scores."
                if estimate.approximate
                else "."
            )
        )
    if len(comparison.table()):
        adjusted = (
            ""
            if comparison.adjust == "none"
            else f", with {comparison.adjust.capitalize()}'s adjustment"
        )
        sentences.append(f"Each model's best was compared by {_TESTS[comparison.test]}{adjusted}.")
    if test is not None and test.kind == "test":
        uses = "once" if test.uses == 1 else f"after {test.uses - 1} earlier use of them"
        sentences.append(
            f"The refitted model was scored on {len(test.scored):,} further rows, {uses}."
        )
    if ranking is not None:
        sentences.append(f"A column's importance is {ranking.meaning}.")
    return " ".join(sentences)
