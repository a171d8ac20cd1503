"""Grids of configs, and ranges of seeds."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import product
from typing import Any, TypeVar

from mvp.settings import check, flag, idle_settings, require, setting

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
    require_few_runs(math.prod(map(len, axes.values())))
    config: Any = base
    cells = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    return list(dict.fromkeys(replace(config, **cell) for cell in cells))


def require_few_runs(runs: int) -> None:
    way_out = "use fewer --seeds, or a smaller grid"
    require(runs <= MOST_RUNS, f"that is {runs:,} runs, and the limit is {MOST_RUNS:,}: {way_out}")


def split_lists(
    given: Mapping[str, Any], fixed: Collection[str] = ()
) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """Returns the settings with one value, and the axes: those with a list of several values.

    The `fixed` settings do not change what is learned, so they cannot be axes.
    """
    single, axes = {}, {}
    for name, value in given.items():
        values = [*dict.fromkeys(value)] if isinstance(value, list) else [value]
        require(values, f"{flag(name)} needs at least one value")
        if len(values) == 1:
            single[name] = values[0]
        else:
            require(name not in fixed, f"{flag(name)} takes one value: it makes no method")
            axes[name] = values
    return single, axes


def without_idle(config: T, keep: Collection[str]) -> T:
    """Returns `config` with defaults for the settings that cannot act in it, except those to keep.

    Otherwise, a list of values for such a setting would train one method several times.
    """
    settings: Any = config
    idle = [name for name in idle_settings(config) if name not in keep]
    return replace(settings, **{name: getattr(type(config), name) for name in idle})


def suggest(name: str, known: Sequence[str]) -> str:
    """The end of a message about an unknown name."""
    return "the nearest are " + ", ".join(get_close_matches(name, known, n=3, cutoff=0))
