import io
import json
import resource
import signal
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sklearn
from made import TASKS, mixed, mixed_frame, numbers, refusal, results
from sklearn import compose, ensemble, neighbors, pipeline, preprocessing, svm, tree
from sklearn.linear_model import LogisticRegression, Ridge
from troubled import Troubled

import foldwise as fw
from foldwise import limits
from foldwise.io import container
from foldwise.models.family import FAMILIES

FORMAT_1 = Path(__file__).parent / "format-1"
SMALL = {
    "forest": {"trees": 5},
    "bagging": {"trees": 3},
    "boosting": {"trees": 4},
    "keep_best": {"k": 3},
}


def small(name):
    return getattr(fw.models if name in FAMILIES else fw.steps, name)(**SMALL.get(name, {}))


def suits(name, classes):
    return ("classification" if classes else "regression") in small(name).component.tasks


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.fw"


def reopened(thing, path, **options):
    thing.save(path)
    return fw.load(path, **options)


def rewritten(path, change):
    """With valid checksums, as only someone who meant to could."""
    with path.open("rb") as stream:
        content = container.read(stream)
    change(content)
    with path.open("wb") as stream:
        container.write(stream, content)


NAMES = [name for name in (*fw.models.__all__, *fw.steps.__all__) if name != "wrap"]


@pytest.mark.parametrize("classes", TASKS.values())
def test_every_built_in_model_and_step_comes_back_the_same(classes, path):
    new = mixed_frame(classes, 40, seed=1)
    for name in (name for name in NAMES if suits(name, classes)):
        parts = (small(name), None) if name in FAMILIES else ("tree", small(name))
        model = fw.fit(parts[0], mixed(classes), steps=parts[1])
        again = reopened(model, path)
        assert again.predict(new).equals(model.predict(new)), name
        assert str(again) == str(model)


def test_a_cutoff_a_calibration_and_the_memory_of_training_rows_are_kept(path):
    train, test = mixed(2).split()
    model = fw.tune("svm", train, folds=3, metric="kappa").fit(cutoff=0.3, calibrate="isotonic")
    again = reopened(model, path)
    assert (again.cutoff, again.evaluate(train).kind) == (0.3, "training")
    assert again.evaluate(test).table().equals(model.evaluate(test).table())


