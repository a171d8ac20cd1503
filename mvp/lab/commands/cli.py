"""Flags made from settings dataclasses."""

import argparse
import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import Field, fields, make_dataclass, replace
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

import tyro
from tyro.constructors import PrimitiveConstructorSpec

from mvp.lab.commands.exits import Argv as Argv
from mvp.lab.commands.exits import command as command
from mvp.lab.commands.naming import text as as_text
from mvp.lab.commands.settings_file import Settings, with_paths
from mvp.lab.grid import suggest
from mvp.settings import InputError, flag, require, valid_names

T = TypeVar("T")
Widths = tuple[int, ...]


class _Default(str):
    """The value of a flag that was not given. Its text is the default that the help shows."""


def parse(
    argv: Argv,
    program: str,
    description: str | None,
    *groups: Any,
    lists: Mapping[str, Sequence[Any]] | None = None,
    hide: Collection[str] = (),
    common: Collection[str] = (),
    positional: str | None = None,
    file: Settings | None = None,
) -> dict[str, Any]:
    """The flags that the user gave, by field name.

    Each of `groups` is a settings instance, whose values the help shows as defaults. Fields in
    `lists` come as lists: their flags take several values, and a switch can be given in both forms,
    as in --ofn --no-ofn. If some fields are `common`, --help shows those alone, and --help-all
    shows every flag. The values of a `file` count as given, unless a flag overrides them.
    """
    words, lists = list(sys.argv[1:] if argv is None else argv), lists or {}
    specs = {s.name: (s, getattr(g, s.name)) for g in groups for s in fields(g)}
    if "--help-all" in words:
        words = ["--help"]
    elif common and {"-h", "--help"} & set(words):
        words, specs = ["--help"], {name: specs[name] for name in common if name in specs}
        description = f"{description}\nThese are the usual flags. --help-all shows every flag."
    flags = [
        _flag(spec, default, lists.get(name), name == positional)
        for name, (spec, default) in specs.items()
        if name not in hide
    ]
    parsed: Any = tyro.cli(
        make_dataclass("Flags", flags),
        prog=f"python -m {program}",
        description=description,
        args=words,
    )
    given = {name: value for name, value in vars(parsed).items() if not isinstance(value, _Default)}
    spelled = {word.replace("_", "-") for word in words}
    for name, (spec, default) in specs.items():
        if isinstance(default, bool) and name in given:
            forms = spelled & {flag(name), flag(f"no_{name}"), f"--{spec.metadata['alias']}"}
            if not forms:
                del given[name]
            elif name in lists:
                given[name] = [False, True] if len(forms) == 2 else [given[name]]
    if file:
        shown = {name: spec for name, (spec, _) in specs.items() if name not in (*hide, "config")}
        given = _from_file(file, shown, lists) | given
    return given


def as_lists(*configs: Any) -> dict[str, Sequence[Any]]:
    """Returns `lists` for a sweep: every setting of these configs that is not a list already."""
    return {
        spec.name: [] if spec.default is None else [spec.default]
        for config in configs
        for spec in fields(config)
        if spec.type == Widths or not isinstance(spec.default, tuple)
    }


