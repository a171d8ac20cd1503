"""The benchmark for a real card, on the stand-in device."""

import pickle
import re
from functools import partial

import pytest

from full.config import Config
from tests.benchmarks import gpu
from tests.full.training.agreement import CASES
from tests.full.training.standin_gpu import StandInGPU


def test_a_failing_case_stops_no_other_and_all_are_in_the_file(tmp_path, monkeypatch):
    small = Config(**CASES["dqn"], batch_size=4, eval_episodes=1, replay_ratio=1)
    chosen = {
        "machine": gpu.machine,
        "broken": lambda: 1 / 0,
        "speed": partial(gpu.speed, small, 2),
        "bare": partial(gpu.bare_run, small),
    }
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gpu, "cases", lambda brief: chosen)
    monkeypatch.setattr(gpu, "attempt_apart", gpu.attempt)
    monkeypatch.setattr(gpu, "rate", lambda work: work())  # the units of one call
    with StandInGPU(capability=(7, 5)), pytest.raises(SystemExit, match=r"failed: broken$"):
        gpu.main(brief=False)
    text = gpu.FILE.read_text(encoding="utf-8")
    assert "cuda (stand-in)" in text and "ZeroDivisionError" in text
    assert (
        "speed: 64 updates a second alone, and 2 with" in text and "float32, compiled graph" in text
    )
    assert re.search(r"bare: about [\d,]+ minutes, \d+% of them", text)


@pytest.mark.parametrize(("capability", "has_bf16"), [((7, 5), False), ((9, 0), True)])
def test_a_card_is_given_only_the_cases_that_it_can_run(capability, has_bf16):
    with StandInGPU(capability):
        cases = gpu.cases(brief=False)
    assert any("bf16" in title for title in cases) == has_bf16
    assert pickle.loads(pickle.dumps(cases)).keys() == cases.keys()  # as they go to their processes
