from lessons.checking import Answer, Rng, check, insist
from lessons.checking.specimens import intervened, lake_agent, part, sac_agent, same
from lessons.l03_resets.checks import require_new, require_new_optimisers


@check("reset_all")
def both_critics(reset_all: Answer, rng: Rng) -> None:
    _, after = intervened(sac_agent(rng), reset_all)
    require_new(after, "critic/network/", "SAC has two critics, and both need new weights.")
    copies = same(part(after, "critic/network/"), part(after, "critic/target/"))
    insist(all(copies), "Each target starts as a copy of its critic.")


@check("reset_all")
def twice(reset_all: Answer, rng: Rng) -> None:
    agent = lake_agent(rng)
    intervened(agent, reset_all)
    first, second = intervened(agent, reset_all)
    repeats = same(part(first, "critic/network/"), part(second, "critic/network/"))
    insist(not any(repeats), "Each reset draws other weights than the last.")
    require_new_optimisers(second)


@check("reset_heads")
def in_sac(reset_heads: Answer, rng: Rng) -> None:
    before, after = intervened(sac_agent(rng), reset_heads)
    for head in ("actor/network/head", "critic/network/0.head", "critic/network/1.head"):
        require_new(after, head, "Every network gets a new last layer.")
        target = head.replace("network", "target")
        if part(after, target):
            insist(all(same(part(after, head), part(after, target))), "Targets get the same heads.")
    for word in ("network/encoder", "network/1.encoder", "target/0.encoder", "temperature/network"):
        insist(all(same(part(before, word), part(after, word))), "All but the heads must stay.")
    require_new_optimisers({k: x for k, x in after.items() if not k.startswith("temperature")})
