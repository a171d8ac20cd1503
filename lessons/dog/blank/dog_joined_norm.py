from torch import Tensor


def joined_norm(now: Tensor, later: Tensor) -> tuple[Tensor, Tensor]:
    """Batch norm of two batches, with the one mean and variance of all their rows together.

    `now` and `later` are (rows, units), and may have different numbers of rows. Return both, each
    as (x - mean) / sqrt(variance + 0.001). For the variance, divide by the number of rows.
    Gradients must pass through the mean and the variance too.
    """
    raise NotImplementedError
