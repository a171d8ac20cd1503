"""The device that a run uses, and whether the run fits."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import torch

from full.config import Config
from full.simulator import Simulator
from full.state import buffer_size
from mvp.lab.machine import free_memory, require_room
from mvp.settings import require

DEVICES = ("auto", "cpu", "cuda", "mps")


class Needs(NamedTuple):
    """Bytes, for a stack."""

    replay: float
    networks: float  # with their gradients, optimiser state, targets and activations
    simulators: float
    disk: float

    @property
    def memory(self) -> float:
        return self.replay + self.networks + self.simulators


def choose_device(name: str) -> torch.device:
    require(name in DEVICES, f"--device must be {' or '.join(DEVICES)}, not {name!r}")
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        name = next((kind for kind, found in present.items() if found), "cpu")
    require(present.get(name, True), f"--device {name}: PyTorch finds none here; try --device cpu")
    return torch.device(name)


def device_name(device: torch.device) -> str:
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type


@contextmanager
def matmul_precision(config: Config) -> Iterator[None]:
    """TF32 is a switch of PyTorch's, and matters on CUDA alone."""
    before = torch.backends.cuda.matmul.allow_tf32
    torch.backends.cuda.matmul.allow_tf32 = config.precision != "float32"
    try:
        yield
    finally:
        torch.backends.cuda.matmul.allow_tf32 = before


@cache
def task_sizes(task: str) -> tuple[int, int]:
    """Of an observation and of an action."""
    simulator = Simulator(task, action_repeat=1)
    return len(simulator.obs), simulator.action_size


def parameter_counts(config: Config) -> tuple[int, int]:
    """Of all a run's critics, and of its actor."""
    obs, action = task_sizes(config.task)
    critic, actor = (
        sum((before + 1) * after for before, after in pairwise([inputs, *config.hidden, outputs]))
        for inputs, outputs in [(obs + action, 1), (obs, 2 * action)]
    )
    return config.critics * critic, actor


def needs(config: Config, runs: int) -> Needs:
    (obs, action), (critics, actor) = task_sizes(config.task), parameter_counts(config)
    transition = 4 * (2 * obs + action + 1) + 1
    replay = buffer_size(config) * (transition + 32 * (config.sampler == "prioritised"))
    saved = 4 * (4 * critics + 3 * actor)
    activations = 16 * config.batch_size * sum(config.hidden) * (config.critics + 1)
    batches = 32 * config.batch_size * (transition + 8 * action)
    simulator = 120e6 if config.task.startswith("dog") else 30e6
    return Needs(
        replay=runs * replay,
        networks=runs * (3.5 * saved + activations + batches),
        simulators=(runs + 1) * simulator,
        disk=runs * (replay + 3 * saved),
    )


def require_fit(config: Config, runs: int, device: torch.device) -> None:
    need = needs(config, runs)
    way_out = "use fewer --seeds, or a smaller --capacity, --hidden or --batch-size"
    on_gpu = need.replay + need.networks if device.type == "cuda" else 0
    require_room(need.memory - on_gpu, free_memory(), "memory", way_out)
    if on_gpu:
        require_room(on_gpu, torch.cuda.mem_get_info(device)[0], "GPU memory", way_out)
