"""The net's kernels against plain NumPy, and the promises of a run that can be taken further."""

import numpy as np
import pytest
from made import TASKS, mixed, refusal
from scipy.special import log_softmax

import foldwise as fw
from foldwise.components import Run
from foldwise.models.neural import kernels, neural_net, training

each_task = pytest.mark.parametrize("classes", TASKS.values())


def started(sample, watched=(), **settings):
    return neural_net.start(sample, neural_net.choose(**settings).settings, watched, Run(seed=3))


def after(learner, *lengths):
    for length in lengths:
        learner.extend(length, Run())
    return learner.outputs()[0].values


def plain_loss(net, parameters, x, y):
    *layers, log_gains = np.split(parameters, net.starts[1:])
    signal = x * np.exp(log_gains)[net.sources]
    for depth, layer in enumerate(layers):
        layer = layer.reshape(-1, net.widths[depth + 1])
        signal = (np.maximum(signal, 0) if depth else signal) @ layer[:-1] + layer[-1]
    if net.classifies:
        return -log_softmax(signal, axis=1)[np.arange(len(y)), y.astype(int)].mean()
    return np.mean((signal[:, 0] - y) ** 2) / 2


def step(learner, rate, share):
    rows = np.arange(learner.batch)
    kernels.descend(
        learner.net,
        learner.optimiser,
        learner.kept,
        learner.y,
        rows,
        len(rows),
        np.array([rate]),
        np.array([share]),
    )
    return learner.kept[rows], learner.y[rows]


@each_task
@pytest.mark.parametrize("hidden", [5, (6, 4, 3)])
def test_the_gradient_equals_finite_differences(classes, hidden):
    learner = started(mixed(classes).sample, hidden=hidden)
    net = learner.net
    net.parameters[:] = np.random.default_rng(0).normal(0, 0.4, len(net.parameters))
    before = net.parameters.astype(float)
    x, y = step(learner, rate=0.0, share=0.0)
    differences = [
        (plain_loss(net, before + nudge, x, y) - plain_loss(net, before - nudge, x, y)) / 2e-6
        for nudge in 1e-6 * np.eye(len(before))
    ]
    np.testing.assert_allclose(net.gradient, differences, rtol=1e-4, atol=1e-6)


@each_task
def test_a_step_equals_plain_adamw(classes):
    learner = started(mixed(classes).sample)
    learner.extend(2, Run())
    net, optimiser = learner.net, learner.optimiser
    parameters, average = net.parameters.astype(float), optimiser.average.astype(float)
    momentum, variance = optimiser.momentum.astype(float), optimiser.variance.astype(float)
    noise = optimiser.noise[0]
    x, y = step(learner, rate=0.01, share=0.25)
    if not classes:
        noise = 0.95 * noise + 0.05 * 2 * plain_loss(net, parameters, x, y)
    momentum = 0.9 * momentum + 0.1 * net.gradient
    variance = 0.97 * variance + 0.03 * (net.gradient**2 + 1e-14)
    gain = np.arange(len(parameters)) >= net.starts[-1]
    kept = np.where(gain, 1 - 0.01 * kernels.GAIN_DECAY, np.exp(-0.01 * optimiser.decay * noise))
    rate = np.where(gain, 0.01 * kernels.GAIN_SPEED, 0.01)
    expected = kept * parameters - rate * momentum / np.sqrt(variance)
    np.testing.assert_allclose(net.parameters, expected, atol=1e-6)
    np.testing.assert_allclose(optimiser.average, 0.75 * average + 0.25 * expected, atol=1e-6)


def test_the_state_is_the_network_that_was_trained():
    sample = mixed(4).sample
    learner = started(sample, [sample.x])
    shares = after(learner, 5)[0]
    expected = plain_loss(learner.net, learner.optimiser.average, learner.kept, learner.y)
    assert -np.log(shares[np.arange(160), sample.y]).mean() == pytest.approx(expected, rel=1e-5)


@each_task
def test_stops_on_the_way_change_nothing(classes):
    sample = mixed(classes, weights=np.arange(160) % 3 + 1).sample
    direct, halting = started(sample, [sample.x]), started(sample, [sample.x])
    early = after(halting, 1, 2)
    state = halting.state()
    np.testing.assert_array_equal(after(halting, 3, 7), after(direct, 7))
    np.testing.assert_array_equal(neural_net.predict([state], sample.x, Run()).values, early)


def test_a_table_too_large_to_keep_coded_gives_the_same_net_even_if_interrupted(monkeypatch):
    class Impatient(Run):
        def check_stop(self):
            if learner.steps == 8:
                raise KeyboardInterrupt

    sample = mixed(2).sample
    expected = after(started(sample, [sample.x]), 3)
    monkeypatch.setattr(training, "_MOST_KEPT_INPUTS", 0)
    monkeypatch.setattr(training, "_WORK_AT_ONCE", 1)
    learner = started(sample, [sample.x])
    with pytest.raises(KeyboardInterrupt):
        learner.extend(3, Impatient())
    np.testing.assert_array_equal(after(learner, 3), expected)


def test_the_penalty_flattens_the_fit():
    sample = mixed(0).sample
    spreads = [after(started(sample, [sample.x], penalty=p), 20).std() for p in (0, 10, 1e6)]
    assert spreads[0] > spreads[1] > 100 * spreads[2]


@pytest.mark.parametrize("hidden", [0, 2.5, "wide", (8, -1)])
def test_impossible_layers_are_refused(hidden):
    with refusal("hidden must be a whole number above 0"):
        fw.fit(neural_net(hidden=hidden), mixed(2))


def test_a_net_too_large_for_memory_is_refused():
    with refusal("Give it fewer units"):
        fw.fit(neural_net(hidden=(10**6, 10**6)), mixed(2))
