"""Declaring an option, once, for the command line, for Python and for `config.json`."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from poikeras.errors import PoikerasError, require_choice

Check = Callable[[str, Any], object]  # It gets an option's name in words, and its value.


@dataclass(frozen=True)
class Option:
    """A field of a config that users may set.

    Attributes:
        help: What it does, for `--help` and for the estimator's docstring.
        check: Raises a `PoikerasError` for a bad value.
        panel: Its heading in `--help`.
        metavar: What `--help` calls its value.
        flag: Its flag, if that is not its name.
        keys: Of a mapping with a flag for each key: each key's flag and help.
        repeats: Those of `keys` that may have several values.
        follows_preset: Whether the preset gives its value, unless the user does.
        about_data: Whether it tells how to find or read the data, and not how to train.
        is_path: Whether its values are paths, which no shared file may hold.
        is_stored: Whether a run keeps it. One that is about the training file alone must not
            apply to the files that a loaded run reads.
        per_call: Whether Python takes it as an argument of `fit`, and not of the estimator.
        only_for_fit: Whether experiments and records lack it.
    """

    help: str
    check: Check | None = None
    panel: str | None = None
    metavar: str | None = None
    flag: str | None = None
    keys: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    repeats: Collection[str] = ()
    follows_preset: bool = False
    about_data: bool = False
    is_path: bool = False
    is_stored: bool = True
    per_call: bool = False
    only_for_fit: bool = False

    def flag_for(self, name: str) -> str:
        """The flag, or the flags, of the option of this name."""
        own = [flag for flag, _ in self.keys.values()]
        return ", ".join(own) or self.flag or f"--{name.replace('_', '-')}"


@dataclass(frozen=True)
class NotStored:
    """Stands for an option of a loaded run whose folder can't tell its value, such as a path."""

    was: object = None


def option(default: Any, help: str, **details: Any) -> Any:
    """A dataclass field with an `Option`, whose attributes are `help` and `details`."""
    return field(default_factory=lambda: default, metadata={"option": Option(help, **details)})


def one_of(choices: Collection[str]) -> Check:
    return lambda name, value: require_choice(name, value, choices)


def number(wanted: str, holds: Callable[[Any], bool], kind: type = Real) -> Check:
    """Accepts the numbers of this `kind` for which `holds` is true. `wanted` describes them."""

    def check(name: str, value: Any) -> None:
        if not (isinstance(value, kind) and holds(value)):
            raise PoikerasError(f"The {name} must be {wanted}. Got {value!r}.")

    return check


POSITIVE = number("positive", lambda value: 0 < value < math.inf)
COUNT = number("positive, and a whole number", lambda value: value > 0, Integral)
RATE = number("at least 0 and below 1", lambda value: 0 <= value < 1)
SEED = number(f"from 0 to {2**32 - 1}", lambda value: 0 <= value < 2**32, Integral)
