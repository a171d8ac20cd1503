import importlib
import subprocess
import sys
from functools import partial

import pytest

from mvp.config import Config
from mvp.core.interventions import shrink_and_perturb
from mvp.lab.storage.fingerprint import code_hash
from mvp.lab.storage.folders import folder_name
from mvp.plugins import Plugin
from mvp.settings import InputError
from tests.full import tiny

IDEA = "def idea(x):\n    return 2 * x  # doublé\n"


def hash_of(function):
    return code_hash([], Config(intervention=function))


@pytest.mark.parametrize(
    "saved", [IDEA.encode(), IDEA.encode("utf-8-sig"), IDEA.replace("\n", "\r\n").encode()]
)
def test_a_file_as_editors_save_it_is_the_same_code(saved, tmp_path):
    (tmp_path / "clean").mkdir()
    (tmp_path / "clean/mes idées.py").write_text("def idea(x): return 2*x")
    (tmp_path / "mes idées.py").write_bytes(saved)
    clean, other = (
        Plugin.parse(f"{tmp_path / n}.py:idea") for n in ("clean/mes idées", "mes idées")
    )
    assert other(4) == 8
    assert hash_of(other) == hash_of(clean)


@pytest.mark.parametrize(
    ("source", "name", "cause"),
    [
        (IDEA, "missing.py:idea", "no file"),
        (IDEA, "mine.py", "FILE.py:NAME"),
        (IDEA, "mine.py:other", "no function 'other'"),
        ("def idea(:", "mine.py:idea", "SyntaxError"),
        ("import nothing_of_the_kind", "mine.py:idea", "nothing_of_the_kind"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(source, name, cause, tmp_path):
    (tmp_path / "mine.py").write_text(source, encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        Plugin.parse(str(tmp_path / name))


SCRIPT = """
import torch, numpy as np
from torch import nn
from mvp.config import Config
from mvp.lab.storage.fingerprint import code_hash
from mvp.plugins import Plugin
import idea
PRETRAINED = nn.Linear(4, 4, bias=False)
nn.init.ones_(PRETRAINED.weight)
class Body(nn.Module):
    kinds = {"a", "b", "c"}
    def __init__(self, inputs, hidden):
        super().__init__()
        self.layer = PRETRAINED
    def forward(self, x):
        return torch.relu(self.layer(x)) * np.sqrt(2)
for own in (Body, idea.nudge, Plugin.parse("idea.py:nudge")):
    print(code_hash([], Config(encoder=own)))
"""


@pytest.mark.slow
def test_keys_follow_the_users_code_from_one_process_to_the_next(tmp_path):
    def keys(script, amount):
        (tmp_path / "amounts.py").write_text(f"SCALE = {amount}")
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=tiny.environment()).split()

    (tmp_path / "idea.py").write_text("import amounts\ndef nudge(run): return amounts.SCALE")
    first = keys(SCRIPT, 1)
    assert keys("# a comment, and other work\nseeds = 5" + SCRIPT, 1) == first
    changed = keys(SCRIPT.replace("sqrt(2)", "sqrt(3)"), 2)
    assert len({*first, *changed}) == 6


def test_a_file_edited_between_two_commands_is_loaded_again(tmp_path):
    for factor in (2, 3):
        (tmp_path / "mine.py").write_text(f"def idea(x): return {factor} * x")
        assert Plugin.parse(f"{tmp_path / 'mine.py'}:idea")(1) == factor


def test_a_module_that_is_edited_after_its_import_is_refused_until_it_is_reloaded(
    tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_nudges.py").write_text("def nudge(run): return 2")
    module = importlib.import_module("my_nudges")
    before = hash_of(module.nudge)
    (tmp_path / "my_nudges.py").write_text("def nudge(run): return 30")
    with pytest.raises(InputError, match=r"my_nudges\.py was edited after Python loaded it"):
        hash_of(module.nudge)
    assert hash_of(importlib.reload(module).nudge) != before


def test_closures_and_partials_are_told_apart():
    def keeping(share):
        return lambda run: shrink_and_perturb(run, share)

    for make in (keeping, lambda share: partial(shrink_and_perturb, keep=share)):
        assert hash_of(make(0.5)) == hash_of(make(0.5)) != hash_of(make(0.6))


@pytest.mark.slow
def test_a_function_in_a_notebook_reaches_the_workers(tmp_path):
    # As in a notebook, `python -c` has a __main__ with no file behind it.
    cell = f"""
from mvp.config import Config
from mvp.runner import sweep
import os
def where(run, batch): return {{"process": os.getpid()}}
configs = [Config(hidden=(4,), episodes=20, lr=lr, diagnostics=[where]) for lr in (0.1, 0.2)]
rows = sweep(configs, {str(tmp_path)!r}, range(1), workers=2).tables["train"]
assert len(rows) == 2 and os.getpid() not in set(rows["process"])
"""
    assert subprocess.run([sys.executable, "-c", cell]).returncode == 0


def test_different_labels_get_different_safe_folders():
    labels = ["a b", "a_b", "A b", "a/b", "../a b", "con", "é", "ü", "x" * 300, "x" * 301]
    names = list(map(folder_name, labels))
    assert len(set(names)) == len(labels)
    assert all(name.isascii() and "/" not in name and 0 < len(name) <= 100 for name in names)
    assert folder_name("ofn ratio=0.5") == "ofn_ratio=0.5"
