"""The visible checks of lesson 10. They ask whether an idea can run, not whether it is good."""

from collections.abc import Callable

import numpy as np

from lessons.checking import Answer, Rng, check, insist
from lessons.checking.specimens import intervened, lake_agent, part, sac_agent, same
from mvp.core.state import TrainingState


def keeps_the_contract(intervene: Answer, make: Callable[[Rng], TrainingState], seed: int) -> None:
    before, after = intervened(make(np.random.default_rng(seed)), intervene)
    _, again = intervened(make(np.random.default_rng(seed)), intervene)
    old, new = part(before, "/"), part(after, "/")
    insist(all(tensor.isfinite().all() for tensor in new), "It leaves a NaN or an infinity.")
    insist(not all(same(old, new)), "It changes nothing that the trainer holds.")
    learned = [name for name in before if not name.startswith("replay/")]
    insist(
        not all(same([before[name] for name in learned], [after[name] for name in learned])),
        "It only empties the buffer, which lesson 2 has tried. Change weights or moments too.",
    )
    insist(
        all(same(new, part(again, "/"))),
        "The same run gave two results. Draw from run.rng or torch, and keep no state.",
    )


@check("intervene")
def on_the_lake(intervene: Answer, rng: Rng) -> None:
    keeps_the_contract(intervene, lake_agent, 0)


@check("intervene")
def in_sac(intervene: Answer, rng: Rng) -> None:
    keeps_the_contract(intervene, sac_agent, 0)
