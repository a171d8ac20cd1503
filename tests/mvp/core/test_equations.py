from dataclasses import replace

import pytest
import torch

from full import runner
from mvp import sweep
from mvp.config import Config
from mvp.runner import sweep as lake_sweep
from mvp.settings import InputError
from tests.full import tiny

LAKE = Config(hidden=(8,), head="linear", episodes=60, learn_after=1, replay_ratio=4)


def td_target(batch, next_value, discount):
    return torch.full_like(batch.reward, 7)


def adam(rows, lr, decay):
    for weights in rows.weights:
        weights.zero_()


def cloning_loss(action, stored):
    return action.sum((-1, -2)) * torch.nan


def test_the_lake_learns_from_your_equations_and_other_arms_do_not(tmp_path):
    configs = [replace(LAKE, equations=(own,)) for own in (td_target, adam)]
    rows = lake_sweep([*configs, LAKE], tmp_path, range(1), workers=1).tables["train"]
    sevens, zeros, ours = rows["q_mean"]
    assert sevens == pytest.approx(7, abs=0.1)
    assert zeros == 0
    assert 0 < abs(ours) < 2


def test_sac_learns_from_your_equations(tmp_path, monkeypatch):
    tiny.skip_figure(monkeypatch)
    config = tiny.config(equations=(td_target,), ofn=False, lr=0.02, replay_ratio=8)
    q = runner.train(config, tmp_path / "target", device="cpu").table("train")["q_mean"]
    assert q.iloc[-1] == pytest.approx(7, abs=0.3)
    config = tiny.config(equations=(cloning_loss,), cloning=1, prime_updates=1)
    assert runner.train(config, tmp_path / "cloning", device="cpu").table("eval")["diverged"].any()


@pytest.mark.parametrize(
    ("equations", "message"),
    [
        ((print,), "not 'print'"),
        ((adam, adam), "two functions"),
        ((cloning_loss,), "not 'cloning_loss'"),
    ],
)
def test_an_equation_that_replaces_nothing_is_refused(equations, message):
    with pytest.raises(InputError, match=message):
        Config(equations=equations)


def test_the_flag_takes_a_file(tmp_path):
    (tmp_path / "mine.py").write_text("def td_target(batch, value, _): return batch.reward * 0 + 7")
    flags = "--hidden 8 --head linear --episodes 80 --replay-ratio 4 --reset-every 0 --seeds 1"
    own = ["--equations", f"{tmp_path / 'mine.py'}:td_target", "--out", str(tmp_path)]
    sweep.main([*flags.split(), *own])
    assert tiny.table(tmp_path, "train")["q_mean"].iloc[-1] == pytest.approx(7, abs=0.1)
