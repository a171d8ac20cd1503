"""Grids of configs, and ranges of seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import product
from typing import Any, TypeVar

from mvp.settings import check, flag, require, setting

T = TypeVar("T")
MOST_RUNS = 100_000


@dataclass(frozen=True, kw_only=True)
class Seeds:
    seeds: int = setting(1, "How many seeds.", least=1, most=MOST_RUNS)
    first_seed: int = setting(0, "The first of them.", least=0, most=2**31)

    def __post_init__(self) -> None:
        check(self)

    @property
    def numbers(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)


def grid(base: T, **axes: Sequence[Any]) -> list[T]:
    """`base` with every combination of the axes' values, the last axis changing fastest."""
    for name, values in axes.items():
        require(len(values), f"{flag(name)} needs at least one value")
    count = math.prod(map(len, axes.values()))
    require(count <= MOST_RUNS, f"the grid has {count:,} settings; the limit is {MOST_RUNS:,} runs")
    config: Any = base
    cells = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    return list(dict.fromkeys(replace(config, **cell) for cell in cells))


def suggest(name: str, known: Sequence[str]) -> str:
    """The end of a message about an unknown name."""
    return "the nearest are " + ", ".join(get_close_matches(name, known, n=3, cutoff=0))
