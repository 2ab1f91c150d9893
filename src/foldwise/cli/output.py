"""What the commands print, as text or as JSON."""

import json
import math
from dataclasses import asdict, dataclass, fields, replace

import foldwise as fw
from foldwise.cli.delivery import show
from foldwise.display.document import Block, Bullets, Columns, Grid, Heading, as_text
from foldwise.display.naming import setting
from foldwise.ensemble.blend import members_table
from foldwise.evaluation.evaluation import Evaluation, Evaluations
from foldwise.evaluation.roc import Roc
from foldwise.evaluation.subgroups import Subgroups
from foldwise.feature_selection.redundancy import Redundant
from foldwise.feature_selection.selection import Selection
from foldwise.inspection.checking import Check
from foldwise.inspection.importance import Importance
from foldwise.reporting.outcomes import outcome
from foldwise.study.comparison import Comparison
from foldwise.study.correction import StudyEstimate
from foldwise.study.learning_curve import LearningCurve


@dataclass(frozen=True)
class SavedModel:
    """Where the winner was saved, and how many rows it had learned from."""

    file: str
    rows: int
    refitted: bool  # after its test

    def __str__(self) -> str:
        if not self.refitted:
            return f'Saved the winner, fitted to {self.rows:,} rows, as "{self.file}".'
        return (
            f"After the test, the winner was refitted on all {self.rows:,} rows, with no choice "
            f'made again, and saved as "{self.file}". No rows are left to test that model.'
        )


def print_json(value: object) -> None:
    show(json.dumps(_finite(value), indent=2, allow_nan=False))


