"""Float32 products through oneDNN, on the chips where PyTorch's usual library is slow.

MKL leaves the AVX-512 units of AMD's chips unused. oneDNN uses them, and is up to twice as fast.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from full.config import Config

SMALLEST = 2**21  # multiplications in a hidden layer's product; below it MKL starts sooner


def helps(config: Config) -> bool:
    return config.batch_size * min(config.hidden) ** 2 > SMALLEST and _suits_this_chip()


@contextmanager
def products() -> Iterator[None]:
    # PyTorch has no switch that says "use oneDNN", only this leave to round to bf16. oneDNN takes
    # that leave only where there are matrix units, so on other chips the numbers stay float32.
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, matmul.fp32_precision = matmul.fp32_precision, "bf16"
    try:
        yield
    finally:
        matmul.fp32_precision = before


@cache
def _suits_this_chip() -> bool:
    chip = torch.cpu.get_capabilities()
    return "AMD" in chip.get("cpu_name", "") and chip.get("avx512_bf16", False) and _keeps_float32()


def _keeps_float32() -> bool:
    fine = torch.full((2, 256, 256), 1 + 2**-20, dtype=torch.float32)  # 1 in bf16 and in TF32
    with products():
        return torch.equal(fine @ torch.eye(256, dtype=torch.float32).repeat(2, 1, 1), fine)
