"""What every task's Python class does alike: hold a run, save it, export it and load it."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import keras

from poikeras import __version__, progress, run_folder
from poikeras.deploy.export import export_model
from poikeras.deploy.signatures import InMemory, Model
from poikeras.errors import PoikerasError
from poikeras.files import StrPath, read_json, stamp, write_json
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
        try:
            model = keras.saving.load_model(folder / "model.keras")
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            raise PoikerasError(f"{folder / 'model.keras'} can't be loaded: {error}") from error
        return cls(model, config, read_json(folder / "metrics.json"), run_folder.read_files(folder))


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
        run_folder.check_destination(Path(folder), overwrite=overwrite)
        with progress.shown(self.verbose), open_workspace(Path(folder)) as workspace:
            if workspace.checkpoint.exists() and not overwrite:
                raise PoikerasError(f"{folder} holds an unfinished run. Choose another folder.")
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
        with progress.shown(self.verbose):
            if out is None:
                self._run = train(None)
                return self
            run_folder.check_destination(Path(out), overwrite=overwrite)
            with open_workspace(Path(out), overwrite=overwrite) as workspace:
                self._run = train(workspace)
                self._publish(workspace)
        return self

    def _report(self, run: Run[M]) -> str:
        raise NotImplementedError

    def _publish(self, workspace: Workspace) -> None:
        run = self._fitted()
        progress.say("Saving and exporting.")
        with run_folder.publishing(workspace) as folder:
            run.model.save(folder / "model.keras")
            export_model(run.model, folder / "export")
            write_json(folder / "metrics.json", run.metrics)
            for name, content in run.files.items():
                (folder / name).write_bytes(content)
            (folder / "report.html").write_text(self._report(run), "utf-8")
            write_json(folder / run_folder.CONFIG, run.config)

    def _fitted(self) -> Run[M]:
        if self._run is None:
            raise PoikerasError("This model is not trained. Call fit, or load a run folder.")
        return self._run
