"""Lower precision for a network that runs as an ordinary module, such as one with batch norm."""

import torch
from torch import Tensor, nn

from mvp.core.nets import Network


class RoundedLinear(nn.Linear):
    """Its product is computed in `dtype`. Its weights, bias and output stay as they were."""

    dtype: torch.dtype

    def forward(self, x: Tensor) -> Tensor:
        product = (x.to(self.dtype) @ self.weight.to(self.dtype).mT).to(x.dtype)
        return product if self.bias is None else product + self.bias


def round_hidden_layers(module: nn.Module, dtype: torch.dtype) -> None:
    """Make each plain linear layer in the encoder of a `Network` a `RoundedLinear`."""
    for network in module.modules():
        for layer in network.encoder.modules() if isinstance(network, Network) else ():
            if type(layer) is nn.Linear:
                layer.__class__ = RoundedLinear
                vars(layer)["dtype"] = dtype


def is_convolutional(network: nn.Module) -> bool:
    """Whether all its weights are those of convolutions."""
    owners = [layer for layer in network.modules() if [*layer.parameters(recurse=False)]]
    return all(isinstance(layer, nn.Conv2d) for layer in owners)
