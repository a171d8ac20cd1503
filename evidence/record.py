"""Make recorded runs, and copy their small files into the package.

Each runs on one thread from an export of a commit, so you can go on editing. Run the same command
again to resume.

  python -m evidence.record lake-priming dog-stand/ofn
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import tyro

from evidence.plan import COMMANDS, CONTINUES, GRIDS, ROOT, has_actors, home
from full.runs.actors import export_actors
from mvp.lab.commands.naming import digest
from mvp.lab.storage.files import read_json, write_csv, write_json
from mvp.lake import ACTIONS
from mvp.stored import load

DIGITS = 5  # of measurements; counts stay whole
BLOCK = 10  # crossings in each row of a lake curve
LONGEST_NAME = 36  # of a folder inside a recording


def main(
    names: tyro.conf.Positional[list[str]],
    commit: str = "HEAD",
    work: Path = ROOT / "runs" / "evidence",
) -> None:
    """
    Args:
        names: From evidence/plan.py.
        commit: The code to run.
        work: Where the whole runs go, checkpoints included.
    """
    if not names or set(names) - set(COMMANDS):
        sys.exit(f"error: name one or more of {', '.join(COMMANDS)}")
    commit = _git("rev-parse", "--short=12", f"{commit}^{{commit}}").strip()
    code = export(commit, work.resolve() / commit / "code")
    for name in names:
        out = code.parent / CONTINUES.get(name, name)
        command = [sys.executable, "-m", *shlex.split(COMMANDS[name]), "--out", str(out)]
        if subprocess.call(command, cwd=code, env=os.environ | {"OMP_NUM_THREADS": "1"}):
            sys.exit(f"error: {name} did not finish, so it is not recorded")
        keep(name, out, commit)


def export(commit: str, folder: Path) -> Path:
    archive, done = folder.with_suffix(".zip"), folder.with_suffix(".done")
    if not done.exists():  # another recording may be running from it
        folder.parent.mkdir(parents=True, exist_ok=True)
        _git("archive", "--output", str(archive), commit)
        shutil.unpack_archive(archive, folder)
        done.touch()
    return folder


def keep(name: str, out: Path, commit: str) -> None:
    folder = home(name)
    # A grid's diagnostics and curves would take many megabytes, so it keeps its scores alone.
    tables = ("scores",) if name in GRIDS else ("scores", "eval", "train")
    for record in out.rglob("config.json"):  # a sweep has one for each of its jobs too
        _copy_run(record.parent, folder / shortened(record.parent.relative_to(out)), tables)
    if name == "lake-controls":
        write_csv(folder / "curves.csv", lake_curves(out), DIGITS)
    if has_actors(name):
        export_actors(out, folder)
    about = {"command": f"python -m {COMMANDS[name]}", "commit": commit}
    write_json(folder / "recording.json", about)


def shortened(job: Path) -> Path:
    """Cuts long names, so that Windows can check the project out. A digest keeps them apart."""
    cut = LONGEST_NAME - 7
    return Path(*(f"{n[:cut]}_{digest(n)[:6]}" if len(n) > LONGEST_NAME else n for n in job.parts))


def _copy_run(source: Path, folder: Path, tables: tuple[str, ...]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    record = read_json(source / "config.json")
    if "jobs" in record:
        record["jobs"] = {shortened(Path(job)).as_posix(): v for job, v in record["jobs"].items()}
    write_json(folder / "config.json", record)
    for table in tables:
        if (source / f"{table}.csv").exists():
            rows = pd.read_csv(source / f"{table}.csv", dtype={"hidden": str})
            write_csv(folder / f"{table}.csv", rows, DIGITS)


def lake_curves(out: Path) -> pd.DataFrame:
    """Each run's reward and first-move values, averaged over the BLOCK crossings up to a row's."""
    rows = load(out).crossings
    blocks = rows.groupby(["method", "seed", -(-rows["crossing"] // BLOCK) * BLOCK], sort=False)
    return blocks[["reward", *ACTIONS]].mean().round(3).reset_index()


def _git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True)


if __name__ == "__main__":
    tyro.cli(main, prog="python -m evidence.record", description=__doc__)