def peek(argv: Argv, name: str, several: bool = False) -> Any:
    """One flag's value. It is read before the rest, since it decides which flags there are."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument(f"--{name}", nargs="*" if several else "?")
    return getattr(parser.parse_known_args(sys.argv[1:] if argv is None else argv)[0], name)


def typed(argv: Argv) -> set[str]:
    """The settings that the flags on a command line name, whether or not they exist."""
    flags = (word for word in (sys.argv[1:] if argv is None else argv) if word.startswith("--"))
    return {word[2:].partition("=")[0].replace("-", "_").removeprefix("no_") for word in flags}


def override(settings: T, given: Mapping[str, Any]) -> T:
    """`settings` with those of the given flags that belong to it."""
    dataclass: Any = settings
    own = {spec.name: given[spec.name] for spec in fields(dataclass) if spec.name in given}
    return replace(dataclass, **own)


def stored(settings: T, values: Any, file: Settings) -> T:
    """`settings` with the values that a config.json holds for one of several runs."""
    require(isinstance(values, dict), f"{file.path} is damaged")
    dataclass: Any = settings
    own = file._replace(values=with_paths(values, file.path, file.record))
    return override(settings, _from_file(own, {spec.name: spec for spec in fields(dataclass)}, ()))


def _from_file(
    file: Settings, specs: Mapping[str, Field[Any]], lists: Collection[str]
) -> dict[str, Any]:
    aliases, values = {spec.metadata["alias"]: name for name, spec in specs.items()}, {}
    for key, value in file.values.items():
        name = aliases.get(key, key)
        if name not in specs:
            newer = ". It may come from a newer release" if file.record else ""
            raise InputError(f"{file.path}: {key!r} is unknown; {suggest(key, [*specs])}{newer}")
        require(name not in values, f"{file.path} spells one setting in two ways")
        # The widths of one network are a list too.
        one = specs[name].type == Widths and not any(
            isinstance(x, list | str) for x in _each(value)
        )
        try:
            items = [value] if one or name not in lists else _each(value)
            checked = [_file_value(specs[name], item) for item in items]
        except ValueError as error:
            raise InputError(f"{file.path}: {key} = {value!r} is wrong: {error}") from error
        values[name] = checked if name in lists else checked[0]
    return values


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _file_value(spec: Field[Any], value: Any) -> Any:
    """As its flag would give it. Ranges and choices are checked later, as they are for flags."""
    if spec.type == Widths:
        return _widths(as_text(value))
    require(
        not any(isinstance(item, str) and re.search(r"[\x00-\x1f]", item) for item in _each(value)),
        "it has a tab or a new line. In TOML, write a path with / or in 'single quotes'",
    )
    if isinstance(spec.default, tuple):
        texts = spec.metadata["parse"] or all(isinstance(item, str) for item in _each(value))
        require(texts, "it must be a list of texts in quotes")
        return tuple(_each(value))
    kinds = (spec.type, *get_args(spec.type))
    wanted = [bool] if bool in kinds else [int, float] if {int, float} & set(kinds) else [str]
    words = {bool: "true or false", int: "one number, without quotes", str: "one text in quotes"}
    require(type(value) in wanted or value is spec.default, f"it must be {words[wanted[0]]}")
    return _path(value) if Path in kinds and value is not None else value


def _flag(
    spec: Field[Any], default: Any, values: Sequence[Any] | None, positional: bool
) -> tuple[str, Any, Any]:
    """Returns the field of a dataclass from which tyro makes this setting's flag."""
    rules, kind = spec.metadata, Any
    aliases = [f"--{rules['alias']}"] if rules["alias"] else None
    marks: list[Any] = [tyro.conf.arg(help=rules["help"], aliases=aliases)]
    if isinstance(default, bool):
        return spec.name, Annotated[bool, *marks], default
    several = values is not None or (isinstance(default, tuple) and spec.type != Widths)
    kinds = (spec.type, *get_args(spec.type), type(default))
    metavar, read = next((READERS[one] for one in kinds if one in READERS), ("STR", str))
    if names := valid_names(rules):
        metavar = "{" + ",".join(names) + "}"

    def from_words(words: list[str]) -> Any:
        items = [None if word == "None" and spec.default is None else read(word) for word in words]
        if not several:
            return items[0]
        return tuple(items) if values is None else items

    marks.append(
        PrimitiveConstructorSpec(
            nargs="*" if several else 1,
            metavar=rules["metavar"] or (f"{metavar} [...]" if several else metavar),
            instance_from_str=from_words,
            is_instance=lambda _: True,
            str_from_instance=str.split,
        )
    )
    shown = (default if values is None else values) if several else [default]
    markers: Any = tyro.conf
    kind = markers.Positional[kind] if positional else kind
    return spec.name, Annotated[kind, *marks], _Default(" ".join(map(as_text, shown)))


def _whole_number(text: str) -> int:
    """Also 1e6 and 1_000_000."""
    if not float(text).is_integer():
        raise ValueError(f"{text} is not a whole number")
    return int(float(text))


def _widths(text: str) -> Widths:
    return tuple(map(_whole_number, text.split(",")))


def _path(text: str) -> Path:
    if not text.strip():  # an unset shell variable must not mean the present folder
        raise ValueError("a path cannot be empty")
    return Path(text).expanduser()


# For each type of setting: its name in the help, and what reads it from a word.
READERS: dict[Any, tuple[str, Callable[[str], Any]]] = {
    Widths: ("INT,INT", _widths),
    int: ("INT", _whole_number),
    float: ("FLOAT", float),
    bool: ("{False,True}", lambda word: bool(["False", "True"].index(word))),
    Path: ("PATH", _path),
}
