"""From runs to a conclusion: the step, the scale, the interval, the baseline and the figures."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from full import report
from full.envs.tasks import GAMES
from full.reports.scoring import score, summarise
from full.stored import load
from mvp.lab.commands.experiment import Recipe, plot
from mvp.lab.commands.reporting import FigureFlags
from mvp.lab.reports import compare, figures, plots, tables, typeset
from mvp.lab.stats import aggregate, difference
from tests.full.folders import run_folder, write
from tests.panels import legend, marked, thick


@pytest.fixture(autouse=True)
def drawn(tmp_path, monkeypatch):
    """The figures that a command would save, by name. It runs in an empty folder."""
    found = {}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plots, "save", lambda f, path: (found.update({path.stem: f}), path.touch()))
    monkeypatch.setattr(typeset, "save_pdf", lambda *_: None)
    return found


def logs(curves):
    """Scores other people's logs. `curves` has a list of curves for each method and task."""
    rows = [
        f"{method},{task},{seed},{100 * step},{value}\n"
        for (method, task), seeds in curves.items()
        for seed, curve in enumerate(seeds)
        for step, value in enumerate(curve)
    ]
    write("logs.csv", "method,task,seed,step,return\n" + "".join(rows))
    return score(load("logs.csv"))


def means(results):
    return compare.aggregates(results, ("mean",)).set_index("method")["value"].to_dict()


@pytest.mark.parametrize("seeds", [2, 10])
def test_an_unfinished_run_does_not_move_the_step(seeds):
    early, late = [[0, 90, 200, 300]] * (seeds - 1), [[0, 10, 400, 800]] * seeds
    results = logs({("early", "dog-run"): [*early, [0, 90]], ("late", "dog-run"): late})
    assert means(results) == {"early": 300, "late": 800}
    assert f"end before step 300, so the scores leave them out: dog-run (seed {seeds - 1})" in str(
        results.notes
    )


def test_the_interval_of_a_difference_stays_within_what_the_scores_allow():
    results = logs({("a", "dog-run"): [[0, 10], [0, 990]], ("b", "dog-run"): [[0, 5], [0, 15]]})
    gap = compare.differences(results, "b").iloc[0]
    assert gap[["value", "low", "high"]].tolist() == [490, -1000, 1000]


def test_our_own_unfinished_runs_do_not_move_the_step_even_if_they_are_most():
    run_folder("1", "a", {0: [0, 1, 20], 1: [0, 90], 2: [0, 90]})
    run_folder("2", "b", {0: [0, 5, 30]})
    assert means(score(load("."))) == {"a": 20, "b": 30}


def test_a_run_that_diverged_and_stopped_stays_in_with_its_last_return():
    results = logs({("a", "dog-run"): [[0, 50, 100], [0, 50, 200], [0, 30, "nan"]]})
    assert means(results) == {"a": 110} and results.runs["diverged"].sum() == 1
    assert compare.curve_means(results)["value"].iloc[-1] == 110
    run_folder("own/1", "a", {0: [0, 50, 100]})
    run_folder("own/2", "a", {1: [0, 30]}, q="nan")
    assert means(score(load("own"))) == {"a": 65}


def test_runs_that_share_no_step_are_interpolated_where_the_finished_ones_all_reach():
    steps = np.random.default_rng(0).integers(50, 150, (4, 10)).cumsum(axis=1)
    steps[:3, -1] = [3000, 3001, 3002]
    rows = [f"{seed},{step},{step / 10}\n" for seed, own in enumerate(steps) for step in own]
    write("a/dog-run.csv", "seed,step,return\n" + "".join(rows))
    write("b/dog-run.csv", "seed,step,return\n0,0,0\n0,4000,200\n")
    results = score(load("."))
    assert means(results) == pytest.approx({"a": 300, "b": 150})
    assert results.runs["counted"].tolist() == [True, True, True, False, True]
    assert "interpolated" in str(results.notes)


