"""DQN's updates on a small lake as one compiled loop. `fast.py` decides when it may be used.

PyTorch makes one pass over all the runs' weights for each operation. This makes all the updates of
one run before it goes on to the next, so that run's weights stay in the processor's cache.

A run's weights are one flat row. `layers` has a row for each linear layer: where its weights and
its biases start, and its numbers of inputs and outputs. Activations are (layers + 1, states,
width), and states come in fours, which share each load of a weight.
"""

from typing import Any

import numba
import numpy as np

Array = Any
F, U = np.float32, np.uint64  # with an unsigned index, Numba makes no check for a negative one
# Sums may be reordered, but NaN and infinity keep their meaning, since a run may diverge.
OPTIONS: Any = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "afn", "nsz"}}


def compiled(function: Any) -> Any:
    try:
        return numba.njit(function, cache=True, **OPTIONS)
    except RuntimeError:  # neither this folder nor the user's home can be written to
        return numba.njit(function, **OPTIONS)


@compiled
def learn(
    runs: Array,
    network: tuple[Array, Array, Array, Array, bool],
    optimiser: tuple[Array, Array, Array, tuple[float, ...]],
    target: Array,
    batches: tuple[Array, Array, Array, Array, Array],
    discount: float,
    copy_target: bool,
) -> None:
    """Each of these runs makes an update on each of its batches, as (updates, runs, batch)."""
    weights, last_grads, layers, features, softmax = network
    first, second, steps, rates = optimiser
    obs, action, reward, next_obs, terminal = batches
    states, actions = len(features), layers[-1, 3]
    x = np.zeros((len(layers) + 1, (states + 3) // 4 * 4, layers[:, 2:].max()), F)
    x[0, :states, : features.shape[1]] = features
    slopes, grads, values = np.zeros_like(x), np.zeros(weights.shape[1], F), np.zeros(states, F)
    q, q_slopes = x[-1, :, :actions], slopes[-1, :, :actions]
    for run in runs:
        w, m, v = weights[run], first[run], second[run]
        _forward(target[run], layers, x, softmax)
        for state in range(states):
            values[state] = q[state].max()
        for update in range(len(obs)):
            _forward(w, layers, x, softmax)
            q_slopes[:] = 0
            for i in range(obs.shape[2]):
                at = update, run, i
                later = F(0) if terminal[at] else values[next_obs[at]]
                error = q[obs[at], action[at]] - (reward[at] + F(discount) * later)
                q_slopes[obs[at], action[at]] += error * F(2 / obs.shape[2])
            _backward(w, layers, x, softmax, slopes, grads)
            if update == len(obs) - 1:  # for those who look at `.grad`
                for i in range(len(w)):
                    last_grads[run, i] = grads[i]
            steps[run] += 1
            _adam(w, grads, m, v, steps[run], rates)
        if copy_target:
            for i in range(len(w)):
                target[run, i] = w[i]


@compiled
def _forward(w: Array, layers: Array, x: Array, softmax: bool) -> None:
    for layer in range(len(layers)):
        start, biases, inputs, outputs = layers[layer]
        floor = F(0) if layer < len(layers) - 1 else F(-np.inf)  # ReLU, but not at the head
        for s in range(0, x.shape[1], 4):
            x0, x1, x2, x3 = x[layer, s], x[layer, s + 1], x[layer, s + 2], x[layer, s + 3]
            for unit in range(outputs):
                row = U(start + unit * inputs)
                y0 = y1 = y2 = y3 = F(0)
                for i in range(U(inputs)):
                    weight = w[row + i]
                    y0, y1 = y0 + weight * x0[i], y1 + weight * x1[i]
                    y2, y3 = y2 + weight * x2[i], y3 + weight * x3[i]
                for k, y in enumerate((y0, y1, y2, y3)):
                    y += w[U(biases + unit)]
                    x[U(layer + 1), U(s + k), U(unit)] = floor if y <= floor else y
    for state in range(x.shape[1] if softmax else 0):
        highest, total = x[-1, state, :outputs].max(), F(0)
        for unit in range(outputs):
            x[-1, state, unit] = np.exp(x[-1, state, unit] - highest)
            total += x[-1, state, unit]
        for unit in range(outputs):
            x[-1, state, unit] /= total


@compiled
def _backward(w: Array, layers: Array, x: Array, softmax: bool, slopes: Array, g: Array) -> None:
    """From the loss's slopes at Q, in `slopes[-1]`, to its gradient `g`, which starts as zeros."""
    for state in range(x.shape[1] if softmax else 0):
        mean = F(0)
        for unit in range(layers[-1, 3]):
            mean += x[-1, state, unit] * slopes[-1, state, unit]
        for unit in range(layers[-1, 3]):
            slopes[-1, state, unit] = x[-1, state, unit] * (slopes[-1, state, unit] - mean)
    for layer in range(len(layers) - 1, -1, -1):
        start, biases, inputs, outputs = layers[layer]
        for s in range(0, x.shape[1], 4):
            x0, x1, x2, x3 = x[layer, s], x[layer, s + 1], x[layer, s + 2], x[layer, s + 3]
            above, below = slopes[layer + 1, s : s + 4], slopes[layer, s : s + 4]
            b0, b1, b2, b3 = below[0], below[1], below[2], below[3]
            for i in range(U(inputs)):
                b0[i] = b1[i] = b2[i] = b3[i] = 0
            for unit in range(U(outputs)):
                d0, d1, d2, d3 = above[0, unit], above[1, unit], above[2, unit], above[3, unit]
                if d0 == d1 == d2 == d3 == 0:  # a unit that is off in these states
                    continue
                row = U(start) + unit * U(inputs)
                g[U(biases) + unit] += d0 + d1 + d2 + d3
                for i in range(U(inputs)):
                    g[row + i] += d0 * x0[i] + d1 * x1[i] + d2 * x2[i] + d3 * x3[i]
                for i in range(U(inputs if layer else 0)):
                    weight = w[row + i]
                    b0[i], b1[i] = b0[i] + d0 * weight, b1[i] + d1 * weight
                    b2[i], b3[i] = b2[i] + d2 * weight, b3[i] + d3 * weight
            for i in range(U(inputs)):
                b0[i], b1[i] = F(0) if x0[i] <= 0 else b0[i], F(0) if x1[i] <= 0 else b1[i]
                b2[i], b3[i] = F(0) if x2[i] <= 0 else b2[i], F(0) if x3[i] <= 0 else b3[i]


@compiled
def _adam(w: Array, g: Array, m: Array, v: Array, step: float, rates: tuple[float, ...]) -> None:
    """It leaves `g` as zeros, for the next update."""
    lr, decay, beta1, beta2, epsilon = rates
    # Both bias corrections are folded into the rate and ε, which saves a division for each weight.
    root = np.sqrt(1 - beta2**step)
    rate, floor = F(lr * root / (1 - beta1**step)), F(epsilon * root)
    for i in range(len(w)):
        grad, g[i] = g[i] + F(decay) * w[i], 0
        m[i] += F(1 - beta1) * (grad - m[i])
        v[i] = F(beta2) * v[i] + F(1 - beta2) * grad * grad
        w[i] -= rate * m[i] / (np.sqrt(v[i]) + floor)
