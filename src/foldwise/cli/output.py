"""What the commands print, as text or as JSON."""

import json
import math
from dataclasses import asdict
from typing import Any

import foldwise as fw
from foldwise.display.document import Block, Grid, Heading, as_text
from foldwise.evaluation.evaluation import Evaluation
from foldwise.study.tables import described, setting


def print_json(value: Any) -> None:
    print(json.dumps(_finite(value), indent=2, allow_nan=False))


def _finite(value: Any) -> Any:
    """JSON has no NaN, so an undefined number is null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def tuned(
    study: "fw.Study", winner: "fw.Candidate", rule: str, test: Evaluation | None, as_json: bool
) -> None:
    comparison = study.compare()
    if not as_json:
        blocks: list[Block] = study.blocks()
        if len(comparison.table()):
            blocks += [Heading("Comparison"), comparison.verdict]
        if rule != "best":
            blocks.append(f"The rule {rule} picks {described(winner.model, winner.params)}.")
        print(as_text(blocks + ([Heading("Test"), *test.blocks()] if test else [])))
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
            "estimate": asdict(study.estimate()),
            "baseline": study.baseline,
            "tied": comparison.tied,
            "test": test
            and {
                "rows": len(test.scored),
                "metrics": {metric.name: asdict(test[metric]) for metric in test.metrics},
                "notes": list(test.notes),
            },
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
    print(as_text(blocks))
