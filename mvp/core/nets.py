"""Networks are ordinary modules: an encoder, an optional feature normalisation, a linear head."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import pairwise

import torch
from torch import Tensor, nn

from mvp.core.options import Options
from mvp.settings import require

ACTIVATIONS = {"relu": nn.ReLU, "elu": nn.ELU}


class OFN(nn.Module):
    """Output feature normalisation: φ / ‖φ‖₂. Only the head can then change the scale of Q."""

    FLOOR = 1e-8  # of the norm; it keeps a vector of zeros at zero, with a finite gradient

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.normalize(features, dim=-1, eps=self.FLOOR)


class Network(nn.Sequential):
    """head(norm(encoder(x))), and for the lake's DQN a softmax on top.

    Several inputs, such as an observation and an action, are first joined into one x.
    """

    encoder: nn.Module
    head: nn.Linear

    def __init__(
        self, encoder: nn.Module, head: nn.Linear, ofn: bool = False, softmax: bool = False
    ) -> None:
        norm = OFN() if ofn else nn.Identity()
        squash = nn.Softmax(dim=-1) if softmax else nn.Identity()
        super().__init__(OrderedDict(encoder=encoder, norm=norm, head=head, squash=squash))

    def forward(self, *inputs: Tensor) -> Tensor:
        return super().forward(torch.cat(inputs, dim=-1))


class Ensemble(nn.ModuleList):
    """Several networks on the same inputs: (batch, inputs) -> (members, batch, outputs)."""

    def forward(self, *inputs: Tensor) -> Tensor:
        return torch.stack([member(*inputs) for member in self])


class Scalar(nn.Module):
    """One learned number, such as the logarithm of SAC's temperature."""

    def __init__(self, value: float) -> None:
        super().__init__()
        self.value = nn.Parameter(torch.tensor(value))


def mlp(
    inputs: int,
    hidden: Sequence[int],
    activation: str = "relu",
    layernorm: bool = False,
    dropout: float = 0.0,
) -> nn.Sequential:
    layers = nn.Sequential()
    for before, after in pairwise([inputs, *hidden]):
        layers.append(nn.Linear(before, after))
        if layernorm:
            layers.append(nn.LayerNorm(after))
        layers.append(ACTIVATIONS[activation]())
        if dropout:
            layers.append(nn.Dropout(dropout))
    return layers


def q_network(options: Options, inputs: int, outputs: int, softmax: bool = False) -> Network:
    """One critic, for DQN (an output per action) or for control (the action is an input)."""
    if options.encoder is None:
        encoder: nn.Module = mlp(
            inputs, options.hidden, options.activation, options.layernorm, options.dropout
        )
        width = options.hidden[-1]
    else:
        # A copy, or a function that returns one pretrained module would tie all runs together.
        encoder = deepcopy(options.encoder(inputs, options.hidden))
        width = _output_width(encoder, inputs)
    return Network(encoder, nn.Linear(width, outputs), options.ofn, softmax)


def _output_width(encoder: nn.Module, inputs: int) -> int:
    require(isinstance(encoder, nn.Module), "--encoder must return an nn.Module")
    features = encoder.eval()(torch.zeros(2, inputs))
    require(
        isinstance(features, Tensor) and features.dim() == 2 and len(features) == 2,
        "--encoder must map (batch, inputs) to (batch, features)",
    )
    return int(features.shape[1])


def members(module: nn.Module) -> list[nn.Module]:
    """The networks of an ensemble, or the one network."""
    return list(module) if isinstance(module, Ensemble) else [module]


def linear_layers(module: nn.Module) -> list[nn.Linear]:
    return [layer for layer in module.modules() if isinstance(layer, nn.Linear)]


def head_of(network: nn.Module) -> nn.Module | None:
    """The layer that reads the features: `network.head`, or else the last linear layer."""
    named = getattr(network, "head", None)
    return named if isinstance(named, nn.Module) else next(reversed(linear_layers(network)), None)


def hidden_layers(network: nn.Module) -> list[tuple[nn.Module, nn.Module]]:
    """For each layer of hidden units: the layer that computes them, and the one that reads them.

    A network can name these pairs in a method of this name. Otherwise they are taken to be
    neighbouring linear layers or convolutions. That is wrong where a skip connection passes them.
    """
    if own := getattr(network, "hidden_layers", None):
        return list(own())
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
    alike = (pair for pair in pairwise(layers) if pair[0].weight.dim() == pair[1].weight.dim())
    return [(one, after) for one, after in alike if len(one.weight) == after.weight.shape[1]]


def flatten(module: nn.Module) -> Iterator[nn.Module]:
    """The layers of nested `Sequential`s, in the order in which they run."""
    in_order = type(module).forward in (nn.Sequential.forward, Network.forward)
    if isinstance(module, nn.Sequential) and in_order:
        for layer in module:
            yield from flatten(layer)
    elif type(module) is not nn.Identity:
        yield module
