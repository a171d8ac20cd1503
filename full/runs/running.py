"""How and where a job runs, and not what it learns: flags of full.train and full.sweep."""

import importlib.util
from dataclasses import dataclass

from mvp.errors import install_extra
from mvp.settings import check, require, setting

DEVICES = ("auto", "cpu", "cuda", "mps")
CHECKPOINT_EVERY = 20_000


@dataclass(frozen=True, kw_only=True)
class Running:
    device: str = setting("auto", "auto takes an NVIDIA GPU if there is one.", choices=DEVICES)
    checkpoint_every: int = setting(
        CHECKPOINT_EVERY, "Simulator steps, or priming updates, between checkpoints.", least=1
    )
    accelerate: bool = setting(True, "Compile the update, and use oneDNN on an AMD processor.")
    simulator_workers: int | None = setting(
        None, "Processes for simulators; by default none on a CPU, and all spare cores on a GPU."
    )
    threads: int = setting(
        0, "CPU threads; 0 chooses by the job's size, or in a sweep is 1.", least=0, most=1024
    )
    tensorboard: bool = setting(False, "Also log to TensorBoard, under the run's events/ folder.")

    def __post_init__(self) -> None:
        check(self)
        require((self.simulator_workers or 0) >= 0, "--simulator-workers must be at least 0")
        if self.tensorboard:
            require_tensorboard()

    def require_cores(self, cores: int, whose: str = "this machine") -> None:
        """`cores` are those where the job will run, which on a cluster is not where it starts."""
        require(
            (self.simulator_workers or 0) <= 2 * cores,
            f"--simulator-workers is 0 to {2 * cores}, twice the cores of {whose}",
        )


def require_tensorboard() -> None:
    require(
        importlib.util.find_spec("tensorboard"),
        f"--tensorboard needs TensorBoard. {install_extra('tensorboard')}",
    )
