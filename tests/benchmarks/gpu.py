"""The CUDA tests, then each algorithm's speed on this GPU, with MuJoCo or with stand-ins for it."""

import importlib.util
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import product
from time import perf_counter

import torch

from full.runs.resources import choose_precision, matmul_precision, simulator_workers
from mvp.lab.execution.machine import tuned
from tests.benchmarks import algorithms, sac
from tests.benchmarks.standin import standin
from tests.benchmarks.timing import best_rate, isolated, print_header, print_row


def measure(task, seeds, ratio, precision, fast):
    device, config = torch.device("cuda"), replace(sac.BASE, task=task, precision=precision)
    workers = simulator_workers(config, seeds, device)

    def work(whole):
        updates = sum(entrant.work(whole) for _ in range(10))
        torch.cuda.synchronize()
        return updates

    with tuned(threads=1), matmul_precision(config, device):
        entrant = sac.Ours(task, seeds, ratio, precision, device, workers, fast)
        with closing(entrant.state):
            rates = [best_rate(partial(work, whole), clock=perf_counter) for whole in (False, True)]
    path = f"{precision}, {getattr(entrant.learn, 'path', 'eager')}"
    return path, *map("{:,.0f}".format, rates), f"{torch.cuda.max_memory_allocated() / 1e6:.0f}"


def main(brief):
    if not torch.cuda.is_available():
        sys.exit("error: PyTorch finds no CUDA device")
    if subprocess.call(
        [sys.executable, "-m", "pytest", "-m", "cuda", "tests/full/training/test_cuda.py"]
    ):
        sys.exit("error: the CUDA tests failed, so speed is not measured")
    real = importlib.util.find_spec("dm_control")
    ways = [("tf32", True), ("tf32", False)]
    if choose_precision("bf16", torch.device("cuda")) == "bf16":
        ways.insert(1, ("bf16", True))
    title = (
        f"{torch.cuda.get_device_name()}, {'MuJoCo' if real else 'no physics'}: updates a second"
    )
    print_header(title, "task", "seeds", "ratio", "path", "alone", "end to end", "peak GPU MB")
    cases = [("humanoid-run", 10, 32), ("dog-run", 10, 1)][: 1 if brief else None]
    for (task, seeds, ratio), way in product(cases, ways):
        name = task if real else standin(task)
        cells, _ = isolated(measure, name, seeds, ratio, *way, one_core=False)
        print_row(task, seeds, ratio, *cells)
    algorithms.main(brief, "cuda")
