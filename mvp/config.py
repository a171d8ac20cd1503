"""The settings of a run on the lake. The defaults are the protocol of Kielo & Lukin (2024)."""

from dataclasses import dataclass, replace

from mvp.core.options import Options
from mvp.lake import MAPS, Lake, make_lake
from mvp.settings import Needs, redefault, require, setting

SWITCH = Needs(
    "a second map that comes before the end of the run",
    lambda config: config.switches and config.switch_at < config.episodes,
)


@dataclass(frozen=True, kw_only=True)
class Config(Options):
    EQUATIONS = ("state_value", "td_target")

    discount: float = redefault(Options, "discount", 1.0)
    hidden: tuple[int, ...] = redefault(Options, "hidden", (256, 64))
    ofn: bool = redefault(Options, "ofn", False)
    critics: int = redefault(Options, "critics", 1)
    lr: float = redefault(Options, "lr", 0.01)
    batch_size: int = redefault(Options, "batch_size", 16)
    capacity: int = redefault(Options, "capacity", 2000)
    warmup_steps: int = redefault(Options, "warmup_steps", 0)

    head: str = setting(
        "softmax", "The post puts a softmax inside the Q-network.", choices=("softmax", "linear")
    )
    reset_every: int = setting(0, "Intervene every N crossings; 0 is never.", least=0)
    reset_offset: int = setting(
        -1, "Interventions follow k × reset-every + this many crossings.", needs="reset_every"
    )
    episodes: int = setting(1000, "Crossings in a run.", least=0, most=1_000_000)
    learn_after: int = setting(17, "The first update follows this many crossings.", least=0)
    epsilon: float = setting(0.0, "Chance of a random action.", least=0, most=1)
    tabular: bool = setting(False, "Q-learning on a table of ones, with --lr as its step.")

    maps: tuple[str, ...] = setting(MAPS, "One or two maps, with rows joined by /; or 4x4, 8x8.")
    switch: bool = setting(True, "Change to the second map.")
    switch_at: int = setting(201, "Crossings of the first map.", least=1, needs=SWITCH)
    clear_at_switch: bool = setting(
        False, "Empty the replay buffer when the map changes.", needs=SWITCH
    )
    crossing_steps: int = setting(
        0, "Steps allowed in a crossing; 0 is just enough to reach the goal.", least=0, most=10_000
    )
    features: str = setting("one-hot", "How a state is shown.", choices=("one-hot", "xy"))
    # With a round number, every row would fall just after a reset, and show a nearly new network.
    log_every: int = setting(247, "Crossings between rows of train.csv.", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        make_lake(self.maps, self.crossing_steps)  # refuses a bad map
        require(self.reset_scope != "actor", "--reset-scope actor: DQN has no actor")
        require(self.reset_scope != "keep-encoder", "--reset-scope keep-encoder is for images")
        require(
            self.episodes or (self.prime_updates and self.warmup_steps and not self.learn_after),
            "--episodes must be at least 1",
        )
        if self.tabular:
            # A table ignores what describes a network, so all such settings name the same run.
            for name in NETWORK_ONLY:
                object.__setattr__(self, name, getattr(Config, name))
            require(self.lr <= 1, "--tabular takes an --lr of at most 1")

    @property
    def lake(self) -> Lake:
        return make_lake(self.maps, self.crossing_steps)

    @property
    def switches(self) -> bool:
        return self.switch and len(self.maps) == 2

    @property
    def intervenes(self) -> bool:
        return bool(self.reset_every) or super().intervenes

    def optimiser_for(self, priming: bool) -> str:
        return "tabular" if self.tabular else super().optimiser_for(priming)

    def shape(self) -> "Config":
        """What runs must have in common to share a stack: all but the timing of their resets."""
        return replace(self, reset_every=0, reset_offset=-1)


NETWORK_ONLY = (
    *("hidden", "head", "activation", "ofn", "layernorm", "dropout", "encoder", "features"),
    "optimiser",
)
