# %% [markdown]
# # 9. What else fails? In control
# When OFN prevents divergence, does SAC still need the minimum of two? Is the actor damaged too?

# %%
from dataclasses import replace

from torch import Tensor

from lessons.lab import Lab
from lessons.setups import PRIMED_POLE

lab = Lab(9, "control")
base = lab.pick(PRIMED_POLE)
steady = replace(base, ofn=True)

# %%
runs = lab.compare(
    {
        "OFN, two critics": steady,
        "OFN, one critic": replace(steady, critics=1),
        "OFN, actor reset": replace(steady, reset_after_priming=True, reset_scope="actor"),
    }
)
lab.table(runs.final, "score", "q_error")
lab.plot("experiment", runs, "return", "q_mean", "q_error")

# %% [markdown]
# ## Your turn
# Your rule decides what the next state is worth.

# %%
cautious_value = lab.yours("cautious_value")
CAUTION = 0.0  # with two critics, 0 is their mean and 1 is their minimum


def state_value(q: Tensor, log_prob: Tensor, alpha: Tensor) -> Tensor:
    return cautious_value(q, CAUTION) - alpha[..., None] * log_prob


yours = lab.compare(
    {
        "OFN, two critics": steady,
        "your rule": replace(steady, equations=(state_value,)),
    }
)
lab.table(yours.final, "score", "q_error")
lab.plot("yours", yours, "return", "q_mean", "q_error")
