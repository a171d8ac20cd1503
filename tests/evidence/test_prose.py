"""The figures and commands that the results page gives in its sentences, for the large bodies."""

import re

import pytest

from evidence.claims import number, recorded
from evidence.page import PAGE
from evidence.plan import COMMANDS

SOURCE = PAGE.read_text(encoding="utf-8")
TEXT = " ".join(SOURCE.split())


@pytest.mark.parametrize(
    ("words", "name", "method", "step"),
    [
        ("earn {}, {} and {} after 500,000", "dog-stand", "small-ofn", 500_000),
        ("with OFN earn {}, {} and {}", "dog-stand", "small-ofn", 200_000),
        ("plain SAC earns {}, {} and {}, where", "dog-stand", "small-sac", 200_000),
        ("500,000 steps plain SAC earns {}, {} and {}.", "dog-stand", "small-sac", 500_000),
        ("earn {}, {} and {} after 400,000", "dog-stand", "xqc", 400_000),
        ("It earns {} on dog-stand after 400,000", "dog-xqc", "xqc", 400_000),
        ("earns {} after 500,000", "dog-walk", "xqc", 500_000),
        ("and {} after 900,000", "dog-run", "recent", 900_000),
        ("our dog earns {} and", "dog-run", "recent", 1_000_000),
        ("earns {} after 3,500,000", "dog-run", "recent", 3_500_000),
        ("earn {}, {} and {} after 600,000", "humanoid-stand", "small-ofn", 600_000),
        ("the three earn {}, {} and {}.", "humanoid-stand", "small-ofn", 500_000),
        ("| 2; 3; 4 | {}; {}; {} |", "drq", "drq", 30_000),
        ("| 128 | Published | 0; 1 | {}; {} |", "drq-batch", "batch-128", 30_000),
        ("| 512 | Smaller | 0; 1 | {}; {} |", "drq-batch", "batch-512", 30_000),
    ],
)
def test_a_sentence_gives_every_seeds_return(words, name, method, step):
    rows = recorded(name).eval.sort_values("seed")
    returns = rows.loc[(rows["method"] == method) & (rows["env_step"] == step), "return"]
    assert len(returns) == words.count("{}")
    assert words.format(*map(number, returns)) in TEXT


def test_the_running_dogs_commands_are_the_recorded_ones_with_folders_of_their_own():
    lines = re.findall(r"^python -m (.*runs/start.*)$", SOURCE, re.MULTILINE)
    start = COMMANDS["dog-run-start"].replace("--label small-ofn", "--out runs/start")
    fork = COMMANDS["dog-run/recent"].replace("../dog-run-start", "runs/start")
    assert lines == [start, f"{fork} --out runs/running"]
