import torch
from torch import Tensor


def shift(stack: Tensor, down: int, right: int) -> Tensor:
    height, width = stack.shape[1:]
    source_rows = (torch.arange(height) - down).clamp(0, height - 1)
    source_columns = (torch.arange(width) - right).clamp(0, width - 1)
    return stack[:, source_rows][:, :, source_columns]
