"""Runs from many places, put together under their methods' names."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from mvp.lab.commands.naming import colours, text
from mvp.settings import InputError, require

RUN = ["method", "task", "seed"]
COLUMNS = {
    "eval": ["env_step", "return", "diverged"],
    "train": ["env_step", "updates", "q_mean", "return", "diverged", "episode"],
    "scores": ["score", "diverged"],
}
MOST_RUNS = 20_000


class Part(NamedTuple):
    """Some seeds of one method on one task, from one file or folder."""

    source: str
    label: str
    task: str
    seeds: Sequence[int]
    settings: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    published: bool = False
    code: str = ""
    colour: int | None = None


class Stored(NamedTuple):
    """Results read from disk. Each table starts with the columns method, task and seed."""

    runs: pd.DataFrame  # a row a run: its source, whether it is published, and its settings
    eval: pd.DataFrame  # control tasks: the rows of eval.csv, and published curves
    train: pd.DataFrame  # the rows of train.csv
    scores: pd.DataFrame  # the lake: the rows of scores.csv
    notes: list[str]  # what a reader of these results should know


def combine(parts: Sequence[Part], incidental: Collection[str], notes: Sequence[str]) -> Stored:
    """Parts are one method if they share a label, and all settings but the `incidental` ones."""
    require(parts, " ".join(["there are no results to read.", *notes[:3]]))
    count = sum(len(part.seeds) for part in parts)
    require(count <= MOST_RUNS, f"that is {count:,} runs, and at most {MOST_RUNS:,} can be read")
    methods, splits = _method_names(parts, incidental)
    named = [*zip(methods, parts, strict=True)]
    runs = pd.DataFrame(
        [
            (method, part.task, seed, part.source, part.published, part.code, part.settings)
            for method, part in named
            for seed in part.seeds
        ],
        columns=[*RUN, "source", "published", "code", "settings"],
    )
    _refuse_repeated_seeds(runs)
    runs["colour"] = runs["method"].map(colours({name: part.colour for name, part in named}))
    tables = {name: _table(named, name) for name in COLUMNS}
    notes = [*notes, *splits, *_doubtful_merges(runs)]
    return Stored(runs.drop(columns="code"), notes=notes, **tables)


def differing(settings: Iterable[Mapping[str, Any]], incidental: Collection[str] = ()) -> list[str]:
    """The names of the settings that do not have one value throughout."""
    settings = [*settings]
    names = dict.fromkeys(name for one in settings for name in one if name not in incidental)
    return [name for name in names if len({text(one.get(name)) for one in settings}) > 1]


def listed(names: Iterable[Any], most: int = 6) -> str:
    words = [*map(str, names)]
    return ", ".join(words[:most]) + f" and {len(words) - most} more" * (len(words) > most)


def _method_names(
    parts: Sequence[Part], incidental: Collection[str]
) -> tuple[list[str], list[str]]:
    """A name for each part, and a note for each label that had to be split."""
    own = {part.label for part in parts if not part.published}
    names = [p.label + " (published)" * (p.published and p.label in own) for p in parts]
    notes = []
    by_label: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    for index, label in enumerate(names):
        by_label[label][index] = parts[index].settings
    for label, alike in by_label.items():
        if not (keys := differing(alike.values(), incidental)):
            continue
        words = {i: " ".join(f"{k}={text(one.get(k))}" for k in keys) for i, one in alike.items()}
        distinct = [*dict.fromkeys(words.values())]
        for index, own_words in words.items():
            suffix = own_words if len(keys) <= 2 else f"version {distinct.index(own_words) + 1}"
            names[index] = f"{label} [{suffix}]"
        notes.append(
            f"The runs labelled “{label}” differ in {listed(keys)}, so they count as "
            f"{len(distinct)} methods."
        )
    return names, notes


def _refuse_repeated_seeds(runs: pd.DataFrame) -> None:
    """One seed counted twice would pass for two independent runs."""
    for (method, task, seed), same in runs[runs.duplicated(RUN, keep=False)].groupby(RUN):
        raise InputError(
            f"seed {seed} of “{method}” on {task} is in both {' and '.join(same['source'][:2])}; "
            "leave one of them out"
        )


def _doubtful_merges(runs: pd.DataFrame) -> Iterable[str]:
    for method, own in runs.groupby("method", sort=False):
        if own["code"].nunique() > 1 and own.groupby("task")["code"].nunique().max() > 1:
            yield f"The seeds of “{method}” were trained by different versions of the code."
        if own["published"].any() and own.groupby("task")["source"].nunique().max() > 1:
            yield f"“{method}” pools seeds from several files: {listed(own['source'].unique())}."


def _table(named: Sequence[tuple[str, Part]], name: str) -> pd.DataFrame:
    frames = [
        part.tables[name].assign(method=method, task=part.task)
        for method, part in named
        if name in part.tables
    ]
    empty = pd.DataFrame(columns=[*RUN, *COLUMNS[name]], dtype=float)
    empty = empty.astype({"method": str, "task": str, "seed": int})
    rows = pd.concat(frames, ignore_index=True) if frames else empty
    return rows.reindex(columns=[*dict.fromkeys([*RUN, *rows.columns, *COLUMNS[name]])])
