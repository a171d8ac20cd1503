"""A sweep's tables and figures, which its config.json lists so that none outlives its grid."""

from collections.abc import Sequence
from pathlib import Path

from mvp.lab.commands.console import say
from mvp.lab.storage.files import read_json, write_json


def list_summaries(out: Path, files: Sequence[str]) -> None:
    """Records and prints the files that a sweep has written, and removes an earlier command's."""
    record = read_json(out / "config.json")
    earlier = {*record.get("files", ()), *(name.replace(".png", ".pdf") for name in files)}
    for path in out.iterdir():
        if path.name in earlier and path.name not in files:
            path.unlink()
    write_json(out / "config.json", record | {"files": files})
    say(f"\nFiles are in {out}: {', '.join(files)}")
