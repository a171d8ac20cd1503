"""full.sweep on the Slurm that loopback.py starts."""

import shutil
import subprocess
from pathlib import Path

import pytest

from full import sweep
from full.sweeps import slurm, status
from tests.full.sweeps import loopback
from tests.full.sweeps.loopback import wait_until
from tests.full.tiny import ROOT, texts

pytestmark = [
    pytest.mark.slow,
    pytest.mark.slurm,
    pytest.mark.skipif(bool(loopback.missing()), reason="needs Slurm and munge; see loopback.py"),
]
OUT = Path('l\'été "à" $(touch oops) #1')
PLUGIN = Path("mes idées; touch oops/gate.py")


@pytest.fixture(scope="module")
def config():
    with loopback.cluster() as path:
        yield path


@pytest.fixture(autouse=True)
def on_the_login_node(config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_CONF", str(config))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    PLUGIN.parent.mkdir()
    shutil.copy(Path(__file__).with_name("gate.py"), PLUGIN)
    yield
    ask("scancel", f"--name={status.slurm_name(OUT)}")


@pytest.fixture
def command(capsys):
    def run(words, out=OUT):
        tiny = ["--size", "tiny", "--seeds", "2", "--task", "cartpole-swingup", "--device", "cpu"]
        sweep.main([*words.split(), *tiny, "--diagnostics", f"{PLUGIN}:gate", "--out", str(out)])
        return "".join(capsys.readouterr())

    return run


def ask(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def queued():
    return {id: entry.state for id, entry in status.read_queue(OUT).items()}


def submitted():
    return {folder: entry.id for folder, entry in status.read_submissions(OUT).items()}


def log(id):
    return slurm.log_path(OUT / "slurm", id).read_text()


def states(shown):
    return [line.split()[0] for line in shown.splitlines() if "seeds-0-1" in line]


def pre_empt_all():
    ask("sbatch", "--partition=urgent", f"--cpus-per-task={loopback.CPUS}", "--wrap=true")


def assert_same_as_local(command, name):
    command(f"{name} --workers 1", out="local")
    assert (OUT / "scores.csv").read_text() == Path("local/scores.csv").read_text()
    for folder in submitted():
        assert texts(folder) == texts("local" / folder.relative_to(OUT))


def test_an_array_survives_a_time_limit_a_pre_emption_a_cancel_and_a_failure(command):
    words = "regularisers --executor slurm --time 1:00:00 --cpus 1 --memory 2G --partition main"
    for name in ("hold-0", "hold-1", "hold-2", "fail-3"):
        Path(name).touch()
    assert "Submitted 4" in command(f"{words} --workers 4 --sbatch comment=it's;$HOME")
    warned, cancelled, pre_empted, failed = submitted().values()
    asked = ask("scontrol", "show", "job", warned)
    for fact in ("TimeLimit=01:00:00", "mem=2G", "ArrayTaskThrottle=4", "Comment=it's;$HOME"):
        assert fact in asked
    assert "nothing to submit" in command(words)

    wait_until(lambda: len([*Path().glob("held-*")]) == 3 and failed not in queued(), "the gates")
    shown = command("regularisers --status")
    assert states(shown) == ["running", "running", "running", "failed"]
    assert "told to fail" in shown and str(slurm.log_path(OUT / "slurm", failed)) in shown
    assert "told to fail" in log(failed)

    ask("scancel", cancelled)
    ask("scontrol", "update", f"JobId={warned}", "TimeLimit=3")  # so Slurm's own warning is due
    wait_until(lambda: queued().get(warned) == "PENDING", "the warned job's requeue")
    ask("scontrol", "update", f"JobId={warned}", "TimeLimit=60")
    wait_until(lambda: [*queued()] == [pre_empted], "the warned job's end")
    pre_empt_all()
    wait_until(lambda: not queued(), "the pre-empted job's end")
    heard = [Path(f"heard-{number}").read_text() for number in range(3)]
    assert heard == ["SIGUSR2", "SIGTERM", "SIGTERM"]
    assert "Resuming" in log(warned) and "Resuming" in log(pre_empted)
    assert states(command("regularisers --status")) == ["finished", "stopped", "finished", "failed"]
    assert not (OUT / "scores.csv").exists()

    said = command(words)
    assert "Submitted 2" in said and "told to fail" in said
    first, second, third, _ = submitted().values()
    assert (first, third) == (warned, pre_empted) and second != cancelled
    wait_until(lambda: not queued(), "the resubmitted jobs")
    assert "Resuming" in log(second)  # no checkpoint was due, so SIGTERM made it

    assert "Files are in" in command(words)
    assert [*OUT.glob("*.png")] and not queued() and not [*Path().rglob("oops")]
    assert_same_as_local(command, "regularisers")


def test_a_pre_emption_with_a_grace_time_uses_up_no_requeue(command):
    words = "divergence --executor slurm --partition gentle --requeues 0"
    Path("hold-0").touch()
    command(words)
    wait_until(Path("held-0").exists, "the gate")
    pre_empt_all()
    wait_until(lambda: not queued(), "the job's end")
    (id,) = submitted().values()
    assert Path("heard-0").read_text() == "SIGTERM" and "Resuming" in log(id)
    assert "Files are in" in command(words)
    assert_same_as_local(command, "divergence")


def test_a_job_with_workers_saves_at_its_last_time_limit_and_says_why_it_ended(command):
    Path("hold-0").touch()
    command("divergence --executor slurm --time 10 --requeues 0 --cpus 2 --simulator-workers 1")
    (folder, id), *_ = submitted().items()
    wait_until(Path("held-0").exists, "the gate")
    ask("scancel", "--signal=USR2", id)
    wait_until(lambda: not queued(), "the job's end")
    assert [*folder.glob("checkpoint/state-*.pt")]  # for which the worker had to answer
    shown = command("divergence --status")
    assert states(shown) == ["failed"] and "timed-out too many times" in shown


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("--partition nowhere", "Invalid partition"), ("--sbatch colour=red", "--colour=red")],
)
def test_what_sbatch_refuses_is_one_message(command, capsys, flags, cause):
    with pytest.raises(SystemExit) as stop:
        command(f"regularisers --executor slurm {flags}")
    (message,) = capsys.readouterr().err.splitlines()
    assert stop.value.code == 2 and "sbatch refused" in message and cause in message
    assert not [*(OUT / "slurm").iterdir()]
