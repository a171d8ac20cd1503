"""Where each job of a sweep stands, from its folder and from Slurm's queue."""

import shutil
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from full.runs.job import Job
from full.sweeps import slurm
from full.sweeps.journal import LOCK, LOG, NOTE, Note, read_note
from mvp.lab.commands.console import duration, say
from mvp.lab.commands.naming import digest
from mvp.lab.storage.files import read_json, write_json
from mvp.settings import InputError

SLURM_FILES, SUBMITTED = "slurm", "submitted.json"
SILENT = 1800  # seconds


class Status(NamedTuple):
    job: Job
    state: str
    share: float
    log: Path | None
    detail: str = ""
    active: bool = False  # queued or running, so that it must not be started again
    slurm_id: str = ""


class Submission(NamedTuple):
    id: str
    after: float  # when the attempt before it began, by which its own note is told from that one's


def slurm_name(out: Path) -> str:
    """One for each sweep's folder, so that no other sweep's job is taken for one of these."""
    return f"primacy-{digest(str(out.resolve()))[:8]}"


def read_submissions(out: Path) -> dict[Path, Submission]:
    """The latest for each job's folder."""
    path = out / SLURM_FILES / SUBMITTED
    stored = read_json(path)["jobs"] if path.exists() else {}
    return {out / folder: Submission(**entry) for folder, entry in stored.items()}


def write_submissions(out: Path, submissions: dict[Path, Submission]) -> None:
    jobs = {f.relative_to(out).as_posix(): entry._asdict() for f, entry in submissions.items()}
    write_json(out / SLURM_FILES / SUBMITTED, {"jobs": jobs})


def read_queue(out: Path) -> dict[str, slurm.Entry]:
    """Empty for a sweep that never met Slurm, or that has been copied off its cluster."""
    if (out / SLURM_FILES / SUBMITTED).exists() and shutil.which("squeue"):
        return slurm.queue(f"--name={slurm_name(out)}")
    return {}


def survey(jobs: Sequence[Job], out: Path) -> list[Status]:
    # The queue comes before the folders, or a job that ended in between would seem to be lost.
    submissions, queue = read_submissions(out), read_queue(out)
    statuses = []
    for job in jobs:
        note, submission = read_note(job.folder), submissions.get(job.folder)
        status = _noted(job, note)
        if submission:
            status = _on_slurm(status, note, submission, queue.get(submission.id), out)
        statuses.append(_by_results(status))
    return statuses


def _noted(job: Job, note: Note) -> Status:
    # Only the results can say that a job is finished: --steps may have grown since.
    state = "unfinished" if note.state == "finished" else note.state
    share = min(note.done / job.config.work, 1.0)
    detail = note.error
    if (
        state == "running"
        and (silent := time.time() - (job.folder / NOTE).stat().st_mtime) > SILENT
    ):
        # A file system without locks cannot show that the job's process has gone.
        locks = f"{job.folder / LOCK} and {job.folder / '.lock'}"
        detail = f"no news for {duration(silent)}; if it was killed, remove {locks}"
    return Status(job, state, share, job.folder / LOG, detail, state == "running")


def _on_slurm(
    status: Status, note: Note, submission: Submission, entry: slurm.Entry | None, out: Path
) -> Status:
    """Slurm's log has the job's own output, and also what killed it."""
    log = slurm.log_path(out / SLURM_FILES, submission.id)
    status = status._replace(log=log, slurm_id=submission.id)
    if entry:
        state = "queued" if entry.state == "PENDING" else entry.state.lower()
        reason = "" if entry.reason == "None" else entry.reason
        return status._replace(state=state, detail=reason, active=True)
    if note.began == submission.after:
        return status._replace(state="stopped", detail="it left the queue before it could train")
    return status


def _by_results(status: Status) -> Status:
    try:
        finished = status.job.is_finished()
    except InputError as error:
        status = status._replace(state="refused", detail=str(error))
    else:
        if finished:
            status = status._replace(state="finished", share=1.0, detail="", active=False)
    return status if status.log and status.log.exists() else status._replace(log=None)


def show(statuses: Sequence[Status], out: Path) -> None:
    rows = [("state", "done", "slurm", "job", "log")]
    for status in statuses:
        name, log = str(status.job.folder.relative_to(out)), str(status.log or "-")
        rows.append((status.state, f"{int(100 * status.share)}%", status.slurm_id, name, log))
    used = [column for column in range(len(rows[0])) if any(row[column] for row in rows[1:])]
    widths = {column: max(len(row[column]) for row in rows) for column in used}
    for row, detail in zip(rows, ["", *(status.detail for status in statuses)], strict=True):
        say("  ".join(row[column].ljust(width) for column, width in widths.items()).rstrip())
        if detail:
            say(f"  ({detail})")
    say(f"{tally(statuses)}.")


def tally(statuses: Sequence[Status]) -> str:
    counts = Counter(status.state for status in statuses)
    return f"{len(statuses)} job(s): " + ", ".join(f"{n} {state}" for state, n in counts.items())
