"""The names of run folders."""

import re
from pathlib import Path

from mvp.lab.commands.naming import digest

SHORT = 40  # characters, since Windows allows a whole path only 259


def folder_name(label: str, letters: str = "A-Za-z") -> str:
    """A name that every file system takes. Labels that lose characters still stay apart."""
    name = re.sub(rf"[^{letters}0-9=,.+-]+", "_", label).strip("._")
    reserved = re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name, re.IGNORECASE)
    if name.replace("_", " ") == label and len(name) <= 100 and not reserved:
        return name
    return f"{name[:80].replace('.', '_')}_{digest(label)[:6]}"


def folder_for(parent: Path, label: str) -> Path:
    """Returns a folder with a short name, unless an earlier release has made one for this label."""
    name = folder_name(label)
    for earlier in (parent / folder_name(label, letters="a-z"), parent / name):
        if earlier.is_dir():
            return earlier
    return parent / (name if len(name) <= SHORT else f"{name[: SHORT - 7]}_{digest(label)[:6]}")
