"""What the README claims. The premise is in full/test_premise.py, and speed is in benchmarks."""

import numpy as np
import pytest

from evidence import post, small
from evidence.claims import number, recorded
from evidence.plan import ROOT
from full.config import preset
from full.training import accelerate, loop
from full.training.state import make_state
from mvp import runner
from mvp.experiments.published import PUBLISHED
from mvp.lab.execution.machine import tuned

README = " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())


def errors(configs, scores):
    """How far each mean is from the published one, and how far sampling error allows it to be."""
    error = np.abs([np.mean(own) - PUBLISHED[c] for c, own in zip(configs, scores, strict=True)])
    spread = np.array([own.std() * np.sqrt(1 / len(own) + 1 / 100) for own in scores])
    return error, np.maximum(0.02, 3 * spread)


def test_the_recorded_lake_matches_all_fifty_published_scores():
    scores = [
        post.scores(c.lr, c.replay_ratio, c.reset_every, ",".join(map(str, c.hidden)))
        for c in PUBLISHED
    ]
    error, allowed = errors(PUBLISHED, scores)
    assert (error <= allowed).sum() == 50
    assert f"mean absolute error of {error.mean():.3f}" in README


def test_todays_code_matches_a_row_of_the_published_table(tmp_path):
    configs = [config for config in PUBLISHED if config.hidden == (64,)]
    rows = runner.sweep(configs, tmp_path, range(25), workers=1).tables["scores"]
    error, allowed = errors(configs, [own for _, own in rows.groupby("arm")["score"]])
    # Another processor rounds differently, so one of the five may be an unlucky sample.
    assert (error <= allowed).sum() >= 4 and error.mean() < 0.04


def mean_at(name, method, step):
    rows = recorded(name).eval
    return rows.loc[(rows["method"] == method) & (rows["env_step"] == step), "return"].mean()


def gain_over_sac(method):
    means = recorded("remedies").eval.groupby("method")["return"].mean()
    return means[method] - means["SAC"]


def highest_q(method):
    rows = recorded("priming-alone").train
    return rows.loc[rows["method"] == method].groupby("seed")["q_mean"].agg(lambda q: q.abs().max())


@pytest.mark.parametrize(
    ("words", "measure"),
    [
        ("plain SAC earns {} at ratio 1", lambda: small.seeds("sac", 1)["score"].mean()),
        ("and {} at ratio 32", lambda: small.seeds("sac", 32)["score"].mean()),
        ("With OFN it earns {} at ratio 32", lambda: small.seeds("ofn", 32)["score"].mean()),
        ("earns {} of 1,000 on dog-stand", lambda: mean_at("dog-stand", "small-ofn", 500_000)),
        ("the means are {} with OFN", lambda: mean_at("dog-stand", "small-ofn", 200_000)),
        ("and {} without it.", lambda: mean_at("dog-stand", "small-sac", 200_000)),
        ("same settings earns {}.", lambda: mean_at("dog-stand", "small-sac", 500_000)),
        ("LayerNorm earns {} after", lambda: mean_at("humanoid-stand", "small-ofn", 600_000)),
        ("[earns {} after 3,500,000", lambda: mean_at("dog-run", "recent", 3_500_000)),
        ("one seed of OFN reaches {}", lambda: mean_at("dog-stand", "ofn-long", 1_000_000)),
        ("earns {} on dog-stand", lambda: mean_at("dog-stand", "xqc", 400_000)),
        ("new seed of XQC earns {}", lambda: mean_at("dog-xqc", "xqc", 400_000)),
        ("{} on dog-walk", lambda: mean_at("dog-walk", "xqc", 500_000)),
        ("three seeds earn {} on average", lambda: mean_at("drq", "drq", 30_000)),
        ("LayerNorm raises the mean return by {},", lambda: gain_over_sac("LayerNorm")),
        ("OFN by {} and", lambda: gain_over_sac("OFN")),
        ("and resets by {}.", lambda: gain_over_sac("resets")),
        ("in {} of 8 seeds", lambda: (highest_q("sac") > 100).sum()),
        ("highest value is {},", lambda: highest_q("sac").median()),
        ("with OFN it is {}.", lambda: highest_q("ofn").median()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_figure_is_that_of_the_recorded_runs(words, measure):
    assert words.format(number(measure())) in README


def test_the_quick_preset_learns():
    with tuned(threads=1):
        state = make_state(preset("quick"), [100])
        list(loop.train(state, accelerate.choose(state)))
    returns = [row["return"] for row in state.rows["eval"]]
    assert max(returns) > 400 > 200 > returns[0]
