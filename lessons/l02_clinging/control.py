# %% [markdown]
# # 2. Why does the agent cling to Map 1? In control
# Here the world never changes. Are old data still a burden?

# %%
from dataclasses import replace

from torch import Tensor

from lessons.lab import Lab
from lessons.setups import POLE

lab = Lab(2, "control")
base = lab.pick(POLE)

# %%
runs = lab.compare(
    {
        "SAC": base,
        "buffer of 64 decisions": replace(base, capacity=64),
    }
)
lab.table(runs.final, "score")
lab.plot("experiment", runs, "return", "q_mean", "entropy")

# %% [markdown]
# ## Your turn
# The same target, and your soft value, take the place of those in `full/algorithms/sac.py`.

# %%
td_target, soft_value = lab.yours("td_target"), lab.yours("soft_value")


def state_value(q: Tensor, log_prob: Tensor, alpha: Tensor) -> Tensor:
    return soft_value(q, log_prob, alpha)  # an equation replaces the one that has its name


yours = lab.compare({"SAC": base, "your SAC": replace(base, equations=(td_target, state_value))})
lab.table(yours.final, "score")
lab.plot("yours", yours, "return")
