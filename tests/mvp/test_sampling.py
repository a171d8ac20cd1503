import numpy as np
import pandas as pd
import pytest

from mvp import sampling
from mvp.experiments.frequency import Replaying, expected_counts, simulated_counts


@pytest.mark.pictures
@pytest.mark.slow
def test_the_command_gives_the_harmonic_numbers(tmp_path, capsys):
    sampling.main(["--out", str(tmp_path)])
    counts = pd.read_csv(tmp_path / "sampling.csv", index_col="observation")
    assert list(counts) == ["expected", "simulated"]
    assert counts.loc[[1, 50, 99], "expected"].round(3).tolist() == [5.187, 0.708, 0.020]
    assert counts["simulated"].sum() == pytest.approx(100)
    assert "5.187" in capsys.readouterr().out
    assert (tmp_path / "sampling.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("settings", "by_hand"),
    [
        ({}, [1 + 1 / 2 + 1 / 3 + 1 / 4, 1 / 2 + 1 / 3 + 1 / 4, 1 / 3 + 1 / 4, 1 / 4]),
        ({"capacity": 2}, [1 + 1 / 2, 1, 1, 1 / 2]),
        ({"reset_every": 2}, [1 / 3 + 1 / 4, 1 / 3 + 1 / 4, 1 / 3 + 1 / 4, 1 / 4]),
        # Updates fall on steps 2 and 4, and each draws 4.
        ({"replay_ratio": 0.5, "batch_size": 4}, [2 + 1, 2 + 1, 1, 1]),
    ],
)
def test_four_steps_by_hand(settings, by_hand):
    assert expected_counts(Replaying(steps=4, **settings)) == pytest.approx(by_hand)


@pytest.mark.parametrize("case", range(6))
def test_the_real_buffer_agrees_with_the_expectation(case):
    rng = np.random.default_rng(case)
    replaying = Replaying(
        steps=int(rng.integers(10, 30)),
        replay_ratio=float(rng.choice([0.5, 1, 3])),
        batch_size=int(rng.integers(1, 5)),
        capacity=int(rng.integers(3, 40)),
        reset_every=int(rng.choice([0, 7])),
    )
    expected, seeds = expected_counts(replaying), 300
    # A count is a sum of binomials, whose variance is at most its mean.
    error = np.abs(simulated_counts(replaying, range(seeds)) - expected)
    assert (error <= 5 * np.sqrt(expected / seeds) + 1e-9).all()


def test_other_settings_never_overwrite_a_folder(tmp_path, capsys):
    flags = ["--seeds", "2", "--out", str(tmp_path)]
    sampling.main(["--steps", "5", *flags])
    before = (tmp_path / "sampling.csv").read_bytes()
    with pytest.raises(SystemExit, match="2"):
        sampling.main(["--steps", "6", *flags])
    assert "--steps was 5, now 6" in capsys.readouterr().err
    assert (tmp_path / "sampling.csv").read_bytes() == before


@pytest.mark.parametrize(
    "flags",
    ["--steps 0", "--steps 1e9", "--batch-size -1", "--replay-ratio nan", "--capacity 0"],
)
def test_bad_values_are_refused_by_name(flags, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        sampling.main([*flags.split(), "--out", str(tmp_path / "out")])
    assert flags.split()[0] in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
