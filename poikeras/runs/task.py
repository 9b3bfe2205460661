"""The interface of a task. The command line loads each task at once, so one imports what is slow
only in the method that needs it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from poikeras.config.base import Config
from poikeras.errors import PoikerasError

if TYPE_CHECKING:
    import pandas as pd

    from poikeras.analysis.shares import Counts
    from poikeras.deploy.backend import Backend
    from poikeras.deploy.bulk import Queries
    from poikeras.runs.run import Run
    from poikeras.training.workspace import Workspace

C = TypeVar("C", bound=Config)
Json = dict[str, Any]


@dataclass(frozen=True)
class WithLabels:
    """Training data as scikit-learn gives it. None of it is held out as a test split.

    Attributes:
        examples: A DataFrame of posts, or a list of authors.
        names: The name of each one's class.
        labels: The label that was given for each name, in the order of the classes.
        groups: Each one's group, if they were given.
    """

    examples: Any
    names: Sequence[str]
    labels: Mapping[str, Any]
    groups: Sequence[Any] | None = None


@dataclass(frozen=True)
class Comparison:
    """The options of `compare`. An empty list leaves the choice to the task."""

    fusions: Sequence[str]
    text_encoders: Sequence[str]
    image_encoders: Sequence[str]
    seeds: int
    baseline: str | None = None
    set_right: Path | None = None


class Task(ABC, Generic[C]):
    """`data` is always what the user gave: a path, `WithLabels`, or `None` for the demo set."""

    name: str
    unit: str  # What it labels, in the plural.
    config_class: type[C]
    signature_input: str  # One that its exports take, and no other task's do.
    report_template = ""  # Jinja that extends `report.html`.
    shares_by: str | None = None  # A column of its predictions, for each value of which they are.

    def configure(self, **options: Any) -> C:
        """Refuses the options that this task would ignore."""
        given = {name: value for name, value in options.items() if value is not None}
        declared = self.config_class.options()
        if foreign := sorted(set(given) - set(declared)):
            own = [one.flag_for(name) for name, one in declared.items() if one.about_data]
            raise PoikerasError(
                f"The options for {' and '.join(foreign)} don't apply to the task {self.name}. "
                f"It takes {', '.join(own)}."
            )
        return self.config_class.create(**given)

    @abstractmethod
    def write_demo(self, folder: Path) -> Path:
        """Returns what to give as the data."""

    @abstractmethod
    def write_records(self, config: C, data: Path, out: str) -> str:
        """Returns their summary."""

    @abstractmethod
    def train(self, config: C, data: Any, workspace: Workspace | None) -> Run:
        """With a `workspace`, it may keep a checkpoint there, and resume from it."""

    @abstractmethod
    def print_training(self, metrics: Json) -> None: ...

    @abstractmethod
    def older_options(self, config: Json, metrics: Json) -> Json:
        """The options of a run of format version 1 or 2, which doesn't list them."""

    @abstractmethod
    def queries(
        self,
        backend: Backend,
        data: Any,
        config: C,
        run: Run | None = None,
        keep: Sequence[str] = (),
    ) -> Queries:
        """Unlabelled data. `run` is `None` for a server, and `keep` names columns to copy."""

    def chunks(
        self,
        backend: Backend,
        data: Any,
        config: C,
        run: Run | None = None,
        keep: Sequence[str] = (),
    ) -> Iterator[Queries]:
        """As `queries`, in pieces, for a task whose data may not fit in memory."""
        yield self.queries(backend, data, config, run, keep)

    @abstractmethod
    def one_query(self, backend: Backend, text: str, image: Path | None, config: C) -> Queries:
        """From `--text` and `--image`."""

    @abstractmethod
    def shares(self, counts: Counts, run: Run) -> pd.DataFrame:
        """The classes' shares, from the counts of their predictions."""

    @abstractmethod
    def evaluate(
        self, run: Run, data: Any, config: C, split: str | None = None, mistakes: Path | None = None
    ) -> Json:
        """What `evaluate --json` prints."""

    @abstractmethod
    def print_evaluation(self, reports: Json) -> None: ...

    @abstractmethod
    def compare(self, config: C, data: Any, out: Path, comparison: Comparison) -> str:
        """Returns what to print."""

    def explain(self, run: Run, cells: Mapping[str, Any], config: C) -> Any:
        """An `Explanation` of one example, from its value in each column."""
        raise PoikerasError(f"`explain` is for posts, and this run is of the task {self.name}.")

    def tune(self, config: C, data: Any, out: Path, trials: int) -> str:
        """Returns what to print."""
        raise PoikerasError(f"`tune` is for posts. `fit --task {self.name}` makes its own choices.")
