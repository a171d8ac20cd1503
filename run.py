"""Set up .venv beside this file, if need be, and run something in it. It needs only Python.

python run.py mvp.sweep [FLAGS]   any command: mvp.sampling, mvp.prime, mvp.report, mvp.watch,
                                  full.train, full.sweep, full.report, full.watch
python run.py lessons [ARGS]      the course: list, run N, check N, questions, release, grade
python run.py site [--out DIR]    the course and the docs as pages for a browser, in site/
python run.py test [PYTEST ARGS]  the tests; add `-m slow` for the long ones
python run.py check               ruff, mypy and the import rules
"""

import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(SCRIPTS / "python")
CPU_TORCH = "https://download.pytorch.org/whl/cpu"
CUDA_TORCH = "https://download.pytorch.org/whl/cu126"
CHECKS = [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]


def pip(*arguments: str) -> None:
    command = [PYTHON, "-m", "pip", "install", "-q", "-c", "constraints.txt", *arguments]
    if subprocess.call(command, cwd=ROOT):
        sys.exit("error: pip failed, as it says above. docs/install.md has the steps one by one.")


def install(*extras: str) -> None:
    """Once for each extra, and again when the requirements change or the folder moves."""
    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    wanted = f"{ROOT}{project}{(ROOT / 'constraints.txt').read_text(encoding='utf-8')}"
    digest = hashlib.sha256(wanted.encode()).hexdigest()[:12]
    stamps = [VENV / f"installed-{extra}-{digest}" for extra in extras]
    if all(stamp.exists() for stamp in stamps):
        return
    names = " and ".join(extras)
    print(f"Installing the {names} requirements in {VENV}; this takes a few minutes.", flush=True)
    if not (shutil.which("pip", path=SCRIPTS) and shutil.which("python", path=SCRIPTS)):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    own_source = {"PIP_INDEX_URL", "PIP_FIND_LINKS"} & os.environ.keys()
    if sys.platform == "linux" and not shutil.which("nvidia-smi") and not own_source:
        # PyPI's torch for Linux brings gigabytes of CUDA, which only a GPU can use.
        pip("--no-deps", "--retries", "1", "--extra-index-url", CPU_TORCH, "torch")
    if sys.platform == "win32" and shutil.which("nvidia-smi") and not own_source:
        # PyPI's torch for Windows has no CUDA.
        pip("--no-deps", "--retries", "1", "--extra-index-url", CUDA_TORCH, "torch")
    pip("-e", "." if extras == ("base",) else f".[{','.join(extras)}]")
    if "physics" in extras:
        # Alone, because it asks for labmaze, which the suite never imports and new Pythons lack.
        pip("--no-deps", re.findall(r"dm_control==[\d.]+", project)[0])
    for stamp in stamps:
        stamp.touch()


def control_extras(flags: list[str]) -> list[str]:
    """The simulator, and whatever else these flags call for."""
    asks = {"atari": r"(--algorithm=)?spr(-resets)?", "tensorboard": "--tensorboard"}
    asked = [extra for extra, ask in asks.items() if any(re.fullmatch(ask, one) for one in flags)]
    return ["physics", *asked]


def call(command: list[str], cwd: Path | None = None) -> int:
    """Ctrl-C reaches the child by itself; a polite kill is passed on. Either way, wait for it."""
    child = subprocess.Popen(command, cwd=cwd)
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    return child.wait()


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11, 0, "final"):
        sys.exit("error: Primacy Lab needs Python 3.11 or later, and not a release candidate.")
    target, *rest = arguments or ["--help"]
    if target in ("test", "check"):
        install("physics", "dev")
        if target == "test":
            return call([PYTHON, "-m", "pytest", "-n", "auto", "--maxprocesses=4", *rest], ROOT)
        return max(abs(call([str(SCRIPTS / tool), *flags], ROOT)) for tool, *flags in CHECKS)
    if target == "site":
        if not (ROOT / "lessons" / "instructor").is_dir():
            sys.exit(f"error: only a clone can build the site. A handout has it in {ROOT / 'site'}")
        install("site")
        return call([PYTHON, "-m", "lessons.instructor.site", *rest])
    if target == "lessons":
        control = any(re.fullmatch(r"(--tier=)?(full|control|dog|pixels)", word) for word in rest)
        install("teaching" if rest[:1] == ["release"] else "physics" if control else "base")
        return call([PYTHON, "-m", target, *rest])
    if (
        not re.fullmatch(r"\w+\.\w+", target)
        or not (ROOT / f"{target.replace('.', '/')}.py").exists()
    ):
        print(__doc__)
        return 0 if target in ("-h", "--help") else 2
    install(*control_extras(rest) if target.startswith("full.") else ["base"])
    return call([PYTHON, "-m", target, *rest])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
