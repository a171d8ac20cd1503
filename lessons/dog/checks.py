"""The visible checks of the lesson `dog`. You can work out every number here on paper."""

from torch import tensor

from lessons.checking import Answer, Rng, check, expect


@check("joined_norm")
def one_mean_for_both(joined_norm: Answer, rng: Rng) -> None:
    now, later = joined_norm(tensor([[0.0], [0.0]]), tensor([[20.0], [20.0]]))
    idea = "Use the mean and the variance of all the rows together, and divide by their number."
    expect(now, [[-1], [-1]], idea)
    expect(later, [[1], [1]], idea)


@check("joined_norm")
def each_unit_by_itself(joined_norm: Answer, rng: Rng) -> None:
    now, _ = joined_norm(tensor([[10.0, 7.0]]), tensor([[30.0, 7.0]]))
    idea = "Each column has its own statistics. Add 0.001 to the variance, which may be 0."
    expect(now, [[-1, 0]], idea)


@check("unit_rows")
def rows_and_not_columns(unit_rows: Answer, rng: Rng) -> None:
    weight = tensor([[3.0, 4.0], [0.0, -2.0]])
    unit_rows(weight)
    expect(weight, [[0.6, 0.8], [0, -1]], "Divide each row by its own length, in place.")


@check("categorical_target")
def between_two_atoms(categorical_target: Answer, rng: Rng) -> None:
    atoms, certain = tensor([0.0, 2.0, 4.0]), tensor([[0.0, 1.0, 0.0]])
    idea = "The return 0.5 + 0.5 × 2 lies between the atoms 0 and 2. The nearer one gets more."
    expect(categorical_target(certain, atoms, tensor([0.5]), 0.5), [[0.25, 0.75, 0]], idea)


@check("categorical_target")
def on_an_atom_and_beyond(categorical_target: Answer, rng: Rng) -> None:
    atoms, chances = tensor([0.0, 2.0, 4.0]), tensor([[0.5, 0.25, 0.25]])
    idea = "No chance may be lost: not on an atom, and not beyond the last one."
    expect(categorical_target(chances, atoms, tensor([2.0]), 1.0), [[0, 0.5, 0.5]], idea)
