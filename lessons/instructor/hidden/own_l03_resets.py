from lessons.checking import File, Rng, check, insist
from lessons.checking.standins import require_setting, weights
from lessons.dqn.checks import loop
from lessons.l03_resets.own_checks import trained_and_reset


@check("dqn_resets")
def twice(file: File, rng: Rng) -> None:
    agent = trained_and_reset(file, rng)
    first = weights(agent.q)
    agent.reset()
    insist((weights(agent.q) != first).float().mean() > 0.9, "Each reset draws other weights.")


@check("dqn_resets")
def any_interval(file: File, rng: Rng) -> None:
    require_setting(file, "reset_every", 0)
    every = int(rng.integers(6, 12))
    run = loop(file, steps=4 * every + 1, reset_every=every, replay_ratio=3)
    wanted = [(every * count, 0) for count in range(1, 5)]
    insist(run.resets == wanted, "The interval counts steps, and not updates or episodes.")
    run.require_updates()
