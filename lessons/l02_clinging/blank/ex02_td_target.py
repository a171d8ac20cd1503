from torch import Tensor

from mvp.core.replay import Batch


def td_target(batch: Batch, next_value: Tensor, discount: float) -> Tensor:
    """The number that Q(s, a) is trained towards, for each transition.

    `batch.reward` and `batch.terminal` (True where nothing follows) have the shape of
    `next_value`: (batch,) for one run, or (runs, batch) for several. So has the result.

    After a terminal transition `next_value` means nothing, and may be anything at all.
    Leave the arguments as they are: the caller goes on using them.
    """
    raise NotImplementedError
