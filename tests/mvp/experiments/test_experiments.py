import pandas as pd
import pytest

from mvp import sweep
from mvp.experiments.named import EXPERIMENTS
from tests.panels import assert_every_panel_has_data

POST = {"first_move", "rewards", "heat_map", "network_sizes"}
RATES = {1e-2, 1e-3, 1e-4, 5e-5, 1e-5}
INTERVALS = {0, 10, 50, 100, 500}
# Networks, learning rates, ratios and reset intervals at the source's size.
GRIDS = {
    "table": ({(256, 64), (64,)}, {0.01}, {1, 4, 16}, INTERVALS),
    "first-move": ({(256, 64)}, RATES, {16}, {0, 100}),
    "learning-rates": ({(256, 64)}, RATES, {1, 4, 16}, INTERVALS),
    "network-sizes": ({(256, 64), (64,)}, RATES, {16}, INTERVALS),
}
# Arms and figures at the tiny size.
TINY = {
    "table": (12, POST),
    "first-move": (4, POST),
    "learning-rates": (12, POST),
    "network-sizes": (12, {"network_sizes", "rewards"}),
    "controls": (6, {"first_move", "rewards"}),
}


@pytest.mark.parametrize("name", GRIDS)
def test_the_grids_are_those_of_the_post(name):
    configs = [arm.config for arm in EXPERIMENTS[name].arms("source")]
    cells = [(c.hidden, c.lr, c.replay_ratio, c.reset_every) for c in configs]
    assert tuple(map(set, zip(*cells, strict=True))) == GRIDS[name]
    assert len(set(cells)) == len(pd.MultiIndex.from_product(map(list, GRIDS[name])))


def test_the_controls():
    assert [arm.label for arm in EXPERIMENTS["controls"].arms("source")] == [
        *("plain", "reset-every=100", "lr=0.5 tabular"),
        *("no-switch", "clear-at-switch", "epsilon=0.1"),
    ]


@pytest.mark.parametrize("name", EXPERIMENTS)
@pytest.mark.slow
def test_each_experiment_runs_and_draws(name, tmp_path, monkeypatch):
    drawn = {}
    monkeypatch.setattr(
        "mvp.lab.reports.plots.save", lambda figure, path: drawn.update({path.stem: figure})
    )
    sweep.main([name, "--size", "tiny", "--workers", "1", "--out", str(tmp_path)])
    arms, figures = TINY[name]
    assert set(drawn) == figures
    for figure in drawn.values():
        assert_every_panel_has_data(figure)
    if arms:
        losses = pd.read_csv(tmp_path / "train.csv").groupby("method")["critic_loss"].agg(tuple)
        assert len(losses) == losses.nunique() == arms


def test_the_list_and_a_typo(capsys):
    sweep.main(["--list"])
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == list(TINY)
    with pytest.raises(SystemExit, match="2"):
        sweep.main(["contols"])
    assert "nearest are controls" in capsys.readouterr().err
