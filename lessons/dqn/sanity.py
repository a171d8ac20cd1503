# %% [markdown]
# # How does DQN work? The sanity runs
# Each part runs as soon as its stage passes the checks. The first five use the 4×4 lake, whose
# true values are known.

# %%
from contextlib import suppress
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
import torch
from gymnasium.wrappers import FlattenObservation

from lessons.bench import Bench, Every, greedy, mean_return
from mvp.lake import Lake

bench = Bench("dqn")
rng = np.random.default_rng(bench.choices.first_seed)
lake = FlattenObservation(gym.make("mvp:SwitchingLake-v0", maps=["4x4"], crossing_steps=100))
tiles = torch.eye(16)  # the one-hot observation of each tile
true_q = torch.tensor(Lake(["4x4"], 100).optimal_values(0, discount=0.9)).float()
FOR_THE_LAKE = {"hidden": (64,), "discount": 0.9, "warmup_steps": 5000}

# %% [markdown]
# ## Stage 1: can the network hold the true values, if we give them to it?

# %%
dqn = bench.stage("dqn_network")
config = bench.config(dqn, **FOR_THE_LAKE)
q = dqn.QNetwork(16, 4, config)
optimiser = torch.optim.Adam(q.parameters(), 0.01)
for _ in range(bench.count(300)):
    optimiser.zero_grad()
    (q(tiles) - true_q).square().mean().backward()
    optimiser.step()
error = (q(tiles) - true_q).abs().max().item()
bench.report("largest error after fitting the lake's true values", error, 0, 0.05)

# %% [markdown]
# ## Stage 2: does a sample of the buffer look like the data that went in?

# %%
dqn = bench.stage("dqn_buffer")
buffer, obs, endings = dqn.ReplayBuffer(8000, 16), lake.reset()[0], []
for action in rng.integers(4, size=bench.count(8000)).tolist():
    next_obs, reward, terminated, truncated = lake.step(action)[:4]
    buffer.add(obs, action, reward, next_obs, terminated)
    endings.append(terminated)
    obs = lake.reset()[0] if terminated or truncated else next_obs
share, sampled = round(float(np.mean(endings)), 3), buffer.sample(8000, rng).terminal.float().mean()
bench.report("share of terminal transitions in a sample", sampled, share - 0.02, share + 0.02)

# %% [markdown]
# ## Stage 3: what does exploration cost an agent that already knows the true values?

# %%
dqn = bench.stage("dqn_exploration")
for epsilon, low, high in [(0.0, 1, 1), (0.2, 0.71, 0.86), (1.0, 0, 0.05)]:

    def explore(obs: np.ndarray, epsilon: float = epsilon) -> int:
        return dqn.epsilon_greedy(true_q[obs.argmax()], epsilon, rng)

    success = mean_return(lake, explore, bench.count(400))
    bench.report(f"share of episodes that reach the goal with ε = {epsilon:g}", success, low, high)

# %% [markdown]
# ## Stage 4: does the loss find the true values, from the random steps of stage 2 alone?
# The goal is six steps from the start, so the start's true value is 0.9⁵ = 0.59.

# %%
dqn = bench.stage("dqn_loss")
q = dqn.QNetwork(16, 4, config)
optimiser = torch.optim.Adam(q.parameters(), 0.003)
for _ in range(bench.count(20)):
    frozen = deepcopy(q)
    for _ in range(bench.count(60)):
        optimiser.zero_grad()
        dqn.td_loss(q, frozen, buffer.sample(256, rng), 0.9).backward()
        optimiser.step()
bench.report("value of the start", q(tiles)[0].max().item(), 0.5, 0.68)

# %% [markdown]
# ## Stage 5: does the agent learn the route from the same data?

# %%
dqn = bench.stage("dqn_agent")
agent = dqn.Agent(16, 4, config)
for _ in range(bench.count(1200)):
    agent.update(buffer.sample(256, rng))
bench.report("value of the start", agent.q(tiles)[0].max().item(), 0.5, 0.68)
bench.report("greedy return", mean_return(lake, greedy(agent), 1), 1, 1)

# %% [markdown]
# ## Stage 6: the whole agent, on the lake

# %%
dqn = bench.stage("dqn_loop")
for seed in bench.seeds(1):
    agent = dqn.Agent(16, 4, config)
    dqn.train(lake, agent, dqn.ReplayBuffer(10_000, 16), config, bench.count(7500), seed)
    bench.report(f"lake, seed {seed}: greedy return", mean_return(lake, greedy(agent), 1), 1, 1)

# %% [markdown]
# ## The same agent, on CartPole
# Every 250 steps we test the greedy policy. Training stops when it passes a test of 12 episodes.
# We then measure it on 20 other episodes, because a test that chose the policy favours it.

# %%
config, test, rows = bench.config(dqn), gym.make("CartPole-v1"), list[dict[str, Any]]()


class Solved(Exception):
    """Ends the student's loop from outside."""


def look(step: int) -> None:
    score = mean_return(test, greedy(agent), 2)
    rows.append({"method": "your DQN", "seed": seed, "steps": step, "return": score})
    if step % 2000 == 0:
        print(f"  CartPole, seed {seed}: greedy return {score:.0f} at step {step:,}", flush=True)
    if score >= 475 and mean_return(test, greedy(agent), 10, first=2) >= 490:
        raise Solved


for seed in bench.seeds(1):
    agent, env = dqn.Agent(4, 2, config), Every(gym.make("CartPole-v1"), bench.count(250), look)
    with suppress(Solved):
        dqn.train(env, agent, dqn.ReplayBuffer(50_000, 4), config, bench.count(40_000), seed)
    score = mean_return(test, greedy(agent), bench.count(20), first=100)
    bench.report(f"CartPole, seed {seed}: greedy return after {env.steps:,} steps", score, 475, 500)
bench.plot("CartPole", pd.DataFrame(rows), "steps", {"return": "return of the greedy policy"})
