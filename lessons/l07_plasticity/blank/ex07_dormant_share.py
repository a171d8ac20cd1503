from torch import Tensor


def dormant_share(layers: list[Tensor], threshold: float) -> float:
    """Of all the units in these layers together, the share that is dormant.

    Each layer's activation is (samples, units), and layers may differ in width. A unit's score is
    the mean size of its activation, which may be negative. It is dormant if its score is at most
    `threshold` times the mean score in its own layer.
    """
    raise NotImplementedError
