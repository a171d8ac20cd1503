# %% [markdown]
# # 3. When does forgetting help? In control
# Three times in the run, replace all that has been learned, and keep the buffer.

# %%
from dataclasses import replace

from lessons.lab import Lab
from lessons.setups import PRIMED_POLE, SWITCHING_POLE

lab = Lab(3, "control")
base = lab.pick(SWITCHING_POLE)
resetting = replace(base, reset_every_steps=base.steps // 4)

# %%
runs = lab.compare({"no reset": base, "reset all": resetting})
lab.table(runs.final, "score")
lab.plot("experiment", runs, "return")

# %% [markdown]
# Now the task never changes. SAC makes many updates on its first few steps, and is reset once.

# %%
primed = lab.pick(PRIMED_POLE)
once = replace(primed, reset_after_priming=True)
priming = lab.compare(
    {
        "no reset": primed,
        "reset all": once,
        "reset the actor": replace(once, reset_scope="actor"),
        "reset the critic": replace(once, reset_scope="critic"),
        "never primed": replace(primed, prime_updates=0),
    }
)
lab.table(priming.final, "score", "q_mean")
lab.plot("priming", priming, "return", "q_mean")

# %% [markdown]
# ## Your turn
# The first experiment's schedule now calls your functions.

# %%
reset_all, reset_heads = lab.yours("reset_all"), lab.yours("reset_heads")
yours = lab.compare(
    {
        "no reset": base,
        "your reset_all": replace(resetting, intervention=reset_all),
        "your reset_heads": replace(resetting, intervention=reset_heads),
    }
)
lab.table(yours.final, "score")
lab.plot("yours", yours, "return")
