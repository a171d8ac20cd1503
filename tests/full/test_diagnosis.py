"""SAC's bound on Q, and the diagnosis of real runs."""

import subprocess
import sys
from math import log

import pandas as pd
import pytest

from full.config import Config
from full.diagnosis import earned_bound, findings, q_bound, with_horizons
from full.envs.tasks import SUITE, TASKS, action_size
from full.runs.logs import Monitor, Table
from full.runs.resources import task_sizes
from full.train import main
from mvp.lab.commands.naming import describe
from mvp.lab.diagnosis import diagnose
from tests.full import tiny
from tests.full.tiny import record, run, table

# A target that follows at once and a large step make a small network diverge in a second.
PRIMED = {
    **{"task": "finger-spin", "hidden": (32, 32), "batch_size": 16, "tau": 1, "lr": 0.01},
    **{"prime_updates": 400, "steps": 40, "warmup_steps": 40, "action_repeat": 1},
    "initial_temperature": 0.1,
}
QUICK = ("lqr-lqr_2_1", "lqr-lqr_6_2", "finger-spin", "humanoid-run", "swimmer-swimmer6")


def rows(**columns):
    return pd.DataFrame({"seed": 0, "temperature": 1.0, "resets": 0, "updates": [0]} | columns)


def settings(**changes):
    return describe(Config(**{"task": "finger-spin"} | changes))


def diagnosed(out):
    return [
        findings(own, record(out)["settings"]) for _, own in table(out, "train").groupby("seed")
    ]


def test_the_bound_is_reward_plus_entropy_over_one_minus_the_discount():
    # Two steps a decision; and 38 actions, each uniform on a range of length 2.
    assert q_bound(rows(), settings(task="dog-run"))[0] == pytest.approx(200 + 3800 * log(2))


def test_idle_motors_count_in_the_bound_and_in_the_target_entropy():
    own = settings(idle_motors=10, target_entropy=-0.5)
    assert q_bound(rows(), own)[0] == pytest.approx(200 + 1200 * log(2))
    history = rows(updates=[2000, 4000], env_step=9, q_mean=1, entropy=-6)
    assert findings(history, own)[0].kind == "healthy"
    assert findings(history, own | {"idle_motors": 0})[0].kind == "entropy"


def test_the_bound_follows_exact_backups_down_and_jumps_up_at_a_reset():
    own = settings(discount=0.9, tau=0.5)
    history = rows(updates=[0, 10, 30, 31, 32], temperature=[0.1] * 4 + [3], resets=[0, 0, 0, 1, 1])
    start = target = (2 + 2 * log(2)) / 0.1
    lagging = []
    for _ in range(31):  # the best possible policy, after α has fallen from 1 to 0.1
        lagging.append(target)
        target += 0.5 * (2 + 0.9 * target + 0.1 * 2 * log(2) - target)
    expected = [start, lagging[10], lagging[30], start, (2 + 6 * log(2)) / 0.1]
    assert q_bound(history, own).tolist() == pytest.approx(expected)


def test_seeds_in_one_table_keep_their_own_bounds():
    both = rows(seed=[0, 1, 0, 1], updates=[1, 1, 2, 2], temperature=[9, 1, 9, 1])
    both["return"] = [1000, 0, 0, 0]
    expected = [200 + 1800 * log(2), 40 + 200 * log(2)] * 2
    assert earned_bound(both, settings()).tolist() == pytest.approx(expected)


def test_the_earned_bound_allows_five_times_the_best_reward_rate_so_far():
    history = rows(updates=[1, 2, 3, 4], **{"return": [0, 100, 0, 900]})
    rewards = earned_bound(history, settings()) - 200 * log(2)
    assert rewards.tolist() == pytest.approx([40, 100, 100, 200])


@pytest.mark.parametrize("change", [{"task": "Pendulum-v1"}, {"discount": 1}])
def test_some_runs_have_no_bound(change):
    history = rows(updates=[5], env_step=9, q_mean=1e9)
    assert q_bound(history, settings(**change)).isna().all()
    assert [found.kind for found in findings(history, settings(**change))] == ["unknown"]


@pytest.mark.parametrize(
    ("q", "measured", "kind"),
    [
        ([0, -200, -90], [-600, -300, -80], "healthy"),  # Q starts far above negative returns
        ([50, 900, 2100], [400, 1500, 2000], "healthy"),
        ([50, 900, 2100], [400, 500, 450], "overestimated"),
        ([0, 900, 1e5], [-600, -700, -9000], "diverged"),
        ([0, -900, -1e5], [-600, -700, -650], "diverged"),
        ([0, 9, 40], [0, 1, 0], "unknown"),
    ],
)
def test_a_gymnasium_task_is_judged_by_the_measured_error(q, measured, kind):
    history = rows(updates=[1, 2, 3], env_step=9, q_mean=q, q_true=measured)
    history["q_error"] = history["q_mean"] - history["q_true"]
    (found,) = findings(history, settings(task="Pendulum-v1", action_repeat=1))
    assert found.kind == kind and "cannot be judged" not in found.verdict


