"""What agents that see images share. Frames are uint8, in stacks of (frames, height, width)."""

import torch
from torch import Tensor


def uniform(noise: Tensor) -> Tensor:
    """Standard normal numbers, turned into numbers that are uniform between 0 and 1."""
    return torch.special.ndtr(noise).clamp_max(1 - 1e-7)


def random_shift(frames: Tensor, noise: Tensor, most: int) -> Tensor:
    """Move each stack by up to `most` pixels down and across, repeating the pixels at its edge.

    That is the same as padding it and cropping at random.  noise is (..., 2), a row for each stack.
    """
    shifts = (uniform(noise) * (2 * most + 1)).long() - most
    height, width = frames.shape[-2:]
    rows = (torch.arange(height, device=frames.device) + shifts[..., :1]).clamp(0, height - 1)
    columns = (torch.arange(width, device=frames.device) + shifts[..., 1:]).clamp(0, width - 1)
    pixels = (rows.unsqueeze(-1) * width + columns.unsqueeze(-2)).flatten(-2).unsqueeze(-2)
    return frames.flatten(-2).gather(-1, pixels.expand(*frames.shape[:-2], -1)).view(frames.shape)


def as_floats(frames: Tensor) -> Tensor:
    """From 0 to 1, in the layout in which convolutions are fastest.  (batch, frames, H, W)."""
    # Dividing in place saves a second array, which has 25 MB for a batch of DrQ.
    return frames.to(torch.float32, copy=True, memory_format=torch.channels_last).div_(255)
