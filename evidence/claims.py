"""A claim, and the one rule that turns recorded runs into a verdict on it."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from evidence.plan import is_recorded
from full.stored import load
from mvp.lab.reading.collection import Stored
from mvp.lab.stats import Estimate, half_width

HOLDS, FAILS, UNTESTED = "holds", "does not hold", "not tested at this scale"


class Found(NamedTuple):
    figure: str
    verdict: str


class Claim(NamedTuple):
    words: str
    command: str  # that tests it; empty if none does
    needs: Sequence[str] = ()  # names in evidence/plan.py
    measure: Callable[[], Found] | None = None

    def found(self) -> Found:
        if self.measure and all(map(is_recorded, self.needs)):
            return self.measure()
        return Found("Not run", UNTESTED)


@cache
def recorded(name: str) -> Stored:
    return load(f"recorded:{name}")


def mean(values: ArrayLike) -> Estimate:
    """Over seeds, with Student's 95% interval."""
    values = np.asarray(values, float)
    error = half_width(values.std(ddof=1), len(values)) if len(values) > 1 else np.nan
    return Estimate(values.mean(), values.mean() - error, values.mean() + error)


def difference(first: ArrayLike, second: ArrayLike) -> Estimate:
    """Of the means of two sets of seeds, with Welch's 95% interval."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    interval = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    return Estimate(first.mean() - second.mean(), *interval)


def ratio(first: ArrayLike, second: ArrayLike) -> Estimate:
    """Of geometric means: for values such as a diverged Q, whose seeds lie decades apart."""
    return Estimate(*np.exp(difference(np.log(first), np.log(second))))


def paired_ratio(first: ArrayLike, second: ArrayLike) -> Estimate:
    """The same, where each seed has the same data and first weights in both."""
    return Estimate(*np.exp(mean(np.log(first) - np.log(second))))


def above(estimate: Estimate, mark: float = 0.0) -> str:
    """The verdict on "it is above the mark". An interval that holds the mark settles nothing."""
    if estimate.low > mark:
        return HOLDS
    return FAILS if estimate.high < mark else UNTESTED


def below(estimate: Estimate, mark: float = 0.0) -> str:
    return above(Estimate(-estimate.value, -estimate.high, -estimate.low), -mark)


def within(estimate: Estimate, low: float, high: float) -> str:
    return all_of(above(estimate, low), below(estimate, high))


def all_of(*verdicts: str) -> str:
    return FAILS if FAILS in verdicts else UNTESTED if UNTESTED in verdicts else HOLDS


def number(value: float) -> str:
    """Three significant digits, and no exponent between 0.001 and a million."""
    rounded = float(f"{value:.3g}")
    words = f"{rounded:,.0f}" if 100 <= abs(rounded) < 1e6 else f"{rounded:.3g}"
    return words.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-").replace("-", "−")


def show(estimate: Estimate, digits: int | None = None) -> str:
    def write(value: float) -> str:
        return number(value) if digits is None else f"{value:.{digits}f}".replace("-", "−")

    value, low, high = map(write, estimate)
    return value if np.isnan(estimate.low) else f"{value} [{low}, {high}]"


def each(values: ArrayLike) -> str:
    return "; ".join(map(number, np.asarray(values, float)))
