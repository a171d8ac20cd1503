import json
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import torch

from mvp.lab.execution import machine
from mvp.lab.execution.launch import Stopped, launch
from mvp.lab.execution.workers import STOP_SIGNALS
from mvp.settings import InputError

posix = pytest.mark.skipif(sys.platform == "win32", reason="these signals are POSIX's")


def job_that(act):
    """Made inside a function, so that it travels to a worker whole, as a notebook's would."""

    def job():
        yield 0.5
        act()

    return job


def test_a_failure_stops_no_other_job():
    done = []
    jobs = [job_that(lambda: done.append(0)), job_that(lambda: 1 / 0)]
    failures = launch([*jobs, job_that(lambda: done.append(2))], "test")
    assert done == [0, 2]
    assert {index: type(error) for index, error in failures.items()} == {1: ZeroDivisionError}
    assert launch([], "test", workers=2) == {}


@pytest.mark.slow
def test_workers_have_one_thread_and_their_failures_come_back(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)

    def describe():
        facts = [os.getpid(), torch.get_num_threads(), os.environ["OMP_NUM_THREADS"]]
        (tmp_path / "facts").write_text(json.dumps(facts))

    def refuse():
        raise InputError("--lr is wrong")

    acts = [describe, lambda: 1 / 0, refuse, lambda: os._exit(7)]
    failures = launch([*map(job_that, acts)], "test", workers=2)
    pid, *threads = json.loads((tmp_path / "facts").read_text())
    assert pid != os.getpid()
    assert threads == [1, "1"]
    assert sorted(failures) == [1, 2, 3]
    assert "Traceback" in str(failures[1]) and "ZeroDivisionError" in str(failures[1])
    assert repr(failures[2]) == "InputError('--lr is wrong')"
    assert "exit code 7" in str(failures[3])
    assert not multiprocessing.active_children()
    assert (os.environ["OMP_NUM_THREADS"], os.environ.get("MKL_NUM_THREADS")) == ("4", None)


@pytest.mark.slow
def test_a_new_worker_takes_the_seat_of_one_that_failed(tmp_path):
    def sit(name):
        (tmp_path / name).write_text(os.environ["SEAT"])

    def fail():
        sit("failed")
        raise ValueError

    def stay():
        sit("stayed")
        while not (tmp_path / "last").exists():
            yield 0.5
            time.sleep(0.01)

    jobs = [stay, job_that(fail), job_that(lambda: sit("last"))]
    failures = launch(jobs, "test", workers=2, environments=[{"SEAT": "a"}, {"SEAT": "b"}])
    seats = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert seats == {"stayed": "a", "failed": "b", "last": "b"}
    assert [*failures] == [1] and "SEAT" not in os.environ


@pytest.mark.parametrize("make", [threading.Lock, multiprocessing.Lock])
def test_code_that_cannot_be_sent_runs_here(capsys, make):
    lock, done = make(), []
    assert launch([job_that(lambda: done.append(lock))] * 2, "test", workers=2) == {}
    assert len(done) == 2
    assert "cannot be sent to other processes" in capsys.readouterr().err


def test_the_count_of_workers_respects_cores_jobs_and_memory(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 2, 5}, raising=False)
    monkeypatch.setattr(machine, "free_memory", lambda: 10e9)
    assert machine.worker_count(0, jobs=99, job_bytes=0) == 3
    assert machine.worker_count(8, jobs=5, job_bytes=0) == 5
    assert machine.worker_count(8, jobs=99, job_bytes=4e9) == 2


def test_a_log_file_gets_no_flood(capsys):
    launch([lambda: (index / 5000 for index in range(5000))], "test")
    assert 1 <= capsys.readouterr().err.count("test:") <= 3


