"""The code that is read is the code that trains: an edit is followed on every fast path."""

import shutil
import subprocess
import sys

import pytest
import torch
from torch import nn

from full.training import accelerate, loop, onednn
from full.training.accelerate import FixedUpdates
from mvp.core import optim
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
    "by hand": control(),
    "batched layers": control(activation="elu"),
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
@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("new", "expected"),
    [("return features * 0", "False 0.0"), ('"""Words."""  # more\n        {old}', "True 1.0")],
    ids=["its maths", "its words"],
)
@pytest.mark.slow
def test_an_edit_to_the_file_itself(tmp_path, new, expected):
    shutil.copytree(tiny.ROOT / "mvp", tmp_path / "mvp", ignore=shutil.ignore_patterns("recorded"))
    nets = tmp_path / "mvp/core/nets.py"
    source = nets.read_text(encoding="utf-8")
    (old,) = (line.strip() for line in source.splitlines() if "functional.normalize" in line)
    nets.write_text(source.replace(old, new.format(old=old)), encoding="utf-8")
    code = """
import torch
from mvp.core.batching.stack import Stack
from mvp.core.nets import Network
head = torch.nn.Linear(1, 1)
head.load_state_dict({"weight": torch.ones(1, 1), "bias": torch.zeros(1)})
stack = Stack([Network(torch.nn.Identity(), head, ofn=True)], [])
print(stack.batched, stack(torch.full((1, 1, 1), 5.0)).item())
"""
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.strip() == expected


def test_a_forward_set_on_one_layer_is_obeyed():
    def encoder(inputs, hidden):
        layers = nn.Sequential(nn.Linear(inputs, 4), nn.ReLU())
        layers[1].forward = torch.zeros_like
        return layers

    assert not hidden_moments(lake(encoder=encoder)()).any()
