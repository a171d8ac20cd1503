from lessons.checking import File, Rng, check
from lessons.checking.standins import require_setting
from lessons.dqn.checks import loop


@check("dqn_priming")
def any_length(file: File, rng: Rng) -> None:
    require_setting(file, "prime_updates", 0)
    count = int(rng.integers(10, 40))
    for warmup in (3, int(rng.integers(4, 12))):  # an episode ends at step 3
        run = loop(file, steps=3 * warmup, warmup_steps=warmup, prime_updates=count, replay_ratio=3)
        run.require_updates(priming=count)
        run.require_true_transitions()
