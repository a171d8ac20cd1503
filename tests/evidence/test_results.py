import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from evidence import claims, page, paper, post, priming, record, small
from evidence.claims import FAILS, HOLDS, UNTESTED
from evidence.plan import COMMANDS, ROOT, home
from full import report
from full.config import preset
from full.experiments.named import EXPERIMENTS
from full.runs.folders import read_record, stored_config
from full.stored import load
from mvp import sweep
from mvp.lab.stats import Estimate, aggregate
from mvp.lab.storage.files import read_json, write_json
from tests.full.folders import run_folder


def test_the_pages_tables_are_those_of_the_recorded_runs():
    text = "".join(path.read_text(encoding="utf-8") for path in page.PAGES)
    assert {name for _, name, _ in page.BLOCK.findall(text)} == set(page.TABLES)
    assert text == page.refreshed(text), "run python -m evidence.page"


@pytest.mark.slow
def test_an_edited_table_is_noticed():
    text = page.PAGE.read_text(encoding="utf-8")
    edited = text.replace("**does not hold** |\n", "**holds** |\n", 1)
    assert edited != text == page.refreshed(edited)


def test_every_recording_is_planned_and_tables_and_actors_are_each_under_six_megabytes():
    shelves = [ROOT / tier / "recorded" for tier in ("mvp", "full")]
    folders = {path.parent for shelf in shelves for path in shelf.rglob("config.json")}
    homes = set(map(home, COMMANDS))
    assert homes == {folder for folder in folders if homes.isdisjoint(folder.parents)}
    files = [file for package in ROOT.glob("*/recorded") for file in package.rglob("*.*")]
    for actors in (False, True):
        assert sum(file.stat().st_size for file in files if (file.suffix == ".pt") == actors) < 6e6


def test_recorded_paths_are_short_and_a_shortened_sweep_keeps_its_labels(tmp_path, monkeypatch):
    paths = [path.relative_to(ROOT) for path in ROOT.glob("*/recorded/**/*.*")]
    assert max(len(str(path)) for path in paths) <= 110
    jobs = {f"{'long' * 25}{n}/dog-run/seeds-0-0": {"label": f"arm {n}"} for n in range(2)}
    for job in jobs:
        run_folder(tmp_path / "out" / job, "stored", {0: [1]})
    write_json(tmp_path / "out/config.json", {"command": "full.sweep", "jobs": jobs})
    monkeypatch.setattr(record, "home", lambda name: tmp_path / name)
    record.keep("ladder", tmp_path / "out", "abc")
    assert {len(path.name) for path in tmp_path.glob("ladder/*/")} == {36}
    assert set(load(tmp_path / "ladder").runs["method"]) == {"arm 0", "arm 1"}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_recording_loads_with_all_its_seeds_and_its_command(name):
    assert read_json(home(name) / "recording.json")["command"] == f"python -m {COMMANDS[name]}"
    results = load(home(name))
    rows = results.scores if len(results.scores) else results.train
    planned, present = (
        set(table.groupby(["method", "seed"]).groups) for table in (results.runs, rows)
    )
    assert planned == present


def test_claims_name_real_recordings_and_experiments():
    for claim in (*post.CLAIMS, *paper.CLAIMS, *priming.CLAIMS, *small.CLAIMS):
        assert set(claim.needs) <= set(COMMANDS)
        if claim.command.startswith("full.sweep"):
            assert shlex.split(claim.command)[1] in EXPERIMENTS


def test_intervals_against_worked_numbers():
    # t(0.975) is 4.303 with two degrees of freedom. The seeds' differences are 1, 2 and 3.
    first, second = pd.Series({0: 2.0, 1: 7.0, 2: 3.0}), pd.Series({2: 0.0, 1: 5.0, 0: 1.0})
    expected = pytest.approx((2, 2 - 2.484, 2 + 2.484), abs=1e-3)
    assert claims.difference(first, second) == expected
    assert np.log10(claims.ratio(10**first, 10**second)) == expected


def test_a_claim_has_the_numbers_of_the_report(tmp_path):
    report.main(["recorded:quadruped-run", "--baseline", "sac", "--out", str(tmp_path)])
    (row,) = pd.read_csv(tmp_path / "differences.csv")[["value", "low", "high"]].to_numpy()
    assert claims.show(Estimate(*row)) in paper.higher_return("quadruped-run", "ofn", "sac").figure


def test_only_a_whole_interval_gives_a_verdict():
    estimate = Estimate(2, 1, 3)
    assert [claims.above(estimate, mark) for mark in (0, 1.5, 4)] == [HOLDS, UNTESTED, FAILS]
    assert [claims.below(estimate, mark) for mark in (0, 1.5, 4)] == [FAILS, UNTESTED, HOLDS]
    assert [claims.within(estimate, low, 9) for low in (0, 1.5, 4)] == [HOLDS, UNTESTED, FAILS]
    assert claims.above(aggregate([[5]])) == UNTESTED


@pytest.mark.parametrize(
    ("value", "words"), [(47412, "47,400"), (3.8e7, "3.8e7"), (-0.01234, "−0.0123"), (99.96, "100")]
)
def test_numbers_keep_three_digits(value, words):
    assert claims.number(value) == words


@pytest.mark.slow
def test_a_lake_curve_averages_the_stored_crossings(tmp_path):
    flags = "--hidden 8 --replay-ratio 1 --reset-every 0 10 --episodes 30 --seeds 2 --workers 1"
    sweep.main([*flags.split(), "--out", str(tmp_path)])
    curves, scores = record.lake_curves(tmp_path), pd.read_csv(tmp_path / "scores.csv")
    assert set(curves["crossing"]) == {10, 20, 30}
    means = curves.groupby(["method", "seed"])["reward"].mean()
    assert means.to_dict() == pytest.approx(scores.set_index(["method", "seed"])["score"].to_dict())


@pytest.mark.parametrize("name", ["dog-stand/small-ofn", "humanoid-stand/small-ofn"])
def test_a_preset_still_has_the_settings_of_its_recording(name):
    recorded = stored_config(read_record(home(name))["settings"])
    assert replace(preset(shlex.split(COMMANDS[name])[2]), precision="float32") == recorded
