"""The visible checks of the lesson `pixels`."""

from torch import tensor

from lessons.checking import Answer, Rng, check, expect, insist
from lessons.checking.specimens import drq_agent, intervened, part, same

PICTURE = tensor([[[1, 2, 3], [4, 5, 6]]])


@check("shift")
def to_the_right(shift: Answer, rng: Rng) -> None:
    idea = "The picture moves right, and its left edge is repeated. Nothing comes round again."
    expect(shift(PICTURE.clone(), 0, 1), [[[1, 1, 2], [4, 4, 5]]], idea)


@check("shift")
def upwards(shift: Answer, rng: Rng) -> None:
    idea = "A negative `down` moves the picture up, and its last row is repeated."
    expect(shift(PICTURE.clone(), -1, 0), [[[4, 5, 6], [4, 5, 6]]], idea)


@check("spare_encoder")
def what_stays_and_what_goes(spare_encoder: Answer, rng: Rng) -> None:
    before, after = intervened(drq_agent(rng), spare_encoder)
    kept = same(part(before, "encoder/network"), part(after, "encoder/network"))
    insist(all(kept), "The encoder must keep its weights.")
    for name in ("critic", "actor"):
        kept = same(part(before, f"{name}/network"), part(after, f"{name}/network"))
        insist(not any(kept), f"Every layer of the {name} needs new weights.")