def test_format_1_still_opens_without_scikit_learn():
    """These files are never made again. Each later release must give the same answers from them."""
    expected = json.loads((FORMAT_1 / "predictions.json").read_text())
    assert {name.split("-")[0] for name in expected} >= {
        "forest",
        "svm",
        "knn",
        "boosting",
        "neural_net",
        "pca",
    }
    for name, columns in expected.items():
        found = fw.load(FORMAT_1 / f"{name}.fw").predict(FORMAT_1 / "new.csv")
        stored = pl.DataFrame(columns)
        np.testing.assert_allclose(numbers(found), numbers(stored), rtol=1e-9, atol=1e-12)
        assert found.select(pl.selectors.string()).equals(stored.select(pl.selectors.string()))
    code = (
        "import sys, pathlib, foldwise as fw; "
        f"[fw.load(p) for p in pathlib.Path({str(FORMAT_1)!r}).glob('*.fw')]; print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    assert not {"sklearn", "lightgbm", "skops"} & set(loaded.split())


def test_an_ensemble_opens_in_a_process_that_has_tuned_nothing(tmp_path):
    study = fw.tune(["lda", "knn"], mixed(2), folds=3, ensemble=True)
    model = study.fit("ensemble", cutoff=0.4)
    model.save(path := tmp_path / "m.fw")
    code = f"import foldwise as fw; print(fw.load({str(path)!r}).name)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == model.name


def test_a_study_in_format_1_still_opens_and_refits():
    study = fw.load(FORMAT_1 / "study.fw")
    expected = json.loads((FORMAT_1 / "study.json").read_text())
    assert study.table()["auc"].fill_nan(None).to_list() == expected["auc"]
    assert [study.estimate().value, study.best().id] == [expected["estimate"], expected["best"]]
    assert study.predictions()["p_yes"].to_list() == expected["p_yes"]
    assert study.fit(data=fw.Dataset(FORMAT_1 / "train.csv", "y")).model == study.best().model


@pytest.mark.parametrize(
    "options",
    [
        {"folds": fw.folds.vfold(3, 2), "metric": ["auc", "kappa"]},
        {"folds": fw.folds.leave_one_out()},
        {"folds": fw.folds.bootstrap(4, "optimism")},
        {"folds": fw.folds.validation()},
        {"search": "race", "steps": [fw.steps.keep_best([2, 4])]},
    ],
)
def test_a_study_comes_back_whole_and_holds_no_predictor(options, path):
    data = mixed(2, 90, weights=np.arange(90) % 2 + 1)
    study = fw.tune([fw.models.knn(k=[1, 9, 500]), "lda"], data, **options)
    again = reopened(reopened(study, path), path)
    assert str(again) + str(again.compare()) == str(study) + str(study.compare())
    for table in ("table", "scores", "predictions"):
        assert getattr(again, table)().equals(getattr(study, table)())
    for rule in ("one_se", "cheapest"):
        assert again.best(rule) == study.best(rule)
    assert again.estimate(level=0.8) == study.estimate(level=0.8)
    assert data.sample.x.values[3, 0].tobytes() not in zipfile.ZipFile(path).read("arrays.bin")
    with refusal("as data="):
        again.fit()
    with refusal("This is not the Dataset"):
        again.fit(data=mixed(2, 90))
    assert again.fit(data=data).predict(data).equals(study.fit().predict(data))


def test_a_custom_metrics_results_are_kept_without_its_code(path):
    metric = fw.metrics.custom(
        lambda a, b: np.abs(a - b).max(), needs="number", better="lower", name="worst"
    )
    study = fw.tune([fw.models.knn(k=[1, 5]), "linear"], mixed(0), folds=3, metric=metric)
    again = reopened(study, path)
    assert str(again) + str(again.compare()) == str(study) + str(study.compare())
    with refusal("metrics=[...]"):
        again.estimate(level=0.8)
    assert fw.load(path, metrics=[metric]).estimate(level=0.8) == study.estimate(level=0.8)


WRAPPED = [
    ensemble.RandomForestClassifier(3),
    ensemble.GradientBoostingClassifier(n_estimators=3),
    ensemble.HistGradientBoostingClassifier(max_iter=3),
    neighbors.KNeighborsClassifier(),
    neighbors.KNeighborsClassifier(algorithm="ball_tree"),
    svm.SVC(),
    ensemble.StackingClassifier([("line", LogisticRegression())], cv=2),
    pipeline.make_pipeline(
        compose.make_column_transformer(
            (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["shade"])
        ),
        preprocessing.MaxAbsScaler(),
        LogisticRegression(),
    ),
]


@pytest.mark.parametrize("estimator", WRAPPED, ids=lambda e: type(e).__name__)
def test_wrapped_estimators_go_through_skops(estimator, path):
    model = fw.fit(estimator, mixed(4))
    assert reopened(model, path).predict(mixed(4)).equals(model.predict(mixed(4)))


def test_a_wrapped_step_before_a_built_in_model(path):
    model = fw.fit(small("forest"), mixed(0), steps=preprocessing.PolynomialFeatures())
    assert reopened(model, path).predict(mixed(0)).equals(model.predict(mixed(0)))


def test_an_unknown_type_loads_only_if_it_is_named(path):
    model = fw.fit(Troubled(), mixed(0))
    with refusal("trusted=['troubled.Troubled']"):
        reopened(model, path)
    for name in (Troubled, "troubled.Troubled"):
        assert fw.load(path, trusted=[name]).predict(mixed(0)).equals(model.predict(mixed(0)))


def test_what_cannot_be_saved_is_refused_but_its_scores_are_kept(path):
    estimator = pipeline.make_pipeline(preprocessing.FunctionTransformer(lambda x: x), Ridge())
    study = fw.tune(fw.models.wrap(estimator, ridge__alpha=[1, 1000]), mixed(0), folds=3, workers=1)
    with refusal("lambda"):
        study.fit().save(path)
    again = reopened(study, path, data=mixed(0))
    assert (results(again).equals(results(study)), again.best("one_se")) == (
        True,
        study.best("one_se"),
    )
    with refusal("lambda"):
        again.fit()


def test_another_version_of_scikit_learn_refuses_only_the_estimator(tmp_path, monkeypatch):
    study = fw.tune([fw.models.wrap(Ridge(), alpha=[3]), "linear"], mixed(0), folds=3)
    version = sklearn.__version__
    study.save(tmp_path / "study")
    study.fit("Ridge").save(tmp_path / "model")
    monkeypatch.setattr(sklearn, "__version__", "9.0")
    message = (
        f"scikit-learn {version}, and this machine has 9.0. "
        f"Install scikit-learn=={version}, or refit Ridge() (alpha = 3)"
    )
    with refusal(message):
        fw.load(tmp_path / "model")
    again = fw.load(tmp_path / "study", data=mixed(0))
    assert (str(again), again.fit("linear").model) == (str(study), "linear")
    with refusal(message):
        again.fit("Ridge")


@pytest.mark.parametrize("field", ["left_child", "feature"])
def test_a_wrapped_tree_that_points_out_of_bounds_is_refused(field, path):
    model = fw.fit(tree.DecisionTreeRegressor(), mixed(0))
    grown = model.pipeline.state["estimator"].tree_
    (grown.children_left if field == "left_child" else grown.feature)[0] = 10**7
    with refusal("out of bounds"):
        reopened(model, path)


@pytest.mark.parametrize("field", ["child", "column", "last"])
@pytest.mark.parametrize("value", [-2, 10**7])
def test_a_built_in_tree_that_points_out_of_bounds_is_refused(field, value, path):
    fw.fit(small("forest"), mixed(2)).save(path)
    rewritten(
        path,
        lambda saved: saved["predictor"]["stages"][-1]["state"]["batches"][0]["nodes"][field].put(
            0, value
        ),
    )
    with refusal("out of bounds"):
        fw.load(path)


def test_newer_foreign_missing_and_oversized_files(path, monkeypatch):
    with refusal("Check the path"):
        fw.load(path)
    path.write_text("a,b\n1,2\n")
    with refusal("not a file that foldwise saved"):
        fw.load(path)
    fw.fit("knn", mixed(0)).save(path)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "usable_memory", lambda: 20_000)
        with refusal("half of this machine's memory"):
            fw.load(path)
    rewritten(path, lambda saved: saved.update(format=3))
    with refusal("format 3, and this release reads up to format 2"):
        fw.load(path)


