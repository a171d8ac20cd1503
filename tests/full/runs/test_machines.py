"""Machines that the tests do not have, through stand-ins for what PyTorch and the system say."""

import errno
import os
import sys
from pathlib import Path

import filelock
import pytest
import torch

from full.config import Config
from full.runner import Job
from full.runs import resources
from full.sweeps import journal, status
from mvp.lab.execution.machine import _memory_caps
from mvp.lab.storage import files
from mvp.settings import InputError
from tests.full import tiny

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120", "compute_120"]


@pytest.mark.parametrize(
    ("card", "works"),
    [((6, 1), False), ((7, 0), False), ((7, 5), True), ((8, 9), True), ((13, 0), True)],
)
def test_a_card_without_kernels_is_refused_at_the_start(card, works, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: card)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CUDA_13)
    if works:
        assert resources.choose_device("auto").type == "cuda"
    else:
        with pytest.raises(InputError, match="whl/cu126"):
            resources.choose_device("auto")


def test_auto_leaves_mps_alone_and_warns_of_a_card_that_pytorch_cannot_use(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(resources.shutil, "which", lambda name: name)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert [resources.choose_device(name).type for name in ("auto", "mps")] == ["cpu", "mps"]
    assert "cu126" in capsys.readouterr().err


def test_a_notebooks_own_tf32_setting_is_no_obstacle_and_is_kept(tmp_path):
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        tiny.run(tmp_path, steps=22)
        with resources.matmul_precision(Config(precision="float32"), torch.device("cuda")):
            assert not matmul.allow_tf32
        assert matmul.fp32_precision == "tf32"
    finally:
        matmul.allow_tf32, matmul.fp32_precision = False, before


def test_a_memory_limit_of_cgroup_version_1_is_found(tmp_path):
    (tmp_path / "cgroup").write_text("5:cpu,cpuacct:/other\n4:memory:/slurm/job_7\n")
    (tmp_path / "memory/slurm/job_7").mkdir(parents=True)
    (tmp_path / "memory/slurm/job_7/memory.limit_in_bytes").write_text("2000000000\n")
    assert _memory_caps(tmp_path / "cgroup", tmp_path) == [2_000_000_000]


def test_without_flock_a_dead_jobs_lock_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(filelock, "FileLock", filelock.SoftFileLock)  # what filelock falls back on
    files.write_json(tmp_path / journal.NOTE, journal.Note("running")._asdict())
    os.utime(tmp_path / journal.NOTE, (0, 0))
    for name in (".lock", journal.LOCK):
        (tmp_path / name).write_text("4321\nanother-node\n")
    (found,) = status.survey([Job(tiny.config(), (0,), tmp_path, "mine")], tmp_path)
    assert f"remove {tmp_path / journal.LOCK}" in found.detail
    with pytest.raises(InputError, match=r"remove .*\.lock"), files.claim(tmp_path, "x", []):
        pytest.fail("the lock was taken")


def test_on_windows_a_denied_rename_is_tried_again(tmp_path, monkeypatch):
    replace, denials = Path.replace, [PermissionError(errno.EACCES, "in use")]

    def busy(*paths):
        if denials:
            raise denials.pop()
        return replace(*paths)

    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        windows.setattr(Path, "replace", busy)
        files.write_text(tmp_path / "config.json", "new")
    assert (tmp_path / "config.json").read_text() == "new" and not denials
