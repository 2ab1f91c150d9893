"""`Study`: what `tune` returns."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Literal, Self, overload

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes

from foldwise.arrays import Array
from foldwise.data.dataset import Dataset, Role, training_data
from foldwise.data.frames import ColumnLike, Frame, to_user
from foldwise.data.sample import Sample
from foldwise.data.schema import Schema
from foldwise.data.table import Absent
from foldwise.display.document import Block, Result
from foldwise.display.naming import described
from foldwise.engine.engine import local_workers, rerun
from foldwise.errors import FoldwiseError, require_choice, unknown
from foldwise.evaluation.calibration import CalibrationMethod
from foldwise.evaluation.decision import CutoffLike
from foldwise.evaluation.evaluation import Evaluation
from foldwise.evaluation.subgroups import Subgroups
from foldwise.fitted.labelling import Labelling
from foldwise.fitted.model import FittedModel
from foldwise.fitted.new_rows import labelled, prediction_columns
from foldwise.folds.splits import Resamples
from foldwise.folds.supplied import FoldsLike
from foldwise.inference.intervals import LEVEL, checked_level
from foldwise.inference.paired import Adjustment, Test
from foldwise.io.bounds import require, within
from foldwise.io.replacing import FilePath
from foldwise.io.saved import (
    Saved,
    Trusted,
    attributes,
    versions,
    write_saved,
)
from foldwise.metrics.metric import Metric
from foldwise.metrics.predictions import Predictions
from foldwise.models.constant import baseline
from foldwise.pipeline.recipe import Recipe
from foldwise.results.candidate import Candidate, CandidateLike
from foldwise.results.results import Results
from foldwise.results.stand_ins import load_metric, save_metric
from foldwise.search.rules import Rule
from foldwise.search.widening import Edge
from foldwise.study import findings, tables
from foldwise.study.agreement import Agreement, agreement
from foldwise.study.comparison import Comparison, Entrant
from foldwise.study.correction import Correction, StudyEstimate
from foldwise.study.dependence import Dependence, estimate_by
from foldwise.study.final_model import final_model, warn_if_replaced
from foldwise.study.held_out import HeldOut
from foldwise.study.learning_curve import LearningCurve, learning_curve
from foldwise.study.origin import Origin, origin_of
from foldwise.study.picking import identified, pick
from foldwise.study.printout import Printout
from foldwise.study.procedure import Procedure, Tuned, nested_results
from foldwise.version import __version__
lazy from foldwise.study.plotting import plot_study

type PlotKind = Literal["tuning", "map", "ranked", "race"]
_ROLES = ("y", "rows", "weights", "groups", "time")


class Study(Result):
    """Candidates scored on the same splits.

    Wherever a method takes a candidate, it takes a `Candidate`, its id, or a model's name for that
    model's best. By default it is the winner.

    Attributes:
        data: The rows that were tuned on.
        edges: For each numeric grid, how its range ended up around its best value.
        notes: What was left out or changed, and why.
        dependence: The columns on whose new or later values a model does clearly worse.
    """

    def __init__(
        self,
        data: Dataset,
        tuned: Tuned,
        procedure: Procedure | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.data, self.edges = data, list(tuned.edges)
        self.dependence = list(tuned.dependence)
        self.notes = [*data.notes, *notes, *tuned.notes]
        self.tuned, self.results, self._procedure = tuned, tuned.results, procedure
        self.workers = local_workers(procedure.workers) if procedure else None
        self.versions: dict[str, str] = {}  # of the libraries that made it, if it was opened
        self.origin = origin_of(data, procedure) if procedure else None
        self.held_out = HeldOut(self.results, data.schema, self.workers)

    @property
    def metric(self) -> str:
        """The name of the metric that picks the winner."""
        return self.results.metrics[0].name

    @property
    def splits(self) -> list[tuple[Array, Array]]:
        """Each split's `(fit, held_out)` positions in `data`. `fw.folds.given` takes them."""
        return [
            (split.fit_rows(len(self.data)), split.held_out) for split in self.results.resamples
        ]

    def table(self) -> Frame:
        """A row for each candidate: each metric with its `_sd` and `_se`, and the status."""
        return to_user(tables.summary(self.results), self.data.schema.pandas)

    def scores(self) -> Frame:
        """A row for each candidate and split."""
        return to_user(tables.scores(self.results), self.data.schema.pandas)

    def predictions(self, candidate: CandidateLike | None = None) -> Frame:
        """A candidate's held-out predictions. `row` is a position in the table as it was given.

        Args:
            candidate: By default, the winner.
        """
        resamples, sample = self.results.resamples, self.results.sample
        rows, sizes = resamples.scored_rows, [len(split.held_out) for split in resamples]
        columns: dict[str, Array | pl.Series] = {
            "row": sample.rows[rows],
            "split": np.repeat(np.arange(len(resamples)), sizes),
            "truth": labelled(sample.y[rows], sample.labels),
            **prediction_columns(
                self.held_out.predictions(self.find(candidate)), sample.labels, sample.positive
            ),
        }
        return to_user(columns, self.data.schema.pandas)

    def best(
        self, rule: Rule = "best", *, percent: float = 1.5, model: str | None = None
    ) -> Candidate:
        """The candidate that a rule chooses. A tie goes to the simpler.

        Args:
            rule: `"best"`; `"one_se"` or `"tolerance"`, the simplest of the winner's model within
                one standard error or `percent` of it; or `"cheapest"`, the least declared cost,
                of any model, that cannot be told from the best.
            percent: For `"tolerance"`.
            model: Choose among this model's candidates only.

        Examples:
            >>> cars = fw.Dataset("data/mtcars.csv", "mpg")
            >>> study = fw.tune(fw.models.knn(k=range(1, 12)), cars, folds=4)
            >>> study.best("one_se").params["k"] >= study.best().params["k"]
            True
        """
        if model is not None and not self.results.finished(model):
            raise unknown(
                "finished model", model, dict.fromkeys(c.model for c in self.results.finished())
            )
        chosen = pick(self.correction, rule, percent, model)
        return replace(chosen, score=float(self.results.outcome(chosen).values[0]))

    def estimate(
        self,
        metric: str | None = None,
        *,
        by: str | ColumnLike | None = None,
        require: float | None = None,
        nested: bool | FoldsLike = False,
        rule: Rule = "best",
        percent: float = 1.5,
        candidate: CandidateLike | None = None,
        level: float = LEVEL,
        data: Dataset | None = None,
    ) -> StudyEstimate:
        """How well the winner should do on new rows, corrected for its having been picked.

        Args:
            metric: One of the study's metrics; by default, the first.
            by: A column, by name or as values. The winner is fitted again, to estimate for new
                values of it, such as new people; or for later rows, if it holds dates.
            require: A level that the metric must reach. The result's `verdict` says if it does.
            nested: True, or outer folds, to run the whole procedure again in each outer split.
                By default the stored predictions are used, and nothing is fitted.
            rule: The rule that picks the winner, as for `best`. With `nested`, it picks in each
                outer split.
            percent: For the rule `"tolerance"`.
            candidate: One to estimate in place of the rule's pick.
            level: The level of the interval.
            data: For `by`, if the study came from a file: the `Dataset` that it was tuned on.

        Examples:
            >>> cars = fw.Dataset("data/mtcars.csv", "mpg")
            >>> study = fw.tune(fw.models.knn(k=[3, 5]), cars, folds=4)
            >>> study.estimate("rmse", require=10).verdict
            'met'
        """
        place, level = self._place(metric), checked_level(level)
        if candidate is not None and (nested is not False or rule != "best"):
            raise FoldwiseError("A named candidate takes no rule and no nesting. Give one of them.")
        chosen = self.find(self.best(rule, percent=percent) if candidate is None else candidate)
        if chosen.id in self.results.dropped:
            raise FoldwiseError(
                f"Candidate {chosen.id} was dropped from the race early. Tune it alone."
            )
        estimate = self.correction.estimate(place, level, self.tuned.adaptive, chosen)
        if data is not None:
            self.attach(data)
        if by is not None:
            if nested is not False:
                raise FoldwiseError("by= takes no nesting. To nest, tune with groups= or time=.")
            estimate = estimate_by(self.correction, self.data, by, estimate, place, self.workers)
        if nested is not False:
            if self._procedure is None:
                raise FoldwiseError("Nested resampling needs the study's own call. Tune it again.")
            outer = None if nested is True else nested
            results = nested_results(
                self._procedure,
                self.data.sample,
                outer,
                lambda inner: pick(Correction(inner), rule, percent),
            )
            whole = Correction(results).estimate(place, level, adaptive=False)
            method = f"by nested resampling ({results.resamples.name})"
            estimate = replace(whole, raw=estimate.raw, method=method, candidate=chosen.id)
        estimate = replace(estimate, rule=rule if candidate is None else None)
        if require is None:
            return estimate
        return estimate.against(require, self.results.metrics[place].sign)

    def learning_curve(
        self,
        candidate: CandidateLike | None = None,
        *,
        metric: str | None = None,
        data: Dataset | None = None,
    ) -> LearningCurve:
        """Whether more rows would help, from fits to an eighth, a quarter, a half and all of them.

        Args:
            candidate: By default, the winner.
            metric: One of the study's metrics; by default, the first.
            data: For a study opened from a file: the `Dataset` that it was tuned on.

        Examples:
            >>> cars = fw.Dataset("data/mtcars.csv", "mpg", features=["wt"])
            >>> fw.tune("linear", cars, folds=4).learning_curve().table().columns
            ['rows', 'rmse', 'se']
        """
        self.attach(data)
        chosen, place, pandas = self.find(candidate), self._place(metric), self.data.schema.pandas
        return learning_curve(self.correction, chosen, place, self.workers, pandas)

    def agreement(self, test: Evaluation, estimate: StudyEstimate | None = None) -> Agreement:
        """Whether a test score contradicts the estimate, and if so what may be why.

        Args:
            test: What the fitted model's `evaluate` returned.
            estimate: By default, the winner's.
        """
        if not isinstance(test, Evaluation):
            raise FoldwiseError("agreement takes a test score. Give it model.evaluate(test).")
        estimate = estimate or self.estimate()
        if estimate.by:  # A test set is split off as the study's folds are, not by that column.
            estimate = self.estimate(
                estimate.metric, candidate=estimate.candidate, level=estimate.level
            )
        sign = self.results.metrics[self._place(estimate.metric)].sign
        return agreement(estimate, test, sign, self.data.schema, self.dependence)

    def compare(
        self,
        *others: Study,
        test: Test = "corrected",
        adjust: Adjustment = "none",
        margin: float | None = None,
        level: float = LEVEL,
    ) -> Comparison:
        """Compare the best candidate of each model.

        Args:
            *others: More studies, made on the same rows with the same folds.
            test: `"corrected"`, `"nadeau_bengio"` or `"plain"`.
            adjust: With `"none"`, each pair's interval and p-value agree. `"holm"` adjusts the
                p-values for there being several, and `"bonferroni"` the intervals too.
            margin: A difference too small to matter. The table then says which pairs are
                equivalent.
            level: The level of the intervals and tests.
        """
        for other in others:
            if not isinstance(other, Study) or not self.results.is_paired_with(other.results):
                raise FoldwiseError(
                    "These studies were not scored on the same rows and folds, so a paired test "
                    "would be wrong. Tune them on one Dataset with the same folds and seed."
                )
        corrections = [study.correction for study in (self, *others)]
        return Comparison(
            corrections,
            test=test,
            adjust=adjust,
            margin=margin,
            level=level,
            pandas=self.data.schema.pandas,
        )

    @overload
    def evaluate(
        self, candidate: CandidateLike | None = None, *, cutoff: CutoffLike | None = None
    ) -> Evaluation: ...
    @overload
    def evaluate(
        self, candidate: CandidateLike | None = None, *, by: Role, cutoff: CutoffLike | None = None
    ) -> Subgroups: ...
    def evaluate(
        self,
        candidate: CandidateLike | None = None,
        *,
        by: Role | None = None,
        cutoff: CutoffLike | None = None,
    ) -> Evaluation | Subgroups:
        """A candidate's held-out predictions, pooled, and scored as a test set would be.

        Args:
            candidate: By default, the winner.
            by: A column, or a value for each row, whose subgroups are scored apart.
            cutoff: As for `fit`, but on the probabilities before any calibration. One that is tuned
                is tuned anew for each fold, on the others.
        """
        chosen, notes = self.find(candidate), []
        if len(self.results.candidates) > 1:
            notes.append(
                "These rows also chose the winner, so its figures are a little too good. "
                "See estimate()."
            )
        rows = self.data.positions[self.results.resamples.scored_rows]
        name = described(chosen.model, chosen.params)
        if cutoff is None:
            scored = self.held_out.scored(chosen)
        else:
            places, scored = self.held_out.at_cutoff(chosen, cutoff)
            rows = rows[places]
        if self.results.resamples.is_pooled:
            # Ranks pooled over leave-one-out are biased down, so there is no AUC or curve.
            scored = replace(scored, predictions=scored.predictions._replace(score=None))
        whole = Evaluation(scored, name, "held-out", notes, rows, self.results.metrics)
        return (
            whole if by is None else Labelling.of(self.data, by, self.data.schema).subgroups(whole)
        )

    def fit(
        self,
        candidate: CandidateLike | None = None,
        *,
        cutoff: CutoffLike | None = None,
        calibrate: CalibrationMethod | None = None,
        data: Dataset | None = None,
    ) -> FittedModel:
        """Refit a candidate on all the study's rows.

        The default run's ensemble is instead the mean of its fits on the study's folds, unless the
        rows have a time. That predicts better, and the study already holds those fits.

        Args:
            candidate: By default, the winner.
            cutoff: The probability at which to call a row positive, or what to tune that for: a
                metric of labels such as `"f1"`; `"youden"` or `"corner"`; or a dict of
                `Roc.best_cutoff`'s options, such as `{"sensitivity": 0.9}` or `{"cost": 5}`.
            calibrate: `"sigmoid"` or `"isotonic"`. Both this and the cutoff are learned from the
                held-out predictions. Unasked, only a single model that won the default run by a
                ranking metric is calibrated.
            data: For a study opened from a file: the `Dataset` that it was tuned on.
        """
        self.attach(data)
        chosen = self.find(candidate)
        warn_if_replaced(chosen, self.versions.get("foldwise", __version__))
        return final_model(
            chosen,
            self.tuned,
            self.held_out,
            self.data,
            cutoff=cutoff,
            calibrate=calibrate,
            workers=self.workers,
        )

    def attach(self, data: Dataset | None) -> None:
        """Give a study from a file its table back. With None, refuse unless it has it."""
        if data is not None:
            own = self.as_own(training_data(data, "refit"))
            if own is None:
                raise FoldwiseError(
                    f"This is not the Dataset that the study was tuned on, which had "
                    f"{self.data.summary()}. Give the same rows with the same roles."
                )
            self.data = own
            self.results.sample = own.sample
        self.data.sample.require_predictors()

    def as_own(self, data: Dataset) -> Dataset | None:
        """These rows as the study read them, or None if they are not the rows it was tuned on."""
        assert self.data.task is not None
        schema = self.data.schema
        data = data.with_task(self.data.task).as_seen_by(schema)
        if data.fingerprint != self.data.fingerprint:
            # The study may have read the same table otherwise, as one from an older version did.
            with suppress(FoldwiseError):
                data = data.coded_as(schema)
        return data if data.fingerprint == self.data.fingerprint else None

    def save(self, path: FilePath) -> None:
        """Write the study to one file, for `fw.load`. It holds the target, but no predictor.

        Args:
            path: Where to write it. A file that is there is replaced whole, or not at all.
        """
        write_saved(path, "study", self.to_saved())

    def plot(
        self,
        kind: PlotKind = "tuning",
        *,
        model: str | None = None,
        metric: str | None = None,
        ax: Axes | None = None,
    ) -> Axes | Array:
        """Draw the candidates' scores.

        Args:
            kind: `"tuning"` curves, a two-parameter `"map"`, candidates `"ranked"`, or the
                `"race"`.
            model: Draw only this model's candidates.
            metric: One of the study's metrics; by default, the first.
            ax: The matplotlib axes to draw on; by default, new ones.
        """
        require_choice("plot", kind, PlotKind)
        place = self._place(metric)
        model = model and self.best(model=model).model
        return plot_study(
            self.results,
            kind,
            model,
            place,
            lambda: self.baseline[self.results.metrics[place].name],
            ax,
        )

    @property
    def baseline(self) -> dict[str, float]:
        """Each metric for a model that ignores the predictors, on the same splits."""
        return {metric.name: self._baseline.value(metric.name) for metric in self.results.metrics}

    @cached_property
    def findings(self) -> list[str]:
        """What to beware of before trusting the result."""
        found = [str(edge) for edge in self.edges if edge.verdict in ("edge", "rounds")]
        winner = self.find(None)
        found += findings.no_skill(Entrant("", winner, self.correction), self._baseline)
        found += findings.long_tail(self.results, winner)
        if isinstance(self.data.sample.x, Absent):
            return found
        return [
            *map(str, self.dependence),
            *findings.giveaways(self.data),
            *findings.duplicates(self.data, self.results.resamples),
            *found,
        ]

    def blocks(self) -> list[Block]:
        return self.printout().blocks()

    def printout(self, estimate: StudyEstimate | None = None) -> Printout:
        """The parts of its print-out, with this estimate or else the winner's."""
        return Printout(
            tuned=self.tuned,
            summary=self.data.summary(),
            findings=self.findings,
            data_notes=self.notes,
            baseline=self.baseline,
            estimate=estimate or self.estimate(),
            ties=self.ties,
        )

    @cached_property
    def ties(self) -> str | None:
        """Which of several models could be the best, in words."""
        several = len({candidate.model for candidate in self.results.finished()}) > 1
        return self.compare().verdict if several else None

    @cached_property
    def correction(self) -> Correction:
        return Correction(self.results)

    @cached_property
    def baseline_correction(self) -> Correction:
        plain = rerun(self.results, Recipe(baseline.choose()), 1, out_of_bag=False)
        plain.pool(self.results.pooled)
        return Correction(plain)

    @property
    def _baseline(self) -> Entrant:
        plain = self.baseline_correction
        return Entrant(baseline.name, plain.results.candidates[0], plain)

    def _place(self, metric: str | None) -> int:
        names = [one.name for one in self.results.metrics]
        if metric is not None and metric not in names:
            raise unknown("metric in this study", metric, names)
        return 0 if metric is None else names.index(metric)

    def find(self, candidate: CandidateLike | None) -> Candidate:
        """The candidate that an id, a name or None stands for, if it did not fail."""
        if candidate is None or isinstance(candidate, str):
            return self.results.candidates[self.best(model=candidate).id]
        return identified(self.results, candidate)

    def to_saved(self) -> Saved:
        """Its corrected figures are saved too, so that they come back without code or luck."""
        results, tuned, correction = self.results, self.tuned, self.correction
        metrics, plain = range(len(results.metrics)), self.baseline_correction.results
        models = [None, *dict.fromkeys(candidate.model for candidate in results.finished())]
        # An SVM's probabilities are computed on demand, which a study without its table cannot do.
        self.held_out.predictions(self.find(None))
        return {
            "completed": {id_: list(own) for id_, own in self.held_out.completed.items()},
            "versions": self.versions or versions(),
            "seed": results.seed,
            "origin": self.origin and attributes(self.origin),
            "schema": self.data.schema.to_saved(),
            "fingerprint": self.data.fingerprint,
            "sample": {role: getattr(results.sample, role) for role in _ROLES},
            "metrics": [save_metric(metric) for metric in results.metrics],
            "resamples": results.resamples.to_saved(),
            "candidates": [results.save_candidate(c) for c in results.candidates],
            "baseline": plain.save_candidate(plain.candidates[0]),
            "search": {"search": tuned.search, "adaptive": tuned.adaptive, "timed": tuned.timed},
            "edges": [attributes(edge) for edge in tuned.edges],
            "notes": self.notes,
            "findings": self.findings,
            "ties": self.ties,
            "dependence": [attributes(one) for one in self.dependence],
            "estimates": [attributes(self.estimate(metric.name)) for metric in results.metrics],
            "lucks": {(model, j): correction.luck(model, j) for model in models for j in metrics},
        }

    @classmethod
    def from_saved(cls, saved: Saved, trusted: Trusted, given: Mapping[str, Metric]) -> Self:
        schema = Schema.from_saved(saved["schema"])
        resamples = Resamples.from_saved(saved["resamples"])
        target, roles = schema.target, saved["sample"]
        require(all(r.shape == (resamples.rows,) for r in roles.values() if r is not None), "a row")
        require(not target.labels or within(roles["y"], 0, len(target.labels)).all(), "a class")
        x = Absent(resamples.rows, schema.features)
        sample = Sample(x, labels=target.labels, positive=target.positive_place, **roles)
        metrics = tuple(load_metric(metric, given) for metric in saved["metrics"])
        results, plain = (Results(sample, resamples, metrics, saved["seed"]) for _ in range(2))
        for candidate in saved["candidates"]:
            results.load_candidate(candidate, trusted)
        plain.load_candidate(saved["baseline"], trusted)
        edges = [Edge(**edge) for edge in saved["edges"]]
        dependence = [Dependence(**one) for one in saved["dependence"]]
        study = cls(
            Dataset.restored(schema, sample, saved["fingerprint"]),
            Tuned(
                results, **saved["search"], edges=edges, notes=saved["notes"], dependence=dependence
            ),
        )
        study.versions, study.findings = saved["versions"], saved["findings"]
        study.origin = Origin(**saved["origin"]) if saved.get("origin") else None
        study.ties = saved["ties"]
        study.baseline_correction = Correction(plain)
        study.held_out.completed = {
            id_: Predictions(*own) for id_, own in saved["completed"].items()
        }
        study.correction.lucks = saved["lucks"]
        estimates = enumerate(saved["estimates"])
        study.correction.estimates = {
            (j, LEVEL): StudyEstimate(**fields) for j, fields in estimates
        }
        study.blocks()  # Parts that do not fit together show here, as a refusal.
        return study
