from mvp.core.run import Run


def reset_heads(run: Run) -> None:
    """Give every network a new last layer, keep the other layers, and restart its optimiser.

    This function runs, and an agent that uses it learns. It has one bug. Find it and repair it.

    Symptom: a new Adam's first step moves each weight by the learning rate. After this reset,
    the first step is about three times that.

    An optimiser holds the tensors `first`, `second` and `steps`. Change tensors in place.
    """
    for name, network in run.networks.items():
        fresh = run.fresh(name).state_dict()
        heads = {key: value for key, value in fresh.items() if "head" in key.split(".")}
        network.load_state_dict(heads, strict=False)
        if name in run.targets:
            run.targets[name].load_state_dict(heads, strict=False)

        optimiser = run.optimisers[name]
        for moment in [*optimiser.first.values(), *optimiser.second.values()]:
            moment.zero_()
