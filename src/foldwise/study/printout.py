"""A study in words."""

from collections import Counter
from dataclasses import dataclass

from foldwise.data.roles import is_routine
from foldwise.display.document import Block, Bullets, Columns, Grid, Heading, Values, number
from foldwise.display.naming import described, setting
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.search.rules import best, simplest_within
from foldwise.study import tables
from foldwise.study.correction import StudyEstimate
from foldwise.study.procedure import Tuned

_MOST_ROWS, _MOST_CAUSES = 30, 5


@dataclass(frozen=True)
class Printout:
    """A study's print-out, whose parts the report takes by name."""

    tuned: Tuned
    summary: str  # of the data
    findings: list[str]
    data_notes: list[str]
    baseline: dict[str, float]
    estimate: StudyEstimate
    ties: str | None = None

    def blocks(self) -> list[Block]:
        tuned, results, estimate = self.tuned, self.tuned.results, self.estimate
        winner = best(results)
        count, metric = len(results.candidates), results.metrics[0]
        name = described(winner.model, winner.params)
        score = f"{metric.name} {number(results.outcome(winner).values[0])}"
        how, outcome = "Scored", f"{name}: {score}."
        if count > 1:
            how = f"{count:,} candidates by {tuned.search}, scored"
            outcome = f"Best: {name}, with {score}. That is a selection score, which flatters it."
        if winner.recipe.members:
            outcome = f"Best: the ensemble, with {score} on rows that had no say in its weights."
        measure = f"{metric.name} ({metric.better} is better)"
        blocks: list[Block] = [
            f"{self.summary}.",
            f"{how} by {measure} on {results.resamples.name}, seed {results.seed}.",
        ]
        if self.findings:
            blocks += [Heading("Findings"), Bullets(self.findings)]
        blocks += [Heading("Results"), *self.leaderboard, outcome]
        blocks += self.ensemble
        blocks += [self.ties] if self.ties else []
        blocks += self.pick
        whose = "" if self._chosen.id == winner.id else ", from that pick"
        blocks += [
            f"Expect on new rows{whose}: {estimate}{self.caveat}",
            *_disagreements(results, winner),
        ]
        if remarks := [note for note in self.notes if note not in self._routine]:
            blocks += [Heading("Notes"), Bullets(remarks)]
        return blocks

    @property
    def _chosen(self) -> Candidate:
        """The candidate that the estimate is for."""
        results, place = self.tuned.results, self.estimate.candidate
        return best(results) if place is None else results.candidates[place]

    @property
    def pick(self) -> list[Block]:
        """What was chosen, if it took a rule or a name to say."""
        results, chosen, rule = self.tuned.results, self._chosen, self.estimate.rule
        if rule in ("best", None) and chosen.id == best(results).id:
            return []
        picker = f"The rule {rule} picks" if rule else "The choice is"
        score = f"{results.metrics[0].name} {number(results.outcome(chosen).values[0])}"
        return [f"{picker} {described(chosen.model, chosen.params)}, with {score}."]

    @property
    def caveat(self) -> str:
        """What follows the estimate, if it holds only for rows like those already seen."""
        figures = [one.figures for one in self.tuned.dependence if one.column != self.estimate.by]
        return "".join(f" But a quick check gave {both}." for both in figures)

    @property
    def notes(self) -> list[str]:
        return [*self.data_notes, *_method_notes(self.tuned), *_failures(self.tuned.results)]

    @property
    def ensemble(self) -> list[Block]:
        """If there is an ensemble: what it gains, and its members."""
        results = self.tuned.results
        blends = [candidate for candidate in results.finished() if candidate.recipe.members]
        if not blends:
            return []
        [blend, *_] = blends
        singles = [candidate for candidate in results.finished() if not candidate.recipe.members]
        readable = [c for c in singles if c.recipe.model.component.readable]
        top = simplest_within(results, singles, 0.0)
        sentences = [
            f"The ensemble {_gain(results, blend, top)} the best single model, {top.model}."
        ]
        if results.merit(top) > results.merit(blend) and best(results).id == blend.id:
            sentences.append("That is within chance for the best of so many, so it is kept.")
        if readable and (simple := simplest_within(results, readable, 0.0)).id != top.id:
            gain = _gain(results, blend, simple)
            sentences.append(f"It {gain} {simple.model}, which a person can read.")
        model = blend.recipe.model
        members = model.component.details(model.settings, results.sample.labels).get("members")
        if not isinstance(members, dict):
            return [" ".join(sentences)]
        return [" ".join([*sentences, "Its members:"]), Grid(dict(members))]

    @property
    def _routine(self) -> set[str]:
        """The notes that need no action. The report has them all."""
        settled = (str(edge) for edge in self.tuned.edges if edge.verdict in ("flat", "inside"))
        return {*filter(is_routine, self.data_notes), *settled}

    @property
    def leaderboard(self) -> list[Block]:
        """Each of several models' best, or one model's candidates in order, with the pick."""
        results, baseline, chosen = self.tuned.results, self.baseline, self._chosen
        ranked = sorted(results.finished(), key=results.merit, reverse=True)
        models = list(dict.fromkeys(candidate.model for candidate in ranked))
        if len(models) > 1:
            shown = [best(results, model) for model in models]
            heading = "best setting"
            if chosen.id not in [candidate.id for candidate in shown]:
                shown.insert(models.index(chosen.model) + 1, chosen)
                heading = "setting"
            tried = Counter(candidate.model for candidate in results.candidates)
            after: dict[str, Values] = {
                "tried": [tried[candidate.model] for candidate in shown],
                heading: [setting(candidate.params) for candidate in shown],
            }
            if any(candidate.recipe.members for candidate in shown):
                del after[heading]  # The ensemble's members show theirs.
            return [_grid(results, shown, chosen, baseline, {}, after)]
        shown = ranked[:_MOST_ROWS]
        also = [] if chosen.id in [candidate.id for candidate in shown] else [chosen]
        shown = sorted([*shown, *also], key=_grid_order)
        parameters = tables.parameter_columns(shown)
        before = {name: list(map(number, values)) for name, values in parameters.items()}
        blocks: list[Block] = [_grid(results, shown, chosen, baseline, before, {})]
        if len(shown) < len(ranked):
            blocks.append(
                f"These are the best {_MOST_ROWS} of {len(ranked):,}"
                f"{', and the pick' * bool(also)}; table() has them all."
            )
        return blocks


