"""One update, from its batch to its last optimiser step, passes through four files, and OFN's."""

import sys
from pathlib import Path

import pytest

from tests.full import tiny
from tests.full.algorithms import test_sac
from tests.mvp import test_dqn

SHARED = {"mvp/core/optim.py", "mvp/core/batching/stack.py", "mvp/core/batching/layers.py"}


def files_in_updates(state, finish):
    files, update = set(), state.agent.update

    def note(frame, event, _):
        path = Path(frame.f_code.co_filename)
        if event == "call" and any(
            path.is_relative_to(tiny.ROOT / tier) for tier in ("mvp", "full")
        ):
            files.add(path.relative_to(tiny.ROOT).as_posix())

    def traced(*arguments):
        sys.setprofile(note)
        try:
            return update(*arguments)
        finally:
            sys.setprofile(None)

    state.agent.update = traced
    finish(state)
    return files


@pytest.mark.parametrize("algorithm", ["sac", "td3"])
def test_on_a_control_task(algorithm):
    state = test_sac.start(algorithm=algorithm, ofn=True, steps=20)
    assert files_in_updates(state, test_sac.finish) == {
        f"full/algorithms/{algorithm}.py",
        "mvp/core/nets.py",
        *SHARED,
    }


def test_on_the_lake():
    state = test_dqn.start(episodes=18)
    assert files_in_updates(state, test_dqn.finish) == {"mvp/dqn.py", *SHARED}
