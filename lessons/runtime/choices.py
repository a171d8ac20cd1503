"""How a lesson is run: the flags of `python -m lessons run`, and the keywords of `Lab`."""

from dataclasses import dataclass
from pathlib import Path

from full.flags import DEVICES
from lessons.course import SIZES
from mvp.settings import flag, require


@dataclass(frozen=True, kw_only=True)
class Choices:
    size: str = "laptop"
    """laptop, colab, paper, recorded (laptop runs made for you), or tiny (only shows it runs)."""
    seeds: int = 0
    """How many seeds; 0 is the lesson's own number."""
    first_seed: int = 0
    """The first of them. The texts' outcomes were seen from 0, and again from 1000."""
    workers: int = 0
    """Processes; 0 is one for each core or GPU."""
    device: str = "auto"
    """For control tasks: auto (an NVIDIA GPU if there is one), cpu, cuda or mps."""
    exercises: Path = Path("exercises")
    """The folder of your exercise files. A missing file is put there, blank."""
    out: Path = Path("runs", "lessons")
    """Where runs and figures go. Lessons share the runs that they have in common."""

    def __post_init__(self) -> None:
        require(self.size in SIZES, f"--size must be {' or '.join(SIZES)}, not {self.size!r}")
        require(self.device in DEVICES, f"--device must be {' or '.join(DEVICES)}")
        for name, most in [("seeds", 100_000), ("first_seed", 2**31), ("workers", 1024)]:
            value = getattr(self, name)
            fine = isinstance(value, int) and 0 <= value <= most
            require(fine, f"{flag(name)} must be a whole number from 0 to {most:,}, not {value}")
        require(
            self.size != "recorded" or not (self.seeds or self.first_seed),
            "--size recorded has its own seeds: leave out --seeds and --first-seed",
        )
