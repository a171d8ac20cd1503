"""The two promises, for release 542788f. Everything in the folder of that name came from it.

numbers*.json     what program.py computed, on an AMD processor with AVX2 and an Intel with AVX-512
continued.json    train.csv of each run in stored/control, after it was continued to 60 steps
stored/commands   the folder runs/ that the lines of commands.txt wrote, without its pictures
flags.json        the flags in each command's help
"""

import importlib
import json
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import full.stored
from evidence.record import export
from full.runner import train
from lessons.__main__ import main as lessons

RELEASE = Path(__file__).parent / "542788f"
program = importlib.import_module("tests.releases.542788f.program")


def read(name):
    return json.loads((RELEASE / f"{name}.json").read_text(encoding="utf-8"))


def assert_kept(new, old, where=""):
    """All that the release gave is still given, with the same numbers but for rounding."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_kept(new[key], value, f"{where}/{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for index, (ours, theirs) in enumerate(zip(new, old, strict=True)):
            assert_kept(ours, theirs, f"{where}/{index}")
    elif isinstance(old, float):
        assert new == pytest.approx(old, rel=1e-3, abs=1e-5, nan_ok=True), where
    else:
        assert new == old, where


def test_a_program_that_uses_every_public_name_gives_the_same_numbers(tmp_path):
    ours = program.numbers(tmp_path)
    for processor in ("numbers", "numbers-avx512"):
        with suppress(AssertionError):
            return assert_kept(ours, read(processor))
    return assert_kept(ours, numbers_of_the_release_here(tmp_path / "release"))


def numbers_of_the_release_here(folder):
    """A few of the release's own numbers differ between processors, by more than the tolerance."""
    export("542788f", folder)
    shutil.copyfile(RELEASE / "program.py", folder / "program.py")
    shutil.copytree(RELEASE / "stored/submission", folder / "stored/submission")
    subprocess.run([sys.executable, "program.py"], cwd=folder, check=True)
    return json.loads((folder / "numbers.json").read_bytes())


@pytest.mark.parametrize("name", program.CONTROLS)
def test_a_finished_run_is_returned_and_its_checkpoint_continues_as_it_did(name, tmp_path):
    out = shutil.copytree(RELEASE / "stored/control" / name, tmp_path / name)
    config = program.CONTROLS[name]
    finished = train(config, out, [0, 1], name, "cpu").table("train")
    assert_kept(program.columns(finished), read("numbers")["control"][name]["train"])
    continued = train(replace(config, steps=60), out, [0, 1], name, "cpu").table("train")
    assert_kept(program.columns(continued), read("continued")[name])


@pytest.mark.parametrize("line", (RELEASE / "commands.txt").read_text().splitlines())
def test_a_command_finds_its_own_folder_and_leaves_the_same_results(line, tmp_path, monkeypatch):
    stored, (command, *flags) = RELEASE / "stored/commands", line.split()
    runs = shutil.copytree(stored, tmp_path / "runs")
    monkeypatch.chdir(tmp_path)
    importlib.import_module(command).main(flags)

    def tables(root):
        return {p.relative_to(root) for p in root.rglob("*.csv") if "store" not in p.parts}

    assert tables(runs) == tables(stored)
    for table in tables(stored):
        new, old = (pd.read_csv(root / table).to_dict("list") for root in (runs, stored))
        assert_kept(new, old, str(table))


@pytest.mark.parametrize(
    ("folder", "runs"), [("control", 10), ("commands/single-critic", 3), ("commands/lake", 4)]
)
def test_stored_folders_load(folder, runs):
    results = full.stored.load(RELEASE / "stored" / folder)
    assert len(results.runs) == len(results.train.groupby(["method", "seed"])) == runs


@pytest.mark.parametrize(("command", "flags"), read("flags").items(), ids=read("flags"))
def test_every_flag_is_still_there(command, flags, capsys):
    with pytest.raises(SystemExit):
        importlib.import_module(command).main(["--help-all"])
    assert not set(flags.split()) - set(re.findall(r"--[a-z0-9-]+", capsys.readouterr().out))


def test_a_submission_still_passes_its_checks(tmp_path, capsys):
    work = shutil.copytree(RELEASE / "stored/submission", tmp_path / "work")
    with pytest.raises(SystemExit):  # the lesson's other exercise is blank
        lessons(["check", "2", "--exercises", str(work)])
    assert re.search(r"ex02_td_target.py: (\d+) of \1 checks passed", capsys.readouterr().out)
