from torch import Tensor


def shift(stack: Tensor, down: int, right: int) -> Tensor:
    """Move the picture in a frame stack `down` and `right` by these numbers of pixels.

    `stack` is (frames, height, width). A negative number moves it up, or left. Fill the gap by
    repeating the pixels at that edge. Return a new tensor of the same shape and type.
    """
    raise NotImplementedError
