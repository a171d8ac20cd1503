from torch import Tensor


def unit_rows(weight: Tensor) -> None:
    lengths = weight.square().sum(dim=1, keepdim=True).sqrt()
    weight /= lengths.clamp(min=1e-12)
