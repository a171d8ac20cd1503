from dataclasses import dataclass
from functools import partial

import pytest

from full.config import Config
from full.train import Command
from mvp.lab.commands import cli, console
from mvp.lab.execution.launch import launch
from mvp.lab.execution.machine import _memory_caps, worker_count
from mvp.lab.grid import Seeds, split_lists
from mvp.lab.reports import plots
from mvp.settings import InputError, setting
from tests.full import tiny


def parse(flags, **options):
    return cli.parse(flags.split(), "test", "", Config(), **options)


def test_only_the_flags_given_are_returned_even_at_their_default():
    assert parse("") == {}
    assert parse("--utd 1 --no-ofn --action_repeat=2") == {
        "replay_ratio": 1,
        "ofn": False,
        "action_repeat": 2,
    }


@pytest.mark.parametrize("count", ["1e6", "1_000_000", "1000000"])
def test_ways_to_write_a_million(count):
    assert parse(f"--steps {count}") == {"steps": 10**6}


def test_an_empty_out_is_not_the_present_folder(capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.parse(["--out", ""], "test", "", Command())
    assert "--out" in capsys.readouterr().err


def test_a_list_of_networks():
    given = parse("--hidden 256,64 64", lists={"hidden": [(8,)]})
    assert given == {"hidden": [(256, 64), (64,)]}


def test_a_sweep_gets_lists_and_a_switch_can_be_given_in_both_forms():
    lists = cli.as_lists(Config())
    given = parse("--lr 1 2 --tau 1 --ofn --no-ofn --no_layernorm --reset-at 3 4", lists=lists)
    assert split_lists(given) == (
        {"tau": 1, "layernorm": False, "reset_at": (3, 4)},
        {"lr": [1, 2], "ofn": [False, True]},
    )


def test_a_text_may_be_empty_only_if_its_default_is():
    @dataclass(frozen=True)
    class Noted(Seeds):
        note: str = setting("", "Any words.")
        name: str = setting("mine", "Some words.")

    assert cli.override(Noted(), cli.parse(["--note", "x"], "test", "", Noted())).note == "x"
    with pytest.raises(InputError, match="--name cannot be empty"):
        Noted(name="")


def test_a_label_in_latin_1_is_refused_by_name(tmp_path, capsys):
    label = "café".encode("latin-1").decode(errors="surrogateescape")  # as sys.argv has it
    assert "--label is not UTF-8" in tiny.refusal(capsys, tmp_path / "run", "--label", label)
    assert not (tmp_path / "run").exists()


def test_jobs_run_when_progress_bars_are_turned_off(monkeypatch):
    # tqdm reads TQDM_DISABLE=1 once, as it is imported, and makes it the default of `disable`.
    monkeypatch.setattr(console, "tqdm", partial(console.tqdm, disable=True))
    assert launch([lambda: (share for share in [0.5, 1.0])], "test") == {}


def test_equal_settings_have_one_spelling():
    assert repr(Config(replay_ratio=2, steps=1e3, hidden=[8])) == repr(
        Config(replay_ratio=2.0, steps=1000, hidden=(8,))
    )


@pytest.mark.parametrize(
    "bad",
    [
        {"lr": "0.1"},
        {"lr": float("inf")},
        {"steps": 1.5},
        {"ofn": "no"},
        {"hidden": 64},
        {"task": " "},
    ],
)
def test_python_callers_get_the_same_checks(bad):
    with pytest.raises(InputError, match=f"--{next(iter(bad))}"):
        Config(**bad)


def test_workers_respect_cores_jobs_and_memory(monkeypatch):
    monkeypatch.setattr("mvp.lab.execution.machine.cores", lambda: 8)
    monkeypatch.setattr("mvp.lab.execution.machine.free_memory", lambda: 10e9)
    assert worker_count(0, jobs=100, job_bytes=0) == 8
    assert worker_count(0, jobs=3, job_bytes=0) == 3
    assert worker_count(6, jobs=100, job_bytes=4e9) == 2


def test_the_memory_limit_of_a_slurm_job_is_found(tmp_path):
    (tmp_path / "cgroup").write_text("0::/job/step\n")
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / "job/memory.max").write_text("4000000000\n")
    assert _memory_caps(tmp_path / "cgroup", tmp_path) == [4_000_000_000]


@pytest.mark.pictures
def test_a_label_stays_text_in_a_figure(tmp_path):
    figure, axes = plots.panels(1, title=r"$\nonsense$")
    axes[0].plot([0, 1], label=plots.literal(r"_mine $\nonsense$"))
    plots.legend(figure, axes)
    plots.save(figure, tmp_path / "figure.png")
    assert "_mine" in figure.legends[0].get_texts()[0].get_text()
