"""The settings that experiments start from, at each size.

A reduced size keeps the networks, since a narrower one does not diverge. It has less data, and a
faster target, which brings divergence forward. A tiny size only shows that everything runs.
"""

from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from full.config import PRESETS, Config, preset
from full.envs.tasks import DMC15, DOG, GAMES

T = TypeVar("T")


def by_size(source: T, reduced: T, tiny: T) -> dict[str, T]:
    return {"source": source, "reduced": reduced, "tiny": tiny}


class Protocol(NamedTuple):
    config: Config  # plain SAC
    tasks: tuple[str, ...]
    resets: dict[str, Any]  # the schedule of the arms that have one


def _reduced(config: Config, steps: int, **changes: Any) -> Config:
    cadence: dict[str, Any] = {"eval_every": steps // 20, "log_every": steps // 40}
    return replace(config, steps=steps, tau=0.05, eval_episodes=3, **cadence, **changes)


def _tiny(config: Config, hidden: tuple[int, ...] = (16, 16)) -> Config:
    return replace(
        config,
        steps=32,
        warmup_steps=8,
        episode_steps=8,
        hidden=hidden,
        batch_size=16,
        eval_every=8,
        eval_episodes=1,
        log_every=8,
    )


# The smallest task that we know on which a high ratio hurts. Its source size is a laptop's.
_SMALL = replace(PRESETS["small"], ofn=False)
_ON_SMALL = Protocol(_SMALL, (_SMALL.task,), {"reset_every_steps": 3250})
SMALL = by_size(
    _ON_SMALL,
    _ON_SMALL,
    Protocol(replace(_tiny(_SMALL), action_repeat=1), (_SMALL.task,), {"reset_every_steps": 16}),
)

# Hussing et al. (2024), section 3.
_PRIMING = replace(PRESETS["priming"], ofn=False, prime_updates=0, log_every=1000)
PRIMING = by_size(
    Protocol(_PRIMING, ("finger-spin",), {}),
    Protocol(_reduced(_PRIMING, 20_000), ("finger-spin",), {}),
    Protocol(_tiny(_PRIMING), ("finger-spin",), {}),
)

# D'Oro et al. (2023), which Hussing et al. follow in section 5.
_SAC = replace(PRESETS["high-utd"], ofn=False, replay_ratio=1)
_SHORT = _reduced(_SAC, 20_000, action_repeat=4, warmup_steps=2000)
_FEW = ("cheetah-run", "walker-run")  # cheap to simulate, and with a dense reward
BENCHMARK = by_size(
    Protocol(_SAC, DMC15, {"reset_every_updates": 2_560_000}),
    Protocol(_SHORT, _FEW, {"reset_every_updates": 6400}),
    Protocol(_tiny(_SAC), _FEW, {"reset_every_updates": 18}),
)

# Nikishin et al. (2022), on ten tasks for which they released curves.
_TEN = (
    *("acrobot-swingup", "cheetah-run", "finger-turn_hard", "fish-swim", "hopper-hop"),
    *("humanoid-run", "humanoid-stand", "quadruped-run", "swimmer-swimmer15", "walker-run"),
)
_LONG = _reduced(_SAC, 60_000, action_repeat=4, warmup_steps=2000)
PRIMACY = by_size(
    Protocol(replace(_SAC, steps=1_000_000), _TEN, {"reset_every_steps": 200_000}),
    Protocol(_LONG, _FEW, {"reset_every_steps": 20_000}),
    Protocol(_tiny(_SAC), _FEW[:1], {"reset_every_steps": 16}),
)

# Hussing et al., section 5.3, with the action repeat of the published baselines.
_DOG = replace(PRESETS["default"], ofn=False)
DOGS = by_size(
    Protocol(_DOG, DOG, {"reset_every_updates": 2_560_000}),
    Protocol(_reduced(_DOG, 30_000, warmup_steps=2000), DOG[:1], {"reset_every_updates": 32_000}),
    Protocol(_tiny(_DOG), DOG[:1], {"reset_every_updates": 18}),
)

# XQC has been published to reach 940 on dog-stand at 200,000 steps, and 611 at 100,000.
LADDER = by_size(
    Protocol(replace(_DOG, steps=200_000), DOG[:1], {}),
    Protocol(replace(_DOG, steps=100_000, eval_every=20_000, eval_episodes=3), DOG[:1], {}),
    Protocol(_tiny(_DOG), ("cartpole-balance",), {}),
)

# The lake's question on a body: its motors reverse, so that all that it has learned is wrong.
_POLE = replace(PRESETS["quick"], ofn=False, switch_at=32_000, steps=84_000, eval_every=4000)
_SMALL_POLE = replace(_POLE, hidden=(64, 64), batch_size=64, eval_episodes=1, log_every=8000)
SWITCH = by_size(
    Protocol(replace(_SAC, steps=500_000, switch_at=100_000), ("walker-walk",), {}),
    Protocol(_SMALL_POLE, ("cartpole-swingup",), {}),
    Protocol(replace(_tiny(_SAC), switch_at=16), ("cartpole-swingup",), {}),
)

# Nikishin et al.'s DrQ. Each task has a length, and some repeat an action more than twice.
_LONG_PIXELS = (
    *("acrobot-swingup", "cartpole-swingup_sparse", "cheetah-run", "finger-turn_easy"),
    *("finger-turn_hard", "hopper-hop", "quadruped-run", "quadruped-walk", "reacher-easy"),
    *("reacher-hard", "walker-run"),
)
DRQ_STEPS = {
    **dict.fromkeys(("cartpole-balance", "cartpole-balance_sparse", "cartpole-swingup"), 500_000),
    **dict.fromkeys(("finger-spin", "walker-stand", "walker-walk"), 500_000),
    **dict.fromkeys(("hopper-stand", "pendulum-swingup"), 1_000_000),
    **dict.fromkeys(_LONG_PIXELS, 2_000_000),
}
DRQ_REPEATS = {"cartpole-swingup": 8, "reacher-easy": 4, "cheetah-run": 4}
_SMALL_FRAMES: dict[str, Any] = {"frame_size": 16, "frame_stack": 2, "channels": (4, 4, 4)}
_QUICK_DRQ, _QUICK_SPR = preset("quick", "drq"), preset("quick", "spr")
DRQ = by_size(
    Protocol(Config(algorithm="drq"), tuple(DRQ_STEPS), {}),  # see `drq_resets`
    Protocol(_QUICK_DRQ, ("walker-stand",), {"reset_every_steps": 16_000}),
    Protocol(
        replace(_tiny(_QUICK_DRQ), action_repeat=1, **_SMALL_FRAMES),
        ("cartpole-swingup",),
        {"reset_every_steps": 16},
    ),
)
SPR = by_size(
    Protocol(Config(algorithm="spr"), tuple(GAMES), {"reset_every_steps": 20_000}),
    Protocol(_QUICK_SPR, ("assault",), {"reset_every_steps": 8000}),
    Protocol(
        replace(_tiny(_QUICK_SPR, hidden=(16,)), **_SMALL_FRAMES),
        ("assault",),
        {"reset_every_steps": 16},
    ),
)
