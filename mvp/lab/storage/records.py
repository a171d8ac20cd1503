"""What a stored config.json means today: its settings, and what tells its run from others."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from mvp.lab.commands.naming import digest, plain

Record = dict[str, Any]
NO_CODE = digest([])  # the `own_code` of a run that used none


def upgrade(record: Record, config_class: Any) -> Record:
    """Returns the record as this release would have written it.

    A setting that is newer than the record had its default. So a new setting's default must be
    the behaviour from before it existed.
    """
    specs = sorted(fields(config_class), key=lambda spec: spec.metadata["last"])
    defaults, new = {spec.name: plain(spec.default) for spec in specs}, dict(record)

    def filled(settings: Any) -> Any:
        return defaults | settings if isinstance(settings, dict) else settings

    if "settings" in record:
        new["settings"] = filled(record["settings"])
    if isinstance(record.get("grid"), list):
        new["grid"] = [*map(filled, record["grid"])]
    if isinstance(record.get("variants"), dict):
        new["variants"] = {name: filled(one) for name, one in record["variants"].items()}
    if isinstance(record.get("parent"), dict):
        new["parent"] = upgrade(record["parent"], config_class)
    return new


def identity(record: Record) -> str:
    """Returns a hash of the user's code and of the parent, or "" if the run has neither.

    Runs on one task are seeds of one method only if this is equal, as well as their settings. An
    upgrade of the package does not change it, and an edit does.
    """
    earlier = record.get("own_code", NO_CODE)
    code = record.get("own_files", {} if earlier == NO_CODE else earlier)
    if not (parent := record.get("parent")):
        return digest(code) if code else ""
    settings = {**parent.get("settings", {}), "steps": parent.get("steps")}
    return digest(code, settings, parent.get("updates"), identity(parent))


def changed_code(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Returns the names of the files and functions that differ between two `own_files`."""
    return [name for name in sorted({*then, *now}) if then.get(name) != now.get(name)]
