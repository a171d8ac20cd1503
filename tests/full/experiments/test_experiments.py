from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from full import sweep
from full.config import Config
from full.envs.tasks import DMC15, DOG
from full.experiments import comparisons, conduct
from full.experiments.named import EXPERIMENTS
from full.experiments.results import limits, scores, summary
from full.runner import Job
from full.runs.checks import warnings_for
from full.stored import load
from mvp.lab.commands.experiment import SIZES, Arm, Results
from mvp.lab.reports import plots

RESETS = ["SAC", "SAC + resets"]
REGULARISED = ["SAC", "SAC + dropout", "SAC + weight decay"]
ONE_RATIO = {"aggregates": 3, "returns-ratio-1": 1, "q-ratio-1": 1}
TWO_RATIOS = ("returns-ratio-1", "q-ratio-1", "returns-ratio-2", "q-ratio-2")
# At the tiny size: the methods on each task, and the number of panels in each figure.
EXPECTED = {
    "heavy-priming": (["SAC", "SAC primed on 4 samples"], {"curves": 2}),
    "resets": (RESETS * 2, {"aggregates": 3} | dict.fromkeys(TWO_RATIOS, 1)),
    "regularisers": ([*RESETS, *REGULARISED[1:]], ONE_RATIO),
    "data-compute": (
        ["SAC, ratio 0.5", "SAC + resets, ratio 1", "SAC + resets, ratio 2"],
        {"heat-map": 2},
    ),
    "replay": ([*RESETS, "SAC + recency weighting", "SAC + prioritised replay"], ONE_RATIO),
    "reset-scope": (
        RESETS + [f"SAC + {s} resets" for s in ("actor", "critic", "last-layer", "optimiser")],
        ONE_RATIO,
    ),
    "priming": (
        [f"SAC primed for {count} updates" for count in (2, 4, 8)] * 2,
        {"curves-relu": 4, "curves-elu": 4},
    ),
    "priming-cloning": (
        ["SAC", "SAC + behaviour cloning"] * 2,
        {"curves-relu": 2, "curves-elu": 2},
    ),
    "priming-regularisers": (REGULARISED * 2, {"curves-relu": 2, "curves-elu": 2}),
    "divergence": (["SAC"], {"seeds": 2}),
    "priming-ofn": (
        ["SAC", "OFN", "SAC primed by SGD, with ELU"],
        {"curves": 2, "weight-norms": 1},
    ),
    "dmc15": (
        [*RESETS, "OFN", "OFN + actor resets", "OFN + resets"] * 2,
        {"aggregates": 3} | dict.fromkeys(TWO_RATIOS, 2),
    ),
    "single-critic": (["SAC + resets", "OFN", "OFN, one critic"], {"curves": 2}),
    "dog": (["SAC + resets, ratio 2", "OFN, ratio 1", "OFN + resets, ratio 2"], {"returns": 1}),
    "priming-optimisers": (
        [f"SAC primed by {name}" for name in ("Adam", "SGD with momentum", "RMSProp")],
        {"curves": 2},
    ),
    "priming-rank": (["SAC"], {"seeds": 3}),
    "ladder": (
        [
            *("1. SAC", "2. OFN", "3. SAC with XQC's settings", "4. + batch norm"),
            *("5. + weight projection", "6. + scaled rewards", "7. + categorical critic"),
        ],
        {"curves": 3},
    ),
    "drq-resets": (["DrQ", "DrQ + resets"], {"aggregates": 3, "returns": 1}),
    "spr-resets": (["SPR", "SPR + resets"], {"aggregates": 3, "returns": 1}),
    "switch": (["SAC", "SAC + resets every 20 steps"] * 2, {"returns": 2, "table": 1}),
    "td3": (["TD3", "TD3 primed", "TD3 + OFN primed"], {"curves": 2}),
}
# A word is in an arm's label if, and only if, the setting is on.
MEANINGS = {
    "OFN": lambda c: c.ofn,
    "resets": lambda c: c.has_schedule,
    "actor": lambda c: c.reset_scope == "actor",
    "critic resets": lambda c: c.reset_scope == "critic",
    "last-layer": lambda c: c.reset_scope == "last-layers",
    "optimiser": lambda c: c.reset_scope == "optimiser",
    "dropout": lambda c: c.dropout > 0,
    "weight decay": lambda c: c.weight_decay > 0,
    "cloning": lambda c: getattr(c, "cloning", 0) > 0,
    "recency": lambda c: c.sampler == "recency",
    "prioritised": lambda c: c.sampler == "prioritised",
    "SGD": lambda c: c.prime_optimiser == "sgd",
    "RMSProp": lambda c: c.prime_optimiser == "rmsprop",
    "one critic": lambda c: c.critics == 1 and str(c.algorithm) != "xqc",  # there it is a size
}


def drawn(panel):
    """The values of a panel's curves and cells, without its marks."""
    lines = [line.get_xydata() for line in panel.lines if len(line.get_xdata())]
    marks = [line.get_gid() for line in panel.lines if len(line.get_xdata())]
    curves = [points for points, mark in zip(lines, marks, strict=True) if not mark]
    return curves + [image.get_array().filled(np.nan) for image in panel.images]


