"""How a study was run: its use of the data, its choice, its methods, and how to run it again."""

import os
import shlex
import subprocess
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import polars as pl
from matplotlib.axes import Axes

from foldwise.calls import Code, call, given
from foldwise.display.document import Bullets, Grid, Heading, Lines
from foldwise.display.naming import setting
from foldwise.errors import listing
from foldwise.explanation.summary import is_free_text
from foldwise.fitted.decided import Decided
from foldwise.fitted.model import FittedModel
from foldwise.inspection.importance import Importance
from foldwise.io.saved import versions
from foldwise.reporting.layout import Part, Plot
from foldwise.reporting.outcomes import amount, counted
from foldwise.reporting.story import Story
from foldwise.search.automatic import AutomaticSearch
from foldwise.study.comparison import Comparison
from foldwise.study.study import Study
from foldwise.study.tables import parameter_columns
from foldwise.version import __version__

_MOST_CURVES, _MOST_VALUES = 6, 12
_TESTS = {
    "corrected": "a paired test corrected for overlapping training sets and for tuning",
    "nadeau_bengio": "Nadeau and Bengio's corrected paired t-test",
    "plain": "an uncorrected paired t-test",
}


class Command(NamedTuple):
    """The command that is writing the report."""

    arguments: Sequence[str]
    unrepeatable: Sequence[str] = ()  # why it may give other figures next time
    remarks: Sequence[str] = ()  # on what else it did

    def __str__(self) -> str:
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        return join(["foldwise", *self.arguments])


def use_of_data(story: Story, command: Command | None) -> list[Part]:
    study, schema = story.study, story.study.data.schema
    facts = [
        f"{counted(len(study.data), 'row')} served to choose the model and to fit it. The "
        f"candidates were scored on them by {study.results.resamples.name}."
    ]
    if story.test is None:
        facts.append("There is no test on rows that were kept out of all this.")
    else:
        which = "later" if schema.time and study.origin and study.origin.test_share else "other"
        facts.append(f"{counted(len(story.test.scored), f'{which} row')} served only to test it.")
    if schema.groups:
        facts.append(f'Rows with the same "{schema.groups}" were always kept together.')
    if schema.time:
        facts.append(f'Every fit was scored on rows that come later by "{schema.time}".')
    if schema.weights:
        facts.append(f'Each row counts as much as its "{schema.weights}".')
    facts.append(f"The model reads {counted(len(schema.features), 'column')}.")
    if dates := [column.name for column in schema.features if column.kind == "date"]:
        facts[-1] += f" Dates: {listing(dates)}."
    if texts := [column.name for column in schema.features if is_free_text(column)]:
        facts[-1] += f" Free text, read by its words: {listing(texts)}."
    parts: list[Part] = [Bullets([*facts, *study.notes, *(command.remarks if command else ())])]
    if story.agreement and story.agreement.disagrees:
        causes = [f"{cause[0].upper()}{cause[1:]}." for cause in story.agreement.causes]
        parts += ["Why the test and the estimate may disagree:", Bullets(causes)]
    return parts


def choice(story: Story) -> list[Part]:
    study, printout = story.study, story.printout
    results, metric = study.results, study.results.metrics[0]
    intro = f"Scored by {metric.name} ({metric.better} is better) on {results.resamples.name}."
    if len(results.candidates) > 1:
        intro += " The top score is a little better than new rows will give, as it was picked."
    return [
        intro,
        *printout.leaderboard,
        *printout.pick,
        *printout.ensemble,
        Bullets([*story.about_rivals, *(n for n in printout.notes if n not in study.notes)]),
        *of_comparison(story.comparison),
        *_tuning(study),
    ]


def of_comparison(comparison: Comparison) -> list[Part]:
    if len(comparison.models) < 2:
        return []
    dots = Plot(
        finding=comparison.verdict,
        alternative=f"The best score of each of {listing(comparison.models)}, with its margin.",
        draw=comparison.plot,
        names=len(comparison.models),
    )
    *_, meaning, differences = comparison.blocks()
    columns = "Each is a less b, with the low and high ends of its interval, and its p-value."
    return [
        Heading("Comparison"),
        dots,
        f"{meaning} {columns}".replace(": Each", ". Each"),
        differences,
    ]


