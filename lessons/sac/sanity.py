# %% [markdown]
# # How do we get from DQN to SAC? The sanity runs
# Each part runs as soon as its stage passes the checks. The first six use small problems whose
# answers can be calculated.

# %%
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from lessons.bench import Bench, Every, mean_return
from mvp.lab.reports import plots

bench = Bench("sac")
ZEROS = torch.zeros(256, 1)  # a batch of a problem that has only one state


def minimise(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def uniform() -> Tensor:
    return 2 * torch.rand(256, 1) - 1


# %% [markdown]
# ## Stage 1: can the networks fit simple functions?

# %%
sac = bench.stage("sac_networks")
config = sac.Config(hidden=(32, 32), lr=0.005)
critic, actor = sac.Critic(1, 1, config), sac.Actor(1, 1, config)
optimiser = torch.optim.Adam([*critic.parameters(), *actor.parameters()], config.lr)
for _ in range(bench.count(300)):
    obs, action = uniform(), uniform()
    critic_error = (critic(obs, action) - (obs * action)[:, 0]).square().mean()
    actor_error = (actor(obs)[0] - obs.abs()).square().mean()
    minimise(optimiser, critic_error + actor_error)
bench.report("squared error of a critic that fits s × a", critic_error.item(), 0, 0.01)
bench.report("squared error of an actor that fits |s|", actor_error.item(), 0, 0.01)

# %% [markdown]
# ## Stage 2: is your density the density of your actions?

# %%
sac = bench.stage("sac_policy")
noise = torch.randn(100_000, 1).sort(dim=0).values
action, log_prob = sac.squashed_gaussian(0 * noise + 0.5, (0 * noise + 0.5).log(), noise)
area = torch.trapezoid(log_prob.exp(), action[:, 0]).item()
bench.report("area under the density", area, 0.99, 1.01)
figure, (panel,) = plots.panels(1, title="A squashed Gaussian with μ = 0.5 and σ = 0.5")
panel.hist(action[:, 0], 60, range=(-1, 1), density=True, color="lightgrey", label="your actions")
panel.plot(action[:, 0], log_prob.exp(), label="your density", **plots.style(0))
panel.set(xlabel="action", ylabel="probability density")
bench.show("density", figure, [panel])

# %% [markdown]
# ## Stage 3: do the critics find a soft value that we can calculate?
# There is one state, every reward is 1, γ = 0.8 and α = 0.5. The policy is fixed, with the
# entropy H = 0.67. So Q = (1 + γαH) / (1 − γ) = 6.34. Without the entropy it would be 5.

# %%
sac = bench.stage("sac_critic")
critics = nn.ModuleList([sac.Critic(1, 1, config), sac.Critic(1, 1, config)])
optimiser = torch.optim.Adam(critics.parameters(), config.lr)
for _ in range(bench.count(30)):
    frozen = deepcopy(critics)
    for _ in range(bench.count(15)):
        batch = sac.Batch(ZEROS, uniform(), torch.ones(256), ZEROS, torch.zeros(256).bool())
        fixed, noise = (lambda obs: (ZEROS, ZEROS)), torch.randn(256, 1)
        minimise(optimiser, sac.critic_loss(critics, frozen, fixed, batch, 0.5, 0.8, noise))
bench.report(
    "soft value of a task with one state", critics[0](ZEROS, uniform()).mean().item(), 6.1, 6.6
)

# %% [markdown]
# ## Stage 4: does the actor find the best action, and stay as random as α asks?
# The critics are fixed at Q = −10 (a − 0.2)². The best policy then has the mean action 0.2 and a
# standard deviation of about √(α / 20).

# %%
sac = bench.stage("sac_actor")
parabolas = 2 * [lambda obs, action: -10 * (action[:, 0] - 0.2) ** 2]
for alpha, low, high in [(0.05, 0.035, 0.065), (0.8, 0.16, 0.24)]:
    actor = sac.Actor(1, 1, config)
    optimiser = torch.optim.Adam(actor.parameters(), config.lr)
    for _ in range(bench.count(300)):
        minimise(optimiser, sac.actor_loss(actor, parabolas, ZEROS, alpha, torch.randn(256, 1))[0])
    action, _ = sac.squashed_gaussian(*actor(ZEROS), torch.randn(256, 1))
    bench.report(f"mean action with α = {alpha}", action.mean().item(), 0.13, 0.27)
    bench.report(f"standard deviation with α = {alpha}", action.std().item(), low, high)

# %% [markdown]
# ## Stage 5: does the temperature bring the entropy to its target of −1?

# %%
sac = bench.stage("sac_temperature")
log_alpha = torch.zeros((), requires_grad=True)
alpha_optimiser = torch.optim.Adam([log_alpha], 0.05)
for _ in range(bench.count(500)):
    alpha = log_alpha.exp().item()
    loss, entropy = sac.actor_loss(actor, parabolas, ZEROS, alpha, torch.randn(256, 1))
    minimise(optimiser, loss)
    minimise(alpha_optimiser, sac.temperature_loss(log_alpha, entropy, -1.0))
bench.report("entropy, with a target of −1", entropy, -1.25, -0.75)
bench.report("temperature that gives this entropy", alpha, 0.12, 0.2)

# %% [markdown]
# ## Stage 6: does the agent solve a problem of one step?
# The best action is half of the observation. The data have random actions.

# %%
sac = bench.stage("sac_agent")
agent = sac.Agent(1, 1, config)
for _ in range(bench.count(500)):
    obs, action = uniform(), uniform()
    reward = -10 * (action - obs / 2)[:, 0] ** 2
    agent.update(sac.Batch(obs, action, reward, obs, torch.ones(256).bool()))
for state, low, high in [(-0.8, -0.55, -0.25), (0.8, 0.25, 0.55)]:
    chosen = agent.act(np.array([state]), False)[0]
    bench.report(f"action in a state whose best action is {state / 2}", chosen, low, high)

# %% [markdown]
# ## Stage 7: the whole agent swings up a pendulum
# The pendulum's motor takes a torque from −2 to 2, so a test multiplies the action by 2.

# %%
sac = bench.stage("sac_loop")
config, test, rows = bench.config(sac), gym.make("Pendulum-v1"), list[dict[str, Any]]()


def policy(obs: np.ndarray) -> np.ndarray:
    return 2 * agent.act(obs, False)


def look(step: int) -> None:
    score, alpha = mean_return(test, policy, bench.count(3)), agent.log_alpha.exp().item()
    rows.append({"method": "your SAC", "seed": seed, "steps": step, "return": score, "α": alpha})
    print(f"  seed {seed}: return {score:.0f} and α = {alpha:.3f} at step {step:,}", flush=True)


for seed in bench.seeds(1):
    agent, env = sac.Agent(3, 1, config), Every(gym.make("Pendulum-v1"), bench.count(500), look)
    sac.train(env, agent, sac.ReplayBuffer(10_000, 3, 1), config, bench.count(4000), seed)
    score = mean_return(test, policy, bench.count(20), first=100)
    bench.report(f"seed {seed}: return on 20 new episodes", score, -300, 0)
labels = {"return": "return without exploration", "α": "temperature α"}
bench.plot("pendulum", pd.DataFrame(rows), "steps", labels)
