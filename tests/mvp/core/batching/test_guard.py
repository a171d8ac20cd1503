"""The code that is read is the code that trains: an edit is followed on every fast path."""

import inspect
import shutil
import subprocess
import sys

import pytest
import torch
from torch import nn

from full.training import accelerate, loop, onednn
from full.training.accelerate import FixedUpdates
from mvp.core import optim
from mvp.core.batching.guard import CORE, is_unedited
from mvp.core.nets import OFN, Ensemble, Network
from tests.full import tiny
from tests.full.training import fast_paths, tape
from tests.mvp import test_dqn
from tests.mvp.core.parts import vector


def control(learn=lambda state: None, **changes):
    def train():
        state = fast_paths.start(
            replay_ratio=1,
            reset_every_updates=0,
            prime_updates=0,
            steps=12,
            log_every=99,
            **changes,
        )
        return fast_paths.finish(state, learn(state)).runs[0]

    return train


def lake(**changes):
    settings = {"ofn": True, "episodes": 8, "learn_after": 1, "head": "linear"} | changes
    return lambda: test_dqn.finish(test_dqn.start(**settings)).runs[0]


PATHS = {
    "kernel": control(accelerate.choose),
    "batched layers": control(),
    "bf16": control(precision="bf16"),
    "oneDNN": control(lambda state: onednn.products()(loop.learn)),
    "graph": control(lambda state: FixedUpdates(state, state.agent, tape.capture)),
    "td3": control(algorithm="td3", ofn=True),
    "lake": lake(),
    "compiled": pytest.param(
        control(
            lambda state: FixedUpdates(
                state, accelerate.with_compiled_losses(state.agent, "aot_eager"), lambda step: step
            )
        ),
        marks=pytest.mark.slow,
    ),
}
# Each cuts the gradient off from the critic's hidden layers.
EDITS = {
    OFN: lambda self, features: features * 0,
    Network: lambda self, *inputs: self.head(self.encoder(torch.cat(inputs, dim=-1)) * 0),
    Ensemble: lambda self, *inputs: torch.stack([member(*inputs) * 0 for member in self]),
}


def hidden_moments(run):
    first = run.optimisers["critic"].first
    return torch.cat([moment.flatten() for name, moment in first.items() if "encoder" in name])


@pytest.mark.parametrize("train", PATHS.values(), ids=PATHS)
def test_an_edited_forward_is_what_trains(train, monkeypatch):
    assert hidden_moments(train()).any()
    for kind, forward in EDITS.items():
        with monkeypatch.context() as edit:
            edit.setattr(kind, "forward", forward)
            assert not hidden_moments(train()).any(), kind


@pytest.mark.parametrize("train", PATHS.values(), ids=PATHS)
def test_an_edited_loss_or_optimiser_is_what_trains(train, monkeypatch):
    def td_target(batch, next_value, discount):
        return batch.reward * torch.nan

    def adam(rows, lr, decay):
        torch._foreach_zero_(rows.weights)

    with monkeypatch.context() as edit:
        for module in ("mvp.dqn", "full.algorithms.sac", "full.algorithms.td3"):
            edit.setattr(f"{module}.td_target", td_target)
        assert train().networks["critic"][0].head.bias.isnan().any()
    monkeypatch.setitem(optim.RULES, "adam", adam)
    assert not vector(train().networks["critic"]).any()


# In a copy of the package: whether SAC's kernel and the lake's would be used, and what OFN gives.
ASK = """
import torch
from full.training import cpu
from mvp.core.batching.guard import is_unedited
from mvp.core.batching.stack import Stack
from mvp.core.nets import Network
from mvp.training import fast
head = torch.nn.Linear(1, 1)
head.load_state_dict({"weight": torch.ones(1, 1), "bias": torch.zeros(1)})
stack = Stack([Network(torch.nn.Identity(), head, ofn=True)], [])
print(is_unedited(*cpu.STANDS_FOR), is_unedited(*fast.STANDS_FOR), stack.batched)
print(stack(torch.full((1, 1, 1), 5.0)).item())
"""
NETS, SAC = "mvp/core/nets.py", "full/algorithms/sac.py"


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        (NETS, "normalize(features,", "normalize(0 * features,", "False False False 0.0"),
        (NETS, "Softmax(dim=-1)", "Softmax(dim=-2)", "False False True 1.0"),
        (SAC, "q.amin(-2)", "q.amax(-2)", "False True True 1.0"),
        (NETS, '    """Output feature', '    # A note.\n\n    """Words. ', "True True True 1.0"),
    ],
    ids=["OFN", "the softmax's axis", "SAC's minimum", "only words"],
)
def test_an_edit_to_the_file_itself(tmp_path, file, old, new, expected):
    for package in ("mvp", "full"):
        leave_out = shutil.ignore_patterns("recorded", "*.nb?")
        shutil.copytree(tiny.ROOT / package, tmp_path / package, ignore=leave_out)
    source = (tmp_path / file).read_text(encoding="utf-8")
    assert source.count(old) == 1
    (tmp_path / file).write_text(source.replace(old, new), encoding="utf-8")
    printed = subprocess.check_output([sys.executable, "-c", ASK], cwd=tmp_path, text=True)
    assert printed.split() == expected.split()


def test_a_comment_that_is_added_after_the_import_is_no_edit(monkeypatch):
    read = inspect.getsource
    monkeypatch.setattr(inspect, "getsource", lambda module: "# A note.\n" + read(module))
    assert is_unedited("full.algorithms.sac", *CORE)


def test_a_forward_set_on_one_layer_is_obeyed():
    def encoder(inputs, hidden):
        layers = nn.Sequential(nn.Linear(inputs, 4), nn.ReLU())
        layers[1].forward = torch.zeros_like
        return layers

    assert not hidden_moments(lake(encoder=encoder)()).any()
