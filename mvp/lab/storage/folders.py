"""The names of run folders."""

import re
from pathlib import Path

from mvp.lab.commands.naming import digest


def folder_name(label: str, letters: str = "A-Za-z") -> str:
    """A name that every file system takes. Labels that lose characters still stay apart."""
    name = re.sub(rf"[^{letters}0-9=,.+-]+", "_", label).strip("._")
    reserved = re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name, re.IGNORECASE)
    if name.replace("_", " ") == label and len(name) <= 100 and not reserved:
        return name
    return f"{name[:80].replace('.', '_')}_{digest(label)[:6]}"


def folder_for(parent: Path, label: str) -> Path:
    """Earlier releases left capital letters out of the name. Such a folder is still the one."""
    earlier = parent / folder_name(label, letters="a-z")
    return earlier if earlier.is_dir() else parent / folder_name(label)
