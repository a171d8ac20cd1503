# %% [markdown]
# # 8. Is the difference real? On the lake
# With a thousand seeds we know the answer. So we can see how often a small study finds it.

# %%
from dataclasses import replace

import numpy as np

from lessons.lab import Lab
from lessons.setups import SHORT_LAKE

lab = Lab(8, "lake")
base = lab.pick(SHORT_LAKE)

# %%
arms = {"no resets": base, "resets": replace(base, reset_every=25)}
runs = lab.compare(arms, lab.seed_range(1000))
lab.table(runs.final, "score")
scores = runs.final.pivot(index="seed", columns="method", values="score")
gain = (scores["resets"] - scores["no resets"]).to_numpy()

# %%
# Deal the seeds out to separate studies. Each row of studies[n] is what one paper would have seen.
studies = {n: gain[: len(gain) // n * n].reshape(-1, n) for n in (3, 10, 25) if n <= len(gain)}
figure, (panel,) = lab.panels(1, f"what a study of n seeds finds, from {len(gain):,} seeds")
for n, own in studies.items():
    found = own.mean(axis=1)
    print(f"{n} seeds: {(found <= 0).sum()} of {len(found)} studies find that resets do not help")
    panel.ecdf(found, label=f"n = {n}")
panel.axvline(gain.mean(), color="black", linestyle="--", label="all the seeds")
panel.set(xlabel="gain in score from resets", ylabel="share of studies with at most this gain")
panel.legend()
lab.show("experiment", figure)

# %% [markdown]
# ## Your turn
# A 95% interval should hold the truth in 95% of studies. Does yours?

# %%
iqm, bootstrap_interval = lab.yours("iqm"), lab.yours("bootstrap_interval")
rng, truth, coverage = np.random.default_rng(0), iqm(gain), {}
for n, own in studies.items():
    low, high = np.transpose([bootstrap_interval(study[None], iqm, 500, rng) for study in own])
    coverage[n] = np.mean((low <= truth) & (truth <= high))
    print(f"{n} seeds: your interval holds the IQM of all seeds in {coverage[n]:.0%} of studies")
