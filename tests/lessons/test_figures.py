"""The figures that the scripts draw, and the pictures and diagrams that the texts show."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import rgb_to_hsv, to_rgb
from PIL import Image, ImageColor

from lessons import display, events
from lessons.course import HOME
from lessons.instructor.diagrams.__main__ import DIAGRAMS, FOLDER
from lessons.instructor.diagrams.canvas import save
from lessons.instructor.record import with_few_colours
from lessons.lab import Lab
from lessons.runs import Runs
from lessons.setups import PRIMED_POLE, SWITCHING_LAKE, SWITCHING_POLE, shrunk
from mvp.settings import InputError

LAKE, POLE = SWITCHING_LAKE["laptop"], SWITCHING_POLE["laptop"]
PICTURES = sorted(HOME.glob("l[0-9][0-9]_*/*.png"))


def made_up(arms, seeds):
    """Returns of 0, and of 500 in the first seed, so that an interval reaches far below 0."""
    rows = [
        {
            "method": name,
            "seed": seed,
            "env_step": step,
            "updates": step,
            "return": 500 * (not seed),
        }
        for name in arms
        for seed in range(seeds)
        for step in (0, 12_000)
    ]
    return Runs(pd.DataFrame(rows), pd.DataFrame(rows), arms)


def marked(panel, marker):
    return [list(line.get_xdata()) for line in panel.lines if line.get_marker() == marker]


@pytest.mark.parametrize(("seeds", "bands"), [(2, 0), (10, 1)])
def test_no_band_reaches_an_impossible_return(seeds, bands):
    (panel,) = display.figure(made_up({"SAC": POLE}, seeds), ["return"], "").axes
    assert len(panel.collections) == bands
    assert (panel.dataLim.y0 >= 0, panel.dataLim.y1 <= 500) == (True, True)


def test_methods_differ_in_colour_and_in_dashes():
    (panel,) = display.figure(made_up(dict.fromkeys("abcde", POLE), 2), ["return"], "").axes
    lines = [line for line in panel.lines if line.get_label() in "abcde"]
    assert len({line._unscaled_dash_pattern[1] for line in lines}) == 5
    hue, saturation, _ = rgb_to_hsv([to_rgb(line.get_color()) for line in lines]).T
    assert (saturation == 0).sum() <= 1
    assert np.diff(np.sort(360 * hue[saturation > 0])).min() > 30  # two oranges are 15° apart


def test_the_switch_and_the_resets_are_marked():
    arms = {"plain": POLE, "reset": replace(POLE, reset_every_steps=3000)}
    (panel,) = display.figure(made_up(arms, 2), ["return"], "").axes
    assert marked(panel, "v") == [[3000, 6000, 9000], []]  # the last is for the legend
    (switch,) = [line for line in panel.lines if line.get_label() == "the task switches"]
    assert switch.get_xdata() == [4000, 4000]


@pytest.mark.parametrize("highest", [500, 5e6])
def test_the_marks_of_resets_lie_above_the_curves(highest):
    runs = made_up({"reset": replace(PRIMED_POLE["laptop"], reset_after_priming=True)}, 2)
    runs.train["q_mean"] = np.linspace(100, highest, len(runs.train))
    for panel, top in zip(
        display.figure(runs, ["return", "q_mean"], "").axes, (500, highest), strict=True
    ):
        low, high = panel.get_ylim()
        assert low < 100 < top < high < 10 * top


def test_the_moments_of_interventions():
    assert events.interventions(replace(LAKE, reset_every=400), "crossing") == [399, 799]
    assert events.interventions(replace(LAKE, clear_at_switch=True), "crossing") == [201]
    assert events.switches(replace(LAKE, switch=False), "crossing") == []
    once = replace(PRIMED_POLE["laptop"], reset_after_priming=True)
    assert [events.interventions(once, x) for x in ("env_step", "updates")] == [[500], [1000]]
    by_updates = replace(POLE, replay_ratio=2, reset_every_updates=2500)
    assert events.interventions(by_updates, "updates") == [2500, 5000]
    assert events.interventions(by_updates, "env_step") == [5500, 10_500]


def test_as_many_resets_are_marked_as_are_made(tmp_path):
    config = shrunk(replace(LAKE, reset_every=5))
    runs = Lab(3, "lake", seeds=1, workers=1, out=tmp_path).compare({"reset": config})
    assert runs.final["resets"].item() == len(events.interventions(config, "crossing")) == 3


def test_the_grid_has_a_line_for_each_ratio():
    arms = {
        f"{ratio} {every}": replace(POLE, replay_ratio=ratio, reset_every_steps=every)
        for ratio in (1, 4)
        for every in (0, 3000)
    }
    (panel,) = display.grid(made_up(arms, 2), "reset_every_steps", "").axes
    drawn = {line.get_label(): list(line.get_ydata()) for line in panel.lines}
    assert drawn == {"replay ratio 1": [250, 250], "replay ratio 4": [250, 250]}
    assert [label.get_text() for label in panel.get_xticklabels()] == ["no resets", "3,000"]
    assert (panel.dataLim.y0, panel.dataLim.y1) == (0, 500)
    with pytest.raises(InputError, match="no setting 'reset_every'"):
        display.grid(made_up(arms, 2), "reset_every", "")


def test_a_kept_picture_keeps_its_size_and_the_hue_of_a_thin_line():
    faint = 255 - 0.25 * (255 - np.array(ImageColor.getrgb(display.COLOURS[1])))
    image = Image.new("RGB", (40, 30), "white")
    image.putpixel((0, 0), tuple(faint.astype(int).tolist()))
    kept = with_few_colours(image).convert("RGB")
    assert (kept.size, kept.getpixel((1, 1))) == (image.size, (255, 255, 255))
    assert kept.getpixel((0, 0)) == pytest.approx(faint, abs=15)


def test_the_pictures_are_full_size_and_small_in_bytes():
    for path in PICTURES:
        with Image.open(path) as image:
            assert image.width >= 800, path
    assert 0 < sum(path.stat().st_size for path in PICTURES) < 1_200_000


def words_in(path):
    return [text.text for text in ElementTree.parse(path).iterfind(".//{*}text")]


@pytest.mark.pictures
@pytest.mark.slow
@pytest.mark.parametrize("name", DIAGRAMS)
def test_a_diagram_is_what_its_code_draws(name, tmp_path):
    path, versions = tmp_path / f"{name}.svg", set()
    for _ in range(2):
        save(DIAGRAMS[name](), path)
        versions.add(path.read_bytes())
    assert len(versions) == 1
    # Coordinates can differ between versions of Matplotlib.
    assert words_in(path) == words_in(FOLDER / path.name)


def test_every_diagram_has_its_code_its_words_as_text_and_a_place_in_a_lesson():
    texts = "".join(path.read_text(encoding="utf-8") for path in HOME.glob("*/README.md"))
    shown = set(re.findall(r"\(\.\./diagrams/(\w+)\.svg\)", texts))
    assert shown == set(DIAGRAMS) == {path.stem for path in FOLDER.iterdir()}
    assert all(len(words_in(path)) > 3 for path in FOLDER.iterdir())
