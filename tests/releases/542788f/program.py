"""A program written against release 542788f. It uses every name of that release's docs/api.md.

Never edit this file or those beside it: they stand for what users hold. `python program.py`, run
in this folder with that release, made numbers.json, stored/control and stored/lake.
"""

import json
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import torch
from torch import nn

import full.stored
import mvp.stored
from full.config import PRESETS
from full.config import Config as Control
from full.control import make_env
from full.diagnosis import earned_bound, findings, q_bound
from full.runner import train
from lessons.lab import Lab
from lessons.runs import Runs
from lessons.setups import POLE, SWITCHING_LAKE, sizes
from mvp.config import Config as Lake
from mvp.core.diagnostics import dormant_units, srank
from mvp.core.interventions import redo, reset, shrink_and_perturb
from mvp.core.nets import OFN
from mvp.core.optim import Rows
from mvp.core.replay import Batch, RunReplay
from mvp.core.run import Run
from mvp.lab.diagnosis import Finding, diagnose
from mvp.lab.grid import grid
from mvp.lab.stats import Estimate, aggregate, improvement, profile
from mvp.lake import SwitchingLake
from mvp.runner import sweep
from mvp.settings import InputError

HERE = Path(__file__).parent
CONTROL = replace(
    PRESETS["quick"],
    hidden=(8, 8),
    batch_size=8,
    steps=48,
    action_repeat=2,
    warmup_steps=24,
    episode_steps=14,
    eval_every=24,
    log_every=24,
    eval_episodes=1,
    initial_temperature=0.5,
)
LAKE = Lake(hidden=(8,), head="linear", episodes=12, learn_after=2, switch_at=6, log_every=6)


class Residual(nn.Module):
    def __init__(self, inputs, hidden):
        super().__init__()
        self.embed, self.block = nn.Linear(inputs, hidden[-1]), nn.Linear(hidden[-1], hidden[-1])
        self.norm = OFN()

    def forward(self, x):
        x = self.embed(x)
        return self.norm(x + self.block(x.tanh()))


def intervention(run: Run):
    reset(run, "last-layers", 1)
    shrink_and_perturb(run, 0.5, "critic", 1)
    redo(run, 0.0, "all", 8)
    fresh = run.fresh("critic")
    for critic, target, new in zip(
        run.networks["critic"], run.targets["critic"], fresh, strict=True
    ):
        critic.head.bias.copy_(new.head.bias + run.rng.normal())
        target.head.bias.copy_(critic.head.bias)
    for scalar in run.scalars.values():
        scalar.value.fill_(-1.0)
    run.optimisers["critic"].reset()


