"""A study in words."""

from collections import Counter
from typing import TYPE_CHECKING, Any

from foldwise.display.document import Block, Bullets, Grid, Heading, number
from foldwise.engine.trials import Candidate, Trials
from foldwise.search.rules import best
from foldwise.study import tables
from foldwise.study.procedure import Tuned

if TYPE_CHECKING:
    from foldwise.study.study import Study

_MOST_ROWS = 30


def printout(study: "Study", tuned: Tuned, seed: int) -> list[Block]:
    trials, winner = tuned.trials, study.best()
    count, metric = len(trials.candidates), trials.metrics[0]
    how = f"{count:,} candidates by {tuned.search.name}, scored" if count > 1 else "Scored"
    blocks: list[Block] = [
        f"{study.data.summary()}.",
        f"{how} by {metric.name} ({metric.better} is better) on {trials.resamples.name}, seed "
        f"{seed}.",
    ]
    if study.findings:
        blocks += [Heading("Findings"), Bullets(study.findings)]
    blocks += [Heading("Results"), *_results(trials, winner, study.baseline)]
    name, score = (
        tables.described(winner.model, winner.params),
        f"{metric.name} {number(winner.score)}",
    )
    blocks.append(
        f"Best: {name}, with {score}. That is a selection score, which flatters the winner."
        if count > 1
        else f"{name}: {score}."
    )
    blocks += [f"Expect on new rows: {study.estimate()}", *_disagreements(trials, winner)]
    if notes := [*study.notes, *_method_notes(tuned), *_failures(trials)]:
        blocks += [Heading("Notes"), Bullets(notes)]
    return blocks


def _results(trials: Trials, winner: Candidate, baseline: dict[str, float]) -> list[Block]:
    """One model's candidates in order, or each of several models' best."""
    finished = trials.finished()
    models = list(dict.fromkeys(candidate.model for candidate in finished))
    if len(models) > 1:
        shown = sorted((best(trials, model) for model in models), key=trials.merit, reverse=True)
    else:
        shown = sorted(
            sorted(finished, key=trials.merit, reverse=True)[:_MOST_ROWS], key=_grid_order
        )
    columns: dict[str, list[Any]] = {"model": [*(c.model for c in shown), "(baseline)"]}
    if len(models) == 1:
        columns |= {
            name: [*map(number, values), None]
            for name, values in tables.parameter_columns(shown).items()
        }
    for j, metric in enumerate(trials.metrics):
        columns[metric.name] = [
            *(float(trials.outcome(c).values[j]) for c in shown),
            baseline[metric.name],
        ]
        if not j:
            columns["se"] = [*(trials.standard_error(c) for c in shown), None]
    if len(models) > 1:
        tried = Counter(candidate.model for candidate in trials.candidates)
        columns["tried"] = [*(tried[c.model] for c in shown), None]
        columns["best setting"] = [*(tables.setting(c.params) for c in shown), None]
    marked = next((i for i, c in enumerate(shown) if c.id == winner.id), None)
    cut = (
        [f"These are the best {len(shown)} of {len(finished):,}; table() has them all."]
        if len(models) == 1 and len(shown) < len(finished)
        else []
    )
    return [Grid(columns, marked if len(shown) > 1 else None), *cut]


def _grid_order(candidate: Candidate) -> list[Any]:
    return [
        (0, v, "") if isinstance(v, int | float) else (1, 0, str(v))
        for v in candidate.params.values()
    ]


def _disagreements(trials: Trials, winner: Candidate) -> list[Block]:
    """Where another metric prefers another candidate, and what each choice costs."""
    blocks: list[Block] = []
    first = trials.metrics[0].name
    for j, metric in enumerate(trials.metrics[1:], 1):
        if not any(trials.merit(c, j) > trials.merit(winner, j) + 1e-12 for c in trials.finished()):
            continue
        other = best(trials, metric=j)
        ours, theirs = trials.outcome(winner).values, trials.outcome(other).values
        blocks.append(
            f"{metric.name} prefers {tables.described(other.model, other.params)}. "
            "Choosing it would "
            f"change {metric.name} from {number(ours[j])} to {number(theirs[j])}, and {first} from "
            f"{number(ours[0])} to {number(theirs[0])}."
        )
    return blocks


def _method_notes(tuned: Tuned) -> list[str]:
    trials = tuned.trials
    notes = [
        str(edge)
        for edge in tuned.edges
        if edge.verdict in ("flat", "limit") or (edge.widened and edge.verdict == "inside")
    ]
    if trials.resamples.method == "pooled":
        notes.append("Each metric is computed once, on the pooled predictions of all the splits.")
    if trials.dropped:
        notes.append(
            f"Racing dropped {len(trials.dropped):,} of {len(trials.candidates):,} candidates "
            "early."
        )
    if tuned.search.seconds:
        notes.append("The budget was in seconds, so this study cannot be reproduced exactly.")
    return notes


def _failures(trials: Trials) -> list[str]:
    """Each cause once."""
    causes: dict[str, list[Candidate]] = {}
    for candidate in trials.candidates:
        if failure := trials.outcome(candidate).failure:
            causes.setdefault(failure, []).append(candidate)
    notes = [
        f"{tables.described(first.model, first.params)}{f' and {len(rest)} more' * bool(rest)} "
        f"failed, and cannot win: {cause}"
        for cause, (first, *rest) in causes.items()
    ]
    return notes[:5] + [f"There are {len(notes) - 5} more causes of failure in table()."] * (
        len(notes) > 5
    )
