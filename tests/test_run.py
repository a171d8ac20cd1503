import os
import sys
import venv

import pytest

import run
from full.runs import builds


def test_site_installs_its_extra_and_passes_on_its_flags(monkeypatch):
    calls = []
    monkeypatch.setattr(run, "install", calls.append)
    monkeypatch.setattr(run, "call", calls.append)
    run.main(["site", "--out", "pages"])
    assert calls == ["site", [run.PYTHON, "-m", "lessons.instructor.site", "--out", "pages"]]


def test_in_a_handout_site_says_where_the_pages_are(monkeypatch, tmp_path):
    monkeypatch.setattr(run, "ROOT", tmp_path)
    with pytest.raises(SystemExit, match=r"A handout has it in .*site"):
        run.main(["site"])


@pytest.fixture
def pips(monkeypatch):
    """The arguments of each call of pip. Only the tested release of torch cannot be installed."""
    calls = []
    monkeypatch.setattr(
        run, "pip", lambda *words, may_fail=False: calls.append(words) or not may_fail
    )
    monkeypatch.setattr(run.os, "environ", {})
    monkeypatch.setattr(run.sys, "platform", "win32")
    return calls


def with_cards(monkeypatch, *generations):
    monkeypatch.setattr(builds, "generations", lambda: generations)
    monkeypatch.setattr(builds.shutil, "which", lambda name: generations and name)


@pytest.mark.parametrize(("cards", "build"), [((), "cpu"), ((7,), "cu126"), ((8, 12), "cu130")])
def test_it_installs_the_build_that_fits_the_card_in_any_release(cards, build, pips, monkeypatch):
    with_cards(monkeypatch, *cards)
    monkeypatch.setattr(run, "output", lambda *_: "")
    run.provide_torch()
    index = f"https://download.pytorch.org/whl/{build}"
    assert [call[-2:] for call in pips[:2]] == [(index, "torch==2.13.0"), (index, "torch>=2.11")]


@pytest.mark.parametrize(("cards", "kept"), [((), True), ((7,), False)])
def test_a_cpu_build_is_kept_unless_there_is_a_card(cards, kept, pips, monkeypatch):
    with_cards(monkeypatch, *cards)
    monkeypatch.setattr(run, "output", lambda *words: "'here'" if words[-1] == "cpu" else "")
    run.provide_torch()
    assert (not pips) == kept


def test_pip_is_held_to_every_pin_but_that_of_torch(tmp_path, monkeypatch):
    commands = []
    (tmp_path / ".venv").mkdir()
    monkeypatch.setattr(run, "VENV", tmp_path / ".venv")
    monkeypatch.setattr(run.subprocess, "call", lambda command, **_: commands.append(command))
    run.pip("-e", ".")
    pins = (tmp_path / commands[0][commands[0].index("-c") + 1]).read_text(encoding="utf-8")
    assert "\nruff==" in pins and "torch==" not in pins


def test_a_new_environment_shares_the_torch_of_the_python_that_made_it(tmp_path, monkeypatch):
    packages = tmp_path / "mes élèves"
    (packages / "torch").mkdir(parents=True)
    venv.create(tmp_path / "env", symlinks=os.name != "nt")
    monkeypatch.setattr(run, "VENV", tmp_path / "env")
    monkeypatch.setattr(run, "PYTHON", str(tmp_path / "env" / run.SCRIPTS.name / "python"))
    works = f"import sys; assert sys.prefix == {sys.prefix!a} or __import__('torch')"
    trial = "-c", f"{works}; print(ascii({str(packages)!a}))"
    assert not run.output(run.PYTHON, *trial)
    assert run.share_torch(trial) and run.output(run.PYTHON, *trial)
    (packages / "mvp").mkdir()
    assert not run.share_torch(trial)
