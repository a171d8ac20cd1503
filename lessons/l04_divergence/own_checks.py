"""The visible checks of the priming that you add to your own DQN."""

from lessons.checking import File, Rng, check
from lessons.checking.standins import require_setting
from lessons.dqn.checks import loop


@check("dqn_priming")
def once_after_the_warm_up(file: File, rng: Rng) -> None:
    require_setting(file, "prime_updates", 0)
    loop(file, prime_updates=7, replay_ratio=2).require_updates(priming=7)
    loop(file, replay_ratio=2).require_updates()


@check("dqn_priming")
def a_run_that_ends_with_priming(file: File, rng: Rng) -> None:
    require_setting(file, "prime_updates", 0)
    loop(file, steps=4, prime_updates=7).require_updates(priming=7)