@pytest.mark.parametrize(("methods", "seeds"), [("a", 3), ("ab", 1)])
def test_episodes_that_end_together_by_chance_do_not_choose_the_step(methods, seeds):
    rng = np.random.default_rng(0)
    for method in methods:
        steps = rng.integers(20, 80, (seeds, 400)).cumsum(axis=1)
        steps[:, -1] = 22_000 + rng.choice(50, seeds, replace=False)
        rows = [f"{seed},{step},{step / 100}\n" for seed, own in enumerate(steps) for step in own]
        write(f"{method}/dog-run.csv", "seed,step,return\n" + "".join(rows))
    runs = score(load(".")).runs
    assert runs["counted"].all() and runs["score"].between(220, 221).all()


def test_each_task_is_scored_at_its_own_end():
    run_folder("1", "a", {0: [0, 10]}, steps=100)
    run_folder("2", "a", {0: [0, 1, 30]}, task="dog-walk")
    results = score(load("."))
    assert means(results) == {"a": 20} and "at 100 to 200 steps" in tables.caption(results)
    run_folder("3", "a", {0: [0, 1]}, task="dog-trot", steps=300)
    assert "end before step 300, so the scores leave them out: dog-trot" in str(
        score(load(".")).notes
    )


def test_the_row_where_an_extended_run_first_ended_changes_no_curve_and_no_score():
    run_folder("1", "a", {0: [0, 10, 20]})
    run_folder("2", "a", {1: [0, 30, 40]})
    with Path("1/eval.csv").open("a") as file:
        file.write("0,150,1,900,0,0\n")
    results = score(load("."), "mean")
    curve = compare.curve_means(results)
    assert curve[["step", "value"]].values.tolist() == [[0, 0], [100, 20], [200, 30]]
    assert results.runs["score"].tolist() == pytest.approx([10, 70 / 3])
    assert score(load("1"), "mean").runs["score"].tolist() == [10]


def test_the_mean_of_a_curve_is_over_the_steps_that_all_runs_have():
    write("a/dog-run.csv", "seed,step,return\n0,0,0\n0,10,0\n0,20,0\n0,100,60\n")
    write("b/dog-run.csv", "seed,step,return\n0,0,0\n0,100,60\n")
    assert means(score(load("."), "mean")) == {"a": 30, "b": 30}


def test_a_game_without_a_human_score_is_named_and_changes_no_aggregate():
    curves = {
        (method, game): [[GAMES[game][0], GAMES[game][end]]] * 2
        for method, end in [("like chance", 0), ("like a person", 1)]
        for game in ("boxing", "krull")
    }
    curves |= {
        ("like chance", "Mine-v0"): [[0, 1e6]] * 2,
        ("like a person", "Mine-v0"): [[0, 1]] * 2,
    }
    results = logs(curves)
    assert means(results) == {"like chance": 0, "like a person": 1}
    assert "No human score is known for Mine-v0" in str(results.notes)
    assert 1e6 in compare.task_means(results)["value"].to_numpy()


def test_tasks_of_unlike_scales_are_normalised_before_they_are_averaged():
    ends = {"Small-v0": (-10, -5, 0), "Medium-v0": (0, 50, 100), "Large-v0": (0, 10_000, 9000)}
    curves = {("a", task): [[start, a]] for task, (start, a, _) in ends.items()}
    results = logs(curves | {("b", task): [[start, b]] for task, (start, _, b) in ends.items()})
    assert means(results) == pytest.approx({"a": 2 / 3, "b": 2.9 / 3})
    assert tables.finding(results).startswith("“b” has the highest mean normalised return")
    by_task = tables.task_table(results).loc["a"].str.removesuffix(" (one seed)")
    assert by_task.to_dict() == {"Small-v0": "-5.000", "Medium-v0": "50.0", "Large-v0": "10000.0"}


def test_five_seeds_that_are_far_apart_settle_the_order():
    apart = {
        (name, "dog-run"): [[0, x + seed] for seed in range(5)]
        for name, x in [("a", 700), ("b", 7)]
    }
    results = logs(apart)
    assert "These seeds support that order" in tables.finding(results)
    assert compare.improvements(results)["low"][0] > 0.5


