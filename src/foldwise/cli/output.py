"""What the commands print, as text or as JSON."""

import json
import math
from dataclasses import asdict
from typing import Any

import foldwise as fw
from foldwise.cli.delivery import show
from foldwise.display.document import Block, Grid, Heading, as_text
from foldwise.display.naming import described, setting
from foldwise.evaluation.evaluation import Evaluation


def print_json(value: Any) -> None:
    show(json.dumps(_finite(value), indent=2, allow_nan=False))


def _finite(value: Any) -> Any:
    """JSON has no NaN, so an undefined number is null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _rows(columns: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _scores(test: Evaluation) -> dict[str, Any]:
    metrics = {metric.name: asdict(test[metric]) for metric in test.metrics}
    return {"rows": len(test.scored), "metrics": metrics, "notes": list(test.notes)}


def checked(check: Any, as_json: bool) -> None:
    if not as_json:
        return show(check)
    facts = {"file": asdict(check.how), "rows": check.frame.height, "columns": _rows(check.columns)}
    notes = check.data.notes if check.data else []
    return print_json({**facts, "findings": check.findings, "notes": notes})


def evaluated(results: dict[str, Any], as_json: bool) -> None:
    if not as_json:
        return show(*results.values())
    found, scores = dict[str, Any](), results.get("evaluation")
    if isinstance(scores, Evaluation):
        found = _scores(scores)
    elif scores is not None:
        each = {name: _scores(one) for name, one in scores.evaluations.items()}
        found = {"models": each, "comparison": scores.compare().to_dicts()}
    if "roc" in results:
        found.setdefault("metrics", {})["auc"] = asdict(results["roc"].auc)
    return print_json(found)


def ranked(ranking: Any, as_json: bool) -> None:
    if not as_json:
        return show(ranking)
    facts = {name: getattr(ranking, name) for name in ("method", "meaning", "groups", "notes")}
    return print_json({**facts, "importance": _rows(ranking.columns())})


def selected(result: Any, as_json: bool) -> None:
    if not as_json:
        return show(result)
    if not hasattr(result, "fit"):
        return print_json({"drop": list(result), "table": result.table().to_dicts()})
    tables = {"sizes": result.table().to_dicts(), "frequencies": result.frequencies().to_dicts()}
    facts = {
        "features": result.features,
        "estimate": asdict(result.estimate()),
        "notes": result.notes,
    }
    return print_json(facts | tables)


def tuned(
    study: "fw.Study",
    winner: "fw.Candidate",
    rule: str,
    estimate: Any,
    comparison: Any,
    test: Evaluation | None,
    as_json: bool,
) -> None:
    if not as_json:
        blocks: list[Block] = study.printout(estimate).blocks()
        if len(comparison.table()):
            detailed = comparison.margin is not None
            blocks += [Heading("Comparison"), *comparison.blocks()[: None if detailed else 1]]
        if rule != "best":
            blocks.append(f"The rule {rule} picks {described(winner.model, winner.params)}.")
        show(as_text(blocks + ([Heading("Test"), *test.blocks()] if test else [])))
        return
    data = study.data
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
                "score": winner.score,
                "rule": rule,
            },
            "estimate": asdict(estimate),
            "baseline": study.baseline,
            "tied": comparison.tied,
            "test": test and _scores(test),
            "findings": study.findings,
            "notes": study.notes,
            "edges": [asdict(edge) for edge in study.edges],
            "comparison": comparison.table().to_dicts(),
            "candidates": study.table().to_dicts(),
        }
    )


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
