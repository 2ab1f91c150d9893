"""Backpropagation and AdamW, on one flat vector of parameters.

The vector holds each layer's weights and then its offsets, and ends with the logarithm of a gain
for each column of the table, by which all the inputs made from that column are multiplied.
"""

from typing import NamedTuple

import numba
import numpy as np

from foldwise.arrays import Array
from foldwise.compiling import callee, inline, kernel, spliced, vectorised

f32 = np.float32
# The gains learn this many times faster than the weights, and are drawn gently towards 1.
GAIN_SPEED = 10.0
GAIN_DECAY = 0.1


class Network(NamedTuple):
    widths: Array  # of the inputs, each hidden layer, and the outputs
    starts: Array  # where each layer's parameters start, and then the gains
    sources: Array  # the gain of each input
    classifies: bool
    parameters: Array
    gradient: Array
    # Room for a batch in each layer.
    signals: Array
    errors: Array


class Optimiser(NamedTuple):
    momentum: Array
    variance: Array
    average: Array
    # One number: the recent mean squared error of a standardised target. For classes it stays 1.
    noise: Array
    decay: float  # how fast the weights shrink, for each unit of rate and of noise


@spliced
def _weights(vector: Array, net: Network, layer: int) -> Array:
    start, inputs, outputs = net.starts[layer], net.widths[layer], net.widths[layer + 1]
    return vector[start : start + inputs * outputs].reshape((inputs, outputs))


@spliced
def _offsets(vector: Array, net: Network, layer: int) -> Array:
    end = net.starts[layer + 1]
    return vector[end - net.widths[layer + 1] : end]


@spliced
def _batch(room: Array, net: Network, layer: int, rows: int) -> Array:
    return room[layer][: rows * net.widths[layer]].reshape((rows, net.widths[layer]))


# Numba's call to BLAS allocates nothing, but compiles only with reference counting.
@numba.njit(_nrt=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)  # type: ignore[untyped-decorator]
def _multiply(a: Array, b: Array, product: Array) -> None:
    np.dot(a, b, product)


@vectorised
def _inner(a: Array, b: Array) -> np.float32:
    total = f32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inline
def _softmax(scores: Array) -> None:
    highest, total = scores[0], f32(0)
    for score in scores:
        highest = max(highest, score)
    for k in range(len(scores)):
        # The floor keeps subnormal numbers, which are slow, out of the gradient.
        scores[k] = np.exp(max(scores[k] - highest, f32(-30)))
        total += scores[k]
    for k in range(len(scores)):
        scores[k] /= total


@callee
def _forward(net: Network, x: Array, rows: Array) -> None:
    last = len(net.widths) - 1
    # The inputs have no error, so its room is free.
    gains, inputs = net.errors[0], _batch(net.signals, net, 0, len(rows))
    for j in range(len(net.sources)):
        gains[j] = np.exp(net.parameters[net.starts[last] + net.sources[j]])
    for i in range(len(rows)):
        row = x[rows[i]]
        for j in range(len(row)):
            inputs[i, j] = row[j] * gains[j]
    for layer in range(last):
        after = _batch(net.signals, net, layer + 1, len(rows))
        before = _batch(net.signals, net, layer, len(rows))
        _multiply(before, _weights(net.parameters, net, layer), after)
        offsets = _offsets(net.parameters, net, layer)
        floor = f32(0) if layer + 1 < last else f32(-np.inf)
        for i in range(len(rows)):
            for j in range(len(offsets)):
                after[i, j] = max(after[i, j] + offsets[j], floor)


@callee
def _output_errors(net: Network, y: Array, rows: Array) -> None:
    """The gradient of the mean log loss, or of half the mean squared error."""
    last = len(net.widths) - 1
    outputs = _batch(net.signals, net, last, len(rows))
    errors = _batch(net.errors, net, last, len(rows))
    for i in range(len(rows)):
        if net.classifies:
            _softmax(outputs[i])
            outputs[i, int(y[rows[i]])] -= f32(1)
        else:
            outputs[i, 0] -= y[rows[i]]
        for k in range(outputs.shape[1]):
            errors[i, k] = outputs[i, k] / f32(len(rows))


@callee
def _backward(net: Network, rows: int) -> None:
    for layer in range(len(net.widths) - 2, -1, -1):
        errors = _batch(net.errors, net, layer + 1, rows)
        before = _batch(net.signals, net, layer, rows)
        _multiply(before.T, errors, _weights(net.gradient, net, layer))
        offsets = _offsets(net.gradient, net, layer)
        offsets.fill(0)
        for i in range(rows):
            for j in range(len(offsets)):
                offsets[j] += errors[i, j]
        if layer:
            weights = _weights(net.parameters, net, layer)
            _multiply(errors, weights.T, _batch(net.errors, net, layer, rows))
            earlier, signals = net.errors[layer], net.signals[layer]
            for i in range(before.size):
                earlier[i] *= f32(signals[i] > 0)
    # Raising a gain is the same as scaling its inputs' weights.
    gains = net.gradient[net.starts[-1] :]
    gains.fill(0)
    weights, slopes = _weights(net.parameters, net, 0), _weights(net.gradient, net, 0)
    for j in range(len(net.sources)):
        gains[net.sources[j]] += _inner(weights[j], slopes[j])


@callee
def _adamw(
    net: Network, optimiser: Optimiser, part: slice, rate: float, kept: float, share: float
) -> None:
    parameters, gradient = net.parameters[part], net.gradient[part]
    momentum, variance = optimiser.momentum[part], optimiser.variance[part]
    average = optimiser.average[part]
    for i in range(len(parameters)):
        # The tiny terms keep the numbers of a dead unit from becoming subnormal.
        momentum[i] += f32(0.1) * (gradient[i] + f32(1e-15) - momentum[i])
        variance[i] += f32(0.03) * (gradient[i] * gradient[i] + f32(1e-14) - variance[i])
        parameters[i] = f32(kept) * parameters[i] - f32(rate) * momentum[i] / np.sqrt(variance[i])
        average[i] += f32(share) * (parameters[i] - average[i])


@kernel("the neural net")
def descend(
    net: Network,
    optimiser: Optimiser,
    x: Array,
    y: Array,
    rows: Array,
    batch: int,
    rates: Array,
    shares: Array,
) -> None:
    """Take a step for each batch of `rows`, with its rate and its share in the average."""
    layers, gains = slice(0, net.starts[-1]), slice(net.starts[-1], len(net.parameters))
    for step in range(len(rates)):
        some = rows[step * batch : (step + 1) * batch]
        _forward(net, x, some)
        _output_errors(net, y, some)
        _backward(net, len(some))
        if not net.classifies:
            errors = net.errors[-1][: len(some)]
            optimiser.noise[0] += 0.05 * (len(some) * _inner(errors, errors) - optimiser.noise[0])
        rate, share = rates[step], shares[step]
        # As with a prior on the weights, the less noise is left, the less they are held back.
        kept = np.exp(-rate * optimiser.decay * optimiser.noise[0])
        _adamw(net, optimiser, layers, rate, kept, share)
        _adamw(net, optimiser, gains, rate * GAIN_SPEED, 1 - rate * GAIN_DECAY, share)
