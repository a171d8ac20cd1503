import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import stats

from mvp import plan, runner, sweep
from mvp.config import Config
from mvp.experiments.named import EXPERIMENTS
from mvp.experiments.published import PUBLISHED, published_score
from mvp.lab.commands.naming import describe
from mvp.settings import InputError

SMALL = "--hidden 8 --episodes 30 --switch-at 20 --replay-ratio 1 --seeds 3 --workers 1"


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("mvp.lab.reports.plots.save", lambda figure, path: path.write_bytes(b""))


def run(out, flags=""):
    sweep.main([*SMALL.split(), *flags.split(), "--out", str(out)])
    return pd.read_csv(out / "scores.csv")


def stored(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("store/*/seed-*.json")}


def test_the_bare_command_is_the_table_of_the_post():
    configs = sweep.overridden(EXPERIMENTS["table"].arms("source"), {})
    assert {(c.hidden, c.replay_ratio, c.reset_every) for c in configs} == {
        (hidden, ratio, every)
        for hidden in [(256, 64), (64,)]
        for ratio in (1, 4, 16)
        for every in (0, 10, 50, 100, 500)
    }
    assert sum(published_score(describe(config)) >= 0 for config in configs) == 20
    assert EXPERIMENTS["table"].seeds["source"] == 25


@pytest.mark.pictures
def test_files_and_the_printed_interval(tmp_path, capsys):
    out = tmp_path / "été 2"
    scores = run(out, "--reset-every 0 5 --hidden 8,4 8 --first-seed 7")
    assert list(scores)[:7] == "replay_ratio reset_every lr hidden head seed score".split()  # noqa: SIM905
    assert set(scores["hidden"]) == {"8,4", "8"}
    assert scores["seed"].tolist() == [7, 8, 9] * 4
    printed = capsys.readouterr().out
    for _, cell in scores.groupby(["hidden", "reset_every"])["score"]:
        half = stats.t.ppf(0.975, 2) * stats.sem(cell)
        low, high = np.clip([cell.mean() - half, cell.mean() + half], 0, 1)
        assert f"{cell.mean():.3f} ({low:.3f} to {high:.3f})" in printed
    assert "published" not in printed
    for name in ("first_move", "rewards", "heat_map", "network_sizes"):
        assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    record = json.loads(next(iter(stored(out))).read_text())
    assert record["format"] == 1
    assert record["environment"]["libraries"]["torch"]


@pytest.mark.slow
def test_published_figures_stand_only_beside_the_posts_protocol(tmp_path, capsys, no_figures):
    flags = "--hidden 256,64 --replay-ratio 1 --reset-every 0 --seeds 1"
    sweep.main([*flags.split(), "--out", str(tmp_path)])
    printed = capsys.readouterr().out
    assert "0.347" in printed.partition("As published")[2]
    assert "(one seed)" in printed
    assert np.isnan(published_score(describe(Config(switch_at=200))))
    assert published_score(describe(Config(log_every=10))) == 0.347


def test_finished_runs_are_reused_and_changed_ones_are_not(tmp_path, no_figures, monkeypatch):
    first = run(tmp_path, "--reset-every 0")
    before = stored(tmp_path)
    wider = run(tmp_path, "--reset-every 0 5 --seeds 4")
    assert before.items() < stored(tmp_path).items()
    assert len(stored(tmp_path)) == len(wider) == 8
    # scores.csv is the grid just asked for, and the rest stays in the store.
    pd.testing.assert_frame_equal(run(tmp_path, "--reset-every 0"), first)
    run(tmp_path, "--reset-every 0 --switch-at 21")
    assert len(stored(tmp_path)) == 11
    monkeypatch.setattr(runner, "LAKE_CODE", runner.LAKE_CODE[:-1])
    run(tmp_path, "--reset-every 0")
    assert len(stored(tmp_path)) == 14


def test_a_damaged_stored_run_is_run_again(tmp_path, capsys, no_figures):
    first = run(tmp_path, "--reset-every 0")
    path = next(tmp_path.glob("store/*/seed-1.crossings.csv"))
    path.write_text(path.read_text()[:200])
    pd.testing.assert_frame_equal(run(tmp_path, "--reset-every 0"), first)
    assert "running that seed again" in capsys.readouterr().err


