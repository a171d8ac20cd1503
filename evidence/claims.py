"""A claim, and the one rule that turns recorded runs into a verdict on it."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from evidence.plan import home, is_recorded
from full.reports import scoring
from full.stored import load
from mvp.lab import stats
from mvp.lab.reading.choosing import only
from mvp.lab.reading.collection import Stored
from mvp.lab.reports import compare
from mvp.lab.stats import Estimate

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
    """Returns a whole recording, or the part of it that one command made."""
    return load(home(name) if "/" in name else f"recorded:{name}")


@cache
def scored(name: str, *methods: str, rule: str = "last") -> Stored:
    """Returns these methods of a control recording, or all of them, as a report scores them."""
    results = recorded(name)
    return scoring.score(only(results, methods) if methods else results, rule)


def mean_score(results: Stored, method: str) -> Estimate:
    """Returns a method's mean score on its one task, in the task's own units."""
    return Estimate(*compare.task_means(results).set_index("method")[compare.ESTIMATE].loc[method])


def gain(results: Stored, method: str, baseline: str) -> Estimate:
    """Returns the difference that a report gives with --baseline."""
    differences = compare.differences(results, baseline).set_index("method")
    return Estimate(*differences[compare.ESTIMATE].loc[method])


def difference(first: pd.Series, second: pd.Series) -> Estimate:
    """Returns the difference of two means, of values that are indexed by the same seeds."""
    return stats.difference([first], [second.loc[first.index]], paired=True)


def ratio(first: pd.Series, second: pd.Series) -> Estimate:
    """Returns the ratio of geometric means, for values such as a diverged Q that lie far apart."""
    return Estimate(*np.exp(difference(first.map(np.log), second.map(np.log))))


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
