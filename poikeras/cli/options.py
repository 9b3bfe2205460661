"""Options that several verbs share."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from typer import Argument, Option

from poikeras.catalog import ENCODERS, FUSIONS
from poikeras.cli.tasks import other_task
from poikeras.data.layout import ROLES, Layout, column_flag
from poikeras.errors import PoikerasError, listing
from poikeras.training.presets import PRESETS, Choices

OTHER_ENCODERS = "a keras-hub preset, hf://OWNER/MODEL, or a folder."

# A column's flag is parsed as a list, so that `once` can refuse a second.
Column = list[str] | None

Run = Annotated[Path, Argument(help="A run folder.", show_default=False)]
TaskName = Annotated[str, Option(help="poi: a label for each post. pan: a label for each author.")]
TrainingData = Annotated[
    str | None, Option(help="A table, a PAN corpus, or a records folder. Without it: demo data.")
]
Fusion = Annotated[
    str | None,
    Option(help=f"One of {', '.join(FUSIONS)}. Without it: gated_xatt, or for pan concat."),
]
ObjectFile = Annotated[
    str | None, Option(help="A TSV file of the photos' detected objects.", metavar="FILE")
]
Languages = Annotated[
    list[str] | None,
    Option(help="Only this language. May be repeated.", rich_help_panel="Authors (pan)"),
]
TextEncoder = Annotated[
    str | None, Option(help=f"{', '.join(ENCODERS['text'])}, {OTHER_ENCODERS}", metavar="NAME")
]
ImageEncoder = Annotated[
    str | None, Option(help=f"{', '.join(ENCODERS['image'])}, {OTHER_ENCODERS}", metavar="NAME")
]


def _table(text: str, *flags: str) -> Any:
    return Option(*flags, help=text, rich_help_panel="Table", metavar="NAME")


def _training(text: str) -> Any:
    return Option(help=text, rich_help_panel="Training")


def once(flag: str, names: Column) -> str | None:
    """The value of a flag that may be given only once."""
    if names and len(names) > 1:
        raise PoikerasError(f"{flag} was given {len(names)} times: {listing(names)}. Give it once.")
    return names[0] if names else None


def named_columns(given: Mapping[str, Column]) -> dict[str, str]:
    """For each role whose flag was given, the column that it names."""
    return {role: name for role in given if (name := once(column_flag(role), given[role]))}


def table_options(
    text_column: Annotated[Column, _table("The column of texts, if not text.")] = None,
    label_column: Annotated[Column, _table("The column of labels, if not label.")] = None,
    image_column: Annotated[Column, _table("The column of photo paths, if not image.")] = None,
    id_column: Annotated[Column, _table("The column of ids, if not id.")] = None,
    split_column: Annotated[Column, _table("The column of splits, if not split.")] = None,
    encoding: Annotated[str | None, _table("The file's encoding, if not UTF-8.")] = None,
    objects: ObjectFile = None,
) -> Layout:
    names = (text_column, label_column, image_column, id_column, split_column)
    columns = named_columns(dict(zip(ROLES, names, strict=False)))
    return Layout(columns=columns, encoding=encoding or Layout.encoding, objects=objects)


def with_options(**groups: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Gives a verb the options of each group, and passes it the group's result under that name."""

    def decorate(verb: Callable[..., Any]) -> Any:
        options = {name: inspect.signature(group).parameters for name, group in groups.items()}

        @functools.wraps(verb)
        def run(**given: Any) -> Any:
            for name, group in groups.items():
                given[name] = group(**{option: given.pop(option) for option in options[name]})
            return verb(**given)

        own = [p for p in inspect.signature(verb).parameters.values() if p.name not in groups]
        shared = [option for group in options.values() for option in group.values()]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in own + shared]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        return run

    return decorate


@with_options(layout=table_options)
def split_options(
    layout: Layout,
    group: Annotated[
        Column, _table("The column whose values stay in one split, if not place_id.", "--group")
    ] = None,
    split_seed: Annotated[
        int, Option(min=0, help="Seeds a split that has to be made.", rich_help_panel="Table")
    ] = 0,
) -> Layout:
    columns = layout.columns | named_columns({"group": group})
    return replace(layout, columns=columns, split_seed=split_seed)


def training_options(
    preset: Annotated[str, Option(help=f"One of {', '.join(PRESETS)}.")] = "default",
    seed: Annotated[int, _training("Seeds the weights, dropout and shuffling.")] = 0,
    time_limit: Annotated[
        float | None, _training("Seconds after which a run stops with its best model so far.")
    ] = None,
    subset: Annotated[
        str,
        _training("all; with-image, to use only such posts; or train-with-image, to test on all."),
    ] = "all",
    epochs: Annotated[int | None, _training("The most epochs, if not the preset's.")] = None,
    batch_size: Annotated[int | None, _training("Posts a step, over all devices.")] = None,
    learning_rate: Annotated[float | None, _training("Adam's rate, if not the preset's.")] = None,
    dropout: Annotated[float | None, _training("Dropout before the classifier.")] = None,
) -> Choices:
    return Choices(
        preset=preset,
        seed=seed,
        time_limit=time_limit,
        subset=subset,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        dropout=dropout,
    )


@with_options(choices=training_options)
def encoder_options(
    choices: Choices, text_encoder: TextEncoder = None, image_encoder: ImageEncoder = None
) -> Choices:
    return replace(choices, text_encoder=text_encoder, image_encoder=image_encoder)


@dataclass(frozen=True)
class AuthorOptions:
    test_data: Path | None = None
    groups: Path | None = None
    languages: Sequence[str] = ()
    text_system: str | None = None
    word_vectors: Sequence[str] = ()

    def corpus(self) -> dict[str, Any]:
        return {"test_data": self.test_data, "groups": self.groups, "languages": self.languages}


def _authors(text: str, metavar: str) -> Any:
    return Option(help=text, rich_help_panel="Authors (pan)", metavar=metavar)


Accounts = Annotated[
    Path | None, _authors("Lines of ID:::ACCOUNT. An account's authors count as one group.", "FILE")
]


def author_options(
    test_data: Annotated[Path | None, _authors("A labelled corpus to test on.", "FOLDER")] = None,
    groups: Accounts = None,
    language: Languages = None,
    text_system: Annotated[
        str | None, _authors("Such as word_uni, char or all_bow, if not the preset's.", "NAME")
    ] = None,
    word_vectors: Annotated[
        list[str] | None, _authors("fastText's .vec or .bin. May be repeated.", "LANGUAGE=FILE")
    ] = None,
) -> AuthorOptions:
    return AuthorOptions(test_data, groups, language or (), text_system, word_vectors or ())


def task_module(task: str, layout: Layout, authors: AuthorOptions) -> ModuleType | None:
    """As `other_task`, and refuses options that the task would ignore."""
    module = other_task(task)
    if module and layout != Layout():
        raise PoikerasError(
            f"The options for tables don't apply to the task {task}. For its split, see --groups "
            "and --seed."
        )
    if not module and authors != AuthorOptions():
        raise PoikerasError(f"The options for authors don't apply to the task {task}.")
    return module
