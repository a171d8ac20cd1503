"""How a run is described and named by its settings."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import fields
from functools import partial
from typing import Any

from mvp.plugins import Plugin
from mvp.timed import Timed


def plain(value: Any) -> Any:
    """A setting as JSON holds it."""
    if isinstance(value, tuple):
        return [plain(item) for item in value]
    if isinstance(value, Plugin):
        return str(value)
    if isinstance(value, Timed):
        return f"{plain(value.intervention)}@{value.when}"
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


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def own_code(config: Any) -> list[Any]:
    """The user's functions among the settings."""
    values = [getattr(config, spec.name) for spec in fields(config)]
    items = [item for value in values for item in (value if isinstance(value, tuple) else [value])]
    items = [item.intervention if isinstance(item, Timed) else item for item in items]
    return [item for item in items if callable(item)]


def own_files(*configs: Any) -> dict[str, str]:
    """Where the user's files are, by name. Settings hold only the name, so that files can move."""
    found = [item for config in configs for item in own_code(config) if isinstance(item, Plugin)]
    return {plugin.path.name: str(plugin.path) for plugin in found}
