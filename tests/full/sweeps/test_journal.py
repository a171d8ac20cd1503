import os
import shutil
import socket
from contextlib import closing
from pathlib import Path

import pytest

from full.sweeps import journal
from full.sweeps.journal import Journalled, read_note
from mvp.lab.commands.console import say, warn


def job():
    say("été")
    yield 0.25
    warn("careful")
    yield 0.5
    raise ValueError("no good")


def test_the_note_follows_the_job_and_the_log_keeps_every_attempt(tmp_path, capsys):
    assert read_note(tmp_path).state == "not started"
    with closing(Journalled(job, tmp_path, 8)()) as shares:
        next(shares)
        assert read_note(tmp_path)[:2] == ("running", 2)
        next(shares)
    assert read_note(tmp_path)[:2] == ("stopped", 4)
    with pytest.raises(ValueError, match="no good"):
        list(Journalled(job, tmp_path, 8)())
    assert read_note(tmp_path)[:3] == ("failed", 4, "ValueError: no good")

    log = (tmp_path / journal.LOG).read_text(encoding="utf-8")
    assert log.count("été\nwarning: careful\n") == 2 and "Traceback" in log
    assert capsys.readouterr() == ("été\n" * 2, "warning: careful\n" * 2)


def test_the_log_names_neither_the_home_folder_nor_the_host(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setattr(socket, "gethostname", lambda: "private-host")

    def lost():
        say(f"Resuming {tmp_path / 'a'}")
        yield 0.5
        raise FileNotFoundError(tmp_path / "b")

    with pytest.raises(FileNotFoundError):
        list(Journalled(lost, tmp_path, 8)())
    written = (tmp_path / journal.LOG).read_text(encoding="utf-8") + read_note(tmp_path).error
    assert f"Resuming {Path('~/a')}" in written and str(Path("~/b")) in written
    assert f"{tmp_path}{os.sep}" not in written and "private-host" not in written


def test_a_job_that_no_process_holds_was_killed(tmp_path):
    with closing(Journalled(job, tmp_path / "live", 8)()) as shares:
        next(shares)
        shutil.copy(tmp_path / "live" / journal.NOTE, tmp_path)  # all that kill -9 leaves
    assert read_note(tmp_path)[:2] == ("killed", 2)


def test_a_damaged_note_stops_no_job(tmp_path):
    (tmp_path / journal.NOTE).write_text("{")
    assert list(Journalled(lambda: (share for share in [1.0]), tmp_path, 8)()) == [1.0]
    assert read_note(tmp_path)[:2] == ("finished", 8)
