"""What a check is written with. A check raises `Missed` if the answer is wrong."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

Answer = Callable[..., Any]
Rng = np.random.Generator
File = Any  # a building lesson's answer: the student's whole file, as a module
Check = Callable[[Answer, Rng], None]


class Missed(Exception):
    """An idea that the answer lacks. `detail` has numbers, which a hidden check keeps back."""

    def __init__(self, idea: str, detail: str = "") -> None:
        self.idea, self.detail = idea, detail


def check(exercise: str) -> Callable[[Check], Check]:
    """Marks a function `fn(answer, rng)` as a check of this exercise."""

    def mark(function: Check) -> Check:
        vars(function)["exercise"] = exercise
        return function

    return mark


def insist(holds: Any, idea: str) -> None:
    if not holds:
        raise Missed(idea)


def expect(got: Any, wanted: Any, idea: str, tolerance: float = 1e-4) -> None:
    """The same shape, and the same numbers but for rounding, in whatever kind of array."""
    got, wanted = numbers(got), numbers(wanted)
    insist(got.shape == wanted.shape, f"The result has shape {got.shape}, not {wanted.shape}.")
    if not np.allclose(got, wanted, rtol=tolerance, atol=tolerance / 10):
        raise Missed(idea, f"Expected {_shown(wanted)}, and got {_shown(got)}.")


def numbers(value: Any) -> np.ndarray:
    insist(value is not None, "The result is None: is a `return` missing?")
    return np.asarray(value.detach() if isinstance(value, torch.Tensor) else value, float)


def normal(rng: Rng, *shape: int) -> torch.Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


def _shown(values: np.ndarray) -> str:
    return " ".join(np.array2string(values, precision=4, threshold=12, separator=", ").split())
