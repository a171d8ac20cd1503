import numpy as np


def expected_counts(steps: int, draws: float, warmup: int, capacity: int) -> np.ndarray:
    """How often each transition is drawn, on average. Work it out; do not simulate it.

    Step t = 1, 2, ..., steps stores transition t. The buffer keeps the newest `capacity`.
    Then, if t > warmup, it makes `draws` uniform draws from the buffer.

    Returns `steps` numbers, the first transition's first.
    """
    raise NotImplementedError
