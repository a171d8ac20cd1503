"""Which build of PyTorch fits this machine's NVIDIA card.

run.py reads this before anything is installed, so it imports only Python's own library.
"""

import re
import shutil
import subprocess

INDEX = "https://download.pytorch.org/whl/"
OLDEST_DRIVER = {"cu126": 525, "cu130": 580}


def fitting_build() -> str:
    """The build "cpu" without an NVIDIA driver, and otherwise one with code for the newest card."""
    return build_for(max(generations(), default=0)) if shutil.which("nvidia-smi") else "cpu"


def generations() -> list[int]:
    """The first number of each card's compute capability: 7 for a T4, and 12 for an RTX 50."""
    if not (program := shutil.which("nvidia-smi")):
        return []
    command = [program, "--query-gpu=compute_cap", "--format=csv,noheader"]
    answer = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    return [int(number) for number in re.findall(r"^(\d+)\.\d+\s*$", answer, re.MULTILINE)]


def build_for(generation: int) -> str:
    """cu126 has code for generations 5 to 9, and also accepts older drivers than cu130 does."""
    return "cu130" if generation >= 10 else "cu126"
