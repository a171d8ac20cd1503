"""Your project. Say here, in a sentence, what you expect it to do and why."""

from mvp.core.run import Run


def intervene(run: Run) -> None:
    """Your intervention. The same function runs on the lake and on the dog.

    docs/api.md lists what `run` holds, and you may call anything in the library.

    - Change some weights, targets or optimiser state. To empty the buffer is not enough.
    - Change tensors in place, and keep them finite.
    - Assume no sizes, and no actor: the lake has none.
    - Draw random numbers from run.rng or from torch, and keep no state between calls.
    """
    raise NotImplementedError
