"""What a person sees while work goes on."""

import sys
from functools import cache
from typing import Any

from tqdm import tqdm


def say(message: str) -> None:
    tqdm.write(message)
    sys.stdout.flush()


def warn(message: str) -> None:
    tqdm.write(f"warning: {message}", file=sys.stderr)


@cache
def warn_once(message: str) -> None:
    warn(message)


def in_a_notebook() -> bool:
    """Any program may import IPython; only a running kernel has somewhere to show a picture."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def progress_bar(description: str) -> "tqdm[Any]":
    """A bar from 0 to 1. In a log file it is redrawn only twice a minute."""
    pause = 0.2 if sys.stderr.isatty() or in_a_notebook() else 30
    return tqdm(
        desc=description,
        total=1.0,
        mininterval=pause,
        maxinterval=2 * pause,
        miniters=0,
        smoothing=0.05,
        bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
    )


def skip(bar: "tqdm[Any]", share: float) -> None:
    """Move the bar past work that was done before, and keep it out of the estimate of speed."""
    if not bar.disable:  # as it is with TQDM_DISABLE=1
        bar.n += share
        bar.initial += share
        bar.last_print_n += share


def gigabytes(count: float) -> str:
    return f"{count / 1e9:,.2f} GB"


def duration(seconds: float) -> str:
    for unit, size in [("days", 86_400), ("h", 3600), ("min", 60)]:
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.0f} s"