def _gain(results: Results, blend: Candidate, single: Candidate) -> str:
    """Such as `gains 0.012 in auc on`."""
    gain = results.merit(blend) - results.merit(single)
    amount = f"{number(abs(gain))} in {results.metrics[0].name}"
    return f"gains {amount} on" if gain >= 0 else f"is {amount} behind"


def _grid(
    results: Results,
    shown: list[Candidate],
    chosen: Candidate,
    baseline: dict[str, float],
    before: Columns,
    after: Columns,
) -> Grid:
    """The candidates' scores between other columns, with the baseline as a last row."""
    columns: dict[str, Values] = {"model": [candidate.model for candidate in shown], **before}
    for j, metric in enumerate(results.metrics):
        columns[metric.name] = [float(results.outcome(c).values[j]) for c in shown]
        if j == 0:
            columns["se"] = [results.standard_error(candidate) for candidate in shown]
    last = {"model": "(baseline)", **baseline}
    ids = [candidate.id for candidate in shown]
    marked = ids.index(chosen.id) if len(ids) > 1 else None
    return Grid(
        {name: [*values, last.get(name)] for name, values in {**columns, **after}.items()}, marked
    )


def _grid_order(candidate: Candidate) -> list[tuple[int, float, str]]:
    return [
        (0, v, "") if isinstance(v, int | float) else (1, 0, str(v))
        for v in candidate.params.values()
    ]


def _disagreements(results: Results, winner: Candidate) -> list[Block]:
    """Where another metric prefers another candidate, and what each choice costs."""
    blocks: list[Block] = []
    first = results.metrics[0].name
    for j, metric in enumerate(results.metrics[1:], 1):
        if not any(
            results.merit(c, j) > results.merit(winner, j) + 1e-12 for c in results.finished()
        ):
            continue
        other = best(results, metric=j)
        ours, theirs = results.outcome(winner).values, results.outcome(other).values
        blocks.append(
            f"{metric.name} prefers {described(other.model, other.params)}. "
            f"Choosing it would change {metric.name} from {number(ours[j])} to "
            f"{number(theirs[j])}, and {first} from {number(ours[0])} to {number(theirs[0])}."
        )
    return blocks


def _method_notes(tuned: Tuned) -> list[str]:
    results = tuned.results
    notes = [
        str(edge)
        for edge in tuned.edges
        if edge.verdict in ("flat", "limit", "costly")
        or (edge.widened and edge.verdict == "inside")
    ]
    if results.resamples.is_pooled:
        notes.append("Each metric is computed once, on the pooled predictions of all the splits.")
    for metric in (results.metrics[j] for j in sorted(results.pooled)):
        notes.append(
            f"{metric.name} is undefined in some splits, so for every candidate it is computed "
            "once, on the pooled predictions of all the splits."
        )
    if results.dropped:
        dropped, count = len(results.dropped), len(results.candidates)
        notes.append(f"Racing dropped {dropped:,} of {count:,} candidates early.")
    if tuned.timed:
        notes.append("The budget was in seconds, so this study cannot be reproduced exactly.")
    return notes


def _failures(results: Results) -> list[str]:
    """Each cause once."""
    causes: dict[str, list[Candidate]] = {}
    for candidate in results.candidates:
        if failure := results.outcome(candidate).failure:
            causes.setdefault(failure, []).append(candidate)
    notes = []
    for cause, (first, *rest) in list(causes.items())[:_MOST_CAUSES]:
        others = f" and {len(rest)} more" if rest else ""
        name = described(first.model, first.params)
        notes.append(f"{name}{others} failed, and cannot win: {cause}")
    if len(causes) > _MOST_CAUSES:
        notes.append(f"There are {len(causes) - _MOST_CAUSES} more causes of failure in table().")
    return notes
