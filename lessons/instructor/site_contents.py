"""Which files may appear on the site, and the order of its pages. Paths start at the project."""

import re
from collections.abc import Iterator
from pathlib import Path

# A list of what goes in, and not of what stays out: `tests` and `exercises` hold answers too.
FOLDERS = ("docs", "lessons", "mvp", "full", "examples", "evidence")
FILES = (
    "README.md",
    "CHANGELOG.md",
    "LICENSE",
    "CITATION.cff",
    "pyproject.toml",
    "constraints.txt",
    "run.py",
)
PICTURES = (".svg", ".png", ".gif", ".jpg", ".jpeg")
COURSE = ["dqn", "1", "sac", *map(str, range(2, 10)), "dog", "pixels", "10", "glossary"]
ABOUT_THE_COURSE = (Path("docs/course.md"), Path("docs/teaching.md"))
FIRST_DOCS = ["install", "commands", "results"]


def is_public(root: Path, path: Path) -> bool:
    """A symbolic link is judged by the file that it leads to."""
    real = (root / path).resolve()
    if not real.is_relative_to(root) or real == root:
        return False
    parts = real.relative_to(root).parts
    hidden = any(part.lower() == "instructor" or part.startswith((".", "__pyc")) for part in parts)
    return parts[0] in (*FOLDERS, *FILES) and not hidden


def find(root: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    for folder in ("docs", "lessons"):
        for file in sorted((root / folder).rglob("*")):
            path = file.relative_to(root)
            if file.suffix.lower() in suffixes and is_public(root, path):
                yield path


def navigation(pages: list[Path]) -> dict[str, list[Path]]:
    """The sidebar's groups. A lesson's other pages are listed under its README.md instead."""
    top = [page for page in pages if parent(page, pages) is None]
    lessons = [page for page in top if page.parts[0] == "lessons"]
    docs = [page for page in top if page.parts[0] == "docs" and page not in ABOUT_THE_COURSE]
    lessons.sort(key=lambda page: _rank(_lesson_name(page), COURSE))
    docs.sort(key=lambda page: _rank(page.stem, FIRST_DOCS))
    return {
        "Start here": [page for page in ABOUT_THE_COURSE if page in pages],
        "Lessons": lessons,
        "Documentation": docs,
    }


def parent(page: Path, pages: list[Path]) -> Path | None:
    text = Path(*page.parts[:2], "README.md")
    return text if text in pages and text != page else None


def _lesson_name(page: Path) -> str:
    name = Path(page.parts[1]).stem
    numbered = re.match(r"l0?(\d+)_", name)
    return numbered[1] if numbered else name


def _rank(name: str, order: list[str]) -> int:
    return order.index(name) if name in order else len(order)