@pytest.mark.slow
def test_workers_do_not_change_the_results(tmp_path, no_figures):
    flags = "--reset-every 0 5 --lr 0.01 0.02"
    run(tmp_path / "one", flags)
    run(tmp_path / "two", f"{flags} --workers 2")
    for name in ("scores.csv", "train.csv"):
        assert (tmp_path / "one" / name).read_text() == (tmp_path / "two" / name).read_text()


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
@pytest.mark.slow
def test_an_interrupted_sweep_keeps_its_finished_runs(stop, tmp_path, no_figures):
    flags = "--reset-every 0 --episodes 100 --lr " + " ".join(f"0.0{n}" for n in range(11, 19))
    command = [sys.executable, "-m", "mvp.sweep", *SMALL.split(), *flags.split()]
    process = subprocess.Popen([*command, "--workers", "2", "--out", tmp_path])
    while len(stored(tmp_path)) < 3:
        assert process.poll() is None
        time.sleep(0.01)
    workers = psutil.Process(process.pid).children()
    process.send_signal(getattr(signal, stop))
    assert process.wait() == (130 if stop == "SIGINT" else -9)
    _, left = psutil.wait_procs(workers, timeout=5)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in left)
    kept = stored(tmp_path)
    assert 3 <= len(kept) < 24
    assert len(run(tmp_path, flags)) == 24
    assert kept.items() <= stored(tmp_path).items()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--replay-ratio 0", "--replay-ratio"),
        ("--replay-ratio 1 nan", "--replay-ratio"),
        ("--lr -0.1", "--lr"),
        ("--lr", "--lr"),
        ("--reset-every -1", "--reset-every"),
        ("--reset-every 2.5", "--reset-every"),
        ("--hidden 64,0", "--hidden"),
        ("--hidden 64,,4", "--hidden"),
        ("--head relu", "--head"),
        ("--seeds 0", "--seeds"),
        ("--seeds 90000", "limit is 100,000"),
        ("--episodes 0", "--episodes"),
        ("--episodes 1e6 --seeds 10000", "memory"),
        ("--workers -1", "--workers"),
        ("--maps SH/F", "ragged"),
        ("--reset-scope actor", "no actor"),
    ],
)
def test_bad_input_is_refused_before_any_work(flags, cause, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        run(tmp_path / "out", flags)
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_folder_with_other_results_is_left_alone(tmp_path, capsys):
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(SystemExit, match="2"):
        run(tmp_path)
    assert "scores.csv of unknown origin" in capsys.readouterr().err
    assert (tmp_path / "scores.csv").read_text() == "mine"


def test_a_schedule_that_never_fires_gets_a_warning(tmp_path, capsys, no_figures):
    run(tmp_path, "--reset-every 30 31")
    warnings = capsys.readouterr().err
    assert "--reset-every 31 never fires" in warnings
    assert "--reset-every 30" not in warnings


def test_a_diverged_run_is_marked_and_kept(tmp_path, capsys, no_figures):
    scores = run(tmp_path, "--reset-every 0 --head linear --optimiser sgd --lr 1e9 0.01")
    assert scores.groupby("lr")["diverged"].sum().to_dict() == {0.01: 0, 1e9: 3}
    assert "3 run(s) of “lr=1000000000” went NaN" in capsys.readouterr().err


def test_a_dry_run_lists_jobs_and_writes_nothing(tmp_path, capsys):
    sweep.main([*SMALL.split(), "--lr", "0.1", "0.2", "--dry-run", "--out", str(tmp_path / "out")])
    *jobs, total = capsys.readouterr().out.splitlines()
    assert [job.split()[0] for job in jobs] == ["15", "15"]
    assert all(word in total for word in ("2 jobs", "memory", "disk"))
    assert not (tmp_path / "out").exists()


def test_the_usual_rows_of_diagnostics_do_not_keep_time_with_the_resets():
    for _, config in EXPERIMENTS["table"].arms("source"):
        if every := config.reset_every:
            rows = np.arange(config.log_every, config.episodes, config.log_every)
            assert ((rows - config.reset_offset) % every > every / 10).all(), every


def test_every_run_is_in_exactly_one_stack():
    configs = [arm.config for arm in EXPERIMENTS["table"].arms("source")]
    stacks = plan.make_stacks(configs, range(33))
    runs = [run for stack in stacks for run in stack]
    assert len(runs) == len(set(runs)) == 30 * 33
    assert all(len({config.shape() for config, _ in stack}) == 1 for stack in stacks)


@pytest.mark.slow
def test_the_published_table_is_reproduced(tmp_path):
    seeds = 25
    results = runner.sweep(list(PUBLISHED), tmp_path, range(seeds))
    ours = results.tables["scores"].groupby("arm")["score"]
    error = np.abs(ours.mean() - list(PUBLISHED.values()))
    allowed = np.maximum(0.02, 3 * ours.std() * np.sqrt(1 / seeds + 1 / 100))
    print(f"{(error <= allowed).sum()} of 50 cells agree; mean absolute error {error.mean():.4f}")
    assert (error <= allowed).sum() >= 47
    assert error.mean() <= 0.025


def test_any_setting_takes_a_list_and_one_that_cannot_act_repeats_no_arm(tmp_path, no_figures):
    (tmp_path / "mine.py").write_text("def f(run):\n    pass\n")
    flags = f"--seeds 1 --reset-every 0 5 --intervention reset {tmp_path / 'mine.py'}:f"
    scores = run(tmp_path / "out", flags)
    assert scores["method"].tolist() == [
        "plain",
        "reset-every=5",
        "intervention=mine.py:f reset-every=5",
    ]
    both = run(tmp_path / "out", "--seeds 1 --reset-every-steps 0 9 --ofn --no-ofn")
    assert sorted(both["method"]) == [
        "ofn",
        "ofn reset-every-steps=9",
        "plain",
        "reset-every-steps=9",
    ]


def test_from_python_the_configs_can_have_labels(tmp_path):
    small = Config(hidden=(4,), episodes=20)
    methods = {"Ours": replace(small, lr=0.1), "Theirs": small}
    results = runner.sweep(methods, tmp_path, range(2), workers=1)
    assert results.arms == [*methods.items()]
    listed = runner.sweep([*methods.values()], tmp_path, range(2), workers=1)
    assert [label for label, _ in listed.arms] == ["lr=0.1", "plain"]
    assert listed.tables["scores"].equals(results.tables["scores"])
    assert {json.loads(path.read_text())["label"] for path in stored(tmp_path)} == {*methods}
    with pytest.raises(InputError, match="must be a list of mvp"):
        runner.sweep({"Ours": 1}, tmp_path)


def test_a_sweep_takes_the_flags_of_a_report_and_a_refusal_changes_nothing(tmp_path, no_figures):
    scores = run(tmp_path, "--reset-every 0 5 --baseline plain").groupby("reset_every")["score"]
    (row,) = pd.read_csv(tmp_path / "differences.csv").itertuples()
    assert (row.method, row.value) == ("reset-every=5", pytest.approx(scores.mean().diff()[5]))
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    with pytest.raises(SystemExit, match="2"):
        run(tmp_path, "--reset-every 0 7 --baseline best")
    assert before == {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    assert len(stored(tmp_path)) == 6


def test_an_edit_of_a_file_that_a_plugin_imports_reuses_no_run(tmp_path, no_figures):
    (tmp_path / "mine.py").write_text(
        "def extra(run, batch):\n    import lake_helper\n    return {'extra': lake_helper.X}\n"
    )
    flags = f"--reset-every 0 --diagnostics {tmp_path / 'mine.py'}:extra"
    for value, seeds in [(1, 1), (22, 2)]:
        (tmp_path / "lake_helper.py").write_text(f"X = {value}\n")
        sys.modules.pop("lake_helper", None)  # as in a new command
        run(tmp_path / "out", f"{flags} --seeds {seeds}")
        assert set(pd.read_csv(tmp_path / "out/train.csv")["extra"]) == {value}


def test_someone_elses_config_runs_none_of_its_code(tmp_path, capsys):
    (tmp_path / "plugin.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n")
    record = {"format": 1, "command": "mvp.sweep", "grid": [{"diagnostics": ["plugin.py:f"]}]}
    (tmp_path / "config.json").write_text(json.dumps(record))
    with pytest.raises(SystemExit, match="2"):
        sweep.main(["--config", str(tmp_path), "--dry-run"])
    assert "--trust" in capsys.readouterr().err and not (tmp_path / "ran").exists()


def test_a_table_runs_once_whatever_the_networks(tmp_path, no_figures):
    scores = run(tmp_path, "--tabular --lr 0.5 --reset-every 0 --hidden 8 16")
    assert scores[["hidden", "head"]].to_numpy().tolist() == [["none", "tabular"]] * 3
