import torch
from torch import Tensor


def srank(features: Tensor, delta: float) -> int:
    values = torch.linalg.svdvals(features.cpu().double())
    held = torch.cat([values.new_zeros(1), values.cumsum(0)])
    return int((held < (1 - delta) * held[-1]).sum())
