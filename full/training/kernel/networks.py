"""A network of linear layers and ReLUs, perhaps with OFN: forward, backward, and Adam's step.

Its weights are one flat row, as in a `Stack`. An activation is (units, batch), which is the
transpose of PyTorch's layout, so that every inner loop runs along the batch. The *slope* at a
unit is the gradient of the loss with respect to that unit's value.
"""

from typing import NamedTuple

import numpy as np

from full.training.kernel.products import multiply, multiply_transposed
from mvp.core.jit import Array, compiled

F = np.float32
# The columns of `Network.layers`: where a layer's weights and its biases start in the flat row, its
# numbers of inputs and of outputs, and the first row of `Network.units` that holds those outputs.
WEIGHTS, BIASES, INPUTS, OUTPUTS, FIRST_UNIT = range(5)


class Network(NamedTuple):
    """The form of one network, and the room in which it is computed."""

    layers: Array  # a row for each linear layer
    units: Array  # (all the layers' outputs, batch)
    slopes: Array  # of the loss, with respect to each of `units`
    norms: Array  # (2, batch): OFN's ‖φ‖, and room for a sum over the features
    ofn: bool
    floor: float  # of OFN's norm
    spare: Array  # room for the input of any layer
    large: int  # the size from which a product goes to BLAS


class Adam(NamedTuple):
    """A learner's weights and its optimiser. Each array has a row for each run."""

    weights: Array
    grads: Array
    first: Array
    second: Array
    steps: Array
    rates: tuple[float, ...]  # the learning rate, the weight decay, β₁, β₂ and ε


@compiled
def matrix(row: Array, layers: Array, layer: int) -> Array:
    """A layer's weights, or their gradients, as (outputs, inputs)."""
    start, inputs, outputs = layers[layer, WEIGHTS], layers[layer, INPUTS], layers[layer, OUTPUTS]
    return row[start : start + inputs * outputs].reshape(outputs, inputs)


@compiled
def outputs_of(units: Array, layers: Array, layer: int) -> Array:
    first = layers[layer, FIRST_UNIT]
    return units[first : first + layers[layer, OUTPUTS]]


@compiled
def forward(network: Network, weights: Array, x: Array) -> Array:
    """Returns the head's outputs."""
    layers, head = network.layers, len(network.layers) - 1
    for layer in range(head + 1):
        y, biases = outputs_of(network.units, layers, layer), weights[layers[layer, BIASES] :]
        multiply(matrix(weights, layers, layer), x, y, network.large)
        lowest = F(-np.inf) if layer == head else F(0)  # the head has no ReLU
        for unit in range(len(y)):
            bias = biases[unit]
            for b in range(y.shape[1]):
                total = y[unit, b] + bias
                y[unit, b] = lowest if total < lowest else total
        if network.ofn and layer == head - 1:
            _normalise(y, network.norms[0], F(network.floor))
        x = y
    return x


@compiled
def backward(network: Network, weights: Array) -> None:
    """From the slopes at the head's outputs to those of every layer, before its ReLU."""
    layers, head = network.layers, len(network.layers) - 1
    for layer in range(head, 0, -1):
        x = outputs_of(network.units, layers, layer - 1)
        above = outputs_of(network.slopes, layers, layer)
        below = outputs_of(network.slopes, layers, layer - 1)
        multiply(matrix(weights, layers, layer).T, above, below, network.large)
        if network.ofn and layer == head:
            _through_normalising(x, below, network.norms, F(network.floor))
        active, slopes = x.reshape(-1), below.reshape(-1)
        for i in range(len(slopes)):
            slopes[i] = F(0) if active[i] <= 0 else slopes[i]


@compiled
def weight_gradients(network: Network, x: Array, grads: Array) -> None:
    """Call it after `backward`. `x` is the input that `forward` had."""
    layers = network.layers
    for layer in range(len(layers)):
        slopes, biases = outputs_of(network.slopes, layers, layer), grads[layers[layer, BIASES] :]
        multiply_transposed(slopes, x, matrix(grads, layers, layer), network.large, network.spare)
        for unit in range(len(slopes)):
            total = F(0)
            for b in range(slopes.shape[1]):
                total += slopes[unit, b]
            biases[unit] = total
        x = outputs_of(network.units, layers, layer)


@compiled
def _normalise(features: Array, norms: Array, floor: float) -> None:
    """OFN, in place: φ / ‖φ‖."""
    _column_products(features, features, norms)
    for b in range(len(norms)):
        norms[b] = np.maximum(np.sqrt(norms[b]), floor)
    for unit in range(len(features)):
        for b in range(len(norms)):
            features[unit, b] /= norms[b]


@compiled
def _through_normalising(normalised: Array, slopes: Array, room: Array, floor: float) -> None:
    """With y = φ / ‖φ‖ and g the slope at y, the slope at φ is (g − y (y · g)) / ‖φ‖."""
    norms, along = room[0], room[1]
    _column_products(normalised, slopes, along)
    for b in range(len(norms)):
        along[b] = F(0) if norms[b] <= floor else along[b]  # the floor does not depend on φ
    for unit in range(len(slopes)):
        for b in range(len(norms)):
            slopes[unit, b] = (slopes[unit, b] - normalised[unit, b] * along[b]) / norms[b]


@compiled
def _column_products(x: Array, y: Array, out: Array) -> None:
    for b in range(len(out)):
        out[b] = 0
    for unit in range(len(x)):
        for b in range(len(out)):
            out[b] += x[unit, b] * y[unit, b]


@compiled
def step(adam: Adam, run: int) -> None:
    """One step of Adam along `adam.grads`."""
    w, g, m, v = adam.weights[run], adam.grads[run], adam.first[run], adam.second[run]
    lr, decay, beta1, beta2, epsilon = adam.rates
    adam.steps[run] += 1
    # Both bias corrections are folded into the rate and ε, which saves a division for each weight.
    root = np.sqrt(1 - beta2 ** adam.steps[run])
    rate, floor = F(lr * root / (1 - beta1 ** adam.steps[run])), F(epsilon * root)
    for i in range(len(w)):
        grad = g[i] + F(decay) * w[i]
        m[i] += F(1 - beta1) * (grad - m[i])
        v[i] = F(beta2) * v[i] + F(1 - beta2) * grad * grad
        w[i] -= rate * m[i] / (np.sqrt(v[i]) + floor)
