import pandas as pd
import pytest

from mvp import prime
from tests.panels import assert_every_panel_has_data

VARIANTS = ["plain", "ofn", "layernorm", "dropout", "weight-decay", "sgd", "rmsprop"]


def run(out, flags):
    prime.main([*flags.split(), "--out", str(out)])
    return pd.read_csv(out / "train.csv")


def test_every_variant_is_primed_and_drawn(tmp_path, monkeypatch):
    drawn = {}
    monkeypatch.setattr(
        "mvp.lab.reports.plots.save", lambda figure, path: drawn.update({path.stem: figure})
    )
    rows = run(tmp_path, "--seeds 2 --samples 20 --prime-updates 10 --workers 1")
    assert rows["variant"].unique().tolist() == VARIANTS
    assert rows["updates"].tolist() == list(range(1, 11)) * 14
    assert set(rows["env_step"]) == {20}
    last = rows[rows["updates"] == 10].groupby("variant").first()
    assert last["q_mean"].nunique() == 7
    # Each optimiser's own moments are still there to be measured at the end of priming.
    assert (last["first_moment"] > 0).drop("rmsprop").all()
    assert (last["second_moment"] > 0).drop("sgd").all()
    labels = [panel.get_ylabel() for panel in drawn["priming"].axes]
    for label, word in zip(labels, ["return", "Q", "first moment", "second moment"], strict=True):
        assert word in label
    for figure in drawn.values():
        assert_every_panel_has_data(figure)


@pytest.mark.slow
def test_learning_can_go_on_after_priming(tmp_path):
    rows = run(tmp_path, "--variant ofn --seeds 2 --prime-updates 5 --episodes 30")
    last = rows.groupby("seed").last()
    assert (last["episode"] == 30).all()
    assert (last["updates"] == 5 + last["env_step"] - 64).all()


def test_a_flag_of_one_variant_tunes_that_variant_alone():
    command = prime.Command(variant=("plain", "dropout"))
    configs = prime.variants(command, {"dropout": 0.3, "lr": 0.1})
    assert [(c.dropout, c.lr) for c in configs.values()] == [(0, 0.1), (0.3, 0.1)]


@pytest.mark.parametrize(
    "flags", ["--variant adam", "--variant", "--samples 0", "--prime-updates 0"]
)
def test_bad_values_are_refused_by_name(flags, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        run(tmp_path, flags)
    assert flags.split()[0] in capsys.readouterr().err


def test_plain_diverges_and_ofn_does_not(tmp_path):
    rows = run(tmp_path, "--variant plain ofn")
    final = rows[rows["updates"] == 3000].groupby("variant")["q_mean"]
    assert (final.count() == 16).all()
    assert final.median()["plain"] > 100
    assert final.median()["ofn"] < 5
    assert rows["q_true"].max() <= 1


def test_the_buffer_holds_the_whole_walk():
    assert prime.variants(prime.Command(samples=2500), {})["plain"].capacity == 2500
