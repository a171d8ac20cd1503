"""The rows of eval.csv and train.csv."""

from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from full import sac
from full.config import Config
from full.episodes import play, soft_returns
from full.state import State
from mvp.core.diagnostics import Row, diagnose
from mvp.core.replay import Batch
from mvp.core.run import Run
from mvp.core.seeding import stream


def measure(state: State) -> None:
    agent, clock, finished = state.agent, state.agent.clock, ~state.has_time_left()
    due = state.cadences["train"].due(clock, finished, priming_too=True)
    for run in np.flatnonzero(due & (agent.replay.size > 0)).tolist():
        row = diagnose(agent, run, partial(values, state), partial(run_loss, state.config))
        row["episode"] = int(clock.episodes[run])
        row["physics_errors"] = state.lifetimes[run].simulator.faults
        state.rows["train"].append(row)
        state.cadences["train"].done(clock, run)
    for run in np.flatnonzero(state.cadences["eval"].due(clock, finished)).tolist():
        state.rows["eval"].append(evaluate(state, run))
        state.cadences["eval"].done(clock, run)


def evaluate(state: State, run: int) -> Row:
    """The mean return of the mean action."""
    clock, config, seed = state.agent.clock, state.config, state.agent.seeds[run]
    actor, step = _on_cpu(state.agent.runs[run].networks["actor"]), int(clock.steps[run])
    episodes = [
        play(state.tester, actor, config, stream(seed, "evaluation", step, number), sample=False)
        for number in range(config.eval_episodes)
    ]
    broken = not all(weights.isfinite().all() for weights in actor.parameters())
    return {
        "seed": seed,
        "env_step": step,
        "updates": int(clock.updates[run]),
        "return": float(np.mean([episode.reward.sum() for episode in episodes])),
        "diverged": int(clock.diverged[run] or broken),
        "physics_errors": sum(episode.faults for episode in episodes),
    }


def values(state: State, run: Run, batch: Batch) -> Row:
    """Q on the buffer's actions and on the policy's, and Q against the return really obtained."""
    critic, actor, config = run.networks["critic"], run.networks["actor"], state.config
    action, log_prob = sac.sample_action(actor, batch.obs, torch.randn_like(batch.action), config)
    alpha = _alpha(run).item()

    episode = play(state.tester, _on_cpu(actor), config, run.rng, sample=True)
    half = slice(max(len(episode.reward) // 2, 1))  # later returns lean on the guess at the end
    obs, taken = (torch.from_numpy(x[half]).to(action.device) for x in episode[:2])
    obtained = soft_returns(episode, alpha, config.discount)[half].mean()
    return {
        "q_mean": sac.q_values(critic, batch.obs, batch.action).mean(),
        "q_policy": sac.q_values(critic, batch.obs, action).mean(),
        "q_true": obtained,
        "q_error": sac.q_values(critic, obs, taken).mean().item() - obtained,
        "return": episode.reward.sum(),
        "temperature": alpha,
        "entropy": -log_prob.mean(),
    }


def run_loss(config: Config, run: Run, batch: Batch) -> Tensor:
    """The critic's loss for one run on its own, which the diagnostics report."""
    critic, target, actor = run.networks["critic"], run.targets["critic"], run.networks["actor"]
    noise = torch.randn_like(batch.action)
    error = sac.td_error(critic, target, actor, _alpha(run), batch, noise, config)
    return sac.critic_loss(error, torch.ones_like(batch.reward))


def _alpha(run: Run) -> Tensor:
    return run.scalars["temperature"].get_parameter("value").detach().exp()


def _on_cpu(actor: nn.Module) -> nn.Module:
    """For one observation at a time, a CPU answers sooner than a GPU."""
    return deepcopy(actor).cpu()
