"""Other people's logs as runs: the method, the task and the seed of each.

What a file does not state is guessed from its path. The method is all of the path but the task
and the seed, so a wrong guess can split one method, and cannot pool two.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import gymnasium as gym

from full.envs.tasks import GAMES, TASKS, canonical
from full.reports.columns import Chosen
from full.reports.logs import Log, monitor_files, read_logs
from mvp.lab.commands.naming import differing
from mvp.lab.reading.collection import RUN, Part, listed
from mvp.lab.reading.sheet import NotResults
from mvp.lab.reading.sources import Source
from mvp.settings import InputError, require

DEPTH = 4  # a task and a seed are looked for in this many names at the end of a path
SEED = re.compile(r"(?<![a-z])seed[-_= ]?(\d{1,15})(?![\d.])", re.IGNORECASE)
CLEANRL_RUN = re.compile(r"(?P<task>.+?)__(?P<method>.+)__(?P<seed>\d{1,15})__\d+")
ZOO_RUN = re.compile(r"(?P<task>.+-v\d+)_(?P<seed>\d{1,15})")  # of Stable-Baselines3's zoo
Names = dict[str, Any]  # a method, a task and a seed, or some of them


def read(
    sources: Sequence[Source], chosen: Chosen, patterns: Sequence[str], notes: list[str]
) -> list[Part]:
    """Returns the runs in these files, and adds to `notes` what was guessed or left out."""
    found = _one_file_for_each_run(sources, chosen, notes)
    logs = [log for _, log in found]
    given = _given_names(patterns, found)
    guesses = [_guess(log) for log in logs]
    methods = _short_names([guess["method"] for guess in guesses])
    runs: dict[tuple[str, str], list[tuple[Source, Log, Names]]] = defaultdict(list)
    for (source, log), guess, method, flags in zip(found, guesses, methods, given, strict=True):
        names = {"task": "unnamed", **guess, "method": method} | flags | log.stated
        details = log.details | {"returns": "training" if log.training else "evaluation"}
        if "seed" not in log.rows and "method" not in flags:
            details["folder"] = method  # files that state one method need not be its seeds
        run = (source, log._replace(details=details), names)
        runs[names["method"], task_name(names["task"])].append(run)
    parts = [part for key, own in runs.items() for part in _parts(*key, own)]
    stated = {s.name for s, log in found if len(log.stated) == 2 and "seed" in log.rows}
    notes += _naming_notes([part for part in parts if part.source not in stated])
    if training := dict.fromkeys(f"“{part.label}”" for part in parts if part.training):
        notes.append(
            f"The returns of {listed(training)} are training returns: they include exploration."
        )
    return parts


def task_name(name: str) -> str:
    """Our spelling of a task. Published files also hold tasks from outside the suite."""
    try:
        return canonical("ball_in_cup-catch" if name.lower() == "cup-catch" else name)
    except InputError:
        return name.lower().replace("_", "-")


def _one_file_for_each_run(
    sources: Sequence[Source], chosen: Chosen, notes: list[str]
) -> list[tuple[Source, Log]]:
    """Reads the files. Of a run's several logs, it keeps one: of evaluations if there is one."""
    found, unread, monitors = [], defaultdict(list), set()
    for source in sources:
        if source.path in monitors:
            continue
        monitors.update(monitor_files(source.path))
        try:
            found += [(source, log) for log in read_logs(source.path, chosen, notes)]
        except NotResults as error:
            if source.asked_for:
                raise
            unread[error.cause].append(source.name)
    best: dict[Path, Source] = {}
    for source, log in sorted(found, key=lambda pair: pair[1].training):
        if best.setdefault(log.path, source) is not source:
            unread["is a second log of a run"].append(source.name)
    notes += [f"Left out {listed(files)}: the file {cause}." for cause, files in unread.items()]
    return [(source, log) for source, log in found if best[log.path] is source]


def _given_names(patterns: Sequence[str], found: Sequence[tuple[Source, Log]]) -> list[Names]:
    """Returns what --layout says about each log. Each word is PATTERN or [PATTERN:]ROLE=TEXT."""
    given: list[Names] = [{} for _ in found]
    for word in patterns:
        pattern, fixed = word, {}
        if setting := re.fullmatch(r"(?:(.*):)?(method|task)=([^{}]+)", word):
            pattern, fixed = setting[1] or "*", {setting[2]: setting[3]}
        roles = re.findall(r"{(.*?)}", pattern)
        require(
            (roles or fixed) and set(roles) <= set(RUN) and len(set(roles)) == len(roles),
            "--layout takes a pattern with {method}, {task} or {seed}, each at most once, or "
            f"method=TEXT or task=TEXT, not {word!r}",
        )
        regex = re.escape(pattern.strip("/")).replace(r"\*", "[^/]*")
        regex = regex.replace(r"\{seed\}", r"(?P<seed>\d{1,15})")
        regex = re.sub(r"\\{(method|task)\\}", r"(?P<\1>[^/]+)", regex)
        matched = False
        for (source, log), names in zip(found, given, strict=True):
            for path in (source.path.resolve(), log.path):
                if match := re.fullmatch(f".*/{regex}", path.as_posix()):
                    names |= match.groupdict() | fixed
                    matched = True
        paths = listed(("/".join(log.path.parts[-DEPTH:]) for _, log in found), 3) or "none"
        require(matched, f"--layout {word} fits no log; the logs are: {paths}")
    return given