def damaged(data, rng):
    data, place = bytearray(data), rng.integers(len(data))
    match rng.integers(4):
        case 0:
            data[place] ^= 1 << rng.integers(8)
        case 1:
            del data[place:]
        case 2:
            data[place : place + 40] = rng.bytes(40)
        case _:
            del data[place : place + rng.integers(1, 9)]
    return bytes(data)


def forged(data, rng):
    """Changed inside, with new checksums. The model cannot be right, but must not crash."""
    archive, out = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    manifest = bytearray(archive.read("manifest.json"))
    arrays = bytearray(archive.read("arrays.bin"))
    if rng.integers(3):
        for place in rng.integers(len(arrays), size=3):
            arrays[place] = rng.integers(256)
    else:
        manifest[rng.choice([i for i, c in enumerate(manifest) if chr(c).isdigit()])] = (
            rng.integers(48, 58)
        )
    with zipfile.ZipFile(out, "w") as new:
        new.writestr("manifest.json", manifest)
        new.writestr("arrays.bin", arrays)
    return out.getvalue()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("harm", [damaged, forged])
def test_a_corrupt_file_gives_a_refusal_or_the_right_model(harm, path, thorough):
    files, new, refused = sorted(FORMAT_1.glob("*.fw")), fw.read(FORMAT_1 / "new.csv"), 0

    def answers(file):
        loaded = fw.load(file)
        return loaded.table() if isinstance(loaded, fw.Study) else loaded.predict(new)

    for seed in range(trials := 1000 if thorough else 120):
        original = files[seed % len(files)]
        path.write_bytes(harm(original.read_bytes(), np.random.default_rng(seed)))
        try:
            assert answers(path).equals(answers(original)) or harm is forged
        except fw.FoldwiseError:
            refused += 1
    print(f"{harm.__name__}: {refused} of {trials} refused")
    assert refused


@contextmanager
def disk_of(size):
    """No file can grow past this size."""
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limit[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_full_disk_leaves_the_earlier_file_whole(path):
    fw.fit("linear", mixed(0)).save(path)
    before, large = path.read_bytes(), fw.fit("forest", mixed(0))
    with disk_of(20_000), refusal("Any earlier file is unchanged"):
        large.save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_a_full_disk_leaves_a_store_that_resumes(path):
    options = {"models": fw.models.knn(k=range(1, 60)), "data": mixed(0)}
    whole = fw.tune(**options)
    with disk_of(60_000), refusal("Free some space"):
        fw.tune(**options, store=path)
    assert results(fw.tune(**options, store=path)).equals(results(whole))
