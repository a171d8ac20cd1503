"""The finding, and figures and tables for a paper."""

import re
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.text import Text

from full import report
from full.reports.scoring import score
from full.stored import load
from mvp.lab.commands.reporting import FigureFlags
from mvp.lab.reading.choosing import arranged
from mvp.lab.reports import figures, tables, typeset
from mvp.settings import InputError
from tests.full.folders import run_folder


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scored(**methods):
    for name, scores in methods.items():
        run_folder(f"runs/{name}", name, {seed: [0, 0, x] for seed, x in enumerate(scores)})
    return load("runs")


@pytest.mark.parametrize(
    ("methods", "words"),
    [
        (
            {"a": [1, 2], "b": [3, 40]},
            "“b” has the highest.*21.5. Next is “a”, with 1.5.*not settle",
        ),
        ({"a": range(20, 32), "b": range(12)}, "“a” has.*support that order.*difference is 20.0"),
        ({"a": [1], "b": [3]}, "may be luck"),
        ({"a": [1, 3], "b": [2, 2]}, "share the highest"),
        ({"a": [1, 3]}, "of “a” is 2."),
    ],
)
def test_the_finding_claims_no_more_than_the_seeds_show(methods, words):
    found = score(scored(**methods))
    assert re.search(words, tables.finding(found))


def test_a_method_keeps_its_colour_under_another_name_and_place():
    results = scored(a=[1], ofn=[2], z=[3])
    assert results.runs[["method", "colour"]].values.tolist() == [["a", 0], ["ofn", 1], ["z", 2]]
    moved = arranged(results, FigureFlags(rename=("z", "Ours"), order=("Ours", "ofn"))).runs
    assert moved[["method", "colour"]].values.tolist() == [["Ours", 2], ["ofn", 1], ["a", 0]]
    for paper, cause in [(("z", "a"), "one name"), (("y", "b"), "no method"), (("z",), "pairs")]:
        with pytest.raises(InputError, match=cause):
            arranged(results, FigureFlags(rename=paper))


def test_at_a_columns_width_all_text_is_readable_and_inside_the_figure():
    found = score(scored(**{"a method with a long name": [1, 2], "b": [3, 4]}))
    figure = figures.aggregates(found)
    typeset.fit(figure, 3.25)
    figure.draw_without_rendering()
    box = figure.get_tightbbox()
    assert figure.get_figwidth() == 3.25 and box.x0 >= 0 and box.x1 <= 3.25
    assert {words.get_fontsize() for words in figure.findobj(Text)} == {7}
    assert all(panel.get_yticklabels()[1].get_text() == "b" for panel in figure.axes)


def test_at_a_columns_width_the_names_of_many_rows_do_not_overlap():
    names = [f"SAC without idle motors, replay-ratio={ratio}" for ratio in range(12)]
    figure = figures.aggregates(score(scored(**{name: [1, 2, 3, 9] for name in names})))
    typeset.fit(figure, 3.25)
    figure.draw_without_rendering()
    for panel in figure.axes:
        boxes = [name.get_window_extent() for name in panel.get_yticklabels()]
        assert all(above.y0 >= below.y1 for above, below in pairwise(boxes))


def test_one_name_renames_and_orders_all_its_variants():
    names = FigureFlags(rename=("SAC", "Plain"), order=("Plain",)).names(["X", "SAC, lr=1", "SAC2"])
    assert [*names.values()] == ["Plain, lr=1", "X", "SAC2"]


def test_logarithmic_ticks_are_typeset_at_a_columns_width():
    run_folder("a", "a", {0: [0, 1, 2]}, q=1e15)
    figure = figures.curves(score(load("a")), "q_mean")
    figure.axes[0].set_ylim(-1e12, 1e15)
    typeset.fit(figure, 3.25)
    figure.draw_without_rendering()
    ticks = [tick.get_text() for tick in figure.axes[0].get_yticklabels()]
    assert len(ticks) > 3 and all(re.fullmatch(r"\$[^\n]*\$", tick) for tick in ticks)


def test_names_stay_text_in_both_tables():
    rows = pd.DataFrame({"Mean": ["1 (0 to 2)"]}, index=["[a_b] $5% | <i>\\x\n&"])
    tables.write(Path("scores"), rows, "Scores")
    latex = (
        r"{[a\_b] \$5\% \textbar{} \textless{}i\textgreater{}\textbackslash x \&} & 1 (0 to 2) \\"
    )
    assert latex in Path("scores.tex").read_text().splitlines()
    markdown = r"| \[a\_b\] \$5% \| \<i\>\\x \& | 1 (0 to 2) |"
    assert markdown in Path("scores.md").read_text().splitlines()


@pytest.mark.slow
def test_the_page_opens_with_its_finding():
    scored(a=[1, 2], b=[3])
    report.main(["runs", "--out", "out", "--width", "3.25"])
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert page.index("has the highest") < page.index('id="scores"') < page.index('id="notes"')
    assert b"/MediaBox [ 0 0 234 " in Path("out/curves.pdf").read_bytes()
