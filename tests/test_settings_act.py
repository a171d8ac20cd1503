"""A setting does what it says, or there is a warning."""

from dataclasses import replace

import pytest
import torch

from full.config import Config as Control
from full.diagnosis import findings
from full.runs import preflight as control
from full.stored import load
from lessons.lab import Lab
from lessons.setups import POLE
from mvp import plan as lake
from mvp.config import Config as Lake
from tests.full import tiny
from tests.full.algorithms.test_sac import finish, start
from tests.mvp.core.parts import same, snapshot


def adam():
    pass


def cloning_loss():
    pass


RESETS = {"reset_every_steps": 100}
SHARED = [
    ({"shrink": 0.5, **RESETS}, {"intervention": "shrink-and-perturb"}),
    ({"intervention": "redo"}, RESETS),
    ({"reset_scope": "critic"}, RESETS),
    ({"reset_scope": "critic", "intervention": print, **RESETS}, {"intervention": "reset"}),
    ({"reset_layers": 2, **RESETS}, {"reset_scope": "last-layers"}),
    ({"recency": 2}, {"sampler": "recency"}),
    ({"priority_exponent": 0.5}, {"sampler": "prioritised"}),
    ({"importance_exponent": 0.5}, {"sampler": "prioritised"}),
    ({"prime_optimiser": "sgd"}, {"prime_updates": 5}),
    ({"equations": (adam,), "optimiser": "sgd"}, {"optimiser": "adam"}),
]
CASES = [
    *((kind, *case) for kind in (Lake, Control) for case in SHARED),
    (Control, {"cloning": 1}, {"prime_updates": 5}),
    (Control, {"equations": (cloning_loss,), "prime_updates": 5}, {"cloning": 1}),
    (Lake, {"switch_at": 2000}, {"episodes": 3000}),
    (Lake, {"clear_at_switch": True, "switch": False}, {"switch": True}),
    (Lake, {"reset_offset": 3}, {"reset_every": 10}),
]


def warnings(capsys, *configs):
    if isinstance(configs[0], Lake):
        lake.warn_about_settings(configs)
    else:
        control.warn_of_settings(dict(zip("ab", configs, strict=False)))
    return capsys.readouterr().err


@pytest.mark.parametrize(("kind", "idle", "cure"), CASES)
def test_a_setting_gets_a_warning_exactly_if_it_acts_in_no_arm(kind, idle, cure, capsys):
    flag = "--" + next(iter(idle)).replace("_", "-")
    assert f"{flag} does nothing without" in warnings(capsys, kind(**idle))
    assert flag not in warnings(capsys, kind(**idle | cure))
    assert flag not in warnings(capsys, kind(**idle), kind(**idle | cure))


def test_lessons_warn_too(tmp_path, capsys):
    lab = Lab(2, "control", size="tiny", workers=1, out=tmp_path, seeds=1, device="cpu")
    lab.compare({"mine": replace(lab.pick(POLE), shrink=0.5)})
    assert "--shrink does nothing" in capsys.readouterr().err


@pytest.mark.parametrize("ratio", [1, 8])
def test_interventions_keep_pace_with_the_updates_at_any_ratio(ratio):
    state = finish(
        start(replay_ratio=ratio, reset_every_updates=1, intervention=lambda run: None, steps=36)
    )
    assert (state.clock.updates[0], state.clock.resets[0]) == (10 * ratio, 9 * ratio)


def test_a_loss_that_draws_random_numbers_is_repeatable():
    def td_target(batch, next_value, discount):
        return batch.reward[..., torch.randperm(batch.reward.shape[-1])] + torch.rand(())

    first, second = (finish(start(equations=(td_target,))).runs[0] for _ in range(2))
    same(snapshot(first), snapshot(second))


def test_a_plug_in_can_be_named_in_python_as_on_the_command_line():
    config = Lake(encoder=f"{tiny.ROOT / 'examples/ideas.py'}:Residual")
    assert type(config.encoder(3, (4,))).__name__ == "Residual"


def test_rmsprops_first_step_is_adams():
    first, second = (
        finish(start(optimiser=name, steps=18)).runs[0] for name in ("adam", "rmsprop")
    )
    torch.testing.assert_close(snapshot(first)["critic"], snapshot(second)["critic"])


def test_a_q_that_lifts_its_own_bound_is_found_by_its_error_and_the_advice_names_a_lesson():
    results = load("recorded:dog-stand")
    settings = results.runs.query("method == 'sac'")["settings"].iloc[0]
    rows = results.train.query("method == 'sac' and seed == 0")
    found = findings(rows, settings)[0]
    assert found.kind == "diverged" and "above the return obtained" in found.evidence
    assert (tiny.ROOT / found.advice.split()[-1].rstrip(".")).is_file()
    assert findings(rows.assign(q_error=0.0), settings)[0].kind == "healthy"


@pytest.mark.parametrize("kind", [Lake, Control])
def test_interventions_that_would_come_in_bursts_are_warned_of(capsys, kind):
    assert "no update" in warnings(capsys, kind(replay_ratio=8, reset_every_updates=7))
    assert not warnings(capsys, kind(replay_ratio=8, reset_every_updates=8))
