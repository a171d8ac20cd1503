# %% [markdown]
# # What should a reset keep?
# DrQ learns from images. This script draws a recorded run, and then trains with your reset.

# %%
from dataclasses import replace

import torch

from full.config import preset
from full.envs.pool import make_simulator
from lessons.lab import Lab
from mvp.core.seeding import stream

lab = Lab("pixels", "control")
base = preset("quick", "drq")
lab.plot_recorded("drq-quick", "return", "q_mean")

# %% [markdown]
# ## Your turn
# This is what the agent sees, and what it may see in training after a shift.

# %%
shift = lab.yours("shift")
simulator = make_simulator(base)
simulator.reset(stream(lab.seeds[0], "lesson"))
figure, axes = lab.panels(3, "one frame, shifted")
for panel, (down, right) in zip(axes, [(0, 0), (2, 2), (-2, 1)], strict=True):
    panel.imshow(shift(torch.from_numpy(simulator.obs), down, right)[-1], cmap="gray")
    panel.set_title(f"{down} down, {right} right")
    panel.grid(False)
lab.show("shifts", figure)

# %% [markdown]
# Both methods are reset once, after 60% of the run. Each seed of each takes several minutes.

# %%
spare_encoder = lab.yours("spare_encoder")
once = replace(base, reset_at=(base.steps * 3 // 5,), eval_every=2000, eval_episodes=1)
yours = lab.compare(
    {
        "your reset": replace(once, intervention=spare_encoder),
        "reset everything": replace(once, reset_scope="all"),
    },
    lab.seed_range(1),
)
lab.table(yours.final, "score")
lab.plot("yours", yours, "return", "q_mean")
