"""What users stored with release 542788f opens and continues.

stored.zip       control/ has the runs of program.py, and lake/ those of `mvp.runner.sweep`;
                 commands/ is the folder runs/ that the lines of commands.txt wrote
continued.json   train.csv of each run in control/, after that release continued it to 60 steps
flags.json       the flags in each command's help
"""

import importlib
import json
import re
from dataclasses import replace

import pandas as pd
import pytest

import full.stored
from full.runner import train
from lessons.__main__ import main as lessons
from tests.releases import stored

program = importlib.import_module("tests.releases.542788f.program")
REMOVED_FLAGS = {"--tdmpc2"}  # each has an upgrade step in CHANGELOG.md


def read(name):
    return json.loads((stored.HERE / f"542788f/{name}.json").read_bytes())


@pytest.fixture
def held(tmp_path, monkeypatch):
    stored.as_released(monkeypatch)
    return stored.unpack("542788f", tmp_path / "held")


@pytest.mark.parametrize("name", program.CONTROLS)
def test_a_finished_run_is_returned_and_its_checkpoint_continues_as_it_did(name, held):
    out, config = held / "control" / name, program.CONTROLS[name]
    before = pd.read_csv(out / "train.csv")
    train(config, out, [0, 1], name, "cpu")
    assert pd.read_csv(out / "train.csv").equals(before)
    continued = train(replace(config, steps=60), out, [0, 1], name, "cpu").table("train")
    stored.assert_kept(continued, pd.DataFrame(read("continued")[name]))


@pytest.mark.parametrize("line", stored.commands("542788f"), ids=lambda line: line.split()[0])
def test_a_command_finds_its_own_folder_and_leaves_the_same_results(line, held, monkeypatch):
    runs = (held / "commands").rename(held / "runs")

    def tables():
        names = ("eval.csv", "train.csv")
        found = [path for name in names for path in runs.rglob(name)]
        return {path: pd.read_csv(path).select_dtypes("number") for path in found}

    before = tables()
    monkeypatch.chdir(held)
    stored.run(line)
    after = tables()
    assert after.keys() == before.keys()
    for path, rows in before.items():
        stored.assert_kept(after[path], rows)


@pytest.mark.parametrize(
    ("folder", "runs"),
    [("control", 10), ("commands/single-critic", 3), ("commands/lake", 4), ("lake", 14)],
)
def test_stored_folders_load(folder, runs, held):
    results = full.stored.load(held / folder)
    assert len(results.runs) == len(results.train.groupby(["method", "seed"])) == runs


@pytest.mark.parametrize(("command", "flags"), read("flags").items(), ids=read("flags"))
def test_every_flag_is_still_there(command, flags, capsys):
    with pytest.raises(SystemExit):
        importlib.import_module(command).main(["--help-all"])
    shown = re.findall(r"--[a-z0-9-]+", capsys.readouterr().out)
    assert not set(flags.split()) - {*shown, *REMOVED_FLAGS}


def test_a_submission_still_passes_its_checks(held, capsys):
    with pytest.raises(SystemExit):  # the lesson's other exercise is blank
        lessons(["check", "2", "--exercises", str(held / "submission")])
    assert re.search(r"ex02_td_target.py: (\d+) of \1 checks passed", capsys.readouterr().out)
