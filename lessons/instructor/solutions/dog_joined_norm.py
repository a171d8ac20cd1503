from torch import Tensor


def joined_norm(now: Tensor, later: Tensor) -> tuple[Tensor, Tensor]:
    rows = len(now) + len(later)
    mean = (now.sum(0) + later.sum(0)) / rows
    variance = ((now - mean).square().sum(0) + (later - mean).square().sum(0)) / rows
    scale = (variance + 0.001).sqrt()
    return (now - mean) / scale, (later - mean) / scale
