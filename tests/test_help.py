"""Help and refusals come before the libraries that take seconds to load."""

import re
import subprocess
import sys

import pytest

from full import train
from tests.full import tiny

SCRIPT = """
import importlib, sys
for line in sys.argv[1:]:
    status, command, *words = line.split()
    try:
        importlib.import_module(command).main(words)
    except SystemExit as exit:
        assert exit.code == int(status), line
    else:
        assert "--list" in words, line
    slow = {"torch", "pandas", "matplotlib", "scipy", "dm_control"} & sys.modules.keys()
    assert not slow, (line, slow)
"""
COMMANDS = [
    *(f"mvp.{name}" for name in ("sweep", "prime", "sampling", "report", "watch")),
    *(f"full.{name}" for name in ("train", "sweep", "report", "watch")),
]


def test_no_slow_library_is_loaded():
    # The other lines of the control tier need an algorithm's settings, and so load PyTorch.
    lines = [
        *(f"0 {command} -h" for command in COMMANDS),
        *(f"2 {command} -x" for command in COMMANDS if command not in ("full.train", "full.sweep")),
        "0 lessons.__main__ --help",
        "0 mvp.sweep --list",
        "2 mvp.sweep --lr 0",
        "2 mvp.sweep tabel",
    ]
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *lines], cwd=tiny.ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-500:]


def flags_in_help(capsys, *words):
    with pytest.raises(SystemExit):
        train.main(list(words))
    options = capsys.readouterr().out.partition("-h, --help")[2]
    return set(re.findall(r"--[a-z-]+", options)) - {"--no-ofn", "--utd"}


def test_the_plain_help_has_a_dozen_flags_and_the_whole_one_the_algorithms_own(capsys):
    usual, every = flags_in_help(capsys, "--help"), flags_in_help(capsys, "--help-all")
    td3 = flags_in_help(capsys, "--algorithm", "td3", "--help-all")
    assert len(usual) == 12 and usual < every
    assert "--temperature-lr" in every - td3 and "--policy-delay" in td3 - every