def sampler(replay: RunReplay, count, rng):
    return rng.integers(len(replay) // 2, len(replay), size=count)


def diagnostic(run: Run, batch: Batch):
    obs, action, reward, next_obs, terminal = batch
    critic, optimiser = run.networks["critic"][0], run.optimisers["critic"]
    features = critic.norm(critic.encoder(run.inputs("critic", batch)))
    return {
        "own_rank": srank(features, 0.01),
        "own_dormant": dormant_units(features, 0.1).sum(),
        "own_steps": optimiser.steps,
        "own_moments": len(optimiser.first) + len(optimiser.second),
        "own_reward": reward.sum()
        + run.replay[:].reward.sum()
        + len(run.replay.sample(2, run.rng)),
        "own_data": (obs - next_obs).sum() + action.sum() + terminal.sum(),
    }


def td_target(batch, next_value, discount):
    return 2 * batch.reward + discount * next_value * ~batch.terminal


def state_value(q, log_prob=None, alpha=None):
    if log_prob is None:
        return q.mean(-3).amax(-1)
    return q.mean(-2) - alpha.unsqueeze(-1) * log_prob


def cloning_loss(action, stored):
    return (action - stored).abs().sum(-1).mean(-1)


def adam(rows: Rows, lr, decay):
    for weights, grads, first, second, steps in zip(*rows, strict=True):
        first.lerp_(grads, 0.5)
        second.lerp_(grads.square(), 0.5)
        weights.sub_(lr * first / (1 + second) / steps + decay * weights)


OWN = {
    "encoder": Residual,
    "intervention": intervention,
    "reset_every_updates": 5,
    "sampler": sampler,
    "diagnostics": (diagnostic,),
}
CONTROLS = {
    "ofn": CONTROL,
    "plain": replace(CONTROL, ofn=False, layernorm=True, dropout=0.1, sampler="prioritised"),
    "primed": replace(CONTROL, prime_updates=2, cloning=1, prime_optimiser="sgd", critics=1),
    "own": replace(CONTROL, **OWN),
    "equations": replace(
        CONTROL, prime_updates=2, cloning=1, equations=(td_target, state_value, cloning_loss, adam)
    ),
}


def columns(rows):
    return {name: rows[name].tolist() for name in rows.select_dtypes("number")}


def control(out):
    found = {}
    for name, config in CONTROLS.items():
        job = train(config, out / name, [0, 1], name, "cpu", 30, True, 0, False)
        assert job.folder == out / name
        found[name] = {table: columns(job.table(table)) for table in ("eval", "train")}
    results = full.stored.load(out / "ofn")
    rows, settings = results.train.query("seed == 0"), results.runs["settings"][0]
    assert len(results.eval) and not len(results.scores) and not results.notes
    return found | {
        "bounds": [q_bound(rows, settings).tolist(), earned_bound(rows, settings).tolist()],
        "kinds": [finding.kind for finding in findings(rows, settings)],
    }


def lake(out):
    configs = [
        *grid(LAKE, replay_ratio=[1, 2], reset_every=[0, 4]),
        replace(LAKE, **OWN),
        replace(LAKE, critics=2, equations=(td_target, state_value, adam)),
        replace(LAKE, tabular=True, lr=0.5),
    ]
    results = sweep(configs, out, range(2), 1)
    (finding, *_) = diagnose(results.tables["train"].query("arm == 0 and seed == 0"), 1.0, None)
    assert isinstance(finding, Finding) and finding.verdict and finding.evidence and finding.advice
    return {
        "labels": [arm.label for arm in results.arms],
        "ratios": [arm.config.replay_ratio for arm in results.arms],
        "kind": finding.kind,
        **{name: columns(rows) for name, rows in results.tables.items()},
    }


def environments():
    env = gymnasium.make("mvp:SwitchingLake-v0", maps=("SH/FG", "SF/HG"), switch_at=1)
    assert isinstance(env.unwrapped, SwitchingLake)
    env.reset(seed=0)
    pole = make_env("cartpole-swingup")
    try:
        Control(temperature_lr=-1)
    except InputError as error:
        refusal = str(error)
    return {
        "lake": [float(env.step(action)[1]) for action in (1, 2)],
        "pole": [*pole.reset(seed=0)[0].tolist(), pole.step(np.ones(1))[1]],
        "refusal": refusal,
        "presets": {name: {**vars(config)} for name, config in PRESETS.items()},
        "lake defaults": {**vars(Lake())},
    }


def statistics():
    scores, others = [[510, 480, 300], [90, 130, 20]], [[500, 100, 310], [95, 10, 15]]
    estimates = [aggregate(scores, metric, 0.9) for metric in ("mean", "iqm", "median")]
    estimates.append(improvement(scores, others, 0.95))
    assert all(isinstance(estimate, Estimate) for estimate in estimates)
    return {
        "estimates": [[float(e.value), float(e.low), float(e.high)] for e in estimates],
        "profile": np.array(profile(scores, [100, 400], 0.95), float).tolist(),
        "recorded": mvp.stored.load("recorded:lake-experience").scores["score"].mean(),
    }


def course(out):
    found = {}
    for tier, setup in [("lake", SWITCHING_LAKE), ("control", POLE)]:
        lab = Lab(2, tier, size="tiny", workers=1, out=out, exercises=HERE / "stored/submission")
        config = lab.pick(sizes(setup["laptop"], setup["colab"], setup["paper"]))
        own = replace(config, equations=(lab.yours("td_target"),))
        runs = lab.compare({"yours": own}, lab.seed_range(1))
        assert isinstance(runs, Runs) and len(runs.curve) and len(runs.train) > len(runs.primed)
        lab.table(runs.final, "score")
        found[tier] = runs.final[["score", "q_mean"]].to_numpy().tolist()
    lab.plot("experiment", runs, "q_mean")
    lab.plot_recorded("dog-stand", "return")
    lab.show("own", lab.panels(1, "own")[0])
    return found


def numbers(out):
    torch.set_num_threads(1)
    found = {
        "control": control(out / "control"),
        "lake": lake(out / "lake"),
        "environments": environments(),
        "statistics": statistics(),
        "course": course(out / "lessons"),
    }
    return json.loads(json.dumps(found))


if __name__ == "__main__":
    (HERE / "numbers.json").write_text(json.dumps(numbers(HERE / "stored")) + "\n")