def test_three_recorded_seeds_give_an_interval_that_informs():
    results = score(load("recorded:dog-stand"))
    rows = compare.aggregates(results, ("mean",)).set_index("method")
    assert rows["low"]["xqc"] > rows["high"]["ofn"]
    (panel,) = figures.curves(results, "return").axes
    (profiles,) = figures.profiles(results).axes
    assert not any(band.get_paths() for band in [*panel.collections, *profiles.collections])
    titles = [panel.get_title() for panel in figures.aggregates(results).axes]
    assert titles == ["mean, with its 95% interval"]  # the IQM and the median would repeat it


@pytest.mark.parametrize(
    ("own", "first_seed", "flags", "paired"),
    [
        (True, 0, [], True),
        (True, 1, [], False),
        (False, 0, [], False),
        (False, 0, ["--paired"], True),
    ],
)
def test_runs_are_paired_when_asked_or_when_our_own_share_their_seeds(
    own, first_seed, flags, paired, capsys
):
    x, y = [110, 215, 330], [100, 200, 300]
    for name, values, first in [("mine", x, first_seed), ("base", y, 0)]:
        if own:
            run_folder(f"in/{name}", name, {n: [0, 0, v] for n, v in enumerate(values, first)})
        else:
            rows = [f"{seed},200,{value}\n" for seed, value in enumerate(values)][
                :: -1 if name == "base" else 1
            ]
            write(f"in/{name}/dog-run.csv", "seed,step,return\n" + "".join(rows))
    report.main(["in", "--baseline", "base", "--out", "out", *flags])
    test = stats.ttest_rel(x, y) if paired else stats.ttest_ind(x, y, equal_var=False)
    table, (low, high) = pd.read_csv("out/differences.csv"), test.confidence_interval()
    assert [*table] == ["method", "value", "low", "high"] and table["method"].item() == "mine"
    assert table.values[0, 1:].tolist() == pytest.approx([55 / 3, low, high])
    texts = [Path("out", name).read_text("utf-8") for name in ("scores.tex", "report.html")]
    for text in [capsys.readouterr().out, *texts]:
        assert (
            f"18.3 ({low:.1f} to {high:.1f})" in text
            and ("are paired" in text.replace("runs are paired", "")) == paired
        )