def marked(panel, mark):
    return [line.get_xdata()[0] for line in panel.lines if line.get_gid() == mark]


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.mark.parametrize("name", EXPERIMENTS)
@pytest.mark.slow
def test_runs_at_the_tiny_size(name, tmp_path, monkeypatch):
    figures, save, gathered, gather = {}, plots.save, [], conduct.gather
    monkeypatch.setattr(Job, "draw", lambda job: None)  # a second for each of 75 jobs
    monkeypatch.setattr(plots, "save", lambda f, path: save(figures.setdefault(path.stem, f), path))
    monkeypatch.setattr(
        conduct, "gather", lambda *args: gathered.append(gather(*args)) or gathered[0]
    )
    sweep.main([name, "--size", "tiny", "--workers", "1", "--out", str(tmp_path)])

    (arms, tables), (labels, panel_counts) = gathered[0], EXPECTED[name]
    for task in {config.task for _, config in arms}:
        assert [label for label, config in arms if config.task == task] == labels
    if EXPERIMENTS[name].by_label:
        assert pd.read_csv(tmp_path / "scores.csv")["method"].unique().tolist() == labels
        assert sorted(set(load(tmp_path).runs["method"])) == labels
    rows = [tables["train"][tables["train"]["arm"] == arm] for arm in range(len(arms))]
    for first, second in combinations(rows, 2):
        assert first["q_mean"].iloc[-1] != second["q_mean"].iloc[-1]
    for (_, config), own in zip(arms, rows, strict=True):
        last = own.groupby("seed").tail(1)
        assert last["seed"].tolist() == [0, 1]
        assert ((last["resets"] > 0) == config.has_schedule).all()

    assert {stem: len(figure.axes) for stem, figure in figures.items()} == panel_counts
    for stem, figure in figures.items():
        assert (tmp_path / f"{stem}.png").read_bytes().startswith(b"\x89PNG")
        assert figure.axes[0].get_ylabel()
        for panel in figure.axes:
            assert panel.get_xlabel() and drawn(panel)
            assert all(np.isfinite(values).all() for values in drawn(panel))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_arms_differ_mean_what_they_say_and_their_resets_fire(name, size):
    arms = EXPERIMENTS[name].arms(size)
    assert len({config for _, config in arms}) == len(arms)
    for label, config in arms:
        usual = Config(algorithm=config.algorithm, ofn=False)
        on = {word for word, holds in MEANINGS.items() if holds(config) and not holds(usual)}
        assert {word for word in MEANINGS if word in label} == on
        assert config.reset_every_steps < config.steps
        assert config.reset_every_updates < config.later_updates
        assert warnings_for(config) == []
        assert size != "source" or config.hidden == usual.hidden


def test_source_sizes_are_the_sources():
    def values(name, setting):
        return {getattr(config, setting) for _, config in EXPERIMENTS[name].arms("source")}

    assert values("dmc15", "task") == set(DMC15) and values("dog", "task") == set(DOG)
    assert values("dmc15", "replay_ratio") == {8, 32} and values("dmc15", "steps") == {500_000}
    assert values("dmc15", "reset_every_updates") == {0, 2_560_000}
    assert values("resets", "reset_every_steps") == {0, 200_000}
    assert values("priming", "prime_updates") == {25_000, 50_000, 100_000}
    assert values("priming", "warmup_steps") == {1000} and values("priming", "tau") == {0.005}
    assert values("priming-rank", "prime_updates") == {75_000}
    assert values("priming-optimisers", "activation") == {"elu"}
    assert values("heavy-priming", "warmup_steps") == {100, 10_000}
    assert values("divergence", "replay_ratio") == values("single-critic", "replay_ratio") == {32}
    seeds = [EXPERIMENTS[name].seeds["source"] for name in ("dmc15", "priming", "priming-rank")]
    assert seeds == [10, 5, 3]


def test_the_docs_list_every_experiment():
    page = Path(__file__).parents[3] / "docs" / "control-experiments.md"
    text = page.read_text(encoding="utf-8")
    assert [name for name in EXPERIMENTS if f"| `{name}` |" not in text] == []


def made_up(q_by_seed):
    """SAC, primed for 20 updates after 5 steps. Seed k ends with a return of 10k."""
    config = Config(task="finger-spin", ofn=False, warmup_steps=5, prime_updates=20)
    train, evaluations = [], []
    for seed, q in enumerate(q_by_seed):
        run = {"arm": 0, "seed": seed}
        inside = {"q_mean": q, "critic_loss": q, "diverged": np.isnan(q).astype(int)}
        train += [pd.DataFrame(run | {"env_step": [5, 5, 15], "updates": [10, 20, 30]} | inside)]
        outside = {"env_step": [0, 15], "updates": [0, 30], "return": [0.0, 10.0 * seed]}
        evaluations += [pd.DataFrame(run | outside)]
    tables = {"train": train, "eval": evaluations}
    return Results(
        [Arm("SAC", config)], {k: pd.concat(v, ignore_index=True) for k, v in tables.items()}
    )


