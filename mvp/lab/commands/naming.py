"""How a run is described and named by its settings."""

import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import fields
from functools import partial
from typing import Any

from mvp.lab.commands.plugins import Plugin


def plain(value: Any) -> Any:
    """A setting as JSON holds it."""
    if isinstance(value, tuple):
        return [plain(item) for item in value]
    if isinstance(value, Plugin):
        return str(value)
    if isinstance(value, partial):
        given = [*map(repr, value.args), *(f"{k}={v!r}" for k, v in value.keywords.items())]
        return f"{plain(value.func)}({', '.join(given)})"
    return getattr(value, "__name__", type(value).__name__) if callable(value) else value


def text(value: Any) -> str:
    """A setting as a person types it."""
    if isinstance(value, tuple | list):
        return ",".join(map(text, value))
    return f"{value:.10g}" if isinstance(value, float) else str(plain(value))


def describe(config: Any) -> dict[str, Any]:
    return {spec.name: plain(getattr(config, spec.name)) for spec in fields(config)}


def departures(config: Any, base: Any, ignore: Collection[str] = ()) -> list[str]:
    """Each setting that differs from `base`, as a word or as name=value."""
    words = []
    for spec in sorted(fields(config), key=lambda spec: spec.metadata["last"]):
        name, value = spec.name.replace("_", "-"), getattr(config, spec.name)
        if spec.name not in ignore and value != getattr(base, spec.name, spec.default):
            switch = name if value else f"no-{name}"
            words.append(switch if isinstance(value, bool) else f"{name}={text(value)}")
    return words


def folder_name(label: str) -> str:
    """A name that every file system takes. Labels that lose characters still stay apart."""
    name = re.sub(r"[^a-z0-9=,.+-]+", "_", label).strip("._")
    reserved = re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name)
    if name.replace("_", " ") == label and len(name) <= 100 and not reserved:
        return name
    return f"{name[:80].replace('.', '_')}_{digest(label)[:6]}"


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
