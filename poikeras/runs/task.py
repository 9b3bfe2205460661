"""The interface of a task: where each verb finds what is particular to it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from poikeras.catalog import resolve
from poikeras.config.base import Config
from poikeras.errors import PoikerasError


@dataclass(frozen=True)
class WithLabels:
    """Training data as scikit-learn gives it. None of it is held out as a test split.

    Attributes:
        examples: A DataFrame of posts, or a list of authors.
        names: The name of each one's class, or of its classes as `join_labels` joins them.
        labels: The label that was given for each name, in the order of the classes.
        groups: Each one's group, if they were given.
        form: How the labels came: "one" for each, or several, as "lists" or as a "matrix".
    """

    examples: Any
    names: Sequence[str]
    labels: Mapping[str, Any]
    groups: Sequence[Any] | None = None
    form: str = "one"


@dataclass(frozen=True)
class Comparison:
    """The options of `compare`. An empty list leaves the choice to the task."""

    fusions: Sequence[str]
    text_encoders: Sequence[str]
    image_encoders: Sequence[str]
    seeds: int
    baseline: str | None = None
    set_right: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Task:
    """Below, `data` is what the user gave: a path, `WithLabels`, or `None` for the demo set.

    Attributes:
        name: Its value of `--task`.
        config_class: Declares its options.
        signature_input: An input that its exports take, and no other task's do.
        report_template: Jinja that extends `report.html`.
        has_share_groups: Whether its shares are given by the last column that its queries copy.
        write_demo: `(folder)` gives what to pass as the data.
        write_records: `(config, data, folder)` gives their summary.
        train: `(config, data, workspace, earlier)` gives a `Run`. It may keep a checkpoint in the
            workspace, and share frozen encoders with the `earlier` run, if there is one.
        print_training: `(metrics)`.
        older_options: `(config.json, metrics)` gives the options of a run of version 1 or 2.
        read_queries: `(backend, data, config, run, keep)` yields `Queries`, a piece at a time.
            `run` is `None` for a server, and `keep` names the columns to copy.
        one_query: `(backend, cells, config)` gives `Queries` of one example.
        shares: `(counts, run)` gives the classes' shares, from the counts of their predictions.
        evaluate: `(run, data, config, split, mistakes)` gives what `evaluate --json` prints.
        print_evaluation: `(reports)`.
        compare: `(config, data, folder, comparison)` gives what to print.
        tune: `(config, data, folder, trials)` gives what to print.
        explain: `(run, cells, config)` gives an `Explanation`.
        review: `(run, data, config, labels=, count=)` gives a table of what to look at next.
    """

    name: str
    config_class: type[Config]
    signature_input: str
    report_template: str = ""
    has_share_groups: bool = False
    write_demo: Callable[..., Path]
    write_records: Callable[..., str]
    train: Callable[..., Any]
    print_training: Callable[..., None]
    older_options: Callable[..., dict[str, Any]]
    read_queries: Callable[..., Any]
    one_query: Callable[..., Any]
    shares: Callable[..., Any]
    evaluate: Callable[..., dict[str, Any]]
    print_evaluation: Callable[..., None]
    compare: Callable[..., str]
    tune: Callable[..., str]
    explain: Callable[..., Any]
    review: Callable[..., Any]

    def configure(self, **options: Any) -> Any:
        """Its config. It refuses the options that this task would ignore."""
        given = {name: value for name, value in options.items() if value is not None}
        declared = self.config_class.options()
        if foreign := sorted(set(given) - set(declared)):
            own = [one.flag_for(name) for name, one in declared.items() if one.about_data]
            raise PoikerasError(
                f"The options for {' and '.join(foreign)} don't apply to the task {self.name}. "
                f"It takes {', '.join(own)}."
            )
        return self.config_class.create(**given)


def deferred(function: str) -> Callable[..., Any]:
    """A `module:function` that is imported when it is called, so that `--help` stays quick."""
    return lambda *arguments, **keywords: resolve(function)(*arguments, **keywords)


def refused(reason: str) -> Callable[..., Any]:
    """For a verb that a task doesn't have."""

    def refuse(*_: Any) -> Any:
        raise PoikerasError(reason)

    return refuse