@pytest.mark.parametrize(
    ("q", "error", "changes", "kind"),
    [
        (21, -30, {}, "head-limit"),
        (-21, 30, {"task": "Pendulum-v1"}, "head-limit"),
        (17, -30, {}, "head-limit"),
        (22, -2, {}, "healthy"),  # the head's bias makes up the rest
        (17, -2, {}, "healthy"),  # the head can give the measured return already
        (21, 60, {}, "healthy"),
        (15, -30, {}, "healthy"),
        (21, -30, {"ofn": False}, "healthy"),
        (21, -30, {"categorical": True}, "healthy"),  # its head gives logits
    ],
)
def test_ofn_at_the_limit_of_its_head_is_named(q, error, changes, kind):
    history = rows(updates=[2000, 4000], env_step=9, q_mean=q, q_error=error, q_true=q - error)
    history = history.assign(critic_weight_norm_2=99, critic_weight_norm_10=20)
    history["critic_weight_norm_11"] = float("nan")  # a deeper method's column
    assert [found.kind for found in findings(history, settings() | changes)] == [kind]


def test_mass_at_the_edge_of_the_support_is_named():
    own = settings(algorithm="xqc", reward_scaling=False)
    history = rows(updates=[1, 2, 3], env_step=[7, 8, 9], q_mean=5, edge_mass=[0.05, 0.4, 0.9])
    (found,) = findings(history, own)
    assert found.kind == "edge-mass" and "step 8" in found.verdict and "90%" in found.evidence
    assert "--reward-scaling" in found.advice
    assert findings(history.head(2), own)[0].kind == "healthy"


def recorded_seeds():
    """Each seed's name, rows and settings. On the lake there are no settings."""
    for tier in ("full", "mvp"):
        for file in sorted((tiny.ROOT / tier / "recorded").rglob("train.csv")):
            train = pd.read_csv(file)
            own = record(file.parent)["settings"] if tier == "full" else None
            # The lake's files name the method in the columns before the seed.
            keys = [*train.columns[: train.columns.get_loc("seed") + 1]]
            for key, seed_rows in train.groupby(keys, dropna=False):
                yield f"{file.parent.relative_to(tiny.ROOT)} {key[-1]}", seed_rows, own


def test_the_diagnosis_is_scored_on_every_recorded_run():
    missed, false_alarms, at_a_limit, impossible_seeds = [], [], [], 0
    for name, seed_rows, own in recorded_seeds():
        kinds = {one.kind for one in (findings(seed_rows, own) if own else diagnose(seed_rows, 1))}
        most = own["action_repeat"] / (1 - own["discount"]) if own else 1
        # CartPole-v1 and clipped Atari rewards also give at most 1 a step.
        q, error = seed_rows["q_mean"], seed_rows["q_error"]
        if kinds & {"head-limit", "edge-mass"}:
            at_a_limit.append(name)
            assert error.tail(3).median() < -0.1 * q.iloc[-1], name
        alarm = bool(kinds & {"diverged", "overestimated"})
        if (q.isna() | ((q > most) & (error > most / 2))).any():
            impossible_seeds += 1
            missed += [] if alarm else [name]
        elif alarm and not ((q > most) & (error > 0)).any():
            false_alarms.append(name)
    assert impossible_seeds > 100 and missed == []
    # Its last checkpoint allowed a Q of at most 128, where a test episode obtained 142.
    assert "full/recorded/dog-stand/ofn-long 0" in at_a_limit
    assert not [name for name in at_a_limit if "-32 " in name]  # their Q is right
    # Q is 82 to 97 in these, under the limit of 100, where the measured return is below 0.
    assert false_alarms == [f"full/recorded/priming-alone/elu-sgd {seed}" for seed in (2, 5, 6, 7)]


def test_the_measured_error_alone_judges_the_recorded_dogs_alike():
    for name, seed_rows, own in recorded_seeds():
        if "dog" in name:
            known, foreign = (findings(seed_rows, own | task)[0] for task in ({}, {"task": "A-v0"}))
            alarms = ("diverged", "overestimated")
            assert (known.kind in alarms) == (foreign.kind in alarms), name


def test_the_advice_is_something_that_the_run_has_not_tried():
    history = rows(updates=[5], env_step=9, q_mean=1e9)
    for change, flag in [
        ({"ofn": False}, "--ofn"),
        ({"critics": 1}, "--critics 2"),
        ({"prime_updates": 5}, "--reset-after-priming"),
        ({}, "--lr"),
    ]:
        assert flag in findings(history, settings(**change))[0].advice


