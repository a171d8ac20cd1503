"""Machines that the tests do not have, through stand-ins for what PyTorch and the system say."""

import errno
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import filelock
import pytest
import torch

from full.config import Config
from full.envs import opengl
from full.runner import Job
from full.runs import builds, resources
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


def test_an_rtx_50_is_not_sent_to_the_build_that_it_has(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (12, 0))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_50", "sm_75", "sm_90"])
    monkeypatch.setattr(torch.version, "cuda", "12.6")
    with pytest.raises(InputError, match=r"torch --index-url \S+whl/cu130$"):
        resources.choose_device("auto")


@pytest.mark.parametrize(
    ("answer", "build"),
    [("7.5\n", "cu126"), ("8.6\r\n12.0\r\n", "cu130"), ("Driver version: 535.1 is old", "cu126")],
)
def test_the_build_follows_the_newest_card(answer, build, monkeypatch):
    monkeypatch.setattr(builds.shutil, "which", lambda name: name)
    monkeypatch.setattr(builds.subprocess, "run", lambda *_, **__: SimpleNamespace(stdout=answer))
    assert builds.fitting_build() == build


@pytest.mark.parametrize(
    ("fits", "installed", "advice"),
    [
        ("cu126", "13.0", "whl/cu126"),
        ("cu130", None, "whl/cu130"),
        ("cu130", "13.2", "needs NVIDIA's driver 580"),
    ],
)
def test_auto_leaves_mps_alone_and_warns_of_a_card_that_pytorch_cannot_use(
    fits, installed, advice, monkeypatch, capsys
):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.version, "cuda", installed)
    monkeypatch.setattr(builds, "fitting_build", lambda: fits)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert [resources.choose_device(name).type for name in ("auto", "mps")] == ["cpu", "mps"]
    assert advice in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(("precision", "tf32"), [("float32", False), ("tf32", True)])
def test_convolutions_follow_the_precision_and_repeat_their_sums(precision, tf32):
    cudnn = torch.backends.cudnn
    before = cudnn.allow_tf32, cudnn.deterministic
    with resources.matmul_precision(Config(precision=precision), torch.device("cuda")):
        assert (cudnn.allow_tf32, cudnn.deterministic) == (tf32, True)
    assert (cudnn.allow_tf32, cudnn.deterministic) == before


def test_idle_motors_count_in_a_runs_sizes():
    assert resources.run_sizes(tiny.config(idle_motors=3)) == (5, 1 + 3)


@pytest.mark.parametrize(
    ("with_file", "name"),
    [("Tesla T4", "egl, Tesla T4"), ("", "egl, llvmpipe, in software, without a GPU")],
)
def test_egl_is_pointed_at_nvidias_driver_if_that_makes_it_draw(with_file, name, monkeypatch):
    def probe(backend, files):
        if not files:
            return "llvmpipe"
        assert json.loads(Path(files).read_bytes())["ICD"]["library_path"] == "libEGL_nvidia.so.0"
        return with_file

    monkeypatch.setattr(os, "environ", {"MUJOCO_GL": "egl"})
    monkeypatch.setattr(opengl.shutil, "which", lambda name: name)
    monkeypatch.setattr(opengl, "_probe", probe)
    assert opengl.renderer_name() == name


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
