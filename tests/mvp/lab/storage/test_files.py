import errno
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from mvp.lab.storage.files import (
    FORMAT,
    atomic,
    claim,
    read_json,
    refuse_changes,
    write_csv,
    write_json,
)
from mvp.settings import InputError


def test_a_failed_write_leaves_the_old_file_and_names_it(tmp_path):
    path = tmp_path / "results.csv"
    path.write_text("old")
    with pytest.raises(OSError, match=r"No space left.*results\.csv"), atomic(path) as file:
        file.write(b"new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_json_is_utf8_and_has_a_format(tmp_path):
    path = tmp_path / "à b.json"
    write_json(path, {"label": "été"})
    assert "été".encode() in path.read_bytes()
    assert read_json(path) == {"format": FORMAT, "label": "été"}
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes())  # as Notepad saves it
    assert read_json(path)["label"] == "été"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"format": 1', "is damaged"),
        (b"", "is damaged"),
        (b"[1]", "not written by Primacy Lab"),
        (b'{"format": "1"}', "not written by Primacy Lab"),
        (b'{"format": 99}', "format 99, newer than this release"),
    ],
)
def test_json_that_cannot_be_used(tmp_path, content, message):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_json(tmp_path / "a.json")


def test_a_folder_belongs_to_the_command_that_made_it(tmp_path):
    folder = tmp_path / "new" / "out"
    with claim(folder, "mine", ["a.csv"]) as record:
        assert record is None
        write_json(folder / "config.json", {"command": "mine"})
        (folder / "a.csv").touch()
    with claim(folder, "mine", ["a.csv"]) as record:
        assert record["command"] == "mine"
    with pytest.raises(InputError, match="holds the results of mine"), claim(folder, "yours", []):
        pass
    (folder / "config.json").unlink()
    with pytest.raises(InputError, match="unknown origin"), claim(folder, "mine", ["a.csv"]):
        pass


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "a").touch()
    with pytest.raises(InputError, match=r"--out .* cannot be used"), claim(tmp_path / "a", "", []):
        pass


def test_a_lock_lasts_as_long_as_its_process(tmp_path):
    code = (
        "import pathlib, sys; from mvp.lab.storage.files import claim\n"
        "with claim(pathlib.Path(sys.argv[1]), 'mine', []): print('held', flush=True); input()"
    )
    command, root = [sys.executable, "-c", code, tmp_path], Path(__file__).parents[4]
    with subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as one:
        assert one.stdout.readline().strip() == b"held"
        with pytest.raises(InputError, match="another process"), claim(tmp_path, "mine", []):
            pass
        one.kill()
    with claim(tmp_path, "mine", []) as record:
        assert record is None


def test_every_change_is_named_by_its_flag():
    stored = {"batch_size": 8, "lr": 0.1, "tau": 1}
    with pytest.raises(InputError, match=r"\(--batch-size was 8, now 9; --tau was 1, now 2\)"):
        refuse_changes(Path("out"), stored, {"batch_size": 9, "lr": 0.1, "tau": 2})


def test_text_that_a_spreadsheet_would_run_is_quoted_and_numbers_are_not(tmp_path):
    labels = ["-1+2", "=1+1", "+A1", "-A1", "@x", "a=b", "-0.5", "-1e-05"]
    write_csv(tmp_path / "a.csv", pd.DataFrame({"label": labels, "value": -2.5}))
    written = ["'-1+2", "'=1+1", "'+A1", "'-A1", "'@x", "a=b", "-0.5", "-1e-05"]
    assert (tmp_path / "a.csv").read_text().split()[1:] == [f"{cell},-2.5" for cell in written]
