"""A study as arrays and JSON: its results, its target and its splits, but no predictor."""

from collections.abc import Collection

from foldwise.data.dataset import Dataset
from foldwise.data.sample import Sample
from foldwise.data.table import Absent
from foldwise.inference.intervals import LEVEL
from foldwise.io.bounds import require, within
from foldwise.metrics.metric import Metric
from foldwise.metrics.predictions import Predictions
from foldwise.persistence import parts
from foldwise.persistence import trials as stored
from foldwise.persistence.parts import Saved
from foldwise.results.results import Results
from foldwise.search.widening import Edge
from foldwise.study.correction import Correction, StudyEstimate
from foldwise.study.procedure import Tuned
from foldwise.study.study import Study

_ROLES = ("y", "rows", "weights", "groups", "time")


def save_study(study: Study) -> Saved:
    """The corrected figures are saved too, so that they need neither code nor luck to come back."""
    results, tuned, correction = study.results, study.tuned, study.correction
    metrics, plain = range(len(results.metrics)), study.baseline_correction.results
    models = [None, *dict.fromkeys(candidate.model for candidate in results.finished())]
    # An SVM's probabilities are computed on demand, which a study without its table cannot do.
    study.held_out.predictions(study.find(None))
    return {
        "completed": {id_: list(own) for id_, own in study.held_out.completed.items()},
        "versions": study.versions or parts.versions(),
        "seed": results.seed,
        "schema": parts.save_schema(study.data.schema),
        "fingerprint": study.data.fingerprint,
        "sample": {role: getattr(results.sample, role) for role in _ROLES},
        "metrics": [stored.save_metric(metric) for metric in results.metrics],
        "resamples": stored.save_resamples(results.resamples),
        "candidates": [stored.save_candidate(results, c) for c in results.candidates],
        "baseline": stored.save_candidate(plain, plain.candidates[0]),
        "search": {"search": tuned.search, "adaptive": tuned.adaptive, "timed": tuned.timed},
        "edges": [parts.attributes(edge) for edge in tuned.edges],
        "notes": study.notes,
        "findings": study.findings,
        "estimates": [parts.attributes(study.estimate(metric.name)) for metric in results.metrics],
        "lucks": {(model, j): correction.luck(model, j) for model in models for j in metrics},
    }


def load_study(saved: Saved, trusted: Collection[str], given: dict[str, Metric]) -> Study:
    schema = parts.load_schema(saved["schema"])
    resamples = stored.load_resamples(saved["resamples"])
    target, roles = schema.target, saved["sample"]
    require([r.shape == (resamples.rows,) for r in roles.values() if r is not None], "a row")
    require(not target.labels or within(roles["y"], 0, len(target.labels)).all(), "a class")
    x = Absent(resamples.rows, schema.features)
    sample = Sample(x, labels=target.labels, positive=target.positive_place, **roles)
    metrics = tuple(stored.load_metric(metric, given) for metric in saved["metrics"])
    results, plain = (Results(sample, resamples, metrics, saved["seed"]) for _ in range(2))
    for candidate in saved["candidates"]:
        stored.load_candidate(results, candidate, trusted)
    stored.load_candidate(plain, saved["baseline"], trusted)
    edges = [Edge(**edge) for edge in saved["edges"]]
    study = Study(
        Dataset.restored(schema, sample, saved["fingerprint"]),
        Tuned(results, **saved["search"], edges=edges, notes=saved["notes"]),
    )
    study.versions, study.findings = saved["versions"], saved["findings"]
    study.baseline_correction = Correction(plain)
    study.held_out.completed = {id_: Predictions(*own) for id_, own in saved["completed"].items()}
    study.correction.lucks = saved["lucks"]
    estimates = enumerate(saved["estimates"])
    study.correction.estimates = {(j, LEVEL): StudyEstimate(**fields) for j, fields in estimates}
    study.blocks()  # Parts that do not fit together show here, as a refusal.
    return study
