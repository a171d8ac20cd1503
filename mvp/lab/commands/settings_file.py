"""--config FILE: settings from TOML, or from the config.json of an earlier command."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from mvp.lab.commands.console import say, warn
from mvp.settings import InputError, require

FORMAT = 1  # of run folders, checkpoints and settings files
MOST_BYTES = 30_000_000
HELP = "A TOML file of settings, or a run's config.json. Flags override it."


class Settings(NamedTuple):
    values: dict[str, Any]  # by the names of the flags, with underscores
    path: Path = Path()
    record: dict[str, Any] = {}  # the whole file, if it is a config.json  # noqa: RUF012


def read(name: str | Path | None, *commands: str) -> Settings:
    """`commands` are those whose config.json can be used. A folder stands for its config.json."""
    if name is None:
        return Settings({})
    require(str(name).strip(), "--config: a path cannot be empty")
    path = Path(name).expanduser()
    path = path / "config.json" if path.is_dir() else path
    content = _parsed(path)
    if path.suffix.lower() != ".json":
        check_format(path, {"format": content.pop("format", FORMAT)})
        values = {key.replace("-", "_"): value for key, value in content.items()}
        require(len(values) == len(content), f"{path} spells one setting in two ways")
        return Settings(with_paths(values, path), path)
    check_format(path, content)
    owner = content.get("command")
    require(
        owner in commands, f"{path} is from {owner}; this takes that of {' or '.join(commands)}"
    )
    values = content.get("settings", {})
    require(isinstance(values, dict), f"{path} is damaged: its settings are not a table")
    return Settings(with_paths(values, path, content) | _seeds(content), path, content)


def check_format(path: Path, content: Any) -> None:
    version = content.get("format") if isinstance(content, dict) else None
    require(isinstance(version, int), f"{path} was not written by Primacy Lab")
    require(
        version in range(1, FORMAT + 1),
        f"{path} has format {version}, newer than this release reads ({FORMAT}): upgrade it",
    )


def with_paths(value: Any, path: Path, record: dict[str, Any] | None = None) -> Any:
    """With each FILE.py looked for where the run found it, and then beside the settings."""
    if isinstance(value, dict):
        as_written = ("label", "out", "rename", "order")
        return {k: v if k in as_written else with_paths(v, path, record) for k, v in value.items()}
    if isinstance(value, list):
        return [with_paths(item, path, record) for item in value]
    code = isinstance(value, str) and re.fullmatch(r"(.+\.py)(:\w+(?:@.+)?|)", value)
    if not code:
        return value
    places = [
        *filter(None, [(record or {}).get("plugins", {}).get(code[1])]),
        path.parent / code[1],
    ]
    return next((f"{place}{code[2]}" for place in places if Path(place).is_file()), value)


def announce_code(settings: Settings) -> None:
    """A config.json may be a stranger's, so the code that it brings is named."""
    for file in settings.record.get("plugins", {}):
        say(f"{settings.path} uses the code in {with_paths(file, settings.path, settings.record)}.")


def _parsed(path: Path) -> dict[str, Any]:
    require(path.is_file(), f"there is no file {path}")
    require(path.stat().st_size <= MOST_BYTES, f"{path} is over {MOST_BYTES // 10**6} MB")
    parse: Any = json.loads if path.suffix.lower() == ".json" else tomllib.loads
    try:
        content = parse(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} cannot be read: save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        kind = "JSON" if parse is json.loads else "TOML"
        raise InputError(f"{path} is not valid {kind}: {error}") from error
    require(isinstance(content, dict), f"{path} was not written by Primacy Lab")
    return dict(content)


def _seeds(record: dict[str, Any]) -> dict[str, int]:
    seeds = record.get("seeds")
    if not (isinstance(seeds, list) and seeds and isinstance(seeds[0], int)):
        return {}
    if seeds != list(range(seeds[0], seeds[0] + len(seeds))):
        warn("that run's seeds do not follow each other, so --seeds and --first-seed decide")
        return {}
    return {"seeds": len(seeds), "first_seed": seeds[0]}
