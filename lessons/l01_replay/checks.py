"""The visible checks of lesson 1. You can work out every number here on paper."""

import numpy as np

from lessons.checking import Answer, Rng, check, expect, insist


@check("expected_counts")
def three_steps(expected_counts: Answer, rng: Rng) -> None:
    idea = "A transition can be drawn at the step that stores it, and at every later one."
    expect(expected_counts(3, 1, 0, 10), [1 + 1 / 2 + 1 / 3, 1 / 2 + 1 / 3, 1 / 3], idea)


@check("expected_counts")
def warm_up(expected_counts: Answer, rng: Rng) -> None:
    idea = "Warm-up makes no draws, so all its transitions start level. Later steps make `draws`."
    expect(expected_counts(4, 12, 2, 10), [4 + 3, 4 + 3, 4 + 3, 3], idea)


@check("expected_counts")
def a_small_buffer(expected_counts: Answer, rng: Rng) -> None:
    idea = "A full buffer stops growing, and a transition that has left it is drawn no more."
    expect(expected_counts(4, 1, 0, 2), [1 + 1 / 2, 1, 1, 1 / 2], idea)


@check("recency_sampler")
def chances(recency_sampler: Answer, rng: Rng) -> None:
    positions = np.asarray(recency_sampler(range(3), 200_000, rng))
    insist(positions.shape == (200_000,), "Return an array of `count` positions.")
    insist(positions.dtype.kind in "iu", "Positions are whole numbers.")
    insist(0 <= positions.min() <= positions.max() < 3, "Positions run from 0 to len(replay) - 1.")
    shares = np.bincount(positions, minlength=3) / len(positions)
    expect(shares, [1 / 6, 2 / 6, 3 / 6], "Position i weighs i + 1, and 0 is the oldest.", 0.03)


@check("recency_sampler")
def a_seed_repeats(recency_sampler: Answer, rng: Rng) -> None:
    a, b, c = (recency_sampler(range(50), 40, np.random.default_rng(seed)) for seed in (1, 1, 2))
    idea = "The draws must depend on `rng`, and on no other source of randomness."
    insist(np.array_equal(a, b) and not np.array_equal(a, c), idea)
