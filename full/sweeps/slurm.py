"""Jobs as a Slurm array, through submitit: submitting, finding and requeueing them.

The queue is read with squeue, since submitit's own view needs sacct, which many clusters lack.
submitit is imported late, since the laptop tier does not install it.
"""

import importlib.util
import io
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from full.sweeps.journal import Journalled
from full.sweeps.sbatch import WARNING_SECONDS
from mvp.errors import pip_install
from mvp.lab.commands.console import say
from mvp.lab.execution.launch import Stopped, launch
from mvp.lab.execution.workers import environment_with
from mvp.settings import InputError, require

KEPT = ("SLURM_CONF", "SLURM_CONF_SERVER", "SUBMITIT_PREEMPT_SIGNAL")


class Entry(NamedTuple):
    """Of the queue."""

    state: str  # PENDING, RUNNING, COMPLETING, SUSPENDED, ...
    reason: str  # why it waits


def require_slurm(folder: Path) -> None:
    """`folder` is where the logs will go."""
    for program in ("sbatch", "srun", "squeue"):
        require(
            shutil.which(program),
            f"--executor slurm needs {program}, and there is none on the PATH: run this on a "
            "cluster's login node, or use --executor local",
        )
    require(
        importlib.util.find_spec("submitit"),
        f"--executor slurm needs submitit. Run: {pip_install('submitit')}",
    )
    path = str(folder.resolve())
    require(
        path.isprintable() and not {"%", "\\"} & set(path),
        f"Slurm cannot keep logs in {path}, as it reads % and \\ as patterns; change --out",
    )


def queue(*selection: str) -> dict[str, Entry]:
    """The jobs that squeue's options select, by id, if they wait or run."""
    # A user's default filters could hide a job, which would then be queued twice.
    unfiltered = {k: v for k, v in os.environ.items() if not k.startswith("SQUEUE_")}
    command = ["squeue", "--all", "--array", "--noheader", "--format=%i|%T|%r", *selection]
    answer = subprocess.run(command, capture_output=True, text=True, env=unfiltered)
    if answer.returncode:
        raise OSError(f"squeue cannot say which jobs are queued: {_one_line(answer.stderr)}")
    rows = (line.strip().split("|", 2) for line in answer.stdout.splitlines() if "|" in line)
    return {id: Entry(state, reason) for id, state, reason in rows}


def submit(
    jobs: Sequence[Journalled],
    folder: Path,
    name: str,
    options: Mapping[str, Any],
    at_once: int,
    requeues: int,
) -> list[str]:
    """Queue one array, and give each job's id. Scripts and logs go in `folder`."""
    import submitit
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    executor = submitit.SlurmExecutor(folder.resolve(), max_num_timeout=requeues)
    executor.update_parameters(
        job_name=name,
        time=options["time"],  # by which submitit tells a time limit from a pre-emption
        array_parallelism=at_once or len(jobs),
        signal_delay_s=WARNING_SECONDS,
        stderr_to_stdout=True,
        wckey=None,  # submitit's own is refused wherever keys are enforced
        # Some Slurm releases do not pass this on from the job to its step.
        srun_args=[f"--cpus-per-task={options['cpus-per-task']}"],
        additional_parameters={**options, "requeue": True},
    )
    before = set(folder.glob("*"))
    try:
        with _own_allocation_hidden(), redirect_stderr(io.StringIO()):  # or errors show twice
            return [job.job_id for job in executor.submit_array([*map(Requeueing, jobs)])]
    except (FailedJobError, FailedSubmissionError) as error:
        for unused in set(folder.glob("*")) - before:
            unused.unlink()
        hint = "; --gpus 0 asks for no GPU" if "gres" in options else ""
        raise InputError(
            f"sbatch refused the jobs: {_one_line(str(error))}. Each asked for "
            f"{as_flags(options)}{hint}"
        ) from error


def log_path(folder: Path, id: str) -> Path:
    """As submitit names it."""
    return folder / f"{id}_0_log.out"


def as_flags(options: Mapping[str, Any]) -> str:
    return " ".join(f"--{k}" if v is True else f"--{k}={v}" for k, v in options.items())


@dataclass(frozen=True)
class Requeueing:
    """What runs on a node. It travels as a pickle, so none of it meets a shell."""

    job: Journalled

    def __call__(self) -> None:
        # submitit's handler would exit in the middle of an update. `launch` stands in for it, and
        # closes the job where it can save.
        try:
            failures = launch([self.job], "progress")
        except Stopped as stop:
            self._requeue_if_running()
            raise SystemExit(128 + stop.signal) from None
        for error in failures.values():
            raise error

    def checkpoint(self) -> Any:
        """submitit asks what to run after a requeue: the same, since the job resumes by itself."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)

    def _requeue_if_running(self) -> None:
        """The signal cannot tell: SIGTERM comes with scancel, and with a pre-emption too.

        A job that Slurm still counts as running has only been warned. Any other has been
        cancelled, and a requeue would bring it back, or else Slurm is requeueing it already.
        """
        from submitit import JobEnvironment

        here = JobEnvironment()
        entry = queue(f"--jobs={here.job_id}").get(here.job_id)
        if not entry or entry.state != "RUNNING":
            say("Saved. Slurm has ended or requeued this job.")
            return
        try:  # submitit's handler is back: it counts time limits, requeues, and exits
            signal.raise_signal(signal.Signals[f"SIG{here.USR_SIG}"])
        except Exception as error:
            self.job.fail(error)
            raise


@contextmanager
def _own_allocation_hidden() -> Iterator[None]:
    """From within salloc or a job, its variables would override what the new jobs ask for."""
    from submitit.helpers import clean_env

    kept = {name: os.environ[name] for name in KEPT if name in os.environ}
    with clean_env(), environment_with(kept):
        yield


def _one_line(text: str) -> str:
    return "; ".join(line.split("error: ", 1)[-1] for line in text.splitlines() if line.strip())
