from torch import Tensor


def categorical_target(chances: Tensor, atoms: Tensor, reward: Tensor, discount: float) -> Tensor:
    moved = (reward[:, None] + discount * atoms).clamp(atoms[0], atoms[-1])
    distance = (moved[:, :, None] - atoms).abs() / (atoms[1] - atoms[0])
    return (chances[:, :, None] * (1 - distance).clamp(min=0)).sum(dim=1)
