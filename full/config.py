"""The settings that every algorithm has on a control task, and the presets."""

from dataclasses import dataclass, fields
from functools import partial
from typing import Any, ClassVar

from full import loading
from full.envs.tasks import MOTORS, TASKS, Frames, canonical
from mvp.core.options import Options
from mvp.lab.commands.naming import describe, labels, text
from mvp.settings import InputError, Needs, flag, require, setting

UPDATE_COST = 10  # an update takes about as long as this many simulator steps


@dataclass(frozen=True, kw_only=True)
class Config(Options):
    """`Config(algorithm="td3", ...)` gives the subclass `Settings` of that algorithm's file."""

    DISCRETE: ClassVar[bool] = False  # whether it chooses among actions, as one-hot vectors
    NOISY_EVALUATION: ClassVar[bool] = False  # whether `act` is given noise in evaluations too
    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {}  # its own, in place of those of these names
    UNSUITABLE: ClassVar[tuple[str, ...]] = ()  # entries of presets that it skips

    algorithm: Any = setting(
        "sac",
        "One of ours, or a file of your own.",
        metavar="{" + ",".join([*loading.NAMES, "FILE.py"]) + "}",
    )
    task: str = setting("dog-stand", "A DeepMind Control task, an Atari game or a Gymnasium id.")
    steps: int = setting(1_000_000, "Simulator steps, with warm-up, without evaluation.", least=1)
    action_repeat: int = setting(2, "Simulator steps per agent decision.", least=1, most=1000)
    episode_steps: int = setting(
        0, "Simulator steps per episode; 0 is the task's limit.", least=0, most=1_000_000
    )
    idle_motors: int = setting(
        0, "More dimensions of a continuous action, which the body ignores.", least=0, most=1000
    )
    switch_at: int = setting(
        0, "The simulator step at which the task changes; 0 is never.", least=0
    )
    switch_to: str = setting(
        "reversed-motors",
        f"A task with the same spaces, or {' or '.join(MOTORS)}.",
        needs="switch_at",
    )
    normalise_observations: bool = setting(
        False, "Standardise observations by the mean and variance of all that the run has seen."
    )
    clip_rewards: bool = setting(
        False, "Learn from rewards cut to ±1. Returns are of the real ones."
    )
    reward_scale: float = setting(
        1.0, "Learn from rewards times this. Returns and Q are still in the task's units.", above=0
    )
    tau: float = setting(0.005, "How far the target moves at each update.", above=0, most=1)

    precision: str = setting(
        "auto",
        "Of matrix products; bf16 leaves out the heads. auto is tf32 on CUDA, else float32.",
        choices=("auto", "float32", "tf32", "bf16"),
        last=True,
    )
    eval_every: int = setting(10_000, "Simulator steps between evaluations.", least=1, last=True)
    eval_episodes: int = setting(10, "Episodes per evaluation.", least=1, most=10_000, last=True)
    log_every: int = setting(
        5_000, "Simulator steps between rows of train.csv.", least=1, last=True
    )

    def __new__(cls, **settings: Any) -> "Config":
        named = settings.get("algorithm")
        if named is None:
            named = Config.algorithm if cls is Config else loading.defining(cls)
        algorithm = loading.find(named)
        kind = _class_of(algorithm)
        if not issubclass(kind, cls):
            # `replace` has changed the algorithm, so the old algorithm's own settings go.
            gone = names_in(cls) - names_in(kind)
            kept = {name: value for name, value in settings.items() if name not in gone}
            return kind(**kept | {"algorithm": algorithm})
        refuse_foreign(set(settings) - names_in(kind), algorithm)
        config = object.__new__(kind)
        vars(config)["_algorithm"] = algorithm  # __init__ knows only what was given
        return config

    def __post_init__(self) -> None:
        object.__setattr__(self, "algorithm", vars(self).pop("_algorithm"))
        super().__post_init__()
        object.__setattr__(self, "task", canonical(self.task))
        object.__setattr__(self, "switch_to", canonical(self.switch_to, "--switch-to", MOTORS))
        require(
            not (self.DISCRETE and self.switch_at and self.switch_to in MOTORS),
            f"--switch-to {self.switch_to} needs continuous actions; name a task instead",
        )
        require(
            not (self.DISCRETE and self.idle_motors),
            f"--idle-motors needs continuous actions, and {self.algorithm} takes discrete ones",
        )
        require(
            self.warmup_steps or not self.prime_updates,
            "--prime-updates needs data to prime on: --warmup-steps must be at least 1",
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process cannot import a user's subclass, so it reads the file itself."""
        return partial(Config, **{name: getattr(self, name) for name in names_in(self)}), ()

    @property
    def frames(self) -> Frames | None:
        """How the agent sees the task as images, if it does."""
        return None

    def world(self, switched: bool) -> tuple[str, float]:
        """The task, and the factor on its actions, before the switch or after it."""
        if not switched:
            return self.task, 1.0
        named = self.switch_to in MOTORS
        return (self.task, MOTORS[self.switch_to]) if named else (self.switch_to, 1.0)

    @property
    def later_updates(self) -> int:
        """Updates after priming, if no episode ends within a decision."""
        decisions = -(-self.steps // self.action_repeat) + self.warmup_steps // -self.action_repeat
        return int(max(decisions, 0) * self.replay_ratio + 1e-6)

    @property
    def work(self) -> int:
        """The run's rough size, in simulator steps, for progress bars."""
        return self.steps + UPDATE_COST * (self.prime_updates + self.later_updates)


@dataclass(frozen=True, kw_only=True)
class PixelConfig(Config):
    """The base of the `Settings` of an algorithm that sees images."""

    UNSUITABLE = ("normalise_observations",)

    frame_size: int = setting(84, "Width and height of a frame, in pixels.", least=8, most=256)
    frame_stack: int = setting(4, "Frames in an observation.", least=1, most=16)
    random_shift: int = setting(4, "The most pixels by which training moves an image.", least=0)
    shadows: bool = setting(
        True,
        "Draw shadows, reflections and smooth edges, which is slow.",
        needs=Needs("a DeepMind Control task", lambda config: config.task in TASKS),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not self.normalise_observations, "--normalise-observations is not for images")
        require(
            self.reset_scope != "last-layers",
            "--reset-scope last-layers needs networks that are one chain of layers; try critic",
        )
        require(self.random_shift < self.frame_size, "--random-shift must be below --frame-size")

    @property
    def frames(self) -> Frames:
        return Frames(self.frame_size, self.frame_stack, self.shadows)


def names_in(settings: Any) -> set[str]:
    return {spec.name for spec in fields(settings)}


def refuse_foreign(names: set[str], algorithm: object) -> None:
    """`names` are not settings of `algorithm`. Say so, if one belongs to another of ours."""
    for name in sorted(names):
        if owners := [other for other in loading.NAMES if name in names_in(_class_of(other))]:
            raise InputError(
                f"{flag(name)} is a setting of {' and '.join(owners)}, and not of {algorithm}"
            )


def _class_of(algorithm: loading.Algorithm) -> Any:
    kind = loading.settings_class(algorithm)
    require(issubclass(kind, Config), f"{algorithm}: its Settings must be a subclass of Config")
    require(
        "__dataclass_fields__" in vars(kind),
        f"{algorithm}: put @dataclass(frozen=True, kw_only=True) above its class Settings",
    )
    for spec in fields(kind):
        require("help" in spec.metadata, f"{algorithm}: give {spec.name} as setting(default, help)")
    return kind


# SAC with OFN for a large body on one CPU core: few updates, each of which moves the agent far.
_LAPTOP_SAC = {
    "hidden": (256, 256, 256),
    "combine_critics": "mean",
    "replay_ratio": 0.5,
    "batch_size": 128,
    "n_step": 3,
    "normalise_observations": True,
    "lr": 6e-4,
    "tau": 0.02,
    "temperature_lr": 1e-3,
    "initial_temperature": 0.003,
    "warmup_steps": 5000,
    "eval_every": 50_000,
    "eval_episodes": 5,
    "log_every": 25_000,
}
# What each preset changes. An algorithm takes those of the changes that it has a setting for.
CHANGES: dict[str, dict[str, Any]] = {
    # D'Oro et al.'s SAC at ratio 1, with the action repeat of the published dog baselines.
    "default": {},
    # D'Oro et al. (2023), on which Hussing et al. (2024) run their benchmark.
    "high-utd": {"task": "humanoid-run", "steps": 500_000, "replay_ratio": 32, "action_repeat": 1},
    # Yarats and Kostrikov's pytorch_sac, on which they run their priming experiments.
    "priming": {
        "task": "finger-spin",
        "steps": 100_000,
        "action_repeat": 1,
        "warmup_steps": 1000,
        "prime_updates": 50_000,
        "initial_temperature": 0.1,
        "target_entropy": -1.0,
        "log_std_min": -5.0,
        "init_gain": 1.0,
    },
    # Small enough to watch it learn on a laptop.
    "quick": {
        "task": "cartpole-swingup",
        "steps": 100_000,
        "action_repeat": 8,
        "warmup_steps": 4000,
        "hidden": (128, 128),
        "batch_size": 128,
        "lr": 1e-3,
        "temperature_lr": 1e-3,
        "tau": 0.01,
        "discount": 0.97,
        "eval_episodes": 5,
    },
    # A high replay ratio does its harm here within seconds. The harm grows with the number of
    # action dimensions and with how fast the target moves, so both are far above the usual.
    "small": {
        "task": "cartpole-balance",
        "idle_motors": 10,
        "steps": 16_000,
        "action_repeat": 4,
        "episode_steps": 500,
        "warmup_steps": 500,
        "hidden": (64, 64),
        "batch_size": 32,
        "lr": 6e-3,
        "temperature_lr": 6e-3,
        "tau": 0.2,
        "discount": 0.98,
        "initial_temperature": 0.1,
        "eval_every": 2000,
        "eval_episodes": 2,
        "log_every": 1000,
    },
    # XQC with a sixth of the arithmetic in each update, and a quarter of the updates.
    "dog": {
        "algorithm": "xqc",
        "steps": 400_000,
        "hidden": (256, 256, 256, 256),
        "critics": 1,
        "replay_ratio": 0.5,
        "n_step": 3,
        "lr": 6e-4,
        "lr_decay_updates": 250_000,
        "tau": 0.02,
        "policy_delay": 2,
        "temperature_lr": 1e-3,
        "initial_temperature": 0.003,
        "eval_every": 50_000,
        "log_every": 10_000,
    },
    # OFN's head can raise Q only slowly, so the rewards are made smaller.
    "dog-ofn": {**_LAPTOP_SAC, "steps": 500_000, "reward_scale": 0.1},
    # Without action repeat it can correct its balance twice as often.
    "humanoid": {
        **_LAPTOP_SAC,
        "task": "humanoid-stand",
        "steps": 600_000,
        "action_repeat": 1,
        "layernorm": True,
    },
}


def preset(name: str, algorithm: Any = None) -> Config:
    """With its own algorithm, unless another is given."""
    usual = Config(algorithm=algorithm or CHANGES[name].get("algorithm", Config.algorithm))
    changes = usual.PRESETS.get(name, CHANGES[name]) | {"algorithm": usual.algorithm}
    suitable = {*names_in(usual)} - {*usual.UNSUITABLE}
    try:
        return Config(**{key: value for key, value in changes.items() if key in suitable})
    except InputError as error:
        raise InputError(f"--preset {name} does not suit {usual.algorithm}: {error}") from error


def __getattr__(name: str) -> Any:
    """Makes `PRESETS` when it is first imported. That loads PyTorch, which --help does not need."""
    if name != "PRESETS":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, {one: preset(one) for one in CHANGES})


NOT_THE_METHOD = ("task", "steps", "eval_every", "eval_episodes", "log_every", "diagnostics")


def method_label(config: Config, base: Config | None = None) -> str:
    """The algorithm, the ratio, and whatever else departs from `base`, such as a preset."""
    name = f"{config.algorithm}+ofn" if config.ofn else str(config.algorithm)
    name = "ofn" if name == "sac+ofn" else name  # as the paper calls it
    usual = describe(Config(algorithm=config.algorithm)) | (describe(base) if base else {})
    ignore = ("algorithm", "ofn", "replay_ratio", *NOT_THE_METHOD)
    name += f" ratio={text(config.replay_ratio)}"
    return labels([describe(config)], [name], usual, ignore)[0]
