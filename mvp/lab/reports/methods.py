"""Methods arranged by their settings: which share a line, a row of a table, or a panel."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from mvp.lab.commands.naming import PLAIN, colours, labels, text, usual_colour, word
from mvp.lab.grid import suggest
from mvp.settings import require


def values(runs: pd.DataFrame, setting: str) -> pd.Series:
    """Returns each run's value of a setting: a number or a text, or None if it does not say."""
    if setting in ("method", "task"):
        return runs[setting]
    found = [settings.get(setting) for settings in runs["settings"]]
    cells = [one if one is None or type(one) in (int, float) else text(one) for one in found]
    return pd.Series(cells, runs.index, dtype=object)


def along(runs: pd.DataFrame, setting: str, by: Sequence[str] = ()) -> pd.DataFrame:
    """Returns the runs that state a setting, with its value as `x`, and with their `line`.

    `missing_values` says at how many fewer values a line was run than the fullest line.
    """
    known = [*dict.fromkeys(name for one in runs["settings"] for name in one if name != "task")]
    message = f"--against: no run has a setting {setting!r}; {suggest(setting, known)}"
    require(setting in known, message)
    runs = with_lines(runs[values(runs, setting).notna()], [setting, *by])
    x = values(runs, setting)
    order = [*x.unique()] if any(isinstance(one, str) for one in x) else sorted(x.unique())
    count = x.groupby(runs["line"]).transform("nunique")
    return runs.assign(x=pd.Categorical(x, order), missing_values=count.max() - count)


def sorted_along(runs: pd.DataFrame, setting: str) -> pd.DataFrame:
    """Returns the runs line by line, the fullest lines first, and each in the setting's order."""
    stated = along(runs, setting).sort_values(["missing_values", "line", "x"])
    return pd.concat([runs.loc[stated.index], runs.drop(stated.index)], ignore_index=True)


def with_lines(runs: pd.DataFrame, settings: Sequence[str]) -> pd.DataFrame:
    """Adds `line`, which methods share if they differ only in these settings, and its colour."""
    settings = [name for name in settings if name not in ("method", "task")]
    if not settings:
        return runs.assign(line=runs["method"])
    methods = runs.drop_duplicates("method")
    rest = [
        {name: value for name, value in own.items() if name not in settings}
        for own in methods["method_settings"]
    ]
    names = [
        _without(name, own, settings) for name, own in methods[["method", "settings"]].to_numpy()
    ]
    lines = pd.Series(labels(rest, names), methods["method"])
    # Names of the user's, such as "slow" and "fast", need not mention the setting at all.
    cells = pd.DataFrame({name: values(methods, name).to_numpy() for name in settings}, lines.index)
    for _, same in lines.groupby([text(sorted(one.items())) for one in rest]):
        if not methods["published"].any() and not cells.loc[same.index].duplicated().any():
            lines[same.index] = " / ".join(same.unique())
    clashing = cells.assign(line=lines).duplicated(keep=False)  # a line has one method at a value
    line = runs["method"].map(lines.mask(clashing, lines.index.to_series()))
    colour = colours({name: usual_colour(name) for name in line.unique()})
    return runs.assign(line=line, colour=line.map(colour))


def _without(label: str, own: Mapping[str, Any], settings: Sequence[str]) -> str:
    """Returns a label without the words that give the values of these settings."""
    for name in own.keys() & set(settings):
        spellings = [word(name, own[name]), f"{name}={text(own[name])}"]
        if name == "replay_ratio":
            spellings += [f"ratio={text(own[name])}", f"ratio {text(own[name])}"]
        start = " " if isinstance(own[name], bool) else "^| "  # a leading "ofn" is a method's name
        label = re.sub(rf"({start})({'|'.join(map(re.escape, spellings))}),?(?= |$)", "", label)
    return label.strip(", ") or PLAIN


def nearest(runs: pd.DataFrame, wanted: Mapping[str, Sequence[float]]) -> pd.DataFrame:
    """Returns the runs whose settings are the nearest to the wanted values."""
    for setting, targets in wanted.items():
        found = values(runs, setting).astype(float)
        runs = runs[found.isin([found.iloc[(found - one).abs().argmin()] for one in targets])]
    return runs


def panel_titles(runs: pd.DataFrame, by: Sequence[str]) -> pd.Series:
    """Returns a title for each run's panel, from those of the settings `by` that vary."""
    titles = pd.Series("", runs.index)
    for name in dict.fromkeys(by):
        if (found := values(runs, name)).nunique(dropna=False) > 1:
            prefix = "" if name in ("method", "task") else f"{name.replace('_', ' ')} "
            titles += ", " + prefix + found.map(text).where(found.notna(), "not stated")
    return titles.str.removeprefix(", ")
