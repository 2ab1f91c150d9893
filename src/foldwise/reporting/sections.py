"""What the report shows of each kind of result."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from foldwise.display.document import Block, Bullets, Grid, Result
from foldwise.evaluation.confusion import Confusion
from foldwise.evaluation.evaluation import Evaluation, Evaluations, PlotKind
from foldwise.evaluation.roc import Roc
from foldwise.explanation.drift import Drift
from foldwise.explanation.reasons import Explanation
from foldwise.feature_selection.redundancy import Correlated
from foldwise.feature_selection.selection import Selection
from foldwise.fitted.model import FittedModel
from foldwise.inspection.effects import Effects
from foldwise.inspection.importance import Importance
from foldwise.io.saved import versions
from foldwise.study.comparison import Comparison
from foldwise.study.study import Study
from foldwise.study.tables import parameter_columns

_MOST_CURVES, _MOST_BARS, _MOST_VALUES = 8, 20, 12


class Plot(NamedTuple):
    caption: str
    draw: Callable[..., object]  # takes ax=
    rows: int = 0  # how many named rows it must have room for
    wide: bool = False


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block] = ()
    plots: Sequence[Plot] = ()


def of_study(study: Study) -> list[Section]:
    results = study.results
    metric, counts = results.metrics[0], Counter(c.model for c in results.finished())
    intro = f"Scored by {metric.name} ({metric.better} is better) on {results.resamples.name}."
    if len(results.candidates) > 1:
        intro += " The top score is a selection score, a little better than new rows will give."
    printout = study.printout()
    blocks = [intro, *printout.leaderboard, Bullets(printout.notes)]
    tuned = sorted(
        (m for m, n in counts.items() if n > 1),
        key=lambda m: -metric.sign * study.best(model=m).score,
    )
    plots = [
        Plot(f"The score of each setting of {m}.", partial(study.plot, model=m)) for m in tuned
    ]
    return [
        Section("Leaderboard", blocks),
        *[Section("Tuning", ["A ring marks each model's best setting."], plots[:_MOST_CURVES])]
        * bool(plots),
    ]


def _of_comparison(comparison: Comparison) -> list[Section]:
    if not (pairs := len(comparison.table())):
        return []
    models = len(comparison.models)
    plots = [Plot("Each model's best candidate.", comparison.plot, models)]
    if pairs <= 15:
        caption = "Each pair's difference, before allowing for the number of pairs."
        plots.append(Plot(caption, partial(comparison.plot, "differences"), pairs))
    verdict, _, *differences = comparison.blocks()
    return [Section("Comparison", [verdict, *differences], plots)]


def _of_evaluation(evaluation: Evaluation) -> list[Section]:
    classes, predictions = evaluation.scored.truth.classes, evaluation.scored.predictions
    kinds: dict[PlotKind, str] = {
        "observed": "True against predicted values.",
        "residuals": "Errors against predicted values.",
    }
    if classes:
        kinds = {"confusion": "True against predicted classes."}
        if "auc" in [m.name for m in evaluation.metrics] and evaluation["auc"].value >= 0:
            kinds["roc"] = "The ROC curve: hits against false alarms, at every cutoff."
            if classes == 2 and predictions.probability is not None:
                kinds["calibration"] = "On the diagonal, probabilities can be taken at face value."
    plots = [Plot(caption, partial(evaluation.plot, kind)) for kind, caption in kinds.items()]
    title = "Test results" if evaluation.kind == "test" else f"Results on {evaluation.kind} rows"
    return [Section(title, evaluation.blocks()[:3], plots)]


def _of_importance(ranking: Importance) -> list[Section]:
    rows = min(len(ranking.values), _MOST_BARS)
    plots = [
        Plot("The columns, the most important first.", partial(ranking.plot, top=rows), rows, True)
    ]
    for name in ranking.features[: 4 * bool(ranking.curves)]:
        plots.append(
            Plot(
                f"The prediction as {name} changes.",
                partial(ranking.plot, "responses", feature=name),
            )
        )
    return [Section("Importance", ranking.blocks(), plots)]


def of(result: Result) -> list[Section]:
    match result:
        case Study():
            return of_study(result)
        case Comparison():
            return _of_comparison(result)
        case Evaluation():
            return _of_evaluation(result)
        case Importance():
            return _of_importance(result)
        case Selection():
            title = "Selection"
            plots = [Plot("The criterion for each number of columns.", result.plot)]
        case Correlated():
            rows = min(len(result.features), 100) + 10
            title = "Correlation"
            plots = [Plot("Like columns are side by side.", result.plot, rows, True)]
        case Evaluations():
            drawable = next(iter(result.evaluations.values())).scored.truth.classes <= 2
            title, plots = "Test results", [Plot("The models together.", result.plot)] * drawable
        case Roc() | Confusion():
            title = "ROC analysis" if isinstance(result, Roc) else "Confusion matrix"
            plots = [Plot(f"{title}.", result.plot)]
        case Explanation():
            title, plots = "Reasons", [Plot("What each column adds.", result.plot, 13, True)]
        case Drift():
            rows = min(len(result.features), _MOST_BARS)
            title, plots = "Drift", [Plot("How far each column has moved.", result.plot, rows)]
        case Effects():
            names = list(result.curves)[:_MOST_CURVES]
            title = "Effects"
            plots = [Plot(f'The effect of "{name}".', partial(result.plot, name)) for name in names]
        case _:
            title, plots = "The model" if isinstance(result, FittedModel) else "Result", []
    return [Section(title, result.blocks(), plots)]


def settings(study: Study | None) -> Section:
    used = (study and study.versions) or versions()
    rows = {"Versions": ", ".join(f"{name} {version}" for name, version in used.items())}
    if study is None:
        return Section("Settings", [Grid({"setting": list(rows), "value": list(rows.values())})])
    results, data = study.results, study.data
    rows = {
        "Data": data.summary(),
        "Predictors": ", ".join(data.features),
        "Fingerprint of the rows": data.fingerprint,
        "Splits": results.resamples.name,
        "Metrics": ", ".join(metric.name for metric in results.metrics),
        "Search": study.tuned.search,
        "Seed": str(results.seed),
        **{
            f"Tried for {m}": _tried(study, m)
            for m in dict.fromkeys(c.model for c in results.candidates)
        },
        **rows,
    }
    return Section("Settings", [Grid({"setting": list(rows), "value": list(rows.values())})])


def _tried(study: Study, model: str) -> str:
    parts = []
    for name, values in parameter_columns(
        [c for c in study.results.candidates if c.model == model]
    ).items():
        distinct = sorted({value for value in values if value is not None})
        shown = [f"{value:.6g}" if isinstance(value, float) else str(value) for value in distinct]
        few = len(shown) <= _MOST_VALUES
        parts.append(
            f"{name}: "
            + (", ".join(shown) if few else f"{len(shown)} values from {shown[0]} to {shown[-1]}")
        )
    return "; ".join(parts) or "its defaults"
