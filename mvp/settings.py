"""Settings are dataclass fields that carry their own help text and their valid range."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import Field, field, fields
from numbers import Real
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from mvp.errors import InputError as InputError
from mvp.errors import require as require
from mvp.plugins import Plugin

T = TypeVar("T")
LARGEST = 10**12


class Needs(NamedTuple):
    """A setting does nothing unless this holds of the settings that it is among."""

    words: str
    holds: Callable[[Any], object]


def setting(
    default: T,
    help: str,
    *,
    least: float = -LARGEST,
    above: float = -math.inf,
    most: float = LARGEST,
    below: float = math.inf,
    choices: Sequence[str] = (),
    plugin: bool = False,
    alias: str | None = None,
    metavar: str | None = None,
    needs: Needs | str | None = None,
    last: bool = False,
    parse: Callable[[Any], Any] | None = None,
) -> T:
    """Declare a field. With `plugin`, a function of the user's is valid besides `choices`.

    It may do nothing without what it `needs`: a condition, or the name of a setting that must not
    be 0. In a label, settings that are `last` follow an algorithm's own. `parse` checks a value
    of another kind, and gives it in its usual form.
    """
    if isinstance(needs, str):
        needs = Needs(flag(needs), attrgetter(needs))
    bounds = {"least": least, "above": above, "most": most, "below": below}
    rules = {"help": help, "choices": tuple(choices), "plugin": plugin, "needs": needs}
    shown = {"alias": alias, "metavar": metavar, "last": last}
    return field(default=default, metadata=bounds | rules | shown | {"parse": parse})


def redefault(base: Any, name: str, default: T) -> T:
    """The field of this name in `base`, with another default."""
    return field(default=default, metadata=base.__dataclass_fields__[name].metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def can_act(config: Any, name: str) -> bool:
    """Whether the config has what this setting needs."""
    needs = config.__dataclass_fields__[name].metadata["needs"]
    return not needs or bool(needs.holds(config))


def idle_settings(*configs: Any) -> dict[str, str]:
    """Returns each setting that is set in these configs and can act in none, with what it needs."""
    idle, acting = {}, set()
    for config in configs:
        for spec in fields(config):
            if spec.metadata["needs"] and getattr(config, spec.name) != spec.default:
                idle[spec.name] = spec.metadata["needs"].words
                if can_act(config, spec.name):
                    acting.add(spec.name)
    return {name: words for name, words in idle.items() if name not in acting}


def idle_warnings(*grid: Any) -> list[str]:
    return [
        f"{flag(name)} does nothing without {words}" for name, words in idle_settings(*grid).items()
    ]


def check(settings: Any) -> None:
    """Refuse bad values, and give equal ones one spelling, so that they name the same run."""
    for spec in fields(settings):
        object.__setattr__(settings, spec.name, _checked(spec, getattr(settings, spec.name)))


def _checked(spec: Field[Any], value: Any) -> Any:
    name, default, rules = flag(spec.name), spec.default, spec.metadata
    if isinstance(default, tuple):
        require(isinstance(value, list | tuple), f"{name} takes a list, not {value!r}")
        require(value or not default, f"{name} needs at least one value")
        return tuple(_scalar(name, item, default[0] if default else None, rules) for item in value)
    if value is None and default is None:
        return None
    return _scalar(name, value, default, rules)


def _scalar(name: str, value: Any, example: Any, rules: Any) -> Any:
    if rules["parse"]:
        return rules["parse"](value)
    if rules["plugin"] and callable(value):
        return value
    if rules["plugin"] and isinstance(value, str) and ".py" in value:
        return Plugin.parse(value)
    if valid := valid_names(rules):
        require(value in rules["choices"], f"{name} must be {' or '.join(valid)}, not {value!r}")
    elif isinstance(example, bool):
        require(isinstance(value, bool), f"{name} must be True or False, not {value!r}")
    elif isinstance(example, int | float):
        return _number(name, value, type(example), rules)
    else:
        require(str(value).strip() or example == "", f"{name} cannot be empty")
        # Python keeps each byte of a command line that is not UTF-8 as one of these characters.
        foreign = isinstance(value, str) and re.search("[\ud800-\udfff]", value)
        require(not foreign, f"{name} is not UTF-8 text: set your terminal or script to UTF-8")
    return value


def valid_names(rules: Any) -> list[str]:
    """Returns a setting's choices, as its help and its refusal show them."""
    return [*rules["choices"], "FILE.py:NAME"] if rules["plugin"] else [*rules["choices"]]


def _number(name: str, value: Any, kind: type, rules: Any) -> Any:
    require(isinstance(value, Real) and value == value, f"{name} must be a number, not {value!r}")
    for holds, words, bound in [
        (value > rules["above"], "above", rules["above"]),
        (value >= rules["least"], "at least", rules["least"]),
        (value < rules["below"], "below", rules["below"]),
        (value <= rules["most"], "at most", rules["most"]),
    ]:
        if not holds:  # not `require`, which would write the message for every number of a sweep
            raise InputError(f"{name} must be {words} {bound:,}, not {value}")
    require(kind(value) == value, f"{name} must be a whole number, not {value}")
    return kind(value)


def count(name: str, value: Any) -> int:
    """A whole number from 1 up, given as a number or as text such as 1e5."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    fine = number.is_integer() and 1 <= number <= LARGEST
    require(fine, f"{name} takes whole numbers from 1 to {LARGEST:,}, not {value!r}")
    return int(number)
