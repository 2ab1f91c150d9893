"""What every registered model and step must do. A new one is covered by being registered."""

import itertools
import json

import numpy as np
import polars as pl
import pytest
from made import TASKS, mixed, mixed_frame, numbers, raw_frame

import foldwise as fw
from foldwise.models.family import FAMILIES
from foldwise.steps.step import STEPS

_ = fw.models, fw.steps  # Importing them fills the registers.
FOLDS = fw.folds.given(np.arange(160) % 3)
QUICK = {"forest": {"trees": 30}, "bagging": {"trees": 10}, "keep_best": {"k": 4}}
SHARED_GRIDS = {
    "k": [1, 4, 9],
    "trees": [3, 20],
    "epochs": [2, 7],
    "cp": [0.0, 0.02, 0.1],
    "cost": [0.1, 1, 30],
    "gamma": [0.05, 0.4],
    "degree": [3],
    "epsilon": [0.05, 0.4],
    "laplace": [0, 2],
    "psi": ["huber", "bisquare"],
    "penalty": [0.002, 0.03, 0.3],
    "mixture": [0, 0.5, 1],
    "smoothness": [1e-4, 0.01, 1],
    "kernel": ["uniform", "distance", "gaussian", "optimal"],
}
# Iterative solvers agree to their tolerance, and everything else to rounding.
TOLERANCE = {"svm": 1e-2, "elastic_net": 1e-4, "gam": 1e-4}


def pairs(register):
    found = [
        pytest.param(name, classes, id=f"{name}-{task}")
        for name, component in register.items()
        for task, classes in TASKS.items()
        if ("classification" if classes else "regression") in component.tasks
    ]
    return pytest.mark.parametrize(("name", "classes"), found)


def arguments(name):
    """The model and steps that put one component to work."""
    if name in FAMILIES:
        return FAMILIES[name](**QUICK.get(name, {})), None
    model = fw.models.elastic_net(penalty=0.05) if name == "calendar" else fw.models.knn()
    return model, [STEPS[name](**QUICK.get(name, {}))]


def frame_for(name, *shape, **options):
    """A step for dates or text is given some."""
    return (raw_frame if name in ("calendar", "text") else mixed_frame)(*shape, **options)


def study_of(name, data, **options):
    model, steps = arguments(name)
    return fw.tune(model, data, steps=steps, **{"folds": FOLDS, **options})


def fitted(name, data):
    model, steps = arguments(name)
    return fw.fit(model, data, steps=steps)


everything = pairs({**FAMILIES, **STEPS})


@everything
def test_it_learns_from_categories_and_blanks_and_gives_probabilities(name, classes):
    study = study_of(name, fw.Dataset(frame_for(name, classes), "y"))
    gain = study.best().score - study.baseline[study.metric]
    assert gain == 0 if name == "baseline" else (gain > 0.1 if classes else gain < -0.3)
    columns = study.predictions().select(pl.col("^p_.*$"))
    assert columns.width == classes
    if classes:
        shares = columns.to_numpy()
        assert shares.min() >= 0
        np.testing.assert_allclose(shares.sum(1), 1)
    assert name in str(study.fit()) or name in STEPS


@everything
def test_held_out_targets_do_not_change_their_predictions(name, classes):
    frame = frame_for(name, classes)
    held_out = pl.Series(np.arange(160) % 3 == 1)
    changed = frame.with_columns(
        y=pl.when(held_out).then(pl.col("y").shuffle(seed=1)).otherwise("y")
    )
    before, after = (
        study_of(name, fw.Dataset(f, "y")).predictions().filter(split=1).drop("truth")
        for f in (frame, changed)
    )
    np.testing.assert_allclose(numbers(before), numbers(after), rtol=1e-9, atol=1e-12)


@everything
def test_workers_do_not_change_a_result(name, classes):
    data = fw.Dataset(frame_for(name, classes), "y")
    one, four = (study_of(name, data, workers=workers) for workers in (1, 4))
    assert one.predictions().equals(four.predictions())
    assert one.fit().predict(data).equals(four.fit().predict(data))


