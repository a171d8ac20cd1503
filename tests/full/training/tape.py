"""A CUDA graph's behaviour on any device: kernels are recorded once and replayed on the same
tensors, with none of the Python that issued them."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


def needs_a_value(kernel, args):
    """Whether the host has to read a tensor to know this kernel's result, or its shape."""
    if kernel is torch.ops.aten.index.Tensor:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    return bool({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*kernel.tags})


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.kernels = []

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # or the first kernel would import the compiler, which takes seconds

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        if needs_a_value(kernel, args):
            raise RuntimeError(f"a graph cannot read back to the host, as {kernel} does")
        results = kernel(*args, **(kwargs or {}))
        if not kernel.is_view:
            self.kernels.append((kernel, args, kwargs or {}, results))
        return results

    @torch.no_grad()
    def replay(self):
        for kernel, args, kwargs, results in self.kernels:
            fresh = kernel(*args, **kwargs)
            pairs = [(results, fresh)]
            if isinstance(results, list | tuple):
                pairs = zip(tree_leaves(results), tree_leaves(fresh), strict=True)
            for old, new in pairs:
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def capture(step):
    with Tape() as tape:
        step()
    return tape.replay
