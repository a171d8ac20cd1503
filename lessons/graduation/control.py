# %% [markdown]
# # Can your own SAC teach the dog to stand?
# This script has five steps. If it is stopped, run it again from the top. Training then continues
# from the last checkpoint.
#
# ## Step 1: check your code
# The script stops here until `my_sac.py` and your two new functions pass their checks.

# %%
from dataclasses import replace

import pandas as pd

from full import stored
from full.config import PRESETS
from full.runs.actors import load_recorded
from lessons.bench import Bench
from lessons.films import shot, show_film
from lessons.graduation.training import Training
from lessons.setups import shrunk
from lessons.simulated import without_exploration

bench = Bench("graduation", sizes=["laptop", "colab"])
sac = bench.whole("sac", "sac_ofn")
n_step, running_moments = bench.function("n_step"), bench.function("running_moments")

# %% [markdown]
# ## Step 2: choose the settings
# Both sizes train the same agent, so the size `colab` continues a run of the size `laptop`.

# %%
config = replace(
    PRESETS["default"],
    task="dog-stand",
    steps=600_000 if bench.size == "colab" else 50_000,
    ofn=True,
    n_step=3,
    reward_scale=0.1,
    hidden=(128, 128),
    batch_size=128,
    lr=6e-4,
    tau=0.02,
    initial_temperature=0.003,
    temperature_lr=1e-3,
    warmup_steps=5000,
    eval_every=10_000,
    eval_episodes=1,
)
config = shrunk(replace(config, episode_steps=8)) if bench.tiny else config
runs = [Training(sac, n_step, running_moments, config, seed) for seed in bench.seeds(1)]
print("The dog has {} observations and {} motors.".format(*runs[0].task.sizes))

# %% [markdown]
# ## Step 3: train
# Every 10,000 steps, this tests your agent on one episode, saves a checkpoint, and prints a line.

# %%
yours = pd.concat(run.run(bench.choices.out) for run in runs).assign(method="your SAC")

# %% [markdown]
# ## Step 4: compare your curve with the recorded ones

# %%
NAMES = {"sac": "recorded: plain SAC", "ofn": "recorded: SAC with OFN", "xqc": "recorded: XQC"}
recorded = stored.load("recorded:dog-stand").eval.rename(columns={"env_step": "steps"})
recorded = recorded.assign(method=recorded["method"].map(NAMES)).dropna(subset="method")
rows = pd.concat([yours, recorded[["method", "seed", "steps", "return"]]])
bench.plot("dog", rows, "steps", {"return": "return without exploration"})

# %% [markdown]
# ## Step 5: film your dog
# Each film shows the first ten seconds of an episode.

# %%
shots = {"Your SAC": shot(runs[0].trained, bench.tiny, without_exploration(runs[0].agent))}
for task in ("dog-stand", "dog-walk"):
    actor = load_recorded(f"recorded:{task}", method="xqc")
    shots[f"Recorded: XQC on {task}"] = shot(actor, bench.tiny)
show_film(bench.folder / "dogs.gif", shots)
