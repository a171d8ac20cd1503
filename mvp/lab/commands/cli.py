"""Flags made from settings dataclasses."""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import Field, field, fields, make_dataclass, replace
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

import tyro
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

from mvp.lab.commands.exits import Argv as Argv
from mvp.lab.commands.exits import command as command
from mvp.lab.commands.naming import text as as_text

T = TypeVar("T")
Widths = tuple[int, ...]


def parse(
    argv: Argv,
    program: str,
    description: str | None,
    *groups: Any,
    lists: Mapping[str, Sequence[Any]] | None = None,
    hide: Collection[str] = (),
    common: Collection[str] = (),
    positional: str | None = None,
) -> dict[str, Any]:
    """The flags that the user gave, by field name.

    Each of `groups` is a settings instance, whose values the help shows as defaults. Fields in
    `lists` take several values. If some are `common`, --help shows those alone, and --help-all
    shows every flag.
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
        registry=_registry(),
    )
    given, names = {}, typed(words)
    for name, value in vars(parsed).items():
        spec, default = specs[name]
        if names & {name, spec.metadata["alias"]} or (name == positional and value != default):
            given[name] = value
    return given


def typed(argv: Argv) -> set[str]:
    """The settings that the flags on a command line name, whether or not they exist."""
    flags = (word for word in (sys.argv[1:] if argv is None else argv) if word.startswith("--"))
    return {word[2:].partition("=")[0].replace("-", "_").removeprefix("no_") for word in flags}


def override(settings: T, given: Mapping[str, Any]) -> T:
    """`settings` with those of the given flags that belong to it."""
    dataclass: Any = settings
    own = {spec.name: given[spec.name] for spec in fields(dataclass) if spec.name in given}
    return replace(dataclass, **own)


def _flag(
    spec: Field[Any], default: Any, values: Sequence[Any] | None, positional: bool
) -> tuple[str, Any, Any]:
    rules = spec.metadata
    kind: Any = str if rules["plugin"] or rules["metavar"] else spec.type
    if isinstance(default, tuple) and spec.type != Widths:
        kind, values = str, default
    if values is not None:
        kind, default = list[kind], list(values)
    if default is None:
        kind = kind | None
    elif rules["metavar"] and values is None:
        default = str(default)
    names = [*rules["choices"], *["FILE.py:NAME"] * (rules["plugin"] and not rules["metavar"])]
    metavar = (
        "{" + ",".join(names) + "}" + " [...]" * (values is not None) if names else rules["metavar"]
    )
    aliases = [f"--{rules['alias']}"] if rules["alias"] else None
    argument = tyro.conf.arg(help=rules["help"], metavar=metavar, aliases=aliases)
    markers: Any = tyro.conf
    kind = markers.Positional[kind] if positional else kind
    return spec.name, Annotated[kind, argument], field(default_factory=lambda: default)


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


def _registry() -> ConstructorRegistry:
    registry = ConstructorRegistry()
    readers: dict[Any, tuple[str, Callable[[str], Any]]] = {
        int: ("INT", _whole_number),
        tuple: ("INT,INT", _widths),
        Path: ("PATH", _path),
    }

    @registry.primitive_rule
    def _(info: PrimitiveTypeInfo) -> PrimitiveConstructorSpec[Any] | None:
        kind = tuple if get_args(info.type) == get_args(Widths) else info.type
        if kind not in readers:
            return None
        metavar, read = readers[kind]
        return PrimitiveConstructorSpec(
            nargs=1,
            metavar=metavar,
            instance_from_str=lambda words: read(words[0]),
            is_instance=lambda value: isinstance(value, kind),
            str_from_instance=lambda value: [as_text(value)],
        )

    return registry