def _tuning(study: Study) -> list[Part]:
    """The default run has no grids to show: it only goes on with each model while that pays."""
    if study.tuned.search == AutomaticSearch.name:
        return []
    results = study.results
    counts = Counter(candidate.model for candidate in results.finished())
    tops = [study.best(model=model) for model, settings in counts.items() if settings > 1]
    plots = [
        Plot(
            finding=f"{top.model} does best with {setting(top.params)}.",
            alternative=f"The {study.metric} of {counts[top.model]:,} settings of {top.model}. A "
            f"ring marks the best, {amount(top.score)}.",
            draw=partial(_draw_curve, study, top.model),
        )
        for top in sorted(tops, key=results.merit, reverse=True)[:_MOST_CURVES]
    ]
    return [Heading("Tuning"), *plots] if plots else []


def _draw_curve(study: Study, model: str, ax: Axes) -> None:
    """The page's own title names the model in full."""
    study.plot(model=model, ax=ax)
    ax.set_title("", loc="left")


def _joined(names: Sequence[str]) -> str:
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else names[0]


def methods(story: Story, ranking: Importance | None) -> str:
    """A paragraph for a paper."""
    study, estimate, comparison, test = story.study, story.estimate, story.comparison, story.test
    results, schema = study.results, study.data.schema
    models, count = [*dict.fromkeys(c.model for c in results.candidates)], len(results.candidates)
    steps = [*dict.fromkeys(step.component.name for step in story.candidate.recipe.steps)]
    kept = [f'rows with the same "{schema.groups}" were kept together'] * bool(schema.groups)
    kept += [f'models were always fitted on earlier values of "{schema.time}"'] * bool(schema.time)
    kept += [f'rows were weighted by "{schema.weights}"'] * bool(schema.weights)
    tried = models[0]
    if count > 1:
        tried = f"{count:,} candidates of {_joined(models)}, chosen by {study.tuned.search},"
    sentences = [
        f'We predicted "{schema.target.name}" from {counted(len(schema.features), "predictor")} in '
        f"{len(study.data):,} rows, using foldwise {study.versions.get('foldwise', __version__)}.",
        f"We scored {tried} by {study.metric} on "
        f"{results.resamples.name}{''.join(f'; {k}' for k in kept)}.",
        f"All preparation{f' (including {_joined(steps)})' if steps else ''} was learned from the "
        "training rows of each split alone.",
    ]
    if estimate.rule not in (None, "best"):
        sentences.append(f"The final candidate was picked by the rule {estimate.rule}.")
    if "nested" in estimate.method or estimate.by:
        sentences.append(f"Its performance was estimated {estimate.method}.")
    elif count > 1:
        rough = "; the correction is approximate, as the search adapted to the scores"
        sentences.append(
            "The final candidate's score was corrected for selection by bootstrapping the held-out "
            f"predictions, after Tsamardinos, Greasidou and Borboudakis (2018)"
            f"{rough * estimate.approximate}."
        )
    if len(comparison.models) > 1:
        adjusted = f", with {comparison.adjust.capitalize()}'s adjustment"
        how = _TESTS[comparison.test] + adjusted * (comparison.adjust != "none")
        sentences.append(f"Each model's best was compared by {how}.")
    if test is not None:
        uses = (
            "once" if test.uses == 1 else f"after {counted(test.uses - 1, 'earlier use')} of them"
        )
        sentences.append(f"The final model was scored on {len(test.scored):,} other rows, {uses}.")
    if ranking is not None:
        sentences.append(f"A column's importance is {ranking.meaning}.")
    return " ".join(sentences)


