from torch import Tensor


def soft_value(q: Tensor, log_prob: Tensor, alpha: Tensor) -> Tensor:
    """SAC's value of a state, from one action that the policy drew there.

    q         (runs, critics, batch)   each critic's Q of that action; SAC trusts the lowest
    log_prob  (runs, batch)            the log density of that action
    alpha     (runs,)                  each run's temperature

    Returns (runs, batch). The runs axis may be absent from all three, so count axes from the
    right. The actor learns by raising this value, so gradients must pass through it.
    """
    raise NotImplementedError
