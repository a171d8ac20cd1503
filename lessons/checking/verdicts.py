"""Runs the checks of one exercise on an answer."""

import ast
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
import torch

from lessons.checking.assertions import Answer, Check, File, Missed, Rng, insist
from lessons.course import Exercise, lesson
from mvp.plugins import Plugin, load_file
from mvp.settings import InputError

LONGEST = 400  # characters of a message
# The library's working versions of the exercises, and other people's.
READY_MADE = (
    "mvp.dqn.",
    "mvp.experiments.frequency.",
    "full.algorithms.",
    "full.diagnosis.",
    "mvp.core.samplers.",
    "mvp.core.interventions.",
    "mvp.core.diagnostics.",
    "mvp.core.heads.",
    "mvp.core.nets.OFN.",
    "mvp.core.optim.adam.",
    "mvp.lab.stats.",
    "mvp.lab.diagnosis.",
    "lessons.instructor.solutions.",
    "torch.optim.",
    "torch.nn.functional.normalize.",
    "torch.autograd.grad.",
    "torch.autograd.backward.",
    "scipy.stats._stats_py.trim",
    "scipy.stats._resampling.",
)
# An agent's file is ordinary PyTorch. It may import none of these packages.
AGENT_LIBRARIES = ("mvp", "full", "lessons", "examples", "stable_baselines3", "sbx", "torchrl")
VIEWS = "mvp.core.state"  # where the functions of a `Run` are made
# A project is free to build on the library's interventions and measures.
PROJECT = 10


class Verdict(NamedTuple):
    passed: int
    total: int
    messages: list[str]


def examine(exercise: Exercise, path: Path, seed: int | None = None) -> Verdict:
    """The visible checks. With an instructor's seed, the hidden ones too."""
    visible_module, hidden_module = lesson(exercise.lesson).checks
    visible = _checks(visible_module, exercise)
    hidden = [] if seed is None else _checks(hidden_module, exercise)
    total = len(visible) + len(hidden)
    try:
        answer = _load(exercise, path)
    except Missed as missed:
        return Verdict(0, total, [missed.idea])
    borrowed: list[str] = []
    free = exercise.agent or exercise.lesson == PROJECT
    watched = answer if free else _watching(answer, borrowed)
    faults = [_run_check(one, watched, path, np.random.default_rng(0), True) for one in visible]
    for index, one in enumerate(hidden):
        faults.append(
            _run_check(one, watched, path, np.random.default_rng([seed or 0, index]), False)
        )
    if borrowed:
        return Verdict(0, total, [f"It calls {borrowed[0]}, which is the exercise. Write it out."])
    return Verdict(faults.count(None), total, [*dict.fromkeys(filter(None, faults))])


def _checks(module: str, exercise: Exercise) -> list[Check]:
    found = vars(import_module(module)).values()
    return [one for one in found if getattr(one, "exercise", None) == exercise.name]


def _load(exercise: Exercise, path: Path) -> Answer | File:
    try:
        path.read_bytes().decode()
        if exercise.agent:
            return _load_agent(path)
        return Plugin.parse(f"{path}:{exercise.name}").function
    except UnicodeDecodeError:
        raise Missed(f"{path.name} is not in UTF-8. Save it again with that encoding.") from None
    except InputError as error:
        raise Missed(str(error).replace(str(path), path.name)[:LONGEST]) from None
    except SystemExit:
        raise Missed(f"{path.name} exits as it is loaded. Remove the call to exit.") from None


def _load_agent(path: Path) -> File:
    module = load_file(path.resolve(), refresh=True)
    for node in ast.walk(ast.parse(path.read_bytes())):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in [node.module or ""] if isinstance(node, ast.ImportFrom) else names:
            insist(
                name.partition(".")[0] not in AGENT_LIBRARIES,
                f"It imports {name}. Write the agent yourself, with PyTorch, NumPy and Gymnasium.",
            )
    return module


def _run_check(one: Check, answer: Answer, path: Path, rng: Rng, visible: bool) -> str | None:
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(rng.integers(2**32)))
            one(answer, rng)
    except Missed as missed:
        return f"{missed.idea} {missed.detail * visible}".strip()
    except NotImplementedError:
        return "Not written yet."
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if Path(frame.filename).name == path.name]
        where = f"Line {lines[-1]} raised" if lines else "Its result could not be used:"
        return f"{where} {type(error).__name__}: {error}"[:LONGEST]
    return None


def _watching(answer: Answer, borrowed: list[str]) -> Answer:
    """The answer, with a note taken of each call that it makes to a ready-made version."""

    def note(frame: FrameType, event: str, _: Any) -> None:
        name = f"{frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}"
        if event == "call" and f"{name}.".startswith(READY_MADE) and not _is_allowed(frame):
            borrowed.append(name)

    def watched(*arguments: Any) -> Any:
        with _profiled(note):
            return answer(*arguments)

    return watched


def _is_allowed(frame: FrameType) -> bool:
    """An import, `run.fresh` and `run.inputs` all run the library's code, and borrow nothing."""
    for caller, _ in traceback.walk_stack(frame):
        if caller.f_globals is globals():
            break
        if caller.f_code.co_name == "<module>" or caller.f_globals.get("__name__") == VIEWS:
            return True
    return False


@contextmanager
def _profiled(hook: Callable[[FrameType, str, Any], None]) -> Iterator[None]:
    before = sys.getprofile()
    sys.setprofile(hook)
    try:
        yield
    finally:
        sys.setprofile(before)
