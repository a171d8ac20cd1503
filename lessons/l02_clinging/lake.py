# %% [markdown]
# # 2. Why does the agent cling to Map 1? On the lake
# The map changes after crossing 201. Each method but the first tests one possible cause.

# %%
from dataclasses import replace

from lessons.lab import Lab
from lessons.setups import SWITCHING_LAKE

lab = Lab(2, "lake")
base = lab.pick(SWITCHING_LAKE)

# %%
runs = lab.compare(
    {
        "DQN": base,
        "no switch": replace(base, switch=False),
        "table, not network": replace(base, tabular=True, lr=0.5),
        "buffer cleared at the switch": replace(base, clear_at_switch=True),
        "ε-greedy": replace(base, epsilon=0.1),
    }
)
lab.table(runs.final, "score")
lab.plot("experiment", runs, "reward", "down", "right")

# %% [markdown]
# ## Your turn
# Your target takes the place of the one in `mvp/dqn.py`.

# %%
td_target = lab.yours("td_target")
yours = lab.compare({"DQN": base, "your DQN": replace(base, equations=(td_target,))})
lab.table(yours.final, "score")
lab.plot("yours", yours, "reward")
