"""Run jobs here or in worker processes, under one progress bar, and stop them gently."""

import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import wait
from typing import Any

from mvp.lab.commands.console import progress_bar, skip, warn
from mvp.lab.commands.exits import Stopped
from mvp.lab.execution.machine import tuned
from mvp.lab.execution.workers import STOP_SIGNALS, Worker, can_send, portable

# A job yields the share of it that is done, and can be closed at any of those points.
Job = Callable[[], Generator[float, None, None]]
Report = Callable[[int, float], None]
Failures = dict[int, Exception]
Environment = Mapping[str, str]


def launch(
    jobs: Sequence[Job],
    description: str,
    workers: int = 1,
    costs: Sequence[float] | None = None,
    environments: Sequence[Environment] = (),
) -> Failures:
    """Run every job, in order. One that fails stops no other: its error is returned, by index.

    A signal closes the running jobs, so that they can save, and raises `Stopped`.
    `environments` has the variables that each worker starts with, such as its GPU.
    """
    if workers > 1 and not can_send(jobs):
        warn("your code cannot be sent to other processes, so this one does all the work")
        workers = 1
    costs = costs or [1.0] * len(jobs)
    total = sum(costs)
    done: dict[int, float] = {}
    with progress_bar(description) as bar, deferred_signals() as signals:

        def report(index: int, share: float) -> None:
            gain = min((share - done.get(index, 0.0)) * costs[index] / total, 1 - bar.n)
            if index in done:
                bar.update(gain)
            else:  # a resumed job's first share is all that it had stored
                skip(bar, gain)
            done[index] = share

        if workers > 1:
            failures = _in_workers(jobs, environments or [{}] * workers, report, signals)
        else:
            with tuned(threads=1):
                failures = _here(jobs, report, signals)
    if signals:
        for error in failures.values():
            warn(str(error))
        raise Stopped(signals[0])
    return failures


def _here(jobs: Sequence[Job], report: Report, signals: list[int]) -> Failures:
    failures: Failures = {}
    for index, job in enumerate(jobs):
        try:
            with closing(job()) as shares:
                for share in shares:
                    report(index, share)
                    if signals:
                        return failures
            report(index, 1.0)
        except Exception as error:
            failures[index] = error
        if signals:
            break
    return failures


def _in_workers(
    jobs: Sequence[Job], environments: Sequence[Environment], report: Report, signals: list[int]
) -> Failures:
    """There is one worker for each environment. A worker that fails is replaced by a new one."""
    failures: Failures = {}
    waiting, free = list(range(len(jobs))), list(range(len(environments)))
    workers: dict[int, Worker] = {}
    busy: dict[Any, tuple[int, int]] = {}
    try:
        while busy or (waiting and not signals):
            while waiting and free and not signals:
                slot, index = free.pop(0), waiting.pop(0)
                if slot not in workers:
                    workers[slot] = Worker(_serve, environments[slot])
                busy[workers[slot].pipe] = slot, index
                with suppress(ConnectionError):  # a dead worker is noticed below
                    workers[slot].send(jobs[index])
            for pipe in wait(list(busy)):
                slot, index = busy[pipe]
                message = _answer(workers[slot], stop=bool(signals))
                if isinstance(message, float):
                    report(index, message)
                    continue
                del busy[pipe]
                free.append(slot)
                if isinstance(message, Exception):
                    failures[index] = message
                    workers.pop(slot).close()
                elif not signals:
                    report(index, 1.0)
    finally:
        for worker in workers.values():
            worker.close()
    return failures


def _answer(worker: Worker, stop: bool) -> float | Exception | None:
    """A worker's next message: progress, which is answered; an error; or None at a job's end."""
    try:
        message = worker.pipe.recv()
        if isinstance(message, float):
            worker.send(stop)
    except (EOFError, ConnectionError):
        worker.process.join()
        return OSError(f"a worker died with exit code {worker.process.exitcode} (out of memory?)")
    return message


def _serve(pipe: Any) -> None:
    with tuned(threads=1):
        while True:
            try:
                _work(pipe.recv(), pipe)
                pipe.send(None)
            except Exception as error:
                pipe.send(portable(error))


def _work(job: Job, pipe: Any) -> None:
    reported = 0.0
    with closing(job()) as shares:
        for share in shares:
            if time.monotonic() - reported > 0.25:
                pipe.send(float(share))
                if pipe.recv():
                    return
                reported = time.monotonic()


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect stop signals in a list, to be obeyed at a safe point. A second Ctrl-C is not."""
    signals: list[int] = []

    def note(number: int, _: Any) -> None:
        if number == signal.SIGINT and number in signals:
            raise Stopped(number)
        signals.append(number)

    numbers = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else []
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield signals
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
