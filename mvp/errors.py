"""Bad input."""

import sys
from subprocess import list2cmdline


class InputError(ValueError):
    """Something that the user can put right. Commands print it and exit with status 2."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def pip_install(what: str) -> str:
    """A command that installs into this very Python, which may be that of run.py's .venv."""
    return f"{list2cmdline([sys.executable])} -m pip install {what}"


def install_extra(extra: str) -> str:
    return "In the project's folder, run: " + pip_install(f'".[{extra}]"')
