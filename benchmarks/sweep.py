"""Every model and function on tables of awkward shapes, beside scikit-learn.

A cell is its time over ours. Where both sides cross-validate, it also says if our score is worse.
"""

import argparse
import tempfile
import time
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import joblib
import lightgbm
import numpy as np
import pandas as pd
from scipy import stats
from sklearn import (
    compose,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_extraction,
    feature_selection,
    impute,
    inspection,
    kernel_approximation,
    linear_model,
    metrics,
    model_selection,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import foldwise as fw
from benchmarks.sweep_commands import command_jobs
from benchmarks.workload import heading, row


@dataclass
class Shape:
    rows: int
    columns: int
    classes: int = 2
    levels: int = 0
    blanks: float = 0
    roles: bool = False  # weights and groups

    @cached_property
    def table(self):
        rng = np.random.default_rng(1)
        x = rng.normal(size=(self.rows, self.columns)) + rng.normal(size=(self.rows, 1)) / 2
        y = x[:, 0] + x[:, 1] * x[:, 2] + np.sin(2 * x[:, -1]) + rng.normal(size=self.rows) / 2
        x[rng.random(x.shape) < self.blanks] = np.nan
        frame = pd.DataFrame(x).add_prefix("x")
        for name in frame.columns[1:4] if self.levels else ():
            frame[name] = "level " + pd.qcut(frame[name], self.levels, labels=False).astype(str)
        return frame, pd.qcut(y, self.classes, labels=False) if self.classes else y

    @property
    def extras(self):
        rows = np.arange(self.rows)
        return {"weights": rows % 4 + 1.0, "groups": rows // 5} if self.roles else {}

    def dataset(self):
        return fw.Dataset(
            *self.table, task="classification" if self.classes else "regression", **self.extras
        )

    def pipeline(self, *estimators, raw=False):
        """With what foldwise does unasked. `raw` is for trees, which need no scaling or filling."""
        steps = (
            []
            if raw
            else [impute.SimpleImputer(add_indicator=True)] * bool(self.blanks)
            + [preprocessing.StandardScaler()]
        )
        if self.levels:
            encoder = (
                preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
                if raw
                else preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
            )
            rest = "passthrough" if raw else make_pipeline(*steps)
            steps = [compose.make_column_transformer((encoder, ["x1", "x2", "x3"]), remainder=rest)]
        return make_pipeline(*steps, *estimators)


SHAPES = {
    "small": Shape(150, 6),
    "wide": Shape(200, 3000),
    "tall": Shape(100_000, 5),
    "classes": Shape(4000, 20, classes=40),
    "levels": Shape(5000, 10, levels=150),
    "blanks": Shape(5000, 30, blanks=0.3),
    "roles": Shape(5000, 20, roles=True),
    "numbers": Shape(5000, 20, classes=0),
}
# Our model, and its peers for classes and for numbers.
MODELS = {
    "knn": (fw.models.knn(), neighbors.KNeighborsClassifier(), neighbors.KNeighborsRegressor()),
    "tree": (
        fw.models.tree(cp=0),
        *(
            kind(min_samples_split=20, min_samples_leaf=7)
            for kind in (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
        ),
    ),
    "forest": (
        fw.models.forest(trees=20),
        ensemble.RandomForestClassifier(20),
        ensemble.RandomForestRegressor(20, max_features=1 / 3, min_samples_leaf=5),
    ),
    "boosting": (
        fw.models.boosting(trees=20),
        *(
            kind(n_estimators=20, n_jobs=1, verbosity=-1)
            for kind in (lightgbm.LGBMClassifier, lightgbm.LGBMRegressor)
        ),
    ),
    "svm": (fw.models.svm(), svm.SVC(gamma="auto"), svm.SVR(gamma="auto")),
    "linear": (fw.models.linear(), None, linear_model.LinearRegression()),
    "robust": (fw.models.robust(), None, linear_model.HuberRegressor()),
    "logistic": (
        fw.models.logistic(),
        linear_model.LogisticRegression(C=np.inf, tol=1e-6, max_iter=1000),
        None,
    ),
    "elastic_net": (
        fw.models.elastic_net(),
        linear_model.LogisticRegression(l1_ratio=0.5, solver="saga"),
        linear_model.ElasticNet(0.01),
    ),
    "lda": (fw.models.lda(), discriminant_analysis.LinearDiscriminantAnalysis(), None),
    "naive_bayes": (fw.models.naive_bayes(), naive_bayes.GaussianNB(), None),
    "neural_net": (
        fw.models.neural_net(epochs=10),
        *(
            kind(hidden_layer_sizes=(64, 64), max_iter=10)
            for kind in (neural_network.MLPClassifier, neural_network.MLPRegressor)
        ),
    ),
    # The peer has no learned weights for the columns, and so does less.
    "kernel_ridge": (
        fw.models.kernel_ridge(centres=1000),
        *(
            make_pipeline(kernel_approximation.Nystroem("laplacian", n_components=1000), kind())
            for kind in (linear_model.RidgeClassifierCV, linear_model.RidgeCV)
        ),
    ),
}
STEPS = {
    "impute": impute.SimpleImputer(strategy="median"),
    "power": preprocessing.PowerTransformer(),
    "pca": decomposition.PCA(0.95),
    "drop_constant": feature_selection.VarianceThreshold(),
}


class Scored(NamedTuple):
    """A mean accuracy or r2, and about twice its standard error."""

    score: float
    noise: float


def cross_validating(shape, model, pipeline, steps=None):
    from sklearn.utils.validation import has_fit_parameter

    metric, scoring = ("accuracy", "accuracy") if shape.classes else ("r2", "r2")
    name, last = pipeline.steps[-1]
    weighed = shape.roles and has_fit_parameter(last, "sample_weight")
    options = {"params": {f"{name}__sample_weight": shape.extras["weights"]}} if weighed else {}
    splitter = model_selection.GroupKFold(3) if shape.roles else 3

    def ours():
        study = fw.tune(model, shape.dataset(), folds=3, metric=metric, steps=steps, workers=1)
        return Scored(study.table()[metric].item(), shape.rows**-0.5)

    def theirs():
        scores = model_selection.cross_validate(
            pipeline,
            *shape.table,
            groups=shape.extras.get("groups"),
            cv=splitter,
            scoring=scoring,
            error_score="raise",
            **options,
        )
        return Scored(scores["test_score"].mean(), shape.rows**-0.5)

    return ours, theirs


def usual_recipe(frame):
    """How pandas users find the correlated columns."""
    size = frame.corr(numeric_only=True).abs()
    upper = size.where(np.triu(np.ones(size.shape, bool), 1))
    return [name for name in upper if (upper[name] > 0.9).any()]


def jobs(shape, folder):
    """Each job's name, and a function that readies our way and the peer's."""
    x, y = shape.table
    for name, (ours, *peers) in MODELS.items():
        peer, raw = peers[not shape.classes], name in ("tree", "forest", "boosting")
        # The peer would take minutes.
        if peer is not None and not (name in ("svm", "neural_net") and shape.rows > 20_000):
            yield (
                name,
                lambda ours=ours, peer=peer, raw=raw: cross_validating(
                    shape, ours, shape.pipeline(peer, raw=raw)
                ),
            )
    simple = "naive_bayes" if shape.classes else "linear"
    plain, plain_peer = MODELS[simple][0], MODELS[simple][2 - bool(shape.classes)]
    for name, step in STEPS.items():
        yield (
            name,
            lambda name=name, step=step: cross_validating(
                shape, plain, shape.pipeline(step, plain_peer), name
            ),
        )
    forest = shape.pipeline(MODELS["forest"][2 - bool(shape.classes)], raw=True)
    yield (
        "fit",
        lambda: (
            lambda: fw.fit(MODELS["forest"][0], shape.dataset(), workers=1),
            lambda: forest.fit(x, y),
        ),
    )

    def fitted(ours, theirs):
        def ready():
            model = fw.fit(MODELS["forest"][0], shape.dataset(), workers=1)
            forest.fit(x, y)
            return lambda: ours(model), theirs

        return ready

    def stored(model):
        model.save(folder / "ours")
        return fw.load(folder / "ours")

    yield (
        "predict",
        fitted(
            lambda model: model.predict(x),
            lambda: getattr(forest, "predict_proba", forest.predict)(x),
        ),
    )
    yield (
        "save, load",
        fitted(stored, lambda: joblib.load(joblib.dump(forest, folder / "theirs", compress=1)[0])),
    )
    metric, few = "accuracy" if shape.classes else "r2", slice(0, 20_000)
    yield (
        "importance",
        fitted(
            lambda model: fw.importance(
                model,
                x[few].assign(target=y[few], **{k: v[few] for k, v in shape.extras.items()}),
                metric=metric,
                repeats=2,
                together=None,
            ),
            lambda: inspection.permutation_importance(forest, x[few], y[few], n_repeats=2),
        ),
    )
    numbers = x.select_dtypes("number")
    yield "correlated", lambda: (lambda: fw.correlated(x), lambda: usual_recipe(x))
    tested = feature_selection.f_classif if shape.classes else feature_selection.f_regression
    guessed = np.roll(y, 1)
    if shape.classes:
        yield (
            "confusion",
            lambda: (
                lambda: fw.confusion(y, guessed).table(),
                lambda: metrics.classification_report(y, guessed),
            ),
        )
    if shape.classes == 2 and not shape.blanks:
        yield (
            "filter",
            lambda: (
                lambda: fw.importance(shape.dataset(), method="filter"),
                lambda: [metrics.roc_auc_score(y, numbers[c]) for c in numbers],
            ),
        )
    yield (
        "keep_best",
        lambda: cross_validating(
            shape,
            plain,
            shape.pipeline(feature_selection.SelectKBest(tested, k=3), plain_peer),
            fw.steps.keep_best(3),
        ),
    )

    def reading():
        x.to_csv(path := folder / "table.csv", index=False)
        return lambda: fw.read(path), lambda: pd.read_csv(path)

    yield "read", reading
    yield from explaining_jobs(shape, fitted, forest)
    yield from study_jobs(shape, forest)
    yield from raw_column_jobs(shape, plain, plain_peer)
    boosting = shape.pipeline(MODELS["boosting"][2 - bool(shape.classes)], raw=True)
    yield from command_jobs(
        shape, folder, (MODELS["forest"][0], clone(forest)), (MODELS["boosting"][0], boosting)
    )


def explaining_jobs(shape, fitted, forest):
    x, y = shape.table
    few, numbers = x[:500], x.select_dtypes("number")

    def contributions():
        peer = shape.pipeline(MODELS["boosting"][2 - bool(shape.classes)], raw=True).fit(x, y)
        model = fw.fit(MODELS["boosting"][0], shape.dataset(), workers=1)
        return lambda: model.explain(few), lambda: peer.predict(few, pred_contrib=True)

    def tests():
        return [stats.ks_2samp(numbers[c], few[c], nan_policy="omit") for c in numbers]

    yield "explain", contributions
    yield "drift", fitted(lambda model: model.drift(few), tests)
    yield (
        "effects",
        fitted(
            lambda model: fw.effects(model, few, columns=["x0"], steps=20),
            lambda: inspection.partial_dependence(
                forest, few, ["x0"], grid_resolution=20, method="brute"
            ),
        ),
    )


def study_jobs(shape, forest):
    """What is asked of a study once it is done. The peer has kept nothing, and fits again."""
    x, y = shape.table
    sites = np.arange(shape.rows) // 5 % 30

    def tuned(ours, theirs):
        def ready():
            study = fw.tune(MODELS["forest"][0], shape.dataset(), folds=3, workers=1)
            return lambda: ours(study), theirs

        return ready

    def conformal():
        method = "predict_proba" if shape.classes else "predict"
        held_out = model_selection.cross_val_predict(forest, x, y, cv=3, method=method)
        errors = 1 - held_out[np.arange(len(y)), y] if shape.classes else abs(y - held_out)
        return np.quantile(errors, 0.9), getattr(forest.fit(x, y), method)(x[:500])

    def new_sites():
        splitter = model_selection.GroupKFold(10)
        return model_selection.cross_validate(forest, x, y, groups=sites, cv=splitter)

    def curve():
        return model_selection.learning_curve(forest, x, y, cv=3)

    def threshold():
        return model_selection.TunedThresholdClassifierCV(forest, scoring="f1", cv=3).fit(x, y)

    yield "learning_curve", tuned(lambda study: study.learning_curve(), curve)
    yield "estimate by", tuned(lambda study: study.estimate(by=sites), new_sites)
    yield "interval", tuned(lambda study: study.fit().predict(x[:500], interval=0.9), conformal)
    if shape.classes == 2:
        yield "cutoff", tuned(lambda study: study.fit(cutoff="f1"), threshold)


def raw_column_jobs(shape, plain, plain_peer):
    """The steps for many levels and for text, on the shape that has words."""
    if not shape.levels:
        return
    x, y = shape.table
    worded = ["x1", "x2", "x3"]
    coded = compose.make_column_transformer(
        (preprocessing.TargetEncoder(), worded), remainder="passthrough"
    )
    yield (
        "target_encode",
        lambda: cross_validating(shape, plain, make_pipeline(coded, plain_peer), "target_encode"),
    )
    notes = x.drop(columns=worded).assign(note=x.x1 + " and " + x.x2 + " or " + x.x3)
    words = make_pipeline(feature_extraction.text.TfidfVectorizer(), decomposition.TruncatedSVD(16))
    read = compose.make_column_transformer((words, "note"), remainder="passthrough")

    def ours():
        data = fw.Dataset(notes, y, text=["note"], task="classification")
        return fw.tune(plain, data, folds=3, steps="text", workers=1)

    def theirs():
        return model_selection.cross_validate(make_pipeline(read, plain_peer), notes, y, cv=3)

    yield "text", lambda: (ours, theirs)


def timed(job, fewest):
    """The least time of a few runs, and the result. Ours gets two, since it may load a kernel."""
    times = []
    while len(times) < fewest or (len(times) < 7 and sum(times) < 0.5):
        started = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - started)
    return min(times), result


def cell(ready, with_seconds):
    ours, theirs = ready()
    (own, first), (peer, second) = timed(ours, 2), timed(theirs, 1)
    text = f"{peer / own:.1f}" + f" ({own:.2g})" * with_seconds
    if isinstance(first, Scored) and first.score < second.score - first.noise:
        text += f", worse by {second.score - first.score:.2f}"
    return text


def main():
    from threadpoolctl import threadpool_limits

    parser = argparse.ArgumentParser("python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("jobs", nargs="*", help="only these rows")
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES))
    parser.add_argument("--seconds", action="store_true", help="show our time too")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    heading("Job", *options.shapes)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        columns = [dict(jobs(SHAPES[shape], Path(folder))) for shape in options.shapes]
        for name in options.jobs or dict.fromkeys(name for column in columns for name in column):
            row(name, *(cell(own[name], options.seconds) if name in own else "" for own in columns))


if __name__ == "__main__":
    main()
