from mvp.core.run import Run


def spare_encoder(run: Run) -> None:
    """Reset DrQ, but keep its encoder, the encoder's target and the encoder's optimiser.

    `run.networks` has "encoder", "critic" and "actor", and `run.scalars` has "temperature". Renew
    the other three as in lesson 3: their weights, any target, and their optimisers.
    """
    raise NotImplementedError