@everything
def test_its_state_is_arrays_and_json(name, classes):
    def plain(value):
        assert isinstance(value, np.ndarray) and not value.dtype.hasobject, type(value)
        return None

    pipeline = fitted(name, fw.Dataset(frame_for(name, classes), "y")).pipeline
    assert json.dumps([pipeline.state, pipeline.step_states], default=plain)


@everything
@pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")
def test_new_rows_with_blanks_and_new_levels_are_predicted_in_order(name, classes):
    model = fitted(name, fw.Dataset(frame_for(name, classes), "y"))
    new = frame_for(name, classes, 6, seed=3).with_columns(
        member=pl.Series(["maybe", None, "yes", "no", "no", "no"]),
        count=pl.Series([1, 2, None, 3, 4, 0]),
    )
    whole = model.predict(new)
    assert np.isfinite(numbers(whole)).all()
    np.testing.assert_allclose(
        numbers(model.predict(new.reverse()))[::-1], numbers(whole), atol=1e-9
    )
    np.testing.assert_allclose(numbers(model.predict(new[2])), numbers(whole[2]), atol=1e-9)


@pairs(FAMILIES)
def test_weights_reach_the_fit_and_their_unit_does_not_matter(name, classes):
    weights, new = np.random.default_rng(0).integers(1, 9, 160), mixed_frame(classes, 40, seed=5)
    plain, weighted, rescaled = (
        numbers(fitted(name, mixed(classes, weights=w)).predict(new))
        for w in (None, weights, weights / 1024)
    )
    np.testing.assert_allclose(weighted, rescaled, atol=1e-9)
    assert np.abs(weighted - plain).max() > 1e-3


@pairs({name: family for name, family in FAMILIES.items() if family.shared})
def test_a_shared_fit_equals_separate_fits(name, classes):
    """With ties, weights, and a class that the first split's training rows lack."""
    family, frame = FAMILIES[name], mixed_frame(classes)
    data = fw.Dataset(frame, "y", weights=np.random.default_rng(1).uniform(0.5, 2, 160))
    fold = (
        np.where((frame["y"] == "d").to_numpy(), 0, np.arange(160) % 2)
        if classes == 4
        else np.arange(160) % 2
    )
    options = {"folds": fw.folds.given(fold), "metric": "brier" if classes else "rmse"}
    grid = {parameter: SHARED_GRIDS[parameter] for parameter in sorted(family.shared)}
    together = fw.tune(family(**grid), data, **options)
    for candidate, values in enumerate(itertools.product(*grid.values())):
        alone = fw.tune(family(**dict(zip(grid, values, strict=True))), data, **options)
        np.testing.assert_allclose(
            numbers(together.predictions(candidate)),
            numbers(alone.predictions()),
            atol=TOLERANCE.get(name, 1e-12),
        )


@pairs(FAMILIES)
def test_its_default_space_suits_a_small_table(name, classes):
    study = fw.tune(name, mixed(classes, rows=48), folds=3)
    assert (study.table()["status"] == "ok").all()
    assert study.best("one_se").model == name


@pytest.mark.parametrize("name", FAMILIES)
def test_each_amount_that_it_tunes_declares_its_simpler_direction(name):
    family = FAMILIES[name]
    space = family.default_space(mixed(2 if "classification" in family.tasks else 0).sample)
    assert all(
        family.parameter(key).simpler or family.parameter(key).kind == "choice" for key in space
    )


@pairs(FAMILIES)
def test_it_survives_constant_and_duplicate_columns_and_more_columns_than_rows(name, classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(24, 40))
    x = np.column_stack([x, x[:, :3], np.ones(24), np.full(24, 0.1)])
    y = (
        np.digitize(x[:, 0], np.quantile(x[:, 0], np.linspace(0, 1, classes + 1)[1:-1]))
        if classes
        else x[:, 0]
    )
    data = fw.Dataset(x, y, task="classification" if classes else "regression")
    assert np.isfinite(numbers(study_of(name, data, folds=3).predictions())).all()
