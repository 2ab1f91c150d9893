"""The one candidate that a report is about, and the opening answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from foldwise.data.table import Absent
from foldwise.display.naming import described
from foldwise.evaluation.evaluation import Evaluation
from foldwise.evaluation.subgroups import Subgroups
from foldwise.fitted.decided import Decided
from foldwise.fitted.model import FittedModel
from foldwise.inference.intervals import Estimate
from foldwise.reporting.outcomes import Answer, amount, model_of, outcome
from foldwise.results.candidate import Candidate
from foldwise.study.agreement import Agreement
from foldwise.study.comparison import Comparison
from foldwise.study.correction import StudyEstimate
from foldwise.study.printout import Printout
from foldwise.study.study import Study


def first[T](results: Sequence[object], kind: type[T]) -> T | None:
    return next((result for result in results if isinstance(result, kind)), None)


def evaluations(results: Sequence[object]) -> list[Evaluation]:
    """Each once. Subgroups bring that of all their rows."""
    wholes = (one.whole if isinstance(one, Subgroups) else one for one in results)
    return [*dict.fromkeys(one for one in wholes if isinstance(one, Evaluation))]


@dataclass(frozen=True)
class Story:
    """A study, and what is known of the candidate that its estimate is for.

    Attributes:
        model: That candidate, fitted, if it was given or tested.
        test: Its scores on new rows.
        strangers: The names of any other models that were tested.
    """

    study: Study
    estimate: StudyEstimate
    comparison: Comparison
    model: FittedModel | None
    test: Evaluation | None
    strangers: list[str]

    @classmethod
    def among(cls, results: Sequence[object]) -> Self | None:
        """That of the first study. By default it is about the model that was tested or given."""
        if (study := first(results, Study)) is None:
            return None
        tests = [one for one in evaluations(results) if one.kind == "test"]
        models = [*filter(None, map(model_of, tests))]
        models += [one for one in results if isinstance(one, FittedModel)]
        estimate = first(results, StudyEstimate) or _estimate(study, [m.name for m in models])
        name = _name(study.find(estimate.candidate))
        return cls(
            study=study,
            estimate=estimate,
            comparison=first(results, Comparison) or study.compare(),
            model=next((model for model in models if model.name == name), None),
            test=next((test for test in tests if test.name == name), None),
            strangers=[test.name for test in tests if test.name != name],
        )

    @cached_property
    def candidate(self) -> Candidate:
        return self.study.find(self.estimate.candidate)

    @property
    def has_table(self) -> bool:
        """A study from a file lacks its predictors."""
        return not isinstance(self.study.data.sample.x, Absent)

    @cached_property
    def printout(self) -> Printout:
        return self.study.printout(self.estimate)

    @cached_property
    def judged(self) -> Evaluation:
        """The test, or else the held-out predictions, at the model's cutoff."""
        if self.test is not None:
            return self.test
        held_out, plain = (
            self.study.evaluate(self.candidate),
            self.study.baseline_correction.results,
        )
        scored = held_out.scored
        if self.model and isinstance(self.model.predictor, Decided):
            scored = replace(scored, predictions=self.model.predictor.decide(scored.predictions))
        baseline = plain.predictions(plain.candidates)
        return replace(
            held_out,
            scored=scored,
            baseline=baseline,
            model=self.model,
            cutoff=self.model.cutoff if self.model else None,
        )

    def answer(self) -> Answer:
        study, judged = self.study, self.judged
        found = outcome(judged, study.data.target)
        score = [self._choice(), self._expectation()]
        cautions = [finding for finding in study.findings if finding not in self.about_rivals]
        cautions += [*found.cautions, *judged.notes]
        cautions += [f"The model that was tested is another: {name}." for name in self.strangers]
        if not study.data.fingerprint:
            cautions.append("The study never held the table, so it was not checked for leaks.")
        if self.test is not None and (agreement := self.agreement):
            tested = _with_range(self.test[self.estimate.metric])
            score.append(f"On the test rows the model got {tested}.")
            if agreement.disagrees:
                cautions.insert(0, f"{agreement.verdict} Plan on the worse of the two.")
            else:
                score.append(agreement.verdict if agreement.outside else "The two agree.")
        paragraphs = [" ".join(found.sentences), " ".join(score)]
        headline = found.headline + self.printout.caveat
        return found._replace(headline=headline, sentences=paragraphs, cautions=cautions)

    @cached_property
    def agreement(self) -> Agreement | None:
        """The test's score beside the estimate, if both are defined."""
        test, metric = self.test, self.estimate.metric
        if test is None or metric not in [one.name for one in test.metrics]:
            return None
        is_defined = not math.isnan(test[metric].value + self.estimate.value)
        return self.study.agreement(test, self.estimate) if is_defined else None

    @cached_property
    def about_rivals(self) -> list[str]:
        """The findings on other models' grids, which the chosen model's user need not beware of."""
        rivals = {str(edge) for edge in self.study.edges if edge.model != self.candidate.model}
        return [finding for finding in self.study.findings if finding in rivals]

    def _choice(self) -> str:
        chosen, count = self.candidate, len(self.study.results.candidates)
        name = _name(chosen)
        if members := chosen.recipe.members:
            name = f"an ensemble of {len(members)} models"
        if count == 1:
            return f"The model is {name}."
        rule = self.estimate.rule
        by = "" if rule in ("best", None) else f" by the rule {rule}"
        return f"The model is {name}, picked{by} from {count:,} candidates."

    def _expectation(self) -> str:
        estimate = self.estimate
        rows = f'rows with new or later values of "{estimate.by}"' if estimate.by else "new rows"
        [better] = [m.better for m in self.study.results.metrics if m.name == estimate.metric]
        luck = ", allowing for the luck of having been picked"
        sentences = [
            f"Its score is measured as {estimate.metric}, where {better} is better.",
            f"On {rows} that should be about {_with_range(estimate)}"
            f"{luck * (len(self.study.results.candidates) > 1)}.",
            f"The baseline gets {amount(self.study.baseline[estimate.metric])}.",
        ]
        if estimate.verdict:
            sentences.append(f"The required {estimate.required:g} is {estimate.verdict}.")
        return " ".join(sentences)


def _name(candidate: Candidate) -> str:
    return described(candidate.model, candidate.params)


def _with_range(estimate: Estimate) -> str:
    low, high = amount(estimate.low), amount(estimate.high)
    return f"{amount(estimate.value)} ({estimate.level:.0%} interval {low} to {high})"


def _estimate(study: Study, names: Sequence[str]) -> StudyEstimate:
    """That of the first of these models that is one of the study's, or else the winner's."""
    winner = study.best()
    others = sorted(study.results.finished(), key=study.results.merit)
    by_name = {_name(candidate): candidate for candidate in (*others, winner)}
    chosen = next((by_name[name] for name in names if name in by_name), winner)
    return study.estimate(candidate=None if chosen is winner else chosen)
