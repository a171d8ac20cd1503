"""A plug-in that measures nothing, and lets a test catch a Slurm job in the middle of its run.

The test leaves a file `hold-N` or `fail-N` for the array's N-th job, which obeys it once.
"""

import os
import signal
import time
from pathlib import Path

CALL = 5  # with two seeds, the third row of train.csv: some updates are made, and some are to come


def gate(run, batch):
    if "SLURM_JOB_ID" in os.environ:
        number = os.environ.get("SLURM_ARRAY_TASK_ID", "0")
        with Path(f"calls-{number}").open("a") as calls:
            calls.write("x")
            due = calls.tell() == CALL
        assert not (due and Path(f"fail-{number}").exists()), "told to fail"
        if due and Path(f"hold-{number}").exists():
            hold(number)
    return {}


def hold(number):
    """Sleep until a stop signal, which the job's own handler hears as well."""
    read, write = os.pipe()
    os.set_blocking(write, False)
    signal.set_wakeup_fd(write)
    Path(f"held-{number}").touch()
    while (heard := os.read(read, 1)[0]) not in (signal.SIGTERM, signal.SIGUSR2):
        pass
    time.sleep(3)  # a real job needs a while to reach a point where it can save
    Path(f"heard-{number}").write_text(signal.Signals(heard).name)
