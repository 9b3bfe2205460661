"""What every task's Python class does alike: hold a run, save it, export it and load it."""

import shlex
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import keras

import poikeras.models  # noqa: F401  It registers the layers that a stored model names.
from poikeras import __version__, progress, run_folder
from poikeras.data.fingerprints import CANNOT_TELL
from poikeras.deploy.export import export_model
from poikeras.deploy.signatures import InMemory, Model
from poikeras.errors import PoikerasError
from poikeras.files import (
    StrPath,
    WorkKept,
    explaining_a_full_disk,
    first_line,
    is_whole_zip,
    staged,
    stamp,
    write_json,
)
from poikeras.quiet import start_tensorflow
from poikeras.training.checkpoint import guarding_other_tasks
from poikeras.training.devices import announcing_devices
from poikeras.training.workspace import Workspace, open_workspace

LIBRARIES = ("tensorflow", "tensorflow-text", "keras", "keras-hub")

M = TypeVar("M", bound=Model)


@dataclass
class Run(Generic[M]):
    model: M
    config: dict[str, Any]
    metrics: dict[str, Any]
    files: dict[str, bytes]  # Those of `run_folder.DATA_FILES` that it has, by name.

    @cached_property
    def backend(self) -> InMemory:
        return InMemory(self.model)

    @classmethod
    def read(cls, folder: Path, task: str) -> Self:
        config = run_folder.read_config(folder)
        if config["task"] != task:
            raise PoikerasError(f"{folder} is a run of the task {config['task']}, not {task}.")
        metrics, model = run_folder.read_metrics(folder), read_model(folder)
        if config["classes"] != list(model.classes):
            raise run_folder.damaged(folder / run_folder.CONFIG, "its classes are not the model's")
        return cls(model, config, metrics, run_folder.read_files(folder))


def read_model(folder: Path) -> Any:
    start_tensorflow()
    path = folder / run_folder.MODEL
    if not path.is_file():
        raise run_folder.damaged(path, "it is missing")
    if not is_whole_zip(path):
        raise run_folder.damaged(path, "it is cut short, or fails its checksum")
    try:
        return keras.saving.load_model(path)
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise PoikerasError(f"{path} can't be loaded: {first_line(error)}.") from error


def run_config(task: str, **content: Any) -> dict[str, Any]:
    versions = {"poikeras": __version__} | {name: version(name) for name in LIBRARIES}
    return stamp("run", run_folder.FORMAT_VERSION) | {"task": task, **content, "versions": versions}


class Estimator(Generic[M]):
    verbose: bool
    _run: Run[M] | None = None

    @property
    def model_(self) -> M:
        return self._fitted().model

    @property
    def classes_(self) -> list[str]:
        """The labels, as strings, in the order of the scores."""
        return list(self.model_.classes)

    @property
    def metrics_(self) -> dict[str, Any]:
        """The content of `metrics.json`."""
        return self._fitted().metrics

    def save(self, folder: StrPath, *, overwrite: bool = False) -> Path:
        """Writes a run folder."""
        self._fitted()
        with progress.shown(self.verbose), _writing(Path(folder), overwrite, "save") as workspace:
            with guarding_other_tasks(workspace):
                self._draft(workspace)
            self._publish(workspace)
        return Path(folder)

    def export(self, base: StrPath, *, allow_change: bool = False) -> Path:
        """Adds the next numbered SavedModel under `base`, and returns its folder.

        One whose classes or signature differ from the last version's needs `allow_change`.
        """
        return export_model(self.model_, Path(base), allow_change=allow_change)

    def _fit(
        self, train: Callable[[Workspace | None], Run[M]], out: StrPath | None, overwrite: bool
    ) -> Self:
        start_tensorflow()
        with progress.shown(self.verbose), announcing_devices(), explaining_a_full_disk():
            if out is None:
                self._run = train(None)
                return self
            with _writing(Path(out), overwrite, type(self).__name__) as workspace:
                with guarding_other_tasks(workspace):
                    self._run = train(workspace)
                    self._draft(workspace)
                self._publish(workspace)
        return self

    def _report(self, run: Run[M]) -> str:
        raise NotImplementedError

    def _draft(self, workspace: Workspace) -> None:
        """Writes what only training can give. The export and the report can be made from it."""
        run = self._fitted()
        progress.say("Saving and exporting.")
        shutil.rmtree(workspace.draft, ignore_errors=True)
        with staged(workspace.draft) as folder:
            folder.mkdir()
            run.model.save(folder / run_folder.MODEL)
            write_json(folder / run_folder.METRICS, run.metrics)
            for name, content in run.files.items():
                (folder / name).write_bytes(content)
            write_json(folder / run_folder.CONFIG, run.config)

    def _publish(self, workspace: Workspace) -> None:
        try:
            self._finish(workspace.draft)
        except KeyboardInterrupt:
            progress.say(_publish_unfinished(workspace, "The export was interrupted."))
            raise
        except PoikerasError as error:
            raise WorkKept(_publish_unfinished(workspace, str(error))) from error
        run_folder.publish(workspace)

    def _finish(self, folder: Path) -> None:
        """Adds the report and the export, if the folder lacks them. Neither stops the other."""
        run = self._fitted()
        failures: dict[str, Exception] = {}
        if not (folder / run_folder.REPORT).exists():
            with _noting(failures, "report"), staged(folder / run_folder.REPORT) as draft:
                draft.write_text(self._report(run), "utf-8")
        if not run_folder.has_export(folder):
            with _noting(failures, "export"):
                export_model(run.model, folder / run_folder.EXPORT)
        if failures:
            lines = [f"The {part} failed: {first_line(error)}." for part, error in failures.items()]
            raise PoikerasError(" ".join(lines)) from next(iter(failures.values()))

    def _fitted_to_evaluate(self) -> Run[M]:
        """A warning reaches even a user who has turned messages off."""
        run = self._fitted()
        if run_folder.FINGERPRINTS not in run.files:
            warnings.warn(CANNOT_TELL, stacklevel=3)
        return run

    def _fitted(self) -> Run[M]:
        if self._run is None:
            raise PoikerasError("This model is not trained. Call fit, or load a run folder.")
        return self._run


@contextmanager
def _noting(failures: dict[str, Exception], part: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Whatever it is, it must not cost the trained model.
        failures[part] = error


@contextmanager
def _writing(folder: Path, overwrite: bool, owner: str) -> Iterator[Workspace]:
    """The workspace of a run folder that may be written."""
    run_folder.check_destination(folder, overwrite=overwrite)
    with (
        explaining_a_full_disk(),
        open_workspace(folder, overwrite=overwrite, owner=owner) as workspace,
    ):
        # A run that has no checkpoint to resume from would otherwise lose its model here.
        has_model = (workspace.draft / run_folder.MODEL).exists()
        if has_model and not workspace.checkpoint.exists() and not overwrite:
            reason = f"An earlier run in {folder} was killed while it exported."
            raise WorkKept(_publish_unfinished(workspace, reason))
        yield workspace


def _publish_unfinished(workspace: Workspace, reason: str) -> str:
    """Keeps a model that lacks its export or report, and returns what to tell the user."""
    asked, folder = workspace.folder.parent, run_folder.publish(workspace)
    earlier = f", and the earlier run in {asked} is as it was" if folder != asked else ""
    return (
        f"{reason} The trained model and its scores are saved in {folder}{earlier}. "
        f"To complete the run: poikeras finish {shlex.quote(str(folder.absolute()))}"
    )