def repetition(story: Story | None, command: Command | None) -> list[Part]:
    """The command or the calls, why they may give other figures, and every setting."""
    parts: list[Part] = []
    reasons = list(command.unrepeatable) if command else []
    if story and story.study.tuned.timed:
        reasons.append("The run had a time limit, so what it tries depends on the machine's speed.")
    if command:
        parts += ["This command made the report:", Lines([str(command)])]
    elif story and story.study.origin:
        parts += ["These calls make the study and its model:", Lines(_calls(story))]
        reasons.append(
            "The study was made in Python, so the report cannot know how the table was read or "
            "changed beforehand. Give it as table, and fill in anything in angle brackets."
        )
    elif story:
        parts.append("The study has no record of the call that made it.")
    if reasons:
        parts += ["Run again, it may give other figures:", Bullets(reasons)]
    elif command:
        parts.append("With the same file and versions, it gives the same figures again.")
    used = (story and story.study.versions) or versions()
    rows = _settings(story) if story else {}
    rows["Versions"] = ", ".join(f"{name} {version}" for name, version in used.items())
    return [*parts, Grid({"setting": list(rows), "value": list(rows.values())})]


def _calibration(model: FittedModel | None) -> str | None:
    if model and isinstance(model.predictor, Decided) and model.predictor.calibration:
        return "sigmoid" if "line" in model.predictor.calibration[0] else "isotonic"
    return None


def _calls(story: Story) -> list[str]:
    origin, estimate, model = story.study.origin, story.estimate, story.model
    assert origin is not None
    split, is_split = origin.rows.removesuffix("[0]"), origin.rows.endswith("[0]")
    # The estimate does not keep the percent that "tolerance" was given.
    rule = None if estimate.rule == "tolerance" else estimate.rule
    chosen = [] if rule == "best" else [call("study.best", rule) if rule else story.candidate.id]
    decided = model.predictor if model and isinstance(model.predictor, Decided) else None
    is_nested = "nested" in estimate.method
    estimating = given(
        rule=estimate.rule if is_nested else rule,
        candidate=None if rule or is_nested else story.candidate.id,
        nested=is_nested or None,
        by=estimate.by or None,
        level=estimate.level,
    )
    fitting = given(cutoff=decided and decided.chosen_cutoff, calibrate=_calibration(model))
    lines = [
        f"train, test = {split}" if is_split else f"train = {origin.rows}",
        f"study = {origin.study}",
        f"estimate = {call('study.estimate', estimate.metric, **estimating)}",
        f"model = {call('study.fit', *chosen, **fitting)}",
    ]
    if story.test is not None:
        rows = Code("test" if is_split else "<the test rows>")
        lines.append(f"scores = {call('model.evaluate', rows)}")
    return lines


def _settings(story: Story) -> dict[str, str]:
    study, model = story.study, story.model
    results, data, origin = study.results, study.data, study.origin
    rows = {
        "Data": data.summary(),
        "Predictors": ", ".join(data.features),
        "Fingerprint of the rows": data.fingerprint,
    }
    if origin and origin.test_share:
        rows["Test split"] = f"{100 * origin.test_share:g}% of the rows, seed {origin.split_seed}"
    rows |= {
        "Splits": results.resamples.name,
        "Metrics": ", ".join(metric.name for metric in results.metrics),
        "Search": study.tuned.search,
        "Seed": str(results.seed),
        "Rule": story.estimate.rule or f"none: candidate {story.candidate.id} was named",
    }
    if model and model.cutoff is not None:
        rows["Cutoff"] = f"{model.cutoff:.6g}"
    if model and data.classes:
        blended = "as part of the blend" if story.candidate.recipe.members else "none"
        rows["Calibration"] = _calibration(model) or blended
    models = dict.fromkeys(c.model for c in results.candidates if not c.recipe.members)
    return rows | {f"Tried for {name}": _tried(study, name) for name in models}


def _tried(study: Study, model: str) -> str:
    parts, own = [], [c for c in study.results.candidates if c.model == model]
    for name, values in parameter_columns(own).items():
        distinct = pl.Series(values).drop_nulls().unique().sort().to_list()
        shown = [f"{value:.6g}" if isinstance(value, float) else str(value) for value in distinct]
        if len(shown) > _MOST_VALUES:
            shown = [f"{len(shown)} values from {shown[0]} to {shown[-1]}"]
        parts.append(f"{name}: {', '.join(shown)}")
    return "; ".join(parts) or "its defaults"