def test_work_from_before_a_resume_does_not_shorten_the_time_left(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr("tqdm.std.time", lambda: clock[0])

    def resumed_at_half():
        yield 0.5
        for percent in range(51, 101):
            clock[0] += 60
            yield percent / 100

    launch([resumed_at_half], "test")
    drawn = next(line for line in capsys.readouterr().err.split("\r") if " 60%" in line)
    assert re.search("10:00<(39:59|40:00)", drawn)  # a percent takes a minute; tqdm rounds down


def test_it_runs_outside_the_main_thread():
    results = []
    thread = threading.Thread(target=lambda: results.append(launch([job_that(int)], "test")))
    thread.start()
    thread.join()
    assert results == [{}]


@pytest.mark.parametrize("number", STOP_SIGNALS)
def test_a_signal_waits_for_the_next_yield(number):
    seen, before = [], signal.getsignal(number)

    def job():
        signal.raise_signal(number)
        seen.append("went on")
        try:
            yield 0.5
        except GeneratorExit:
            seen.append("closed")

    with pytest.raises(Stopped) as stop:
        launch([job, job], "test")
    assert (stop.value.signal, seen) == (number, ["went on", "closed"])
    assert signal.getsignal(number) == before


def test_a_second_ctrl_c_does_not_wait():
    seen = []

    def press():
        for count in (1, 2):
            signal.raise_signal(signal.SIGINT)
            seen.append(count)

    with pytest.raises(Stopped):
        launch([job_that(press)], "test")
    assert seen == [1]


# It has no __main__ guard, on purpose.
SCRIPT = """
import os, pathlib, time
from mvp.lab.execution.launch import Stopped, launch

print("script ran")

def job():
    try:
        pathlib.Path(f"started-{os.getpid()}").touch()
        while True:
            yield 0.5
            time.sleep(0.01)
    except GeneratorExit:
        pathlib.Path(f"saved-{os.getpid()}").touch()

try:
    launch([job] * 3, "test", workers=2)
except Stopped as stop:
    print("stopped by", stop.signal)
"""


def wait_until(condition):
    deadline = time.monotonic() + 300  # only so that a failure cannot hang
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def script(tmp_path):
    """The running script and its two workers, which are still importing."""
    (tmp_path / "script.py").write_text(SCRIPT)
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[4])}
    process = psutil.Popen(
        [sys.executable, "script.py"], cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True
    )
    workers = set()

    def both_exist():
        with suppress(psutil.NoSuchProcess):
            workers.update(p for p in process.children() if "spawn_main" in str(p.cmdline()))
        return len(workers) == 2

    try:
        wait_until(both_exist)
        yield process, workers
    finally:
        for one in [process, *workers]:
            with suppress(psutil.NoSuchProcess):
                one.kill()
        process.stdout.close()


@posix
@pytest.mark.slow
def test_workers_ignore_signals_and_save_when_the_parent_says(script, tmp_path):
    process, workers = script

    def signal_workers():
        for worker in workers:
            for number in STOP_SIGNALS:
                worker.send_signal(number)

    signal_workers()
    wait_until(lambda: all(is_gone(w) or (tmp_path / f"started-{w.pid}").exists() for w in workers))
    signal_workers()
    process.send_signal(signal.SIGUSR1)
    said, _ = process.communicate(timeout=300)
    assert said.splitlines() == ["script ran", f"stopped by {signal.SIGUSR1.value}"]
    assert {path.name for path in tmp_path.glob("saved-*")} == {f"saved-{w.pid}" for w in workers}
    assert all(map(is_gone, workers))


@pytest.mark.slow
def test_no_worker_outlives_a_killed_parent(script, tmp_path):
    process, workers = script
    wait_until(lambda: len(list(tmp_path.glob("started-*"))) == 2)
    assert not any(map(is_gone, workers))
    process.kill()
    wait_until(lambda: all(map(is_gone, workers)))


@pytest.mark.slow
def test_a_workers_warning_is_all_that_is_printed(tmp_path):
    program = (
        "from mvp.lab.commands.console import warn\n"
        "from mvp.lab.execution.launch import launch\n"
        "def job():\n"
        "    warn('Q is large')\n"
        "    yield 1.0\n"
        "if __name__ == '__main__':\n"
        "    assert not launch([job, job], 'jobs', workers=2)\n"
    )
    (tmp_path / "program.py").write_text(program)
    done = subprocess.run(
        [sys.executable, tmp_path / "program.py"], capture_output=True, text=True, check=True
    )
    assert done.stderr.count("warning: Q is large") == 2
    assert "leaked" not in done.stderr
