"""The contracts of `python -m mvp.watch`."""

from dataclasses import replace

import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv
from matplotlib.figure import Figure
from PIL import Image

from mvp import watch
from mvp.config import Config
from mvp.figures import animation
from mvp.training import loop
from mvp.training.state import State

PLAIN = Config(hidden=(16,), episodes=40, switch_at=20, learn_after=3, replay_ratio=2)
CONFIGS = [PLAIN, replace(PLAIN, reset_every=15)]
BRIEF = "--episodes 24 --switch-at 20 --hidden 8 --seconds 1 --fps 3 --width 300 --height 200"


@pytest.fixture(scope="module")
def recording():
    state = animation.Recording([(config, 1) for config in CONFIGS], range(40))
    list(loop.train(state))
    return state


def test_recording_changes_nothing_and_keeps_the_values_that_were_acted_on(recording):
    state = State([(config, 1) for config in CONFIGS])
    list(loop.train(state))
    np.testing.assert_equal(recording.rewards, state.rewards)
    assert len(recording.values) == 80
    for (run, crossing), q in recording.values.items():
        np.testing.assert_equal(q[0], state.first_move[run, crossing])
    assert recording.resets == {0: [], 1: [14, 29]}


def test_the_way_is_what_gymnasiums_lake_makes_of_those_values(recording):
    lake = FrozenLakeEnv(desc=["SH", "FG"], is_slippery=False)
    for (run, crossing), way in recording.ways.items():
        ((_, tile, _, _),) = lake.P[0][recording.values[run, crossing][0].argmax()]
        assert way[:2] == [0, tile]
        assert (way[-1] == 3) == recording.rewards[run, crossing]
        assert len(way) == (2 if tile == (1 if crossing < 20 else 2) else 3)  # the hole moves


def test_each_value_is_drawn_in_its_tile_on_the_side_that_its_action_leads_to(recording):
    column = animation.Column(recording, 1, CONFIGS[1], *Figure().subplots(2))
    column.show(30, on_map=1)
    q, wedges = recording.values[1, 30], column.wedges
    # Tile 1 is at x = 1, y = 0, and y grows downwards.
    for action, point in enumerate([(0.6, 0), (1, 0.4), (1.4, 0), (1, -0.4)]):
        (index,) = np.flatnonzero([path.contains_point(point) for path in wedges.get_paths()])
        assert wedges.get_array()[index] == q[1, action]
    assert [label.get_text() for label in column.names] == ["", "", "hole", "goal"]


def test_the_command_shows_the_hole_moving(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    watch.main([*BRIEF.split(), "--format", "gif"])
    (path,) = tmp_path.glob("runs/watch/*.gif")
    assert "reset-every 0: " in (said := capsys.readouterr().out)
    assert "reset-every 100: " in said
    heights = []
    with Image.open(path) as gif:
        assert (gif.size, gif.n_frames) == ((300, 200), 3)
        for frame in (0, 2):
            gif.seek(frame)
            heights.append(np.median((np.array(gif.convert("L")) < 45).nonzero()[0]))
    assert heights[1] > heights[0] + 20


@pytest.mark.parametrize(
    "words",
    [
        *("--fps 0", "--seconds 0", "--width 5", "--seed -1", "--episodes 0", "--out a.avi"),
        *("--reset-every 1 2 3 4 5", "--seconds 600 --out a.gif", "--format mp4 --out a.gif"),
    ],
)
def test_bad_input_is_refused_before_any_work_and_named(tmp_path, monkeypatch, capsys, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as exit:
        watch.main(words.split())
    assert exit.value.code == 2
    assert words.split()[0] in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        "--maps 8x8 --reset-every 0 5 7 9 --epsilon 0.5",
        "--head linear --optimiser sgd --lr 1e6 --learn-after 1",
        "--tabular --lr 0.1 --clear-at-switch --reset-every-steps 9",
        "--warmup-steps 90 --prime-updates 5 --critics 2 --dropout 0.1",
        "--episodes 1",
    ],
)
def test_it_takes_the_lakes_flags(tmp_path, words):
    watch.main([*BRIEF.split(), *words.split(), "--out", str(tmp_path / "a.gif")])
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.size == (300, 200)