def _finite(value: object) -> object:
    """JSON has no NaN, so an undefined number is null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _rows(columns: Columns) -> list[dict[str, object]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _metrics(test: Evaluation) -> dict[str, object]:
    return {metric.name: asdict(test[metric]) for metric in test.metrics}


def _scores(test: Evaluation) -> dict[str, object]:
    facts = {"rows": len(test.scored), "metrics": _metrics(test), "notes": list(test.notes)}
    if not test.has_event_probability:
        return facts
    return facts | {
        "cutoff": test.cutoff,
        "calibration_slope": asdict(test.calibration_slope),
        "calibration_intercept": asdict(test.calibration_intercept),
    }


def checked(check: Check, as_json: bool) -> None:
    if not as_json:
        return show(check)
    how = {own.name: getattr(check.how, own.name) for own in fields(check.how) if own.repr}
    facts = {"file": how, "rows": check.frame.height, "columns": _rows(check.columns)}
    notes = check.data.notes if check.data else []
    found = {"problems": check.problems, "findings": check.findings, "notes": notes}
    return print_json({**facts, **found})


def evaluated(
    scores: Evaluation | Evaluations | None,
    curve: Roc | None,
    subgroups: Subgroups | None,
    as_json: bool,
) -> None:
    if not as_json:
        return show(*(result for result in (scores, curve, subgroups) if result is not None))
    if isinstance(scores, Evaluations):
        each = {name: _scores(one) for name, one in scores.evaluations.items()}
        return print_json({"models": each, "comparison": scores.compare().to_dicts()})
    auc = {} if curve is None else {"auc": asdict(curve.auc)}
    if scores is None:
        return print_json({"metrics": auc})
    apart = {} if subgroups is None else {"subgroups": _rows(subgroups.columns())}
    return print_json(_scores(scores) | {"metrics": _metrics(scores) | auc} | apart)


def ranked(ranking: Importance, as_json: bool) -> None:
    if not as_json:
        return show(ranking)
    facts = {name: getattr(ranking, name) for name in ("method", "meaning", "groups", "notes")}
    return print_json({**facts, "importance": _rows(ranking.columns())})


def selected(result: Selection | Redundant, as_json: bool) -> None:
    if not as_json:
        return show(result)
    if isinstance(result, Redundant):
        return print_json({"drop": list(result), "table": result.table().to_dicts()})
    tables = {"sizes": result.table().to_dicts(), "frequencies": result.frequencies().to_dicts()}
    facts = {
        "features": result.features,
        "estimate": asdict(result.estimate()),
        "notes": result.notes,
    }
    return print_json(facts | tables)


def _curve(curve: LearningCurve) -> dict[str, object]:
    return {"points": _rows(curve.columns()), "gain": asdict(curve.gain), "helps": curve.helps}


def tuned(
    study: fw.Study,
    estimate: StudyEstimate,
    comparison: Comparison,
    *,
    model: fw.FittedModel | None,
    test: Evaluation | None,
    saved: SavedModel | None,
    curve: LearningCurve | None,
    as_json: bool,
) -> None:
    """Every figure is about the candidate that the estimate is for."""
    comparable = test and math.isfinite(estimate.value + test[estimate.metric].value)
    agreement = study.agreement(test, estimate) if test and comparable else None
    if not as_json:
        blocks: list[Block] = replace(study.printout(estimate), ties=None).blocks()
        if len(comparison.table()):
            detailed = comparison.margin is not None
            blocks += [Heading("Comparison"), *comparison.blocks()[: None if detailed else 1]]
        if curve:
            blocks += [Heading("Learning curve"), *curve.blocks()]
        if test:
            blocks += [Heading("Test"), *test.blocks()]
        if agreement and agreement.outside:
            blocks.append(str(agreement))
        if test:
            answer = outcome(test)
            in_short = " ".join([answer.headline, *answer.sentences])
            blocks += [Heading("In short"), in_short, Bullets(answer.cautions)]
        elif model and model.track_record.remark:
            blocks.append(model.track_record.remark)
        if saved:
            blocks.append(str(saved))
        show(as_text(blocks))
        return
    data, winner = study.data, study.find(estimate.candidate)
    facts = {
        "target": data.target,
        "task": data.task,
        "classes": data.classes,
        "positive": data.positive,
    }
    print_json(
        {
            "data": {**facts, "rows": len(data), "features": data.features},
            "metric": study.metric,
            "best": {
                "candidate": winner.id,
                "model": winner.model,
                "params": winner.params,
                "score": float(study.results.outcome(winner).values[0]),
                "rule": estimate.rule,
                "members": _members(winner),
            },
            "estimate": asdict(estimate),
            "baseline": study.baseline,
            "tied": comparison.tied,
            "dependence": [asdict(one) for one in study.dependence],
            "learning_curve": curve and _curve(curve),
            "cutoff": model and model.cutoff,
            "cutoff_scores": model and model.cutoff_scores,
            "test": test and _scores(test),
            "agreement": agreement and asdict(agreement),
            "saved": saved and asdict(saved),
            "findings": study.findings,
            "notes": study.notes,
            "edges": [asdict(edge) for edge in study.edges],
            "comparison": comparison.table().to_dicts(),
            "candidates": study.table().to_dicts(),
        }
    )


def _members(winner: fw.Candidate) -> list[dict[str, object]]:
    """An ensemble's models, weights and settings."""
    model = winner.recipe.model
    return _rows(members_table(model.settings)) if winner.recipe.members else []


def catalogue(as_json: bool) -> None:
    lists = {
        kind: [
            {
                "name": one.name,
                "tasks": list(one.tasks),
                "parameters": {p.name: p.default for p in one.parameters},
            }
            for one in (getattr(module, name) for name in module.__all__ if name != "wrap")
        ]
        for kind, module in (("models", fw.models), ("steps", fw.steps))
    }
    if as_json:
        print_json(lists)
        return
    blocks: list[Block] = []
    for kind, rows in lists.items():
        columns = {
            "name": [row["name"] for row in rows],
            "for": [row["tasks"][0] if len(row["tasks"]) == 1 else "both" for row in rows],
            "parameters and their defaults": [setting(row["parameters"]) for row in rows],
        }
        blocks += [Heading(kind.capitalize()), Grid(columns)]
    show(as_text(blocks))