@pytest.mark.parametrize(
    "task", [t if t in QUICK else pytest.param(t, marks=pytest.mark.slow) for t in TASKS]
)
def test_the_table_of_action_sizes_is_the_suites(task):
    assert action_size(task) == task_sizes(task)[1]


def test_every_domain_has_an_action_size():
    assert len({task.partition("-")[0] for task in TASKS if action_size(task)}) == len(SUITE)


def test_an_old_folder_is_diagnosed_without_a_simulator():
    code = (
        "import sys, json, pandas; sys.modules['dm_control'] = sys.modules['mujoco'] = None\n"
        "from full.diagnosis import findings\n"
        "rows = pandas.read_csv('train.csv').query('seed == 0')\n"
        "print(findings(rows, json.load(open('config.json'))['settings'])[0].verdict)"
    )
    folder = tiny.ROOT / "tests/full/stored/format-1"
    said = subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=tiny.environment())
    assert said.decode().strip() == "Nothing wrong was seen up to step 40 (update 12)."


@pytest.mark.slow
def test_a_primed_run_is_flagged_live_once_a_seed_and_at_its_end(tmp_path, capsys, monkeypatch):
    tiny.skip_figure(monkeypatch)
    results = diagnosed(run(tmp_path, ofn=False, seeds=2, **PRIMED))
    said = capsys.readouterr()
    for diverged, rank in results:
        assert (diverged.kind, rank.kind) == ("diverged", "rank")
        assert f"updates\n  {diverged.verdict}" in said.out
    warning, brief = [line for line in said.err.splitlines() if "warning: " in line]
    first = int("warning: seed 1 " in warning)
    assert results[first][0].verdict in warning
    assert "last row" not in warning  # it came with the first row past the limit
    assert brief.endswith(f"Q is also impossible in seed {1 - first}")


def test_a_forks_bound_starts_as_its_parents_and_falls_as_slowly_as_q_can():
    first, second, last = (settings(action_repeat=1, tau=1, discount=d) for d in (0.9, 0.5, 1e-9))
    parent = {"settings": second, "updates": 3, "parent": {"settings": first, "updates": 1}}
    history = rows(updates=range(5), env_step=range(5), q_mean=[9, 9, 5, 3, 1])
    history = history.drop(columns="temperature")
    forked = with_horizons(history, {"settings": last, "parent": parent})
    # Exact backups of a reward of 1: 10 becomes 1 + 10 / 2 = 6, then 1 + 6 / 2 = 4, and then 1.
    assert q_bound(forked, last).tolist() == pytest.approx([10, 10, 6, 4, 1])
    assert findings(forked, last)[0].kind == "healthy"
    assert findings(history, last)[0].kind == "diverged"


def test_the_warning_does_not_wait_for_q_to_double_its_bound(tmp_path, capsys):
    monitor = Monitor(tmp_path, Config(task="finger-spin"), tensorboard=False)
    history = rows(updates=[1, 2, 3], env_step=[7, 8, 9], q_mean=[338, 339, 340], **{"return": 900})
    table = Table(tmp_path / "train.csv")
    for row in history.to_dict("records"):
        table.add(row)
        monitor("train", table)
    (warning,) = capsys.readouterr().err.splitlines()
    assert "339.0 at step 8, and no policy can earn more than 338.6" in warning  # 200 + 200 ln 2


@pytest.mark.slow
def test_the_same_run_with_ofn_passes(tmp_path, capsys, monkeypatch):
    tiny.skip_figure(monkeypatch)
    results = diagnosed(run(tmp_path, ofn=True, seeds=2, **PRIMED))
    assert [[found.kind for found in seed] for seed in results] == [["healthy"]] * 2
    said = capsys.readouterr()
    assert "warning" not in said.err
    assert said.out.count("Nothing wrong was seen") == 2


@pytest.mark.slow
def test_the_quick_preset_raises_no_alarm_but_ends_at_the_limit_of_its_head(tmp_path):
    main(["--preset", "quick", "--seeds", "3", "--device", "cpu", "--out", str(tmp_path)])
    assert [[one.kind for one in found] for found in diagnosed(tmp_path)] == [["head-limit"]] * 3


def test_only_the_first_seed_of_a_stack_gets_the_whole_alarm(tmp_path, capsys):
    table = Table(tmp_path / "train.csv")
    for seed, q in enumerate([1.0, 1e9, 1e9, 1e9]):
        table.add({"seed": seed, "env_step": 9, "updates": 9, "resets": 0, "q_mean": q})
    Monitor(tmp_path, tiny.config(), tensorboard=False)("train", table)
    whole, short = capsys.readouterr().err.splitlines()
    assert "seed 1 of" in whole and "diverged" in whole and short.endswith("in seed 2, seed 3")
