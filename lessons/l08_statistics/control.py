# %% [markdown]
# # 8. Is the difference real? In control
# Here a thousand seeds would take too long. We have a few, on each of several tasks.

# %%
from dataclasses import replace

import numpy as np

from lessons.lab import Lab
from lessons.setups import BENCHMARK, TASKS, sizes
from mvp.lab.stats import aggregate

lab = Lab(8, "control")
base, tasks = lab.pick(BENCHMARK), lab.pick(TASKS)

# %%
methods = {"SAC": base, "OFN": replace(base, ofn=True)}
arms = {f"{name}, {task}": replace(methods[name], task=task) for task in tasks for name in methods}
runs = lab.compare(arms, lab.seed_range(lab.pick(sizes(3, 3, 10))))
lab.table(runs.final, "score")
by_arm = runs.final.pivot(index="method", columns="seed", values="score")
scores = {name: by_arm.loc[[f"{name}, {task}" for task in tasks]].to_numpy() for name in methods}

# %%
# scores[name] has a row for each task and a column for each seed. Three ways to make it one number:
figure, axes = lab.panels(3, f"{len(tasks)} tasks, with 95% intervals")
for panel, metric in zip(axes, ("mean", "iqm", "median"), strict=True):
    for name, own in scores.items():
        value, low, high = aggregate(own, metric)
        print(f"{name}, {metric}: {value:.0f} ({low:.0f} to {high:.0f})")
        panel.plot([name] * 3, [low, value, high], marker="o", markevery=[1])
    panel.set(ylabel=f"{metric} of the scores (return)", xlim=(-0.5, 1.5))
lab.show("experiment", figure)

# %% [markdown]
# ## Your turn
# Your interval is the plain bootstrap. With so few seeds it is narrower than the one above, which
# allows for their number.

# %%
iqm, bootstrap_interval = lab.yours("iqm"), lab.yours("bootstrap_interval")
rng = np.random.default_rng(0)
for name, own in scores.items():
    low, high = bootstrap_interval(own, iqm, 10_000, rng)
    print(f"{name}, your IQM: {iqm(own):.0f} ({low:.0f} to {high:.0f})")
