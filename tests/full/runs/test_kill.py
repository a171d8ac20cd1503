"""Real signals, sent to real processes."""

import json
import random
import signal
import subprocess
import sys
import time

import pytest

from tests.full import tiny

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these signals are POSIX's")


@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
@pytest.mark.slow
def test_a_signal_from_outside(tmp_path, capsys, monkeypatch, name):
    tiny.skip_figure(monkeypatch)
    out, number = tmp_path / "out", getattr(signal, name)
    # Only the signal can give the first a checkpoint. The second gets no chance to save.
    every, awaited = (10**9, "train.csv") if name == "SIGINT" else (7, "checkpoint/state-*.pt")
    command = [sys.executable, "-m", "full.train"]
    command += tiny.flags(out, steps=10**6, checkpoint_every=every)
    with subprocess.Popen(command, env=tiny.environment(), stderr=subprocess.PIPE) as process:
        try:
            while not list(out.glob(awaited)):
                assert process.poll() is None
                time.sleep(0.01)
            assert "another process is using" in tiny.refusal(capsys, out)
            process.send_signal(number)
            said = process.communicate(timeout=300)[1].decode()
        finally:
            process.kill()
    assert process.returncode == (130 if name == "SIGINT" else -9)
    assert ("The same command continues" in said) == (name == "SIGINT")

    steps = tiny.saved_agent(out)["counters"]["steps"][0] + 40
    resumed, whole = (tiny.run(folder, steps=steps) for folder in (out, tmp_path / "whole"))
    assert "Resuming" in capsys.readouterr().out
    assert tiny.texts(resumed) == tiny.texts(whole)


# Not the loop's own functions: replacing one is an edit, which would turn the kernel off.
ACT, LEARN = "full.envs.pool.Pool.step", "full.training.kernel.stand_in.Kernel.__call__"


def moments(rng):
    """Twenty, each as a function, which call of it, and how far into that call."""
    later = [
        *[(ACT, 60)] * 3,
        *[(LEARN, 60)] * 2,
        *[("full.training.measure.evaluations", 4)] * 2,
        *[("mvp.core.interventions.shrink_and_perturb", 3)] * 3,
        *[("full.runs.checkpoints.Checkpoints.save", 4)] * 3,
        *[("os.fsync", 9)] * 2,
    ]
    rng.shuffle(later)
    for target, most in [
        (ACT, 40),
        *[(LEARN, 6)] * 4,
        *later,
    ]:
        yield target, str(rng.randint(2, most)), str(rng.random())


@pytest.mark.slow
def test_twenty_kills_change_no_number(tmp_path):
    settings = {"task": "finger-spin", "seeds": 2, "steps": 4000, "episode_steps": 70}
    settings |= {"warmup_steps": 100, "prime_updates": 1280, "reset_every_updates": 50}
    settings |= {"eval_every": 100, "log_every": 100, "capacity": 300, "checkpoint_every": 50}
    out, deaths = tmp_path / "out", []
    killer = [sys.executable, "-m", "tests.full.runs.killer"]
    for moment in moments(random.Random(0)):
        command = [*killer, *moment, *tiny.flags(out, **settings)]
        done = subprocess.run(command, env=tiny.environment(), capture_output=True, text=True)
        assert done.returncode == -signal.SIGKILL, done.stderr
        assert "warning" not in done.stderr  # so the newest checkpoint was always whole
        death = json.loads(done.stdout.splitlines()[-1])
        deaths.append(death | {"half_written": bool(list(out.rglob("*.partial")))})
        print(moment, death["steps"], death["priming"], deaths[-1]["half_written"])

    assert len(deaths) == 20
    assert any(d["priming"] and "Kernel.__call__" in d["functions"] for d in deaths)
    assert any(d["steps"] > 100 and d["steps"] % 70 for d in deaths)  # mid-episode
    assert any("Checkpoints.save" in d["functions"] for d in deaths)
    assert any("shrink_and_perturb" in d["functions"] for d in deaths)
    assert any(d["half_written"] for d in deaths)

    for folder in (out, tmp_path / "whole"):
        command = [sys.executable, "-m", "full.train", *tiny.flags(folder, **settings)]
        subprocess.run(command, env=tiny.environment(), check=True, capture_output=True)
    assert tiny.texts(out) == tiny.texts(tmp_path / "whole")
    assert tiny.plain(tiny.saved_agent(out)) == tiny.plain(tiny.saved_agent(tmp_path / "whole"))
