# %% [markdown]
# # 4. Overfitting or divergence? In control
# Collect a few random steps, then update on them again and again. An overfitted network would
# have a tiny loss on those steps. The second method fits the rewards alone, with no bootstrapping.

# %%
from dataclasses import replace

from lessons.lab import Lab
from lessons.setups import PRIMED_FINGER

lab = Lab(4, "control")
base = lab.pick(PRIMED_FINGER)

# %%
runs = lab.compare({"TD targets": base, "rewards alone": replace(base, discount=1e-9)})
lab.table(runs.primed, "q_mean", "critic_loss")
lab.plot("experiment", runs, "q_mean", "critic_loss", "second_moment")

# %% [markdown]
# ## Your turn
# Your bound and your detector read each run's log.

# %%
q_bound, first_divergence = lab.yours("q_bound"), lab.yours("first_divergence")
alpha = max(base.initial_temperature, runs.train["temperature"].max())
bound = q_bound(1, base.discount, base.action_repeat, alpha, 2)  # the finger has two motors
print(f"No policy is worth more than {bound:.1f}.")
for (method, seed), log in runs.train.groupby(["method", "seed"], sort=False):
    row = first_divergence(log["q_mean"].to_numpy(), bound, 2)
    verdict = "no alarm" if row is None else f"diverged at update {log['updates'].iloc[row]:,}"
    print(f"{method}, seed {seed}: {verdict}")
