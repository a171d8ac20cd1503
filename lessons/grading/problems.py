"""Questions whose numbers differ by student. Their formulas are with the hidden checks."""

import hashlib
import re
import textwrap
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lessons.course import HOME
from lessons.grading.numerals import read_number
from lessons.grading.submissions import MOST_BYTES, decoded
from mvp.settings import require

NAME, FILE = "numbers", "numbers.md"
KEY_FILE = HOME / "class_key.txt"  # `release` puts it in the handout
TOLERANCE = 0.002  # of the right answer; four significant digits are enough
LONGEST_ID = 64
HEAD = """\
# Questions with your own numbers

Student id: {student}

Class key: {key}

Do not change the two lines above, or the headings. The numbers in this file were made for your id,
so another student has other numbers. Answer each question after you have finished its lesson.

Write one number after each "Answer:", with at least four significant digits and with a decimal
point, as in `Answer: -0.1234`. You may use a calculator or Python. You may show your work on the
lines below the answer.
"""


class Problem(NamedTuple):
    lesson: int | str
    name: str
    text: str
    choices: dict[str, Sequence[float]]
    points: int = 5

    @property
    def title(self) -> str:
        return f"{FILE} ({self.name})"

    def numbers(self, student: str, key: str) -> dict[str, float]:
        """By a hash, because a random generator may give other numbers in another version."""
        return {
            name: values[int(_hash(key, student, self.name, name), 16) % len(values)]
            for name, values in self.choices.items()
        }


class Sheet(NamedTuple):
    """A student's numbers.md."""

    student: str
    key: str
    text: str

    def readings(self, problem: Problem) -> list[float]:
        """The answer to a problem. There are two readings of one such as 1,073."""
        parts = re.findall(rf"^## {problem.name}\b(.*?)(?=^## |\Z)", self.text, re.M | re.S)
        require(len(parts) == 1, f"{FILE} must have the heading “## {problem.name}” exactly once.")
        # An answer stands after the label, or alone on the next line.
        after_label = r"^\W*Answer[*_ ]*[:：](?:[*_ ]*\n\s*(?=[^\w\n]*[\d.,]+[^\w\n]*$))?(.*)"
        lines = re.findall(after_label, parts[0], re.M | re.I)
        given = [line.strip() for line in lines if line.strip().strip("*_`$")]
        require(given, "There is no number after “Answer:” yet, on the same line.")
        require(len(given) == 1, "There is more than one line with “Answer:”. Keep one.")
        return read_number(given[0])


def hundredths(first: int, last: int) -> list[float]:
    return [number / 100 for number in range(first, last + 1)]


