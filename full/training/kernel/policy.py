"""SAC's policy, a = tanh(μ + σε), with its log-probability and its gradient.

The C library computes exp, log and tanh for one number at a time. Here they are short series, which
the compiler applies to many numbers at once. They are as exact as float32 is.
"""

from typing import NamedTuple

import numpy as np

from full.training.kernel.products import transpose
from mvp.core.jit import Array, compiled

F = np.float32


class Policy(NamedTuple):
    """The range of log σ, and room for what `sample` computes. Matrices are (actions, batch)."""

    log_std_range: tuple[float, float]
    offset: Array  # σε
    squashed: Array  # tanh of the actor's second output, from which log σ is made
    terms: Array  # what each dimension adds to log π
    log_prob: Array  # (batch,)


@compiled
def sample(policy: Policy, outputs: Array, noise: Array, action: Array) -> None:
    """Writes `action` and `policy.log_prob`, from the actor's outputs and ε, (batch, actions)."""
    low, high = policy.log_std_range
    middle, half = F((high + low) / 2), F((high - low) / 2)
    transpose(noise, policy.offset)
    mean, spread = outputs[: len(action)].reshape(-1), outputs[len(action) :].reshape(-1)
    offset, squashed = policy.offset.reshape(-1), policy.squashed.reshape(-1)
    terms, actions = policy.terms.reshape(-1), action.reshape(-1)
    for i in range(len(terms)):
        squashed[i] = _tanh(spread[i])
    for i in range(len(terms)):
        log_std = middle + half * squashed[i]
        terms[i] = offset[i] * offset[i] / F(-2) - F(np.log(2 * np.pi) / 2) - log_std
        offset[i] *= F(_exp(log_std))
    for i in range(len(terms)):
        u = mean[i] + offset[i]
        actions[i] = _tanh(u)
        terms[i] -= _log_tanh_derivative(u)
    for b in range(len(policy.log_prob)):
        policy.log_prob[b] = 0
    for dimension in range(len(action)):
        for b in range(len(policy.log_prob)):
            policy.log_prob[b] += policy.terms[dimension, b]


@compiled
def backward(
    policy: Policy, action: Array, at_action: Array, at_log_prob: float, out: Array
) -> None:
    """From the loss's slopes at the action and at log π to those at the actor's outputs."""
    low, high = policy.log_std_range
    half, a, slope = F((high - low) / 2), action.reshape(-1), at_action.reshape(-1)
    at_mean, at_spread = out[: len(action)].reshape(-1), out[len(action) :].reshape(-1)
    offset, squashed = policy.offset.reshape(-1), policy.squashed.reshape(-1)
    for i in range(len(a)):
        at_mean[i] = slope[i] * (F(1) - a[i] * a[i]) + at_log_prob * F(2) * a[i]
        at_log_std = at_mean[i] * offset[i] - at_log_prob
        at_spread[i] = at_log_std * half * (F(1) - squashed[i] * squashed[i])


@compiled
def _exp(x: float) -> float:
    """eˣ for x up to a few, in float64: a series for x / 256, squared eight times."""
    small = (-87.0 if x < -87 else np.float64(x)) / 256  # e⁻⁸⁷ is about the smallest float32
    y = 1.0
    for term in range(7, 0, -1):
        y = 1 + y * (small / term)
    for _ in range(8):
        y *= y
    return y


@compiled
def _tanh(x: float) -> float:
    e = _exp(F(-2) * abs(x))
    return np.copysign(F((1 - e) / (1 + e)), x)


@compiled
def _log_tanh_derivative(u: float) -> np.float32:
    """log(1 − tanh²u) = 2 (log 2 − |u| − log(1 + e)), where e = exp(−2|u|) is at most 1."""
    e = F(_exp(F(-2) * abs(u)))
    z, series = e / (F(2) + e), F(0)
    for power in range(13, 0, -2):  # log(1 + e) = 2 (z + z³/3 + z⁵/5 + ...)
        series = F(1 / power) + series * z * z
    return F(2) * (F(np.log(2)) - abs(u) - F(2) * z * series)