def test_a_diverged_seed_is_counted_marked_and_kept_in_the_median():
    results = made_up([[1, 2, 3], [1, 2, 1e6], [1, 50, np.nan]])
    figure = comparisons.return_and_q(results)["curves"]
    returns, q = figure.axes
    assert "SAC (1 of 3 runs diverged)" in legend(figure)
    assert q.get_yscale() == "symlog" and marked(q, "last finite value of a run") == [20]
    assert drawn(q)[-1].tolist() == [[10, 1], [20, 2], [30, 1e6]]
    assert drawn(returns)[0].tolist() == [[0, 0], [15, 10]]
    assert "seed 2 (diverged)" in legend(comparisons.loss_by_seed(results)["seeds"])
    names = comparisons.benchmark(results)["aggregates"].axes[0].get_yticklabels()
    assert [name.get_text() for name in names] == ["SAC (1 of 3 runs diverged)"]


def test_the_end_of_priming_is_marked_in_each_axis_own_unit():
    returns, q = comparisons.return_and_q(made_up([[1, 2, 3]]))["curves"].axes
    assert (returns.get_xlabel(), marked(returns, "end of priming")) == ("simulator steps", [5])
    assert q.get_xlabel().startswith("updates") and marked(q, "end of priming") == [20]
    assert q.get_yscale() == "linear"


@pytest.mark.parametrize("seeds", [1, 2])
def test_only_several_seeds_give_an_interval(seeds):
    figures = comparisons.benchmark(made_up([[1, 2, 3]] * seeds))
    (band,) = figures["returns-ratio-1"].axes[0].collections
    heights = [y for path in band.get_paths() for _, y in path.vertices]
    assert max(heights, default=None) == (10 if seeds == 2 else None)  # 5, and an error of 5
    assert len(figures["aggregates"].axes[0].patches) == seeds - 1
    assert ("no interval" in figures["aggregates"].get_suptitle()) == (seeds == 1)


def test_weight_norms_are_those_at_the_end_of_priming():
    results = made_up([[1, 2, 3], [1, 4, 5], [1, 9, 9]])
    rows = results.tables["train"]
    rows["critic_weight_norm_1"], rows["critic_weight_norm_2"] = rows["q_mean"], 7.0
    (panel,) = comparisons.with_weight_norms(results)["weight-norms"].axes
    assert [bar.get_height() for bar in panel.patches] == [4, 7]


def test_heat_map_cells_are_iqms():
    results = made_up([[1, 2, 3]] * 4)
    results.tables["eval"].loc[7, "return"] = 900.0  # the runs end with 0 | 10 20 | 900
    cells, _ = comparisons.heat_map(results)["heat-map"].axes
    assert cells.images[0].get_array().tolist() == [[15]]


def test_a_method_keeps_its_colour_whatever_comes_before_it():
    results = made_up([[1, 2, 3]])
    (sac,) = results.arms
    both = {
        k: pd.concat([v, v.assign(arm=1)], ignore_index=True) for k, v in results.tables.items()
    }
    other = Arm("another", replace(sac.config, lr=0.1))
    (alone,) = comparisons.returns(results)["returns"].axes
    (second,) = comparisons.returns(Results([other, sac], both))["returns"].axes
    assert alone.lines[0].get_color() == second.lines[1].get_color() != second.lines[0].get_color()


def test_the_effective_learning_rate_on_paper():
    # 4 × 3 + 3 × 8 = 36 weights lie between hidden layers. Their lengths are 5, and then 10.
    norms = {1: [99, 1], 2: [3, 6], 3: [4, 8], 4: [1, 99]}
    rows = pd.DataFrame({f"critic_weight_norm_{depth}": own for depth, own in norms.items()})
    config = Config(hidden=(4, 3, 8), lr=0.1)
    assert comparisons.effective_lr(rows, config).tolist() == pytest.approx([0.12, 0.06])
    decayed = rows.assign(learning_rate=[np.nan, 0.05])
    assert comparisons.effective_lr(decayed, config).tolist() == pytest.approx([0.12, 0.03])
    assert comparisons.effective_lr(rows, Config(hidden=(4,))).isna().all()


def test_normalised_intervals_reach_below_random_play_down_to_a_score_of_zero():
    games = ("assault", "krull")
    arms = [Arm("SPR", Config(task=game)) for game in games]
    tables = {
        name: pd.concat([rows.assign(arm=arm) for arm in range(2)], ignore_index=True)
        for name, rows in made_up([[1, 2, 3]] * 2).tables.items()
    }
    tables["eval"]["return"] = 5000 * tables["eval"]["seed"]
    tables["train"] = tables["train"].assign(resets=0, nan=0)
    results, lowest = Results(arms, tables), -1598 / (2665.5 - 1598)  # of Krull
    mean = comparisons.across_tasks(results)["aggregates"].axes[0]
    assert mean.patches[0].get_x() == pytest.approx(lowest)
    runs = scores(results, {arm.config: "SPR" for arm in arms})
    assert f" {100 * lowest:.1f} to " in summary(runs, limits(arms))
