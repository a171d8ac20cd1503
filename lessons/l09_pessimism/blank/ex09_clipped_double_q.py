from torch import Tensor


def clipped_double_q(q: Tensor) -> Tensor:
    """Each state's value: the lowest Q that any critic gives to the first critic's best action.

    `q` is (runs, critics, states, actions), and the result is (runs, states). The runs axis may
    be absent, so count axes from the right. This is not quite the rule in mvp/dqn.py.
    """
    raise NotImplementedError
