"""The settings that the lessons start from, at each size.

A laptop size has small networks, a high learning rate and a fast target. Those bring forward, to
a few hundred updates, the divergence for which the paper waits tens of thousands.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from full.config import PRESETS
from mvp.config import Config as Lake
from mvp.experiments.named import PRIMING

T = TypeVar("T")
Setup = Mapping[str, T]
SEEDS = {
    "lake": {"laptop": 25, "colab": 50, "paper": 100, "tiny": 2},
    "control": {"laptop": 5, "colab": 3, "paper": 5, "tiny": 2},
}


def sizes(laptop: T, colab: T, paper: T) -> Setup[T]:
    return {"laptop": laptop, "colab": colab, "paper": paper}


# The post's lake at ratio 16. Its two-layer network is many times cheaper than its three-layer one.
_TWO_LAYERS = Lake(hidden=(64,), replay_ratio=16, log_every=1000)
SWITCHING_LAKE = sizes(_TWO_LAYERS, _TWO_LAYERS, replace(_TWO_LAYERS, hidden=(256, 64)))

# A quarter as long, at ratio 2, so that a thousand seeds cost under a minute.
_SHORT = replace(_TWO_LAYERS, replay_ratio=2, episodes=250, switch_at=51)
SHORT_LAKE = sizes(_SHORT, _SHORT, _SHORT)

# 3,000 updates on a random walk of 64 steps over the 4×4 lake, as in `python -m mvp.prime`.
_WALK = replace(PRIMING, log_every=10_000)
PRIMED_LAKE = sizes(_WALK, _WALK, _WALK)

# The paper's section 3. Laptop runs end with priming, since finger-spin is slow to learn.
_FINGER = replace(PRESETS["priming"], ofn=False, prime_updates=100_000, log_every=2500)
PRIMED_FINGER = sizes(
    replace(
        _FINGER,
        hidden=(128, 128),
        batch_size=64,
        lr=1e-3,
        tau=0.2,
        warmup_steps=256,
        prime_updates=2000,
        steps=256,
        episode_steps=128,
        eval_episodes=1,
    ),
    replace(_FINGER, tau=0.05, prime_updates=8000, steps=13_000, eval_every=2000, eval_episodes=3),
    _FINGER,
)

# Keep a pole upright, which SAC learns in seconds. Larger sizes swing it up, or spin the finger.
_POLE = replace(
    PRESETS["default"],
    task="cartpole-balance",
    ofn=False,
    hidden=(64, 64),
    batch_size=64,
    lr=3e-3,
    temperature_lr=3e-3,
    initial_temperature=0.1,
    tau=0.2,
    action_repeat=4,
    episode_steps=500,
    warmup_steps=500,
    steps=8000,
    eval_every=1000,
    eval_episodes=1,
    log_every=2000,
)
_SWING = replace(PRESETS["quick"], ofn=False, tau=0.05, steps=160_000)
POLE = sizes(_POLE, _SWING, replace(_FINGER, prime_updates=0))
PRIMED_POLE = sizes(
    replace(_POLE, prime_updates=1000),
    replace(_SWING, prime_updates=8000, discount=0.99, warmup_steps=1000, steps=100_000),
    _FINGER,
)

# The lake's question on a body: after a third of the run, every action has the opposite effect.
SWITCHING_POLE = sizes(
    replace(_POLE, switch_at=4000, steps=12_000, log_every=500),
    replace(_SWING, switch_at=50_000, steps=150_000),
    replace(PRESETS["high-utd"], task="walker-walk", ofn=False, replay_ratio=1, switch_at=100_000),
)

# The small task: cartpole with ten idle motors, where a high ratio does its harm within seconds.
# A GPU is of no use to it, so the colab size has only more seeds.
_SMALL = replace(PRESETS["small"], ofn=False)
SMALL = sizes(_SMALL, _SMALL, replace(PRESETS["high-utd"], ofn=False, replay_ratio=1))
SMALL_SEEDS = sizes(10, 20, 10)
# In simulator steps. No reset may come directly before an evaluation.
RESET_INTERVAL = sizes(3250, 3250, 82_500)

# At laptop size this only shows that an idea runs on the dog, which needs far longer to stand.
_DOG = PRESETS["default"]
DOG = sizes(
    replace(
        _DOG,
        warmup_steps=200,
        steps=1000,
        episode_steps=100,
        eval_every=250,
        eval_episodes=1,
        log_every=250,
        batch_size=64,
    ),
    PRESETS["dog-ofn"],
    _DOG,
)

# The most that each setting can be at the tiny size, which only shows that a script runs.
_TINY = {
    **dict.fromkeys(("episodes", "steps"), 16),
    **dict.fromkeys(("warmup_steps", "episode_steps", "eval_every", "log_every"), 8),
    **dict.fromkeys(("batch_size", "switch_at", "reset_every", "reset_every_steps"), 8),
    **dict.fromkeys(("replay_ratio", "prime_updates", "learn_after", "reset_offset"), 2),
    "eval_episodes": 1,
}


def shrunk(config: Any) -> Any:
    own = {name: most for name, most in _TINY.items() if hasattr(config, name)}
    capped = {name: min(getattr(config, name), most) for name, most in own.items()}
    moments = [min(step, _TINY["switch_at"]) for step in config.reset_at]
    return replace(config, hidden=(8,) * len(config.hidden), reset_at=moments, **capped)
