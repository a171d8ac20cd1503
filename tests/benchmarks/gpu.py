"""The CUDA tests, then SAC's speed on this GPU, with MuJoCo or with stand-ins for it."""

import importlib.util
import subprocess
import sys
from dataclasses import replace
from itertools import product

import torch

from full.resources import choose_precision, simulator_workers
from tests.benchmarks import sac
from tests.benchmarks.standin import SIZES, standin
from tests.benchmarks.timing import isolated, print_header, print_row


def measure(task, seeds, precision, fast):
    device = torch.device("cuda")
    workers = simulator_workers(replace(sac.BASE, task=task), seeds, device)
    rates = sac.ours(task, seeds, precision, device, workers, fast)
    return rates, torch.cuda.max_memory_allocated() / 1e6


def main(brief):
    if not torch.cuda.is_available():
        sys.exit("error: PyTorch finds no CUDA device")
    if subprocess.call([sys.executable, "-m", "pytest", "-m", "cuda", "tests/full/test_cuda.py"]):
        sys.exit("error: the CUDA tests failed, so speed is not measured")
    real = importlib.util.find_spec("dm_control")
    ways = [("tf32", True), ("tf32", False)]
    if choose_precision("bf16", torch.device("cuda")) == "bf16":
        ways.insert(1, ("bf16", True))
    title = (
        f"{torch.cuda.get_device_name()}, {'MuJoCo' if real else 'no physics'}: updates a second"
    )
    cases = list(product(sac.RATIOS, (False, True)))
    columns = [f"ratio {ratio}, {'end to end' if whole else 'updates'}" for ratio, whole in cases]
    print_header(title, "task", "seeds", "path", *columns, "peak GPU MB")
    for task, seeds in [("humanoid-run", 10)] if brief else product(SIZES, (10, 1)):
        for precision, fast in ways:
            name = task if real else standin(task)
            (rates, memory), _ = isolated(measure, name, seeds, precision, fast, one_core=False)
            path = f"{precision}, {rates['path']}"
            print_row(task, seeds, path, *(f"{rates[c]:,.0f}" for c in cases), f"{memory:.0f}")
