"""The actors that ship with the recorded runs."""

from pathlib import Path

import numpy as np
import pytest

from full.envs.episodes import score
from full.envs.pool import make_simulator
from full.runs import actors
from full.runs.folders import RECORDED_RUNS
from full.runs.trained import load_trained
from full.video.flags import Command
from full.video.recording import watch
from mvp.settings import InputError
from tests.full import tiny


@pytest.fixture
def shelf(tmp_path, monkeypatch):
    """Record a tiny run as `name`, with its actors in place of its checkpoint."""
    tiny.skip_figure(monkeypatch)
    monkeypatch.setattr(actors, "RECORDED_RUNS", tmp_path)

    def record(name, **settings):
        out = tiny.run(tmp_path / name, **settings)
        actors.export_actors(out, out)
        return out

    return record


@pytest.mark.parametrize(
    "settings",
    [{"algorithm": "xqc"}, pytest.param({"normalise_observations": True}, marks=pytest.mark.slow)],
)
def test_a_shipped_actor_acts_as_the_trained_one(shelf, settings):
    out = shelf("pole/all", seeds=2, first_seed=3, **settings)
    obs = np.random.default_rng(0).normal(size=(7, 5)).astype(np.float32)
    shipped, trained, other = (
        np.array([one.policy(5, 1)(row, None) for row in obs])
        for one in (
            actors.load_recorded("recorded:pole", 4),
            load_trained(out, 4),
            load_trained(out),
        )
    )
    assert shipped == pytest.approx(trained, abs=2e-3)  # float16 keeps 11 bits
    assert abs(shipped - other).max() > 2e-2


def test_a_names_seeds_may_lie_in_several_folders_and_each_is_described(shelf):
    for seed, earned in ((5, [30, 822.6]), (0, [9, 7.2])):
        out = shelf(f"pole/{seed}", label="ours", steps=2, first_seed=seed)
        tiny.table(out, "eval").assign(**{"return": earned}).to_csv(out / "eval.csv", index=False)
    assert actors.describe_recorded("recorded:pole", "ours") == (
        "recorded:pole has actors of the method ours. At the end of training, "
        "seed 0 earned 7, seed 5 earned 823. --seed chooses one."
    )
    with pytest.raises(InputError, match="recorded:pole has seeds 0, 5"):
        actors.load_recorded("recorded:pole", 1)


def test_a_name_shows_the_method_that_earned_most_unless_another_is_chosen(shelf):
    for label, lr, last in (("a", 0.1, [900, 100]), ("b", 0.2, [600, 500])):
        out = shelf(f"pole/{label}", label=label, lr=lr, steps=2, seeds=2)
        rows = tiny.table(out, "eval")
        rows.loc[rows["env_step"] == 2, "return"] = last
        rows.to_csv(out / "eval.csv", index=False)
    assert actors.load_recorded("recorded:pole").config.lr == 0.2
    assert actors.load_recorded("recorded:pole", method="a").config.lr == 0.1
    assert actors.describe_recorded("recorded:pole", "b").endswith(
        "seed 1 earned 500. --seed chooses one. --method a shows another method."
    )
    with pytest.raises(InputError, match="--method c: recorded:pole has actors of a and b"):
        actors.load_recorded("recorded:pole", method="c")


def test_a_folder_takes_no_method():
    with pytest.raises(InputError, match="--method is for recorded:NAME"):
        watch(Command(run=Path("mine"), method="xqc"))


def test_a_recorded_actor_takes_no_algorithm():
    with pytest.raises(InputError, match="--algorithm names your own file"):
        watch(Command(run=Path("recorded:humanoid-stand"), algorithm="xqc"))


@pytest.mark.parametrize("name", ["priming", "absent", "../recorded"])
def test_a_name_without_actors_is_refused_with_those_that_have_them(name):
    with pytest.raises(InputError, match=r"not a name with actors.*dog-run, dog-stand"):
        actors.load_recorded(f"recorded:{name}")


def test_all_the_actors_are_under_five_megabytes():
    assert 0 < sum(file.stat().st_size for file in RECORDED_RUNS.rglob(actors.ACTORS)) < 5e6


@pytest.mark.parametrize(
    ("name", "method", "seed", "least"),
    [
        ("dog-stand", "xqc", 0, 800),
        ("dog-stand", "small-ofn", 2, 700),
        ("dog-run", None, 0, 350),  # standing still earns at most 200
        ("dog-walk", None, 0, 500),
        ("humanoid-stand", None, 1, 600),
    ],
)
def test_the_shipped_actors_do_their_tasks_from_new_starts(name, method, seed, least):
    trained = actors.load_recorded(f"recorded:{name}", seed, method)
    simulator = make_simulator(trained.config, switched=False)
    policy = trained.policy(len(simulator.obs), simulator.action_size)
    starts = map(np.random.default_rng, range(5))
    returns = [score(simulator, policy, rng, explore=False)[0] for rng in starts]
    assert np.mean(returns) > least
