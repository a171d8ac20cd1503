"""The settings of a SAC run, and the presets."""

from dataclasses import dataclass

from full.tasks import canonical
from mvp.core.options import Options
from mvp.lab.identity import departures, text
from mvp.settings import require, setting

UPDATE_COST = 10  # an update takes about as long as this many simulator steps


@dataclass(frozen=True, kw_only=True)
class Config(Options):
    task: str = setting("dog-stand", "A DeepMind Control task, or a Gymnasium id with Box spaces.")
    steps: int = setting(1_000_000, "Simulator steps, with warm-up, without evaluation.", least=1)
    action_repeat: int = setting(2, "Simulator steps per agent decision.", least=1, most=1000)
    episode_steps: int = setting(
        0, "Simulator steps per episode; 0 is the task's limit.", least=0, most=1_000_000
    )

    tau: float = setting(0.005, "How far the target moves at each update.", above=0, most=1)
    temperature_lr: float = setting(3e-4, "Learning rate of log alpha.", above=0)
    initial_temperature: float = setting(1.0, "Alpha at the start and after a reset.", above=0)
    target_entropy: float = setting(-0.5, "Target entropy per action dimension.")
    log_std_min: float = setting(-10.0, "The policy's log std lies between this and 2.", below=2)
    init_gain: float = setting(2**0.5, "Gain of the orthogonal initialisation.", above=0)
    cloning: float = setting(0.0, "Weight of behaviour cloning, during priming only.", least=0)
    precision: str = setting(
        "auto",
        "Of the hidden layers' products; auto is tf32 on CUDA, and otherwise float32.",
        choices=("auto", "float32", "tf32", "bf16"),
    )

    eval_every: int = setting(10_000, "Simulator steps between evaluations.", least=1)
    eval_episodes: int = setting(10, "Episodes per evaluation.", least=1, most=10_000)
    log_every: int = setting(5_000, "Simulator steps between rows of train.csv.", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "task", canonical(self.task))
        require(
            self.warmup_steps or not self.prime_updates,
            "--prime-updates needs data to prime on: --warmup-steps must be at least 1",
        )

    @property
    def later_updates(self) -> int:
        """Updates after priming, if no episode ends within a decision."""
        decisions = -(-self.steps // self.action_repeat) + self.warmup_steps // -self.action_repeat
        return int(max(decisions, 0) * self.replay_ratio + 1e-6)

    @property
    def work(self) -> int:
        """The run's rough size, in simulator steps, for progress bars."""
        return self.steps + UPDATE_COST * (self.prime_updates + self.later_updates)


PRESETS = {
    # D'Oro et al.'s SAC at ratio 1, with the action repeat of the published dog baselines.
    "default": Config(),
    # D'Oro et al. (2023), on which Hussing et al. (2024) run their benchmark.
    "high-utd": Config(task="humanoid-run", steps=500_000, replay_ratio=32, action_repeat=1),
    # Yarats and Kostrikov's pytorch_sac, on which they run their priming experiments.
    "priming": Config(
        task="finger-spin",
        steps=100_000,
        action_repeat=1,
        warmup_steps=1000,
        prime_updates=50_000,
        initial_temperature=0.1,
        target_entropy=-1.0,
        log_std_min=-5.0,
        init_gain=1.0,
    ),
    # Small enough to watch it learn on a laptop.
    "quick": Config(
        task="cartpole-swingup",
        steps=100_000,
        action_repeat=8,
        warmup_steps=4000,
        hidden=(128, 128),
        batch_size=128,
        lr=1e-3,
        temperature_lr=1e-3,
        tau=0.01,
        discount=0.97,
        eval_episodes=5,
    ),
}
NOT_THE_METHOD = ("task", "steps", "eval_every", "eval_episodes", "log_every", "diagnostics")


def method_label(config: Config, base: Config = PRESETS["default"]) -> str:
    """sac or ofn, the ratio, and whatever else departs from `base`, such as a preset."""
    rest = departures(config, base, ("ofn", "replay_ratio", *NOT_THE_METHOD))
    return " ".join(["ofn" if config.ofn else "sac", f"ratio={text(config.replay_ratio)}", *rest])
