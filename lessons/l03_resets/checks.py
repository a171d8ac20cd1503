"""The visible checks of lesson 3. They call your function on a small run that has trained."""

from lessons.checking import Answer, Rng, check, insist
from lessons.checking.specimens import Snapshot, intervened, lake_agent, part, sac_agent, same


def require_new(tensors: Snapshot, word: str, idea: str) -> None:
    # The specimen's trained weights are about 10 in size, and new ones are below 2.
    insist(all(tensor.abs().max() < 2 for tensor in part(tensors, word)), idea)
    matrices = [tensor for tensor in part(tensors, word) if tensor.dim() == 2]
    insist(all(tensor.std() > 0 for tensor in matrices), "New weights are random: use run.fresh.")


def require_new_optimisers(tensors: Snapshot) -> None:
    moments = part(tensors, "/m/") + part(tensors, "/v/")
    insist(not any(x.any() for x in moments), "Adam's moments still describe the old weights.")
    insist(
        not any(x.any() for x in part(tensors, "/steps/")),
        "Adam corrects its moments for having started at zero. How does it know when that was?",
    )


@check("reset_all")
def new_weights_and_old_data(reset_all: Answer, rng: Rng) -> None:
    before, after = intervened(lake_agent(rng), reset_all)
    require_new(after, "critic/network/", "Every layer needs new weights, and new biases.")
    kept = same(part(before, "replay/"), part(after, "replay/"))
    insist(all(kept), "The buffer must stay: it is what the new network learns from.")


@check("reset_all")
def the_target(reset_all: Answer, rng: Rng) -> None:
    _, after = intervened(lake_agent(rng), reset_all)
    require_new(after, "critic/target/", "An old target would teach the old values again.")
    copies = same(part(after, "critic/network/"), part(after, "critic/target/"))
    insist(all(copies), "The target starts as a copy of the critic. Each run.fresh call differs.")


@check("reset_all")
def all_of_sac(reset_all: Answer, rng: Rng) -> None:
    _, after = intervened(sac_agent(rng), reset_all)
    require_new(after, "actor/network/", "SAC has an actor too.")
    insist(after["temperature/network/value"] == 0, "The temperature was learned too.")
    require_new_optimisers(after)


@check("reset_heads")
def heads_alone(reset_heads: Answer, rng: Rng) -> None:
    before, after = intervened(lake_agent(rng), reset_heads)
    require_new(after, "network/0.head", "The last layer needs new weights.")
    kept = same(part(before, "network/0.encoder"), part(after, "network/0.encoder"))
    insist(all(kept), "The other layers must keep their weights.")
    require_new_optimisers(after)
