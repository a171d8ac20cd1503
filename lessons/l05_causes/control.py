# %% [markdown]
# # 5. Unseen actions, or the optimiser? In control
# One method keeps the actor near the actions in the buffer. Two remove a part of Adam.

# %%
from dataclasses import replace

from lessons.lab import Lab
from lessons.setups import PRIMED_FINGER
from mvp.core.optim import Rows

lab = Lab(5, "control")
base = lab.pick(PRIMED_FINGER)

# %%
runs = lab.compare(
    {
        "Adam": base,
        "Adam, with cloning": replace(base, cloning=1.0),
        "SGD: first moment only": replace(base, prime_optimiser="sgd"),
        "RMSProp: second moment only": replace(base, prime_optimiser="rmsprop"),
    }
)
lab.table(runs.primed, "q_mean", "critic_loss")
lab.plot("experiment", runs, "q_mean", "critic_loss")

# %% [markdown]
# ## Your turn
# Your step trains the networks. It gets each run's weights as one long row.

# %%
adam_step, cloning_loss = lab.yours("adam_step"), lab.yours("cloning_loss")


def adam(rows: Rows, lr: float, decay: float) -> None:
    for w, g, m, v, t in zip(*rows, strict=True):
        adam_step(w, g + decay * w, m, v, int(t), lr)


yours = lab.compare(
    {
        "Adam": base,
        "your Adam": replace(base, equations=(adam,)),
        "your cloning": replace(base, cloning=1.0, equations=(cloning_loss,)),
    }
)
lab.table(yours.primed, "q_mean")
lab.plot("yours", yours, "q_mean")
