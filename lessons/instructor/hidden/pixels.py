import numpy as np
import torch

from lessons.checking import Answer, Rng, check, expect, insist
from lessons.checking.specimens import drq_agent, intervened, part, same


@check("shift")
def a_whole_stack(shift: Answer, rng: Rng) -> None:
    stack = rng.integers(256, size=(3, 6, 8), dtype=np.uint8)
    padded, given = np.pad(stack, ((0, 0), (3, 3), (3, 3)), "edge"), torch.tensor(stack)
    for down, right in [(0, 0), *rng.integers(-3, 4, (4, 2)).tolist()]:
        moved = shift(given, down, right)
        wanted = padded[:, 3 - down : 9 - down, 3 - right : 11 - right]
        expect(moved, wanted, "All the frames move together, in both directions at once.")
        insist(moved.dtype == torch.uint8, "The result must have the type of the stack.")
    expect(given, stack, "The stack that you are given must stay as it is.")


@check("spare_encoder")
def targets_and_optimisers(spare_encoder: Answer, rng: Rng) -> None:
    before, after = intervened(drq_agent(rng), spare_encoder)
    kept = same(part(before, "encoder/"), part(after, "encoder/"))
    insist(all(kept), "The encoder keeps its target and its optimiser too.")
    copies = same(part(after, "critic/network/"), part(after, "critic/target/"))
    insist(all(copies), "The critic's target starts as a copy of the new critic.")
    for name in ("critic", "actor", "temperature"):
        used = [x for kind in ("m", "v", "steps") for x in part(after, f"{name}/{kind}/")]
        insist(not any(x.any() for x in used), f"The {name}'s optimiser must start again.")
    expect(after["temperature/network/value"], np.log(0.1), "The temperature is renewed too.")
