"""What every task's Python class does alike, as a scikit-learn classifier."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import field, make_dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score

from poikeras import progress
from poikeras.config.posts import COLUMN_FLAGS
from poikeras.data.fingerprints import CANNOT_TELL
from poikeras.deploy import bulk, export
from poikeras.errors import PoikerasError
from poikeras.files import StrPath
from poikeras.runs.folder import FINGERPRINTS
from poikeras.runs.given_labels import classes_of, given_labels, with_labels
from poikeras.runs.run import Run
from poikeras.runs.task import Task
from poikeras.runs.writing import train_run, write_run

# A flag in a message, and what Python has in its place. The first that fits is taken.
PYTHON_TERMS = {
    **{rf"{flag}\b": f"columns={{'{role}': ...}}" for role, (flag, _) in COLUMN_FLAGS.items()},
    r"--fusion (\w+)": r"fusion='\1'",
    r"--overwrite\b": "overwrite=True",
    r"--allow-change\b": "allow_change=True",
    r"--max-error\b": "max_error",
    r"--data\b": "X",
    r"--out\b": "folder",
}


class NotFitted(PoikerasError, NotFittedError):
    """The estimator has not been trained, or loaded."""


class Estimator(ClassifierMixin, BaseEstimator):
    """A subclass gets a keyword, and a line of its docstring, for each option of its task.

    As scikit-learn asks, they are kept as they were given, and checked by `fit`.
    """

    task: ClassVar[Task]
    verbose: bool
    run_: Run

    def __init__(self, **options: Any) -> None:
        raise NotImplementedError

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "task" not in vars(cls):
            return
        config_class = cls.task.config_class
        options = {name: one for name, one in config_class.options().items() if not one.per_call}
        defaults = {name: config_class.default(name) for name in options} | {"verbose": True}
        keywords = [(name, Any, field(default=value)) for name, value in defaults.items()]
        cls.__init__ = make_dataclass(cls.__name__, keywords, kw_only=True).__init__  # type: ignore[misc,method-assign]
        helps = {name: one.help for name, one in options.items()}
        helps["verbose"] = "Whether to show messages and progress."
        lines = [
            f"        {k}: {text} Defaults to `{defaults[k]!r}`.\n" for k, text in helps.items()
        ]
        cls.__doc__ = f"{cls.__doc__}\n    Args:\n{''.join(lines)}"

    @classmethod
    def load(cls, folder: StrPath, **options: Any) -> Self:
        """Opens a run folder. It needs no network.

        Args:
            folder: Of a run of this class's task.
            **options: Any of the class's, in place of the run's own. To fit again, give those
                that were local files, since a run stores no path.
        """
        run = Run.read(Path(folder), with_model=True)
        if run.task is not cls.task:
            raise PoikerasError(
                f"{folder} is a run of the task {run.task.name}, not {cls.task.name}."
            )
        given = {name: value for name, value in options.items() if value is not None}
        estimator = cls(**run.options() | given)
        estimator.run_ = run
        return estimator

    @property
    def model_(self) -> Any:
        """The Keras model."""
        return self._run().model

    @property
    def classes_(self) -> np.ndarray:
        """The labels as they were given, in the order of the scores."""
        return classes_of(self._run().config)

    @property
    def metrics_(self) -> dict[str, Any]:
        """The content of `metrics.json`."""
        return self._run().metrics

    def predict(self, X: Any) -> Any:
        """The likeliest label of each example in `X`, of the type that the labels were given in.

        With several labels, each gets a list of them, or a row of 0 and 1 if `y` was such a matrix.
        """
        return given_labels(self._ask(X, "label"), self._run().config)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of all the examples in `X` that get exactly their labels `y`.

        `sample_weight` has a weight for each.
        """
        predicted = self.predict(X)
        if predicted.ndim == 1 and isinstance(predicted[0], list):
            right = [set(some) == set(wanted) for some, wanted in zip(predicted, y, strict=True)]
            return float(np.average(right, weights=sample_weight))
        return accuracy_score(y, predicted, sample_weight=sample_weight)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The scores of each example in `X`, [rows, classes], in the order of `classes_`."""
        return self._ask(X, "scores")

    def save(self, folder: StrPath, *, overwrite: bool = False) -> Path:
        """Writes a run folder. One that holds a run is replaced only with `overwrite`."""
        run = self._run()
        with self._speaking_python():
            write_run(lambda _: run, Path(folder), overwrite, owner="save")
        return Path(folder)

    def export(self, base: StrPath, *, allow_change: bool = False) -> Path:
        """Adds the next numbered SavedModel under `base`, and returns its folder.

        One whose classes or signature differ from the last version's needs `allow_change`.
        """
        run = self._run()
        with self._speaking_python():
            return export.export_model(
                run.model, Path(base), run.own_engine, allow_change=allow_change
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        return tags

    def _examples(self, X: Any) -> Any:
        """`X` as the task takes it, or else an error that says what it may be."""
        raise NotImplementedError

    def _fit(
        self, X: Any, y: Any, groups: Any, out: StrPath | None, overwrite: bool, /, **options: Any
    ) -> Self:
        with self._speaking_python():
            declared = self.task.config_class.options()
            own = {name: value for name, value in vars(self).items() if name in declared}
            config = self.task.configure(**own | options)
            data = None if X is None else self._examples(X)
            if y is not None or groups is not None:
                data = with_labels(data, y, groups)
            keep, folder = partial(setattr, self, "run_"), None if out is None else Path(out)
            earlier = vars(self).get("run_")
            train_run(
                self.task, config, data, folder, overwrite=overwrite, keep=keep, earlier=earlier
            )
        return self

    def _reading(self, **options: Any) -> Any:
        """A config of the options that tell how to read new data."""
        return self.task.configure(**options)

    def _queries(self, X: Any, keep: tuple[str, ...] = (), **options: Any) -> list[bulk.Queries]:
        run, config = self._run(), self._reading(**options)
        return list(self.task.read_queries(run.backend, self._examples(X), config, run, keep))

    def _ask(self, X: Any, output: str) -> np.ndarray:
        with self._speaking_python():
            return bulk.one_output(self._run().backend, self._queries(X), output)

    def _run(self) -> Run:
        if "run_" not in vars(self):
            raise NotFitted("This model is not trained. Call fit, or load a run folder.")
        self.run_.use_engine(getattr(self, "engine", None))
        return self.run_

    def _run_to_evaluate(self) -> Run:
        """A warning reaches even a user who has turned messages off."""
        if FINGERPRINTS not in self._run().files:
            warnings.warn(CANNOT_TELL, stacklevel=3)
        return self.run_

    @contextmanager
    def _speaking_python(self) -> Iterator[None]:
        """Shows messages if `verbose`, and makes errors name keywords in place of flags."""
        options = self.task.config_class.options()
        flags = {one.flag_for(name): name for name, one in options.items()}
        try:
            with progress.shown(self.verbose):
                yield
        except PoikerasError as error:
            message = str(error)
            for flag, term in (PYTHON_TERMS | flags).items():
                message = re.sub(rf"(?<=\s){flag}", term, message)
            error.args = (message,)
            raise
