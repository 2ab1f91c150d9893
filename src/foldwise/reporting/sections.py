"""A section for each result that has no set place in the report's story."""

from collections.abc import Callable
from functools import partial

from foldwise.display.document import Block, Result
from foldwise.errors import listing
from foldwise.evaluation.benefit import DecisionCurve
from foldwise.evaluation.confusion import Confusion
from foldwise.evaluation.evaluation import Evaluation, Evaluations
from foldwise.evaluation.roc import MulticlassRoc, Roc
from foldwise.evaluation.subgroups import Subgroups
from foldwise.explanation.drift import Drift
from foldwise.explanation.reasons import Explanation
from foldwise.feature_selection.redundancy import Correlated
from foldwise.feature_selection.selection import Selection
from foldwise.fitted.model import FittedModel
from foldwise.inspection.effects import Effects
from foldwise.inspection.importance import Importance
from foldwise.reporting import drivers, mistakes, record
from foldwise.reporting.layout import Part, Plot, Section
from foldwise.reporting.outcomes import amount, counted, outcome
from foldwise.study.comparison import Comparison
from foldwise.study.learning_curve import LearningCurve
from foldwise.study.study import Study

_MOST_BARS, _MOST_CORRELATED = 10, 100


def scores_of(evaluation: Evaluation) -> list[Block]:
    """Its title, its notes and every metric, without the counts that `mistakes` shows."""
    return [*evaluation.blocks()[:3], *filter(None, [evaluation.calibration_remark])]


def of(result: Result) -> Section:
    match result:
        case Evaluation():
            parts = [outcome(result).headline, *mistakes.of(result), *scores_of(result)]
            return Section(f"Results of {result.name}", parts)
        case Subgroups():
            return Section(f"Subgroups of {result.whole.name}", mistakes.of_subgroups(result))
        case Importance():
            return Section("Importance", [*drivers.of_importance(result)[1:], *result.blocks()])
        case Effects():
            return Section("Effects", drivers.of_effects(result))
        case Comparison():
            return Section("Another comparison", record.of_comparison(result)[1:])
        case Confusion():
            title, _, *statistics = result.blocks()
            return Section("Confusion matrix", [title, *mistakes.of_classes(result), *statistics])
    title, plot = _title_and_plot(result)
    blocks: list[Part] = [*result.blocks()]
    if plot is not None:
        # A first sentence that is the plot's title is not said twice.
        blocks = [plot, *(block for block in blocks if block != plot.finding)]
    return Section(title, blocks)


def _title_and_plot(result: Result) -> tuple[str, Plot | None]:
    match result:
        case Selection():
            finding = f"The choice is {counted(len(result.features), 'column')}."
            shows = (
                f"The score for each number of columns. A ring marks {listing(result.features)}."
            )
            return "Selection", Plot(finding, shows, result.plot)
        case Correlated():
            finding = f"Columns that repeat others: {len(result):,} of {len(result.features):,}."
            shows = f"A map of the correlations. The columns to drop: {listing(result) or 'none'}."
            names = min(len(result.features), _MOST_CORRELATED)
            return "Correlation", Plot(finding, shows, result.plot, names, square=True)
        case Evaluations():
            return "Test results", _of_several(result)
        case Roc() | MulticlassRoc():
            shows = "The share caught against the share of false alarms, at every cutoff."
            return "ROC analysis", Plot(
                f"The auc is {amount(result.auc.value)}.", shows, result.plot
            )
        case Explanation():
            sizes = abs(result.contributions).mean(0)
            finding = f'"{result.x.names[sizes.argmax()]}" is the main reason.'
            shows = "What each column adds to the prediction. The table that follows has the sizes."
            draw, names = _top(result), min(len(sizes), _MOST_BARS + 1)
            return "Reasons", Plot(finding, shows, draw, names + 1)
        case Drift():
            finding = f"Columns that have shifted since training: {len(result.shifted) or 'none'}."
            shows = f"How far each column has moved. Shifted: {listing(result.shifted) or 'none'}."
            return "Drift", Plot(
                finding, shows, _top(result), min(len(result.features), _MOST_BARS)
            )
        case LearningCurve():
            scores = (f"{amount(p.score)} at {p.rows:,} rows" for p in result.points)
            shows = f"The {result.metric.name} is {', '.join(scores)}."
            return "Would more rows help?", Plot(result.verdict, shows, result.plot)
        case DecisionCurve():
            shows = "The net benefit of acting on the model, on every row and on none."
            return "Is the model worth acting on?", Plot(result.verdict, shows, result.plot)
        case FittedModel():
            return "The model", None
        case Study():
            return "Another study", None
    return "Result", None


def _top(result: Explanation | Drift) -> Callable[..., object]:
    return partial(result.plot, top=_MOST_BARS)


def _of_several(tests: Evaluations) -> Plot | None:
    if next(iter(tests.evaluations.values())).scored.truth.classes > 2:
        return None
    metric = tests.metrics[0]
    scores = {name: one.scored.value(metric) for name, one in tests.evaluations.items()}
    top = max(scores, key=lambda name: metric.sign * scores[name])
    each = ", ".join(f'"{name}" {amount(score)}' for name, score in scores.items())
    return Plot(
        finding=f'"{top}" has the best {metric.name} on these rows.',
        alternative=f"The models' predictions against the truth. Their {metric.name}: {each}.",
        draw=tests.plot,
    )
