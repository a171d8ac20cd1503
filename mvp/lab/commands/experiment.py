"""An experiment is data: configs, seeds, and a function that draws the figures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from mvp.lab.commands.console import say
from mvp.lab.commands.naming import describe, labels
from mvp.lab.grid import suggest
from mvp.settings import require

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

SIZES = ("source", "reduced", "tiny")


class Arm(NamedTuple):
    """One method in one setting. Arms that share a label share a colour."""

    label: str
    config: Any


class Results(NamedTuple):
    """Each table holds all runs, with the columns `arm` (an index into `arms`) and `seed`."""

    arms: list[Arm]
    tables: dict[str, "pd.DataFrame"]


@dataclass(frozen=True)
class Experiment:
    summary: str  # one line, which names the figure of the source
    arms: Callable[[str], list[Arm]]  # at each of SIZES
    seeds: Mapping[str, int]  # likewise
    figures: str  # MODULE:FUNCTION. It is named, so that listing experiments loads no Matplotlib
    # For a user's own experiment: the settings that go without saying in a config's folder name.
    usual: Callable[[Any], Any] | None = None
    by_label: bool = False  # tables and reports name its arms by their labels, not their settings

    def draw(self, results: Results) -> dict[str, "Figure"]:
        """By file name, without its ending."""
        return resolve_name(self.figures)(results)


def labelled(configs: Sequence[Any], usual: Any) -> list[Arm]:
    """Each config under a label made of what sets it apart from the others."""
    names = labels([describe(config) for config in configs], usual=describe(usual))
    return [Arm(label, config) for label, config in zip(names, configs, strict=True)]


def find(name: str, experiments: Mapping[str, Experiment]) -> Experiment:
    require(
        name in experiments, f"no experiment is called {name!r}; {suggest(name, [*experiments])}"
    )
    return experiments[name]


def list_experiments(experiments: Mapping[str, Experiment]) -> None:
    width = max(map(len, experiments))
    for name, experiment in experiments.items():
        say(f"{name:{width}}  {experiment.summary}")
