from torch import Tensor


def cautious_value(q: Tensor, caution: float) -> Tensor:
    """The critics' mean, minus `caution` times their standard deviation.

    `q` is (runs, critics, batch), and the result is (runs, batch). The runs axis may be absent.
    For the variance, divide by the number of critics, which may be 1.

    The actor learns to raise this value, so gradients must pass through it. They must stay finite
    where the critics agree exactly. You may add up to 1e-8 to the variance for that.
    """
    raise NotImplementedError