def _guess(log: Log) -> Names:
    """Takes the task and the seed out of the log's path. The names that are left are its method."""
    names, rest = dict[str, Any](), [*log.path.parts]
    if (
        "seed" in log.rows
        and "task" not in log.stated
        and _has_a_file_for_each_task(log.path.parent)
    ):
        names["task"] = rest.pop()
    for at in reversed(range(len(rest))[-DEPTH:]):
        if run := CLEANRL_RUN.fullmatch(rest[at]) or ZOO_RUN.fullmatch(rest[at]):
            names = run.groupdict() | names
            rest[at] = run.groupdict().get("method", "")
        for role, pattern in (("task", _known_tasks()), ("seed", SEED)):
            if role not in names and (match := pattern.search(rest[at])):
                names[role] = match[1]
                before, after = rest[at][: match.start()], rest[at][match.end() :]
                rest[at] = (before.rstrip("-_ ,.") + after).strip("-_ ,.")
    return names | {
        "method": tuple(name for name in rest if name and name != log.stated.get("task"))
    }


@cache
def _known_tasks() -> re.Pattern[str]:
    """Finds a suite task, an Atari game or one of Gymnasium's tasks among other words."""
    names = sorted([*TASKS, *GAMES, "cup-catch"], key=len, reverse=True)
    ours = "|".join(re.sub("[-_]", "[-_ ]?", name) for name in names)
    theirs = "|".join({re.escape(spec.name) for spec in gym.registry.values()})
    task = rf"(?:{theirs})-v\d+|(?:{ours})(?:NoFrameskip|Deterministic)?(?:-v\d+)?"
    return re.compile(rf"(?<![a-z0-9])(?:(?:task|env)=)?({task})(?![a-z0-9])", re.IGNORECASE)


def _has_a_file_for_each_task(folder: Path) -> bool:
    """As TD-MPC2's results have. Some of those tasks, such as mw-push, are unknown here."""
    return any(_known_tasks().fullmatch(file.stem) for file in folder.glob("*.csv"))


def _short_names(paths: Sequence[tuple[str, ...]]) -> list[str]:
    """Returns the shortest end of each path that starts with a word, and that no other has."""
    ends = Counter(path[at:] for path in set(paths) for at in range(len(path)))
    names = []
    for path in paths:
        own = [path[at:] for at in range(len(path)) if re.search(r"[^\W\d]", path[at])]
        unique = [path, *(end for end in own if ends[end] == 1)]
        names.append("/".join(unique[-1]))
    return names


def _parts(method: str, task: str, runs: Sequence[tuple[Source, Log, Names]]) -> Iterator[Part]:
    """Gives a part for each log of one method on one task. A run with no seed gets a free one."""
    keys = dict.fromkeys(key for _, log, _ in runs for key in log.settings | log.details)
    filled = [keys | log.settings | log.details for _, log, _ in runs]
    differ = differing(filled)
    taken = {int(names["seed"]) for *_, names in runs if "seed" in names}
    free = (seed for seed in count() if seed not in taken)
    for (source, log, names), values in zip(runs, filled, strict=True):
        rows = log.rows
        if "seed" not in rows:
            rows = rows.assign(seed=int(names["seed"]) if "seed" in names else next(free))
        settings = log.settings | {key: values[key] for key in differ}
        tables = {"eval": rows.sort_values(["env_step", "seed"])}
        seeds = sorted(set(rows["seed"]))
        yield Part(source.name, method, task, seeds, settings, tables, True, training=log.training)


def _naming_notes(parts: Sequence[Part]) -> Iterator[str]:
    """Says what was taken as the method, the task and the seed."""
    methods = defaultdict(list)
    for part in parts:
        methods[part.label].append(part)
    for method, own in [*methods.items()][:20]:
        tasks = listed(dict.fromkeys(part.task for part in own), 3)
        seeds = listed(sorted({seed for part in own for seed in part.seeds}))
        files = listed(dict.fromkeys(part.source for part in own), 1)
        yield f"Read as method “{method}”, task {tasks}, seed {seeds}: {files}."
    if methods:
        yield 'To correct these names, give their pattern, as in --layout "{method}/{task}_{seed}".'
