"""A CUDA graph's behaviour on any device: kernels are recorded once and replayed on the same
tensors, with none of the Python that issued them."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.kernels = []

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        assert kernel is not torch.ops.aten._local_scalar_dense.default, "read back to the host"
        results = kernel(*args, **(kwargs or {}))
        self.kernels.append((kernel, args, kwargs or {}, results))
        return results

    @torch.no_grad()
    def replay(self):
        for kernel, args, kwargs, results in self.kernels:
            fresh = kernel(*args, **kwargs)
            for old, new in zip(tree_leaves(results), tree_leaves(fresh), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def capture(step):
    with Tape() as tape:
        step()
    return tape.replay
