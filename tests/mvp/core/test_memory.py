import numpy as np
import torch

from mvp.core.memory import Memory, RunningMoments
from tests.mvp.core.parts import close, randn


def test_running_moments_are_numpys_for_each_runs_own_data():
    moments, data = RunningMoments(3, runs=2), 5 + 3 * randn(200, 2, 3)
    for step, x in enumerate(data):
        moments.add(x, [0, 1] if step % 2 else [0])
    for run, seen in enumerate([data[:, 0].numpy(), data[1::2, 1].numpy()]):
        expected = torch.from_numpy((seen - seen.mean(0)) / seen.std(0))
        close(moments[run].standardise(torch.from_numpy(seen)), expected)


def test_an_entry_that_never_changed_stays_bounded():
    moments = RunningMoments(1, runs=1)
    for _ in range(3):
        moments.add(torch.tensor([[7.0]]), [0])
    assert moments.standardise(torch.tensor([[[7.0], [8.0]]])).flatten().tolist() == [0, 10]


def test_assigning_is_in_place_and_skips_other_runs_even_if_they_are_nan():
    memory = Memory(torch.tensor(1.0), runs=2, survives_reset=False)
    view, frozen = memory[1], memory[1].cpu()
    memory.assign(torch.tensor([np.nan, 5.0]), [1])
    assert [*memory.value, view.value, frozen.value] == [1, 5, 5, 1]