@pytest.mark.parametrize("trial", range(4))
def test_the_terminal_the_files_the_figure_and_python_give_one_number(trial, drawn, capsys):
    rng = np.random.default_rng(trial)
    tasks, rule = ["dog-run", "dog-walk"][: 1 + trial % 2], ["last", "mean"][trial // 2]
    seeds = rng.integers(2, 8)
    curves = {name: rng.uniform(0, 1000, (len(tasks), seeds, 3)).round(3) for name in "ab"}
    for name, own in curves.items():
        for task, returns in zip(tasks, own, strict=True):
            ratio = {"a": 1, "b": 8}[name]
            run_folder(
                f"in/{name}/{task}", name, dict(enumerate(returns)), task=task, replay_ratio=ratio
            )
    scores = {
        name: own[..., -1] if rule == "last" else own.mean(-1) for name, own in curves.items()
    }
    expected = np.array([aggregate(own).within((0, 1000)) for own in scores.values()])
    gap = difference(scores["b"], scores["a"], paired=True)

    report.main(["in", "--out", "report", "--baseline", "a", "--score", rule])
    texts = [capsys.readouterr().out]
    Path("sweep").mkdir()
    recipe = Recipe({"line": plot("against", "replay_ratio")})
    summarise(load("in"), Path("sweep"), recipe, FigureFlags(baseline="a", score=rule))
    texts.append(capsys.readouterr().out)
    for folder in ("report", "sweep"):
        texts += [Path(folder, name).read_text("utf-8") for name in ("scores.md", "scores.tex")]
        assert pd.read_csv(f"{folder}/differences.csv").values[0, 1:].tolist() == pytest.approx(gap)
    for estimate in [*expected, gap]:
        assert all("{:.1f} ({:.1f} to {:.1f})".format(*estimate) in text for text in texts)
    written = pd.read_csv("report/aggregates.csv").query("metric == 'mean'")
    assert written[compare.ESTIMATE].to_numpy() == pytest.approx(expected)
    by_run = pd.read_csv("sweep/scores.csv").groupby("method")["return"].mean()
    assert by_run.to_numpy() == pytest.approx(expected[:, 0])
    bars = [
        [bar.get_x(), bar.get_x() + bar.get_width()] for bar in drawn["aggregates"].axes[0].patches
    ]
    assert bars == pytest.approx(expected[:, 1:])
    line, *intervals = (one.get_ydata() for one in drawn["line"].axes[0].lines[:3])
    assert np.column_stack([line, intervals]) == pytest.approx(expected)
    if rule == "last" and len(tasks) == 1:
        ends = [line.get_ydata()[-1] for line in thick(drawn["curves"].axes[0])]
        assert ends == pytest.approx(expected[:, 0])


def ratio_grid():
    """Two methods at three ratios, and a control at one. A run's return is its method's + ratio."""
    arms = [(name, ratio, {}) for ratio in (1, 8, 64) for name in ("SAC", "OFN")]
    for place, (name, ratio, more) in enumerate([*arms, ("SAC", 8, {"tau": 0.5})]):
        value = {"SAC": 100, "OFN": 500}[name] + ratio
        label = f"{name}, replay-ratio={ratio}" + " tau=0.5" * len(more)
        returns = {seed: [0, 0, value + seed] for seed in (0, 2)}
        q = 10 if name == "OFN" else 1000 * ratio
        run_folder(f"in/{place}", label, returns, q, replay_ratio=ratio, ofn=name == "OFN", **more)


def test_against_gives_a_line_and_a_row_for_each_method(drawn, capsys):
    ratio_grid()
    report.main(["in", "--against", "replay-ratio", "--baseline", "SAC", "--out", "out"])
    scores, q = drawn["against"].axes
    assert legend(drawn["against"])[:3] == ["OFN", "SAC", "SAC, tau=0.5"]
    assert [[*line.get_ydata()] for line in thick(scores)] == [
        [502, 509, 565],
        [102, 109, 165],
        [109],
    ]
    assert [tick.get_text() for tick in scores.get_xticklabels()] == ["1", "8", "64"]
    curves = drawn["curves"].axes
    assert [panel.get_title() for panel in curves] == [f"replay ratio {n}" for n in (1, 8, 64)]
    assert [line.get_ydata()[-1] for line in thick(curves[1])] == [509, 109, 109]
    assert [*thick(q)[1].get_ydata()] == [1000, 8000, 64_000] and q.get_yscale() == "log"
    bound = next(
        line for line in q.lines if line.get_label() == "the most that rewards allow (200)"
    )
    assert bound.get_ydata()[0] == pytest.approx(2 / 0.01)
    printed = capsys.readouterr().out
    assert re.search(r"ratio 1 +ratio 8 +ratio 64\nOFN +502.0 ", printed)
    assert re.search(r"SAC, tau=0.5 +– +109.0 \(.*\) +–", printed)
    gaps = pd.read_csv("out/differences.csv").set_index("method")["value"]
    assert sorted(gaps) == [0, 400, 400, 400] and gaps["SAC, replay-ratio=8 tau=0.5"] == 0


def test_against_takes_one_label_at_several_values_and_names_what_it_leaves_out(drawn, capsys):
    for ratio, q in [(32, -1e6), (8, 5)]:
        run_folder(f"in/{ratio}", "mine", {0: [0, 0, ratio]}, q, replay_ratio=ratio)
    write("in/theirs/dog-run.csv", "seed,step,return\n0,0,0\n0,200,50\n")
    report.main(["in", "--against", "replay-ratio", "--out", "out"])
    printed = capsys.readouterr()
    assert "not pooled" not in printed.err and "do not state this setting: theirs" in printed.out
    assert [*thick(drawn["against"].axes[1])[0].get_ydata()] == [5, 1e6]
    assert [line.get_ydata()[-1] for line in thick(drawn["curves"].axes[0])] == [8, 32, 50]


def test_methods_that_differ_in_another_setting_never_share_a_line():
    run_folder("1", "mine ratio=1", {0: [0, 0, 1]}, replay_ratio=1, lr=0.1)
    run_folder("2", "mine ratio=8", {0: [0, 0, 2]}, replay_ratio=8, lr=0.2)
    table = tables.score_table(score(load(".")), "replay_ratio")
    assert [*table.index] == ["mine, lr=0.1", "mine, lr=0.2"]


def test_methods_that_differ_only_in_the_setting_share_a_line_whatever_their_names():
    run_folder("1", "slow", {0: [0, 0, 1]}, replay_ratio=1)
    run_folder("2", "fast", {0: [0, 0, 2]}, replay_ratio=8)
    assert [*tables.score_table(score(load(".")), "replay_ratio").index] == ["slow / fast"]
    run_folder("3", "fast ratio=8", {0: [0, 0, 3]}, replay_ratio=8)
    table = tables.score_table(score(load(".")), "replay_ratio")
    assert [*table.index] == ["slow", "fast", "fast ratio=8"]


def test_plot_draws_a_column_of_the_users(drawn):
    run_folder("in", "a", {0: [0, 1, 2], 1: [0, 1, 2]})
    rows = pd.read_csv("in/train.csv")
    rows.assign(MyGap=rows["env_step"] + 10 * rows["seed"]).to_csv("in/train.csv", index=False)
    report.main(["in", "--plot", "MyGap", "--out", "out"])
    (panel,) = drawn["plot"].axes
    assert panel.get_ylabel() == "MyGap" and [*thick(panel)[0].get_ydata()] == [5, 105, 205]


def test_a_diverged_seed_is_counted_marked_and_kept_in_the_median():
    primed = {"prime_updates": 1, "warmup_steps": 50}
    for seed, q in enumerate([[1, 2, 3], [1, 2, 1e6], [1, 50, np.nan]]):
        run_folder(f"{seed}", "SAC", {seed: [0, 0, 10]}, **primed)
        pd.read_csv(f"{seed}/train.csv").assign(q_mean=q).to_csv(f"{seed}/train.csv", index=False)
    figure = figures.curves(score(load(".")), "return", "q_mean")
    returns, q = figure.axes
    assert "SAC (2 of 3 diverged)" in legend(figure)
    assert q.get_yscale() == "symlog" and marked(q, "went NaN") == [1]
    assert thick(q)[0].get_xydata().tolist() == [[0, 1], [1, 2], [2, 1e6]]
    assert (returns.get_xlabel(), marked(returns, "end of priming")) == ("simulator steps", [50])
    assert (q.get_xlabel(), marked(q, "end of priming")) == ("updates", [1])


def test_one_tasks_panels_of_q_share_one_scale():
    for name, q in [("a", 1), ("b", 1e9), ("c", 1)]:
        run_folder(name, name, {0: [0, 1, 2]}, q=q)
    axes = figures.curves(score(load(".")), "q_mean", by=["method"]).axes
    assert {(panel.get_yscale(), panel.get_ylim()[1] > 1e9) for panel in axes} == {("symlog", True)}


def test_the_cells_of_data_and_compute_are_iqms():
    run_folder("1", "a", {seed: [0, x] for seed, x in enumerate([0, 10, 20, 900])}, steps=100)
    cells, _ = figures.data_and_compute(score(load("."))).axes
    assert cells.images[0].get_array().tolist() == [[15]]
    run_folder("2", "a", {seed: [0, 1e6] for seed in range(4)}, steps=100, task="Pendulum-v1")
    cells, _ = figures.data_and_compute(score(load("."))).axes
    assert cells.images[0].get_array().item() == pytest.approx((20 / 900 + 3) / 4)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--baseline c", "no method with a score is 'c'"),
        ("--baseline a --paired", "no seed in common"),
        ("--against replay-ration", "the nearest are replay_ratio"),
        ("--plot q_men", "the nearest are q_mean"),
        ("--score best", "last"),
    ],
)
def test_a_bad_flag_exits_with_its_cause_and_writes_nothing(flags, cause, capsys):
    run_folder("in/a", "a", {0: [0, 1, 2]})
    run_folder("in/b", "b", {1: [0, 1, 2]})
    with pytest.raises(SystemExit, match="2"):
        report.main(["in", *flags.split()])
    assert cause in capsys.readouterr().err and not Path("runs").exists()
