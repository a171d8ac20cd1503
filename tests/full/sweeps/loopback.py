"""A real Slurm of one node, on loopback, with all its files in a temporary folder.

    apt-get install slurmctld slurmd slurm-client munge
    python tests/full/sweeps/loopback.py    # as root; prints what to export, and runs until Ctrl-C

It has no accounting, so no sacct. Jobs in the partition `urgent` pre-empt those in the others:
in `main` at once, and in `gentle` after a grace time.
"""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

PATH = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])
PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")
CPUS = 4
CONFIG = """\
ClusterName=loopback
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
JobRequeue=0
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs={cpus} RealMemory=64000
PartitionName=DEFAULT Nodes=localhost MaxTime=1-0 DefMemPerCPU=100
PartitionName=main Default=YES
PartitionName=gentle GraceTime=300
PartitionName=urgent PriorityTier=2 PreemptMode=OFF
"""


def missing():
    return [name for name in PROGRAMS if not shutil.which(name, path=PATH)]


def wait_until(condition, what):
    deadline = time.monotonic() + 400  # only so that a failure cannot hang
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.5)
    return found


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return {"controller_port": a.getsockname()[1], "node_port": b.getsockname()[1]}


@contextmanager
def daemon(folder, environment, name, *arguments):
    with (folder / f"{name}.log").open("w") as log:
        process = subprocess.Popen(
            [shutil.which(name, path=PATH), *arguments],
            stdout=log,
            stderr=log,
            env=environment,
            start_new_session=True,  # Ctrl-C must not reach it before the jobs are cancelled
        )

    def check():
        assert process.poll() is None, (folder / f"{name}.log").read_text()
        return True

    try:
        yield check
    finally:
        process.terminate()
        process.wait()


@contextmanager
def cluster():
    """Gives the path that SLURM_CONF must hold."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        config, key, user = folder / "slurm.conf", folder / "munge.key", getpass.getuser()
        config.write_text(CONFIG.format(folder=folder, user=user, cpus=CPUS, **free_ports()))
        key.touch(0o600)
        key.write_bytes(os.urandom(128))
        environment = os.environ | {"SLURM_CONF": str(config)}

        def start(*command):
            return stack.enter_context(daemon(folder, environment, *command))

        def ask(*command):
            return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        folder.chmod(0o755)  # munged wants its socket within everyone's reach
        munge = start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_until(lambda: munge() and (folder / "munge.socket").exists(), "munged")
        controller, node = start("slurmctld", "-D"), start("slurmd", "-D", "-N", "localhost")
        wait_until(lambda: controller() and node() and "idle" in ask("sinfo"), "the node")
        try:
            yield config
        finally:
            ask("scancel", f"--user={user}")
            wait_until(lambda: not ask("squeue", "--noheader"), "the last jobs to end")


if __name__ == "__main__":
    if missing():
        raise SystemExit(f"error: there is no {', '.join(missing())}\n{__doc__}")
    stops = {signal.SIGINT, signal.SIGTERM}
    with cluster() as path:
        signal.pthread_sigmask(signal.SIG_BLOCK, stops)
        print(f"export SLURM_CONF={path}", flush=True)
        signal.sigwait(stops)
