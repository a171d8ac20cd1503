import numpy as np
import torch

from lessons.checking import Answer, Rng, check, expect, insist, normal


@check("joined_norm")
def unequal_batches(joined_norm: Answer, rng: Rng) -> None:
    first, second = normal(rng, 3, 4), 2 + normal(rng, 7, 4)
    rows = np.vstack([first, second])
    wanted = (rows - rows.mean(0)) / np.sqrt(rows.var(0) + 0.001)
    expect(torch.cat([*joined_norm(first, second)]), wanted, "Every row counts the same.")


@check("joined_norm")
def through_the_statistics(joined_norm: Answer, rng: Rng) -> None:
    first, second = normal(rng, 5, 2), normal(rng, 5, 2).requires_grad_()
    now, _ = joined_norm(first, second)
    reaches = now.requires_grad and torch.autograd.grad(now.sum(), second)[0].any()
    insist(reaches, "The statistics depend on both batches, so do not detach them.")


@check("unit_rows")
def a_row_of_zeros(unit_rows: Answer, rng: Rng) -> None:
    weight = normal(rng, 4, 6)
    wanted = weight.numpy() / np.linalg.norm(weight, axis=1, keepdims=True)
    weight[2] = wanted[2] = 0
    unit_rows(weight)
    expect(weight, wanted, "Each row gets length 1, and a row of zeros stays finite.")


@check("categorical_target")
def any_atoms(categorical_target: Answer, rng: Rng) -> None:
    atoms = np.linspace(-rng.uniform(1, 3), rng.uniform(1, 3), 7, dtype=np.float32)
    chances, reward = normal(rng, 5, 7).softmax(1), 2 * normal(rng, 5)
    moved = reward.numpy()[:, None] + 0.9 * atoms
    shares = np.stack([np.interp(moved, atoms, row) for row in np.eye(7)], axis=2)
    wanted = (chances.numpy()[:, :, None] * shares).sum(1)
    got = categorical_target(chances, torch.from_numpy(atoms), reward, 0.9)
    expect(got, wanted, "The atoms may start below 0, and each sample has its own reward.")
