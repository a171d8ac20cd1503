"""How a local sweep is spread over GPUs. PyTorch is only told that it has some."""

from pathlib import Path

import pytest
import torch

from full.runs import preflight, resources
from full.sweeps import local
from full.sweeps.flags import make_request
from mvp.lab.execution import machine, timing
from tests.full import tiny

CUDA, CPU = torch.device("cuda"), torch.device("cpu")


@pytest.fixture(autouse=True)
def three_gpus_and_twelve_cores(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    for module in (machine, resources):
        monkeypatch.setattr(module, "cores", lambda: 12)
        monkeypatch.setattr(module, "free_memory", lambda: 64e9)


def launched(monkeypatch, device, asked=0):
    """Of six jobs: how many at once, the GPU of each worker, and each job's simulator workers."""
    given = {"task": ["pendulum-swingup"], "eval_episodes": 10}
    plan = tiny.planned("reset-scope", "tiny", "nowhere", **given)

    seen = []

    def launch(jobs, name, count, costs, environments):
        shown = [variables["CUDA_VISIBLE_DEVICES"] for variables in environments]
        seen.append((count, shown, {job.job.simulator_workers for job in jobs}))

    monkeypatch.setattr(local, "launch", launch)
    monkeypatch.setattr(local, "device_for", lambda _: device)
    local.run(plan.jobs, make_request({"out": Path("nowhere"), "workers": asked}))
    return seen[0]


def test_the_longest_jobs_start_first_so_that_two_cores_finish_together(monkeypatch):
    plan, started = tiny.planned("replay-ratio", "source", "nowhere", seeds=10), []
    monkeypatch.setattr(local, "launch", lambda jobs, _, count, costs, __: started.extend(costs))
    local.run(plan.jobs, make_request({"out": Path("nowhere"), "device": "cpu"}))
    assert len(started) == 9 and started == sorted(started, reverse=True)
    assert timing.elapsed(started, workers=2) < 1.05 * sum(started) / 2


def test_each_gpu_gets_one_job_and_its_share_of_the_cores(monkeypatch):
    assert launched(monkeypatch, CUDA) == (3, ["0", "1", "2"], {3})
    assert launched(monkeypatch, CUDA, asked=2) == (2, ["0", "1"], {5})
    assert launched(monkeypatch, CUDA, asked=6) == (6, ["0", "1", "2"] * 2, {0})
    assert launched(monkeypatch, CPU) == (6, [], {0})


def test_only_the_gpus_that_were_shown_are_used(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5, GPU-8f2a,2,-1")
    assert launched(monkeypatch, CUDA)[1] == ["5", "GPU-8f2a", "2"]


def test_one_gpu_runs_one_job_at_a_time(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert launched(monkeypatch, CUDA) == (1, [], {None})


def test_the_estimate_counts_gpus_and_not_the_workers_that_share_them():
    assert [preflight.elapsed([1.0] * 6, workers, CUDA) for workers in (1, 3, 6)] == [6, 2, 2]
