"""The electives' scripts, and what the text of `dog` says of its own."""

import numpy as np
import pytest

from lessons.runtime.choices import Choices
from lessons.runtime.scripts import run_script
from tests.lessons.answers import SOLUTIONS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", [0, 1000, 2000])
def test_dog(seed, tmp_path):
    made = run_script("dog", "control", Choices(first_seed=seed, exercises=SOLUTIONS, out=tmp_path))
    assert np.abs(made["apart"]).max() < 1e-5 and 1.5 < made["joined"][-1] < 2
    late = {name: np.mean(angles[-200:]) for name, angles in made["angles"].items()}
    assert late["without it"] < late["with projection"] / 2
    assert made["values"][-1] == pytest.approx([3, 5], abs=0.02)


def test_pixels_runs_to_its_end(tmp_path):
    choices = Choices(size="tiny", workers=1, exercises=SOLUTIONS, out=tmp_path)
    assert run_script("pixels", "control", choices)["yours"].final["resets"].tolist() == [1, 1]
