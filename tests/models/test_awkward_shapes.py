"""The ways that models take on many levels or many classes, against the plain ways."""

import tracemalloc

import numpy as np
import pytest

import foldwise as fw
from foldwise.models.linear.algebra import Design
from foldwise.models.svm import machines


def test_a_sparse_logistic_fit_is_the_dense_one(monkeypatch):
    random = np.random.default_rng(0)
    level, size = np.arange(4000) % 110, random.normal(1000, 1, 4000)
    other = random.permutation(level)
    frame = {"a": level.astype(str) + "a", "b": other.astype(str) + "b", "size": size}
    y = size - 1000 + np.sin(level) / 2 + random.logistic(size=4000) > 0
    data = fw.Dataset(frame, y, weights=random.uniform(1, 2, 4000))
    taken, sparse = [], Design.sparse
    monkeypatch.setattr(Design, "sparse", lambda *given: taken.append(sparse(*given)) or taken[-1])
    quick = fw.fit("logistic", data).pipeline.state
    assert taken[0] is not None
    monkeypatch.setattr(Design, "sparse", lambda *_: None)
    plain = fw.fit("logistic", data).pipeline.state
    for part in "coefficients", "errors":
        np.testing.assert_allclose(quick[part], plain[part], rtol=1e-4, atol=1e-4)


def many_classes(classes, each):
    y = np.arange(classes * each) % classes
    x = np.random.default_rng(0).normal(size=(classes, 4))[y]
    return x + np.random.default_rng(1).normal(size=x.shape) / 3, y


def test_an_svm_answers_alike_in_small_sparse_blocks(monkeypatch):
    x, y = many_classes(5, 12)
    data = fw.Dataset(x, y, task="classification")
    plain = fw.fit(fw.models.svm(), data).predict(x).to_numpy()
    monkeypatch.setattr(machines, "_MOST_CLASSES_DENSE", 2)
    monkeypatch.setattr(machines, "_MOST_DECISIONS", 70)
    assert fw.fit(fw.models.svm(), data).predict(x).to_numpy() == pytest.approx(plain)


def test_an_svm_never_holds_every_row_s_decision_for_every_pair(monkeypatch):
    monkeypatch.setattr(machines, "_MOST_DECISIONS", 10_000)
    x, y = many_classes(40, 3)
    model = fw.fit(fw.models.svm(), fw.Dataset(x, y, task="classification"), workers=1)
    many = np.tile(x, (200, 1))
    tracemalloc.start()
    model.predict(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(many) * 40 * 39 / 2