PROBLEMS = [
    Problem(
        "dqn",
        "squared_td_error",
        "A transition is not terminal, and its reward is {reward}. The Q-network gives {q} for the "
        "action that was taken. In the next state, the target network gives {first} and {second} "
        "for the two actions. The discount is {discount}. What is the squared TD error?",
        {"reward": hundredths(50, 150), "q": hundredths(10, 90), "discount": hundredths(80, 99)}
        | dict.fromkeys(("first", "second"), hundredths(200, 600)),
    ),
    Problem(
        1,
        "replay_count",
        "At each step an agent stores one transition, and then draws {draws} transitions uniformly "
        "from its buffer. There is no warm-up, and nothing leaves the buffer. The run has {steps} "
        "steps. What is the expected number of draws of the transition stored at step {stored}?",
        {"draws": range(4, 33), "steps": range(100, 400), "stored": range(2, 20)},
    ),
    Problem(
        "sac",
        "squashed_log_density",
        "An action has one dimension. The actor gives the mean {mean} and the standard deviation "
        "{std}. The noise is {noise}. What is the log density of the action after the tanh? Use "
        "the natural logarithm.",
        {"mean": hundredths(60, 150), "std": hundredths(15, 40), "noise": hundredths(20, 90)},
    ),
    Problem(
        2,
        "failures_needed",
        "A buffer holds {successes} transitions for one state and action, all with the target 1. "
        "Every new transition for them has the target 0, and none leaves the buffer. After how "
        "many new transitions is the mean target exactly {mean}? Do not round to a whole number.",
        {"successes": range(100, 400), "mean": hundredths(10, 45)},
    ),
    Problem(
        3,
        "draws_in_a_life",
        "A network is reset every {every} steps. The replay ratio is {ratio} updates for each "
        "step, and a batch has {batch} transitions. The buffer is full and holds {capacity} "
        "transitions. One transition stays in the buffer from one reset to the next. What is the "
        "expected number of times that uniform replay draws it between these two resets?",
        {"every": range(100, 500, 10), "ratio": range(2, 17), "batch": (16, 32, 64, 128)}
        | {"capacity": range(2000, 9000, 100)},
    ),
    Problem(
        4,
        "one_weight",
        "A critic has one weight w, which starts at 1. Q(s) = w and Q(s′) = {factor} w. The only "
        "transition leads from s to s′ with the reward 0, and the discount is {discount}. Each "
        "update adds {lr} times (y − Q(s)) to w, where y is the TD target for the current w. What "
        "is w after {updates} updates?",
        {"factor": hundredths(150, 250), "discount": hundredths(85, 99), "lr": hundredths(2, 9)}
        | {"updates": range(20, 60)},
    ),
    Problem(
        5,
        "second_adam_step",
        "A new Adam optimiser has β₁ = 0.9, β₂ = 0.999, ε = 0 and the learning rate {lr}. "
        "The first gradient of a weight is {first}, and its second gradient is {second}. By how "
        "much does the second step change the weight? Include the bias correction and the sign.",
        {"lr": hundredths(1, 30), "first": hundredths(200, 500), "second": hundredths(-90, -10)},
    ),
    Problem(
        6,
        "normalised_value",
        "The features of a critic are ({x}, {y}) before OFN. Its head has the weights ({u}, {v}) "
        "and the bias {bias}. What is its output Q?",
        dict.fromkeys("xy", range(10, 100))
        | dict.fromkeys(("u", "v", "bias"), hundredths(20, 300)),
    ),
    Problem(
        7,
        "dormancy_threshold",
        "The four units of a layer have the mean absolute activations {a}, {b}, {c} and {d}. A "
        "unit is dormant if that number is at most the threshold times the mean of the layer. What "
        "is the smallest threshold at which two of the units are dormant?",
        {"a": hundredths(100, 300), "b": hundredths(1, 9), "c": hundredths(301, 600)}
        | {"d": hundredths(11, 60)},
    ),
    Problem(
        8,
        "eight_scores",
        "Eight runs have the scores {a}, {b}, {c}, {d}, {e}, {f}, {g} and {h}. What is their "
        "interquartile mean?",
        dict.fromkeys("abcdefgh", range(10, 1000)),
    ),
    Problem(
        9,
        "bias_of_the_minimum",
        "Each of {critics} critics estimates a true value of {value}. Its error is +{error} or "
        "−{error} with equal probability, independently of the other critics. What is the "
        "expected value of the lowest estimate?",
        {"critics": range(2, 6), "value": hundredths(400, 900), "error": hundredths(100, 300)},
    ),
]


def class_key(seed: int) -> str:
    """What the handout holds in the place of the instructor's seed."""
    return _hash("class", str(seed))[:12]


def hand_out(student: str, folder: Path) -> Sheet:
    """The student's sheet. It is written once, and never again."""
    student, path = _plain(student), folder / FILE
    require(
        0 < len(student) <= LONGEST_ID and student.isprintable(),
        f"--student must be your id: 1 to {LONGEST_ID} characters, on one line",
    )
    if not path.exists():
        key = KEY_FILE.read_text(encoding="ascii").strip() if KEY_FILE.exists() else class_key(0)
        folder.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(blank_sheet(student, key))
    require(path.stat().st_size <= MOST_BYTES, f"{path} is over the limit of {MOST_BYTES:,} bytes")
    sheet = read_sheet(path.read_bytes())
    require(
        sheet.student == student,
        f"{path} was made for the id {sheet.student}. To use another id, rename that file first",
    )
    return sheet


def read_sheet(content: bytes) -> Sheet:
    text, values = decoded(content, FILE), []
    for label in ("Student id", "Class key"):
        found = re.findall(rf"^{label}:(.+)", text, re.M)
        require(found, f"{FILE} has lost its line “{label}: ...”. Put that line back.")
        values.append(_plain(found[0])[:LONGEST_ID])
    return Sheet(values[0], values[1], text)


def blank_sheet(student: str, key: str) -> str:
    parts = [HEAD.format(student=student, key=key)]
    for problem in PROBLEMS:
        question = textwrap.fill(problem.text.format(**problem.numbers(student, key)), 100)
        parts.append(f"## {problem.name} (lesson {problem.lesson})\n\n{question}\n\nAnswer:\n")
    return "\n".join(parts)


def _plain(student: str) -> str:
    """An id is the same in capital letters, and however a keyboard composes its accents."""
    return unicodedata.normalize("NFKC", student).lower().strip()


def _hash(*words: str) -> str:
    return hashlib.sha256("\n".join(words).encode()).hexdigest()
