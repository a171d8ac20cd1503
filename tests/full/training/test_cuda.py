"""These need a CUDA device, and no simulator. `python -m tests.benchmarks gpu` runs them."""

from copy import copy

import pytest
import torch

from full.config import Config
from full.runner import train
from full.runs.resources import matmul_precision
from full.training import accelerate
from full.training.accelerate import FixedUpdates, capture
from full.training.state import make_state
from tests.full.pictured import SMALL
from tests.full.training.fast_paths import (
    EVENTFUL,
    actor_gradients,
    finish,
    finish_twice,
    learned,
    start,
)
from tests.mvp.core import parts

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device"),
]


@pytest.fixture(autouse=True)
def no_fallback(capsys):
    yield
    said = capsys.readouterr().err
    assert "failed" not in said, said


@pytest.mark.parametrize(
    "changes",
    [
        {"precision": "float32"},
        {"precision": "bf16"},
        {"algorithm": "td3", "n_step": 3, "normalise_observations": True},
        {"algorithm": "xqc"},
        {"encoder": parts.with_buffers},
    ],
)
def test_the_graph_equals_eager_through_resets_and_a_resume(changes):
    state = start("cuda", **changes)
    unbroken, resumed = finish_twice(state, FixedUpdates(state, state.agent, capture))
    torch.testing.assert_close(unbroken, learned(finish(start("cuda", **changes))))
    torch.testing.assert_close(resumed, unbroken)


@pytest.mark.parametrize(
    ("precision", "tolerance"), [("float32", 1e-3), ("tf32", 1e-2), ("bf16", 5e-2)]
)
def test_the_compiled_graph_equals_eager(precision, tolerance):
    # SGD throughout: Adam would blow rounding up into whole steps where a gradient is zero.
    changes = {"optimiser": "sgd", "replay_ratio": 2, "reset_every_updates": 4}
    state, eager = (start("cuda", precision=precision, **changes) for _ in range(2))
    fast = accelerate.choose(state)
    with matmul_precision(state.config, state.device):
        finish(state, fast), finish(eager)
    assert fast.path == "compiled graph"
    # The first moments sum the gradients, so they show an error that the weights would hide.
    for ours, plain in zip(state.learners.values(), eager.learners.values(), strict=True):
        error = (ours.optimiser.first - plain.optimiser.first).norm()
        assert error < tolerance * plain.optimiser.first.norm()


def test_training_goes_on_after_a_capture_fails(capsys):
    def reads_back(*arguments):
        loss = state.agent.temperature_loss(*arguments)
        loss.sum().item()
        return loss

    state = start("cuda")
    agent = copy(state.agent)
    agent.temperature_loss = reads_back
    finish(state, FixedUpdates(state, agent, capture))
    assert "capturing a CUDA graph failed" in capsys.readouterr().err
    torch.testing.assert_close(learned(state), learned(finish(start("cuda"))))


def test_each_replay_has_new_noise():
    state = start("cuda")
    gradients = actor_gradients(state, FixedUpdates(state, state.agent, capture), [1, 1, 2])
    assert len(gradients.unique(dim=0)) == 3


def test_a_run_moves_from_the_gpu_to_a_cpu_and_back(tmp_path):
    for steps, device in [(16, "cuda"), (18, "cpu"), (20, "cuda")]:
        config = Config(**EVENTFUL | {"steps": steps})
        rows = train(config, tmp_path, [0, 1], device=device).table("train")
    assert rows["updates"].max() == 3 + 5 * 40
    assert rows.notna().all(axis=None)


@pytest.mark.parametrize("name", SMALL)
def test_images_and_discrete_actions_in_a_compiled_graph(name):
    brief = {"steps": 16, "warmup_steps": 10, "action_repeat": 1, "episode_steps": 6}
    config = Config(**SMALL[name], **brief, eval_episodes=1, optimiser="sgd", precision="float32")
    state, eager = (make_state(config, [0, 1], "cuda") for _ in range(2))
    fast = accelerate.choose(state)
    finish(state, fast), finish(eager)
    assert fast.path == "compiled graph"
    torch.testing.assert_close(learned(state), learned(eager), rtol=1e-2, atol=1e-3)
