import numpy as np

from lessons.checking import Answer, Rng, check, expect, normal


def by_loops(q: np.ndarray) -> list[float]:
    return [q[:, state, q[0, state].argmax()].min() for state in range(q.shape[1])]


@check("clipped_double_q")
def a_stack(clipped_double_q: Answer, rng: Rng) -> None:
    q = normal(rng, 3, 2, 16, 4)
    wanted = [by_loops(run) for run in q.numpy()]
    expect(clipped_double_q(q), wanted, "With a runs axis, the critics are third from the right.")


@check("clipped_double_q")
def any_number_of_critics(clipped_double_q: Answer, rng: Rng) -> None:
    for critics in (1, 5):
        q = normal(rng, critics, 16, 4)
        wanted = by_loops(q.numpy())
        expect(clipped_double_q(q), wanted, "There may be one critic, or more than two.")


@check("cautious_value")
def an_ensemble(cautious_value: Answer, rng: Rng) -> None:
    q, caution = normal(rng, 3, 5, 8), rng.uniform(0.3, 2)
    wanted = q.numpy().mean(1) - caution * q.numpy().std(1)
    expect(cautious_value(q, caution), wanted, "Subtract the standard deviation over the critics.")


@check("cautious_value")
def one_critic(cautious_value: Answer, rng: Rng) -> None:
    # No smaller than the visible check's values, so that both allow the same ε under the root.
    q = 5 + normal(rng, 2, 1, 8).abs()
    expect(cautious_value(q, 1.0), q[:, 0], "A single critic has no spread.")
