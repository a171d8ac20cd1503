"""How a run is described and named by its settings."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import fields
from functools import partial
from itertools import count
from typing import Any

from mvp.plugins import Plugin
from mvp.timed import Timed


def plain(value: Any) -> Any:
    """A setting as JSON holds it."""
    if isinstance(value, tuple | list):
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
        value = getattr(config, spec.name)
        if spec.name not in ignore and value != getattr(base, spec.name, spec.default):
            words.append(word(spec.name, value))
    return words


def word(setting: str, value: Any) -> str:
    name = setting.replace("_", "-")
    switch = name if value else f"no-{name}"
    return switch if isinstance(value, bool) else f"{name}={text(value)}"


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


def usual_colour(label: str) -> int | None:
    """The commonest methods have the same colour in every figure."""
    method = re.sub(r",? ratio[= ][\d.]+$", "", label).lower()
    return {"sac": 0, "ofn": 1, "sac + resets": 2, "ofn + resets": 3}.get(method)


def colours(wanted: Mapping[str, int | None]) -> dict[str, int]:
    """An index for each method: the one that it wants, unless another wants it too."""
    counts = Counter(wanted.values())
    fixed = {name: one for name, one in wanted.items() if isinstance(one, int) and counts[one] == 1}
    free = (index for index in count() if index not in fixed.values())
    return {name: fixed[name] if name in fixed else next(free) for name in wanted}
