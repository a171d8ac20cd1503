from torch import Tensor


def unit_rows(weight: Tensor) -> None:
    """Give each unit's incoming weights length 1. Change `weight` in place, and return nothing.

    `weight` is (units, inputs), as in nn.Linear. A row of zeros must stay zeros.
    """
    raise NotImplementedError
