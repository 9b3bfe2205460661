"""Turning the options that configs declare into flags, and the arguments that verbs share."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import typer

from poikeras.catalog import TASKS, find_task
from poikeras.config.options import Option
from poikeras.errors import PoikerasError, listing

Verb = Callable[..., Any]
Names = list[str] | None  # A flag is parsed as a list, so that `once` can refuse a second.

RunFolder = Annotated[Path, typer.Argument(help="A run folder.", show_default=False)]
ResultFolder = Annotated[Path, typer.Option(help="The folder for the results.")]
TaskName = Annotated[
    str, typer.Option(help="poi: a label for each post. pan: a label for each author.")
]
TrainingData = Annotated[
    str | None,
    typer.Option(help="A table, a PAN corpus, or a records folder. Without it: demo data."),
]
EngineName = Annotated[
    str | None,
    typer.Option(
        help="litert, or tensorflow for the SavedModel's own answer.",
        show_default="the run's",
        metavar="NAME",
    ),
]
Texts = Annotated[
    Names, typer.Option(help="One post's text. Repeat it for a model of several, in their order.")
]
Photos = Annotated[
    Names, typer.Option(help="That post's photo, or its link. May be repeated.", metavar="PATH")
]
Cells = Annotated[
    Names,
    typer.Option(help="Its value in a metadata column. May be repeated.", metavar="NAME=VALUE"),
]
CONFIGS = {name: find_task(name).config_class for name in TASKS}
DECLARED = {name: one for kind in CONFIGS.values() for name, one in kind.options().items()}
TYPES = {name: hint for kind in CONFIGS.values() for name, hint in get_type_hints(kind).items()}
SHARED = [name for name, one in DECLARED.items() if not one.only_for_fit]
ABOUT_DATA = [name for name in SHARED if DECLARED[name].about_data]


def once(flag: str, names: Names) -> str | None:
    """The value of a flag that may be given only once."""
    if names and len(names) > 1:
        raise PoikerasError(f"{flag} was given {len(names)} times: {listing(names)}. Give it once.")
    return names[0] if names else None


def post_cells(text: Names, image: Names, feature: Names) -> dict[str, Any]:
    """One post, as a task's `one_query` takes it."""
    return pairs_of("--feature", "NAME=VALUE", feature or []) | {"text": text, "image": image}


def with_options(*names: str) -> Callable[[Verb], Verb]:
    """Gives a verb the flags of these options. It gets those that were given, as `options`."""

    def decorate(verb: Verb) -> Verb:
        @functools.wraps(verb)
        def run(**given: Any) -> Any:
            options = {name: _take_value(name, given) for name in names}
            return verb(options={k: v for k, v in options.items() if v is not None}, **given)

        own = [one for one in inspect.signature(verb).parameters.values() if one.name != "options"]
        flags = [flag for name in names for flag in _flags(name)]
        parameters = [one.replace(kind=one.KEYWORD_ONLY) for one in own + flags]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {one.name: one.annotation for one in parameters}
        return run

    return decorate


def _flags(name: str) -> Iterator[inspect.Parameter]:
    option, kind = DECLARED[name], _type_of(name)
    flags = {f"{name}_{key}": flag for key, flag in option.keys.items()}
    for parameter, (flag, text) in (flags or {name: (option.flag_for(name), option.help)}).items():
        details = {"metavar": option.metavar, "rich_help_panel": option.panel}
        parsed = typer.Option(flag, help=text, show_default=_default(name, option), **details)
        annotation = Annotated[kind | None if kind in (int, float, str) else Names, parsed]  # type: ignore[valid-type]
        yield inspect.Parameter(
            parameter, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
        )


def _take_value(name: str, given: dict[str, Any]) -> Any:
    """Removes an option's flags from what was parsed, and returns its value."""
    option = DECLARED[name]
    if keys := option.keys:
        values: dict[str, Any] = {}
        for key, (flag, _) in keys.items():
            some = given.pop(f"{name}_{key}") or []
            values[key] = some if key in option.repeats and len(some) > 1 else once(flag, some)
        return {key: value for key, value in values.items() if value} or None
    value = given.pop(name)
    if not value or _type_of(name) is not Mapping:
        return value
    return pairs_of(option.flag_for(name), str(option.metavar), value)


def pairs_of(flag: str, form: str, values: list[str]) -> dict[str, str]:
    """From the `KEY=VALUE`s of a repeated flag."""
    pairs = dict(pair.partition("=")[::2] for pair in values)
    if len(pairs) < len(values) or not all(pairs.values()):
        raise PoikerasError(f"{flag} takes {form}, once for each. Got {listing(values)}.")
    return pairs


def _type_of(name: str) -> Any:
    """Such as `int` for `int | None`, and `Mapping` for `Mapping[str, str]`."""
    hint = TYPES[name]
    hint = get_args(hint)[0] if type(None) in get_args(hint) else hint
    return get_origin(hint) or hint


def _default(name: str, option: Option) -> str | bool:
    if option.follows_preset:
        return "the preset's"
    defaults = {
        task: kind.default(name) for task, kind in CONFIGS.items() if name in kind.options()
    }
    if len(set(defaults.values())) > 1:
        return ", ".join(f"{value} for {task}" for task, value in defaults.items())
    value = next(iter(defaults.values()))
    return value not in (None, ()) and str(value)
