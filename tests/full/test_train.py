"""The contracts of `python -m full.train`."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from full import control, runner
from full.config import CHANGES, PRESETS, Config
from full.runs import preflight, resources
from full.runs.job import Job
from full.train import LESS_EVALUATION, main
from full.training import loop
from full.training.state import make_state
from mvp.lab.storage.files import claim
from mvp.settings import InputError
from tests.full import tiny
from tests.full.tiny import record, refusal, run, table

DRAW = Job.draw


@pytest.fixture(autouse=True)
def quickly(monkeypatch, tmp_path):
    tiny.skip_figure(monkeypatch)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def moments(out, name):
    return list(table(out, name)[["env_step", "updates"]].itertuples(index=False, name=None))


@pytest.mark.pictures
@pytest.mark.slow
def test_the_command_under_a_path_with_spaces_and_accents(tmp_path):
    home = tmp_path / "mes expériences [1]"
    home.mkdir()
    command = [sys.executable, "-m", "full.train", *tiny.flags("été 1", seeds=2, first_seed=5)]
    done = subprocess.run(
        command, cwd=home, env=tiny.environment(), capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    assert [line.split()[0] for line in done.stdout.splitlines()[:5]] == [
        *("Device", "Method", "Length", "Settings", "Memory")
    ]
    assert "seed 6: return" in done.stdout
    assert "Files are in été 1" in done.stdout
    assert "warning" not in done.stderr.lower()

    out = home / "été 1"
    assert list(home.iterdir()) == [out]
    evaluations, rows = table(out, "eval"), table(out, "train")
    assert list(evaluations)[:4] == ["seed", "env_step", "updates", "return"]
    assert list(rows)[:4] == ["seed", "env_step", "updates", "q_mean"]
    assert "critic_loss" in rows
    assert np.isfinite(rows).all(axis=None)
    assert set(evaluations["seed"]) == set(rows["seed"]) == {5, 6}
    assert (out / "training.png").read_bytes().startswith(b"\x89PNG")
    (machine,) = record(out)["environments"]
    assert (machine["device"], machine["precision"]) == ("cpu", "float32")
    assert {"torch", "mujoco", "dm_control"} <= machine["libraries"].keys()
    assert tiny.saved_agent(run(out, seeds=2, first_seed=5, steps=62))["counters"]["steps"][0] == 62


def test_help_has_examples_and_says_what_a_step_is(capsys):
    with pytest.raises(SystemExit) as exit:
        main(["--help"])
    text = capsys.readouterr().out
    assert exit.value.code == 0
    assert all(words in text for words in ("Examples", "simulator steps", "--utd", "--no-ofn"))


def test_the_bare_defaults_and_no_preset_changes_ofn():
    bare = PRESETS["default"]
    assert (bare.task, bare.replay_ratio, bare.action_repeat) == ("dog-stand", 1, 2)
    assert bare.steps == 1_000_000
    assert all(one.ofn == Config(algorithm=one.algorithm).ofn for one in PRESETS.values())


# Counting


@pytest.mark.parametrize(("ratio", "priming"), [("0.29", 0), ("1.5", 7), ("40", 3)])
@pytest.mark.slow
def test_updates_are_priming_plus_the_floor_of_decisions_times_ratio(out, ratio, priming):
    decisions = 100 if ratio == "0.29" else 5  # 100 × 0.29 is 28.999... in floating point
    steps = 20 + 2 * decisions
    run(out, replay_ratio=ratio, prime_updates=priming, steps=steps, eval_every=6, log_every=999)
    seen = moments(out, "eval")
    assert [step for step, _ in seen] == [*range(0, steps, 6), steps]
    for step, updates in seen:
        assert updates == (priming + (step - 20) // 2 * Fraction(ratio) // 1 if step >= 20 else 0)
    assert tiny.saved_agent(out)["learners"]["critic"]["optimiser"]["steps"] == seen[-1][1]


def test_evaluation_comes_at_the_first_decision_past_each_multiple(out):
    # Decisions end at steps 4 8 10, 14 18 20, 24 28 30, 34. Warm-up ends at 14.
    run(out, action_repeat=4, episode_steps=10, warmup_steps=11, steps=33, eval_every=7)
    assert moments(out, "eval") == [(0, 0), (8, 0), (14, 0), (24, 3), (28, 4), (34, 6)]
    assert moments(out, "train") == [(20, 2), (34, 6)]


def test_a_decision_that_passes_two_multiples_is_evaluated_once(out):
    run(out, action_repeat=7, steps=14, warmup_steps=0, eval_every=3, log_every=3)
    assert moments(out, "eval") == [(0, 0), (7, 1), (14, 2)]
    assert moments(out, "train") == [(7, 1), (14, 2)]


def test_priming_has_rows_during_it_and_at_its_end(out):
    run(out, prime_updates=41, steps=24)
    assert moments(out, "train") == [*((20, n) for n in range(2, 41, 2)), (20, 41), (24, 43)]
    assert moments(out, "eval") == [(0, 0), (20, 41), (24, 43)]


def test_return_is_the_mean_over_episodes(out, monkeypatch):
    step, rewards = control.ControlTask.step, []

    def watched(env, action):
        result = step(env, action)
        rewards.append(result[1])
        return result

    monkeypatch.setattr(control.ControlTask, "step", watched)
    run(out, eval_episodes=3, steps=2)
    assert table(out, "eval")["return"][0] == pytest.approx(sum(rewards[: 3 * 14]) / 3)


@pytest.mark.parametrize("schedule", [{"reset_every_steps": 40}, {"reset_every_updates": 10}])
@pytest.mark.slow
def test_measuring_comes_before_a_reset(tmp_path, schedule):
    without = run(tmp_path / "without", prime_updates=4)
    reset = run(tmp_path / "reset", prime_updates=4, **schedule)
    for name in ("eval", "train"):
        a, b = (table(folder, name) for folder in (without, reset))
        assert a[a.env_step <= 40].equals(b[b.env_step <= 40])
        assert a["return"].iloc[-1] != b["return"].iloc[-1]
    assert table(reset, "train")["resets"].iloc[-1] == 1
    # It came before the updates of the decision after step 40, and ten decisions follow that step.
    assert tiny.saved_agent(reset)["learners"]["critic"]["optimiser"]["steps"] == 10


@pytest.mark.parametrize(
    ("name", "every", "fires"),
    [
        ("steps", 58, True),
        ("steps", 59, False),
        ("steps", 60, False),
        ("updates", 38, True),
        ("updates", 39, False),
        ("updates", 2_560_000, False),
    ],
)
@pytest.mark.slow
def test_a_schedule_gets_a_warning_exactly_if_it_never_fires(out, capsys, name, every, fires):
    run(out, replay_ratio=2, **{f"reset_every_{name}": every})
    assert table(out, "train")["resets"].iloc[-1] == fires
    assert (f"--reset-every-{name} {every:,} never fires" in capsys.readouterr().err) != fires


@pytest.mark.slow
def test_measuring_and_saving_more_often_leave_training_unchanged(tmp_path):
    shared = {"dropout": 0.1, "prime_updates": 3, "reset_every_updates": 12, "seeds": 2}
    seldom = run(tmp_path / "seldom", eval_every=999, log_every=999, **shared)
    often = run(
        tmp_path / "often", eval_every=4, eval_episodes=2, log_every=6, checkpoint_every=3, **shared
    )
    # A checkpoint also keeps the latest regular row of diagnostics, for `run.diagnostics`.
    first, second = (tiny.saved_agent(out) | {"diagnostics": None} for out in (often, seldom))
    assert tiny.plain(first) == tiny.plain(second)
    assert tiny.texts(often)[1].splitlines()[-2:] == tiny.texts(seldom)[1].splitlines()[-2:]


def test_a_gymnasium_task_trains(out):
    run(out, task="Pendulum-v1")
    assert moments(out, "eval") == [(0, 0), (20, 0), (40, 10), (60, 20)]
    assert table(out, "eval")["return"].between(-14 * 16.3, 0).all()  # its worst reward is −16.3


# Flags


def test_flags_override_the_preset_even_with_a_bare_default(out):
    run(out, "--preset", "priming", "--utd", "0.5", prime_updates=0, init_gain=2**0.5, steps="3e1")
    settings = record(out)["settings"]
    assert (settings["prime_updates"], settings["init_gain"]) == (0, Config().init_gain)
    assert (settings["replay_ratio"], settings["steps"]) == (0.5, 30)
    assert (settings["action_repeat"], settings["initial_temperature"]) == (1, 0.1)


def test_the_default_label_and_folder():
    main(["--preset", "quick", "--steps", "1_6", "--eval-episodes", "1", "--no-ofn", "--utd=2"])
    out = Path("runs/quick/sac_ratio=2/cartpole-swingup/seeds-0-0")
    assert record(out)["label"] == "sac ratio=2"


def test_a_label_names_the_departures_unless_one_is_given(tmp_path):
    label = record(run(tmp_path / "a", steps=2, tau=0.5))["label"]
    assert label.startswith("ofn ratio=1 ")
    assert "tau=0.5" in label.split()
    assert record(run(tmp_path / "b", steps=2, label="é <$1>"))["label"] == "é <$1>"


@pytest.mark.parametrize(
    "words",
    [
        *("--steps 0", "--steps 1.5", "--replay-ratio nan", "--lr -1", "--lr inf", "--tau 2"),
        *("--hidden 16,0", "--hidden 16,", "--batch-size 0", "--seeds 0", "--first-seed -1"),
        *("--eval-every 0", "--eval-episodes 0", "--checkpoint-every 0", "--action-repeat 0"),
        *("--warmup-steps -1", "--label ", "--task ", "--task dog-rum", "--task CartPole-v1"),
        *("--preset fast", "--device tpu", "--precision fp8", "--reset-scope some", "--stepz 3"),
        *("--simulator-workers -1", "--simulator-workers 100000"),
    ],
)
def test_bad_input_is_refused_before_any_work_and_named(out, capsys, words):
    assert words.split(" ")[0] in refusal(capsys, out, *words.split(" "))
    assert not out.exists()


def test_without_dm_control_the_message_installs_the_version_that_the_project_pins(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: name == "mujoco")
    monkeypatch.setattr(control, "sys", SimpleNamespace(version_info=(3, 13)))
    with pytest.raises(InputError, match=f"--no-deps {control.DM_CONTROL}"):
        control._dm_control.__wrapped__()
    assert control.DM_CONTROL in (tiny.ROOT / "pyproject.toml").read_text(encoding="utf-8")


def test_a_device_that_is_absent(out, capsys, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "--device cuda: PyTorch finds none" in refusal(capsys, out, device="cuda")


@pytest.mark.parametrize(
    "bad",
    [{"seeds": []}, {"seeds": [1, 1]}, {"seeds": [-1]}, {"checkpoint_every": 0}, {"device": "tpu"}],
)
def test_bad_input_from_python(out, bad):
    with pytest.raises(InputError, match=next(iter(bad)).replace("_", "-")):
        runner.train(tiny.config(), out, **bad)
    assert not out.exists()


def test_seeds_may_come_from_numpy(out):
    runner.train(tiny.config(steps=2), out, np.arange(2), device="cpu")
    assert record(out)["seeds"] == [0, 1]


def test_what_cannot_fit_is_refused_with_the_figure_and_a_way_out(out, capsys):
    message = refusal(capsys, out, steps="1e12", capacity="1e11", seeds=10)
    assert "GB of memory" in message
    assert "fewer --seeds" in message
    assert not out.exists()


def test_the_estimate_of_memory_matches_what_is_allocated():
    config = tiny.config(critics=3)
    state = make_state(config, [0, 1])
    assert resources.needs(config, 2).replay == sum(x.nbytes for x in state.replay._data)
    sizes = tuple(
        sum(p.numel() for p in each.network[0].parameters())
        for each in (state.agent.critic, state.agent.actor)
    )
    assert resources.parameter_counts(config) == sizes


# Folders


def test_a_complete_run_is_reported_and_left_alone(out, capsys):
    before = tiny.files(run(out))
    run(out, checkpoint_every=7)
    assert "is complete" in capsys.readouterr().out
    assert tiny.files(out) == before


@pytest.mark.parametrize(
    "sampler", [pytest.param("uniform", marks=pytest.mark.slow), "prioritised"]
)
def test_more_steps_extend_a_run_as_if_it_had_never_ended(tmp_path, sampler):
    shared = {"sampler": sampler, "reset_every_steps": 40}
    whole = run(tmp_path / "whole", steps=100, **shared)
    run(tmp_path / "parts", steps=40, **shared)
    parts = run(tmp_path / "parts", steps=100, **shared)
    assert tiny.texts(parts) == tiny.texts(whole)
    assert record(parts) == record(whole)


def test_any_other_change_is_refused_and_named(out, capsys):
    before = tiny.files(run(out, label="mine"))
    for change, words in [
        ({"lr": 0.01}, "--lr was 0.0003, now 0.01"),
        ({"ofn": False}, "--ofn was true, now false"),
        ({"task": "Pendulum-v1"}, "--task was"),
        ({"seeds": 2}, "--seeds was [0], now [0, 1]"),
        ({"steps": 40}, "--steps 40 is too few"),
    ]:
        assert words in refusal(capsys, out, **{"label": "mine"} | change)
    assert tiny.files(out) == before


def test_only_a_long_new_run_evaluates_less(monkeypatch):
    def settings(*flags):
        main([*"--task Pendulum-v1 --episode-steps 2 --device cpu".split(), *flags])  # noqa: SIM905
        return tuple(map(record(Path(flags[1]))["settings"].get, LESS_EVALUATION))

    monkeypatch.setattr("full.train.LONG_RUN", 4)
    paper, less = (10_000, 10, 5000), (25_000, 3, 25_000)
    assert [settings("--out", "short", "--steps", steps) for steps in "24"] == [paper, paper]
    assert settings("--out", "long", "--steps", "4") == less
    assert settings("--out", "asked", "--steps", "4", "--log-every", "5000") == paper


def test_a_run_keeps_its_label(out, capsys):
    run(out, label="mine", steps=2)
    assert record(run(out, label="yours", steps=4))["label"] == "mine"
    assert "keeps its label, mine" in capsys.readouterr().err


@pytest.mark.parametrize("entry", ["seeds", "settings", "label", "completed_steps", "command"])
def test_a_config_json_that_lacks_an_entry_is_refused(out, capsys, entry):
    stored = record(run(out, steps=2))
    (out / "config.json").write_text(json.dumps({k: v for k, v in stored.items() if k != entry}))
    assert str(out) in refusal(capsys, out, steps=4)


def test_a_precision_that_the_hardware_lacks_is_not_recorded(out, capsys, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    stored = record(run(out, precision="bf16", steps=2))
    assert "runs in float32" in capsys.readouterr().err
    assert "bf16" not in json.dumps(stored) and "precision=float32" in stored["label"]
    with pytest.raises(InputError, match="no hardware"):
        next(Job(tiny.config(precision="bf16"), (0,), out / "new", "bf16", "cpu")())

    # An earlier release stored what was asked for.
    stored["settings"]["precision"], stored["label"] = "bf16", "ofn precision=bf16"
    (out / "config.json").write_text(json.dumps(stored))
    assert record(run(out, precision="bf16", steps=4))["label"] == "ofn precision=float32"


def test_an_edited_plugin_counts_as_changed_code(out, tmp_path, capsys):
    plugin = tmp_path / "mine.py"
    plugin.write_text("def size(run, batch):\n    return {'size': len(run.replay)}\n")
    run(out, diagnostics="mine.py:size")
    assert table(out, "train")["size"].tolist() == [10, 20, 30]
    plugin.write_text("def size(run, batch):\n    return {'size': 0}\n")
    assert "has changed" in refusal(capsys, out, diagnostics="mine.py:size")


@pytest.mark.parametrize("name", ["eval.csv", "training.png", "config.json"])
def test_someone_elses_files_are_not_overwritten(out, capsys, name):
    out.mkdir()
    (out / name).write_text("{}")
    assert name in refusal(capsys, out)
    assert tiny.files(out) == {out / name: b"{}"}


@pytest.mark.parametrize("words", ["full.train", "full.sweep divergence --size tiny"])
@pytest.mark.slow
def test_escape_without_opengl_leaves_no_folder(tmp_path, words):
    command = [sys.executable, "-m", *words.split(), "--task", "quadruped-escape", "--steps", "2"]
    done = subprocess.run(command, cwd=tmp_path, env=tiny.environment(), capture_output=True)
    assert done.returncode == 2
    assert b"needs an OpenGL context" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_folder_in_use_is_refused(out, capsys):
    with claim(out, "full.train", []):
        assert "another process is using" in refusal(capsys, out)


def test_a_spoiled_or_deleted_csv_comes_back_from_the_checkpoint(out, capsys):
    before = tiny.texts(run(out))
    (out / "eval.csv").write_text(before[0].replace(",", ";").replace(".", ","))
    assert "Delete it, and the same command writes it again" in refusal(capsys, out)
    (out / "eval.csv").unlink()
    assert tiny.texts(run(out)) == before


def test_a_run_without_its_checkpoint_is_complete_but_cannot_be_extended(out, capsys):
    shutil.rmtree(run(out) / "checkpoint")
    run(out)
    assert "is complete" in capsys.readouterr().out
    assert "no checkpoint left" in refusal(capsys, out, steps=80)


# Divergence


@pytest.fixture
def controls(monkeypatch):
    """Every action that reaches MuJoCo."""
    step, seen = control.ControlTask.step, []
    monkeypatch.setattr(control.ControlTask, "step", lambda e, a: seen.append(a) or step(e, a))
    return seen


@pytest.mark.parametrize("sampler", ["uniform", "prioritised"])
@pytest.mark.pictures
@pytest.mark.slow
def test_a_run_that_blows_up_is_marked_kept_and_drawn(out, capsys, monkeypatch, controls, sampler):
    monkeypatch.setattr(Job, "draw", DRAW)
    run(out, ofn=False, optimiser="sgd", lr=1e6, sampler=sampler)
    assert table(out, "eval")["diverged"].tolist() == [0, 0, 1, 1]
    assert table(out, "train")["diverged"].tolist() == [0, 1, 1]
    assert np.isnan(table(out, "train")["q_mean"].iloc[-1])
    assert "(it went NaN)" in capsys.readouterr().out
    assert len(controls) > 60
    assert np.isfinite(controls).all()
    assert (out / "training.png").stat().st_size > 0


def test_a_run_gone_nan_leaves_its_neighbour_unchanged(controls):
    sound, mixed = (make_state(tiny.config(), [0, 1]) for _ in range(2))
    mixed.agent.critic.network.weights[0] = torch.nan
    for state in (sound, mixed):
        list(loop.train(state))
    assert mixed.clock.diverged.tolist() == [True, False]
    assert np.isfinite(controls).all()
    for name in ("eval", "train"):
        a, b = (pd.DataFrame(state.rows[name]).query("seed == 1") for state in (sound, mixed))
        assert a.equals(b)


@pytest.mark.parametrize(
    ("preset", "seeds", "threads"), [("quick", 1, 1), ("default", 1, 4), ("default", 10, 8)]
)
def test_threads_follow_the_size_of_the_job(preset, seeds, threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    assert resources.choose_threads(PRESETS[preset], seeds) == threads


def test_the_threads_asked_for_are_used_and_then_given_back(out):
    assert record(run(out, threads=2))["environments"][0]["threads"] == 2
    assert torch.get_num_threads() == 1


def test_a_run_goes_on_with_its_own_settings_after_its_preset_has_changed(out, monkeypatch, capsys):
    lengths = "--warmup-steps 4 --episode-steps 4 --eval-episodes 1 --capacity 64 --no-accelerate"
    command = ["--preset", "humanoid", *lengths.split(), "--out", str(out)]
    with monkeypatch.context() as earlier:
        earlier.setitem(CHANGES, "humanoid", {"task": "humanoid-stand", "action_repeat": 1})
        main([*command, "--steps", "6"])
    with pytest.raises(SystemExit):
        main([*command, "--steps", "8"])
    assert f'--config "{out}" --out "{out}"' in capsys.readouterr().err
    main(["--config", str(out), "--out", str(out), "--steps", "8", "--no-accelerate"])
    assert moments(out, "eval")[-1] == (8, 4)  # at the earlier ratio, which was 1


def first_lines(config, capsys, preset="default", done=(0,)):
    preflight.print_settings(config, preset, "", dict(enumerate(done)), torch.device("cpu"))
    return capsys.readouterr().out


def test_a_long_run_on_a_cpu_starts_with_its_time_and_the_preset_that_fits(capsys, monkeypatch):
    costs = preflight.Costs(start=0, decision=0.001, update=0.02, episode=0, row=0)
    monkeypatch.setattr(preflight, "_measure", lambda *_: costs)
    bare = replace(PRESETS["default"], capacity=1000)
    said = first_lines(bare, capsys)
    assert "about 2.9 h" in said  # 500,000 decisions of 1 ms, and 495,000 updates of 20 ms
    assert "--preset dog-ofn" in said and "--preset quick" in said
    assert "--preset dog" not in first_lines(replace(bare, task="finger-spin"), capsys)
    assert "--preset" not in first_lines(bare, capsys, preset=None)
    assert "Time" not in first_lines(tiny.config(), capsys)
    images = Config(algorithm="drq", steps=30_000)
    assert "about 4.9 min" in first_lines(images, capsys)  # 15,000 decisions and 14,000 updates
    # A fifth of one seed, and all of another: 600,000 decisions, and 595,000 updates.
    assert "about 3.5 h more" in first_lines(bare, capsys, done=(800_000, 0, 1_000_000))
    assert "Time" not in first_lines(bare, capsys, done=(1_000_000,))


def test_the_time_of_a_run_that_goes_on_is_that_of_its_remaining_steps(out, capsys, monkeypatch):
    costs = preflight.Costs(start=0, decision=60, update=0, episode=0, row=0)
    monkeypatch.setattr(preflight, "_measure", lambda *_: costs)
    monkeypatch.setattr(preflight, "LONG_RUN", 0)
    flags = "--task cartpole-swingup --hidden 4,4 --warmup-steps 4 --episode-steps 4 --capacity 64"
    main([*flags.split(), "--steps", "20", "--out", str(out)])
    assert "about 10.0 min on" in capsys.readouterr().out
    main(["--fork", str(out), "--steps", "28", "--out", f"{out}-fork"])
    assert "about 4.0 min more on" in capsys.readouterr().out
    main([*flags.split(), "--steps", "32", "--out", str(out)])
    assert "about 6.0 min more on" in capsys.readouterr().out


@pytest.mark.parametrize(("steps", "updates"), [(10, 0), (20, 7), (24, 9)])
def test_the_first_lines_count_the_updates_that_are_made(steps, updates, out, capsys):
    tiny.run(out, steps=steps, prime_updates=7)
    assert f" {updates} updates a seed" in capsys.readouterr().out
    assert pd.read_csv(out / "eval.csv")["updates"].max() == updates
