from torch import Tensor


def categorical_target(chances: Tensor, atoms: Tensor, reward: Tensor, discount: float) -> Tensor:
    """The distribution of reward + discount * Z, put back on the atoms.

    `chances` is (batch, atoms), and gives the distribution of Z for each sample. `atoms` are evenly
    spaced and rising, and `reward` is (batch,). A return beyond the atoms goes to the outermost
    one. Any other is split between its two neighbours, and the nearer gets more.
    """
    raise NotImplementedError
