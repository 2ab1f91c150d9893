"""A study as arrays and JSON: its results, its target and its splits, but no predictor."""

from collections.abc import Collection

from foldwise.data.dataset import Dataset
from foldwise.data.sample import Sample
from foldwise.data.table import Absent
from foldwise.engine.engine import Engine
from foldwise.engine.fitting import Job
from foldwise.engine.trials import Trials
from foldwise.inference.intervals import LEVEL
from foldwise.io.bounds import require, within
from foldwise.metrics.metric import Metric
from foldwise.metrics.predictions import Predictions
from foldwise.persistence import parts
from foldwise.persistence import trials as results
from foldwise.persistence.parts import Saved
from foldwise.search.widening import Edge
from foldwise.study.correction import Correction, StudyEstimate
from foldwise.study.procedure import Tuned
from foldwise.study.study import Study

_ROLES = ("y", "rows", "weights", "groups", "time")


def save_study(study: Study) -> Saved:
    """The corrected figures are saved too, so that they need neither code nor luck to come back."""
    trials, tuned, correction = study.trials, study.tuned, study.correction
    metrics, plain = range(len(trials.metrics)), study.baseline_correction.trials
    models = [None, *dict.fromkeys(candidate.model for candidate in trials.finished())]
    # An SVM's probabilities are computed on demand, which a study without its table cannot do.
    study.held_out.predictions(study.find(None))
    return {
        "completed": {id_: list(own) for id_, own in study.held_out.completed.items()},
        "versions": study.versions or parts.versions(),
        "seed": trials.engine.seed,
        "schema": parts.save_schema(study.data.schema),
        "fingerprint": study.data.fingerprint,
        "sample": {role: getattr(trials.sample, role) for role in _ROLES},
        "metrics": [results.save_metric(metric) for metric in trials.metrics],
        "resamples": results.save_resamples(trials.resamples),
        "candidates": [results.save_candidate(trials, c) for c in trials.candidates],
        "baseline": results.save_candidate(plain, plain.candidates[0]),
        "search": {"search": tuned.search, "adaptive": tuned.adaptive, "timed": tuned.timed},
        "edges": [parts.attributes(edge) for edge in tuned.edges],
        "notes": study.notes,
        "findings": study.findings,
        "estimates": [parts.attributes(study.estimate(metric.name)) for metric in trials.metrics],
        "lucks": {(model, j): correction.luck(model, j) for model in models for j in metrics},
    }


def load_study(saved: Saved, trusted: Collection[str], given: dict[str, Metric]) -> Study:
    schema = parts.load_schema(saved["schema"])
    resamples = results.load_resamples(saved["resamples"])
    target, roles = schema.target, saved["sample"]
    require([r.shape == (resamples.rows,) for r in roles.values() if r is not None], "a row")
    require(not target.labels or within(roles["y"], 0, len(target.labels)).all(), "a class")
    x = Absent(resamples.rows, schema.features)
    sample = Sample(x, labels=target.labels, positive=target.positive_place, **roles)
    metrics = tuple(results.load_metric(metric, given) for metric in saved["metrics"])
    job = Job(sample, metrics, out_of_bag=resamples.out_of_bag)
    trials, plain = (Trials(Engine(job, resamples, saved["seed"], 1)) for _ in range(2))
    for candidate in saved["candidates"]:
        results.load_candidate(trials, candidate, trusted)
    results.load_candidate(plain, saved["baseline"], trusted)
    edges = [Edge(**edge) for edge in saved["edges"]]
    study = Study(
        Dataset.restored(schema, sample, saved["fingerprint"]),
        Tuned(trials, **saved["search"], edges=edges, notes=saved["notes"]),
    )
    study.versions, study.findings = saved["versions"], saved["findings"]
    study.baseline_correction = Correction(plain)
    study.held_out.completed = {id_: Predictions(*own) for id_, own in saved["completed"].items()}
    study.correction.lucks = saved["lucks"]
    estimates = enumerate(saved["estimates"])
    study.correction.estimates = {(j, LEVEL): StudyEstimate(**fields) for j, fields in estimates}
    study.blocks()  # Parts that do not fit together show here, as a refusal.
    return study
