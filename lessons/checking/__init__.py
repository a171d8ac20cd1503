"""The checks of the exercises: how one is written, and how they are run on an answer."""

from lessons.checking.assertions import (
    Answer,
    File,
    Missed,
    Rng,
    check,
    expect,
    insist,
    normal,
    numbers,
)
from lessons.checking.verdicts import examine

__all__ = [
    "Answer",
    "File",
    "Missed",
    "Rng",
    "check",
    "examine",
    "expect",
    "insist",
    "normal",
    "numbers",
]
