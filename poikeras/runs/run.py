"""A trained model with its config, scores and files. It is read without TensorFlow."""

from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from poikeras import __version__, progress
from poikeras.catalog import ENGINES, FUSIONS, find_engine, find_task
from poikeras.config.base import Config
from poikeras.config.options import NotStored
from poikeras.deploy.versions import ENGINE_FOLDER, own_signature
from poikeras.errors import PoikerasError, require_choice
from poikeras.files import first_line, is_whole_zip, stamp
from poikeras.quiet import start_tensorflow
from poikeras.runs import folder as run_folder
from poikeras.runs.task import Task

LIBRARIES = ("tensorflow", "tensorflow-text", "keras", "keras-hub")


@dataclass
class Run:
    """What a run folder holds.

    Attributes:
        config: The content of `config.json`.
        metrics: The content of `metrics.json`.
        files: Those of `DATA_FILES` that it has, by name.
        model: The Keras model.
        folder: Of a run that was read without its model. The export there answers for it.
        asked_engine: One to predict with, in place of the run's own.
    """

    config: dict[str, Any]
    metrics: dict[str, Any]
    files: dict[str, bytes]
    model: Any = None
    folder: Path | None = None
    asked_engine: str | None = None

    @classmethod
    def read(cls, folder: Path, *, with_model: bool = False, engine: str | None = None) -> Self:
        config = run_folder.read_config(folder)
        run = cls(config, run_folder.read_metrics(folder), run_folder.read_files(folder))
        run.use_engine(engine)
        if with_model:
            run.model = read_model(folder)
            if config["classes"] != list(run.model.classes):
                path = folder / run_folder.CONFIG
                raise run_folder.damaged(path, "its classes are not the model's")
        else:
            run.folder = folder
        return run

    @property
    def task(self) -> Task:
        return find_task(self.config["task"])

    @property
    def own_engine(self) -> str:
        """The one whose features it was fitted to and scored on."""
        return engine_in(self.config["settings"])

    @property
    def engine(self) -> str:
        """The one that it predicts with."""
        start_tensorflow(keras=False)
        from poikeras.deploy.saved import usual_engine

        return self.asked_engine or usual_engine(self.own_engine)

    def use_engine(self, name: str | None) -> None:
        if name is not None:
            require_choice("engine", name, ENGINES)
        if name != self.asked_engine:
            self.asked_engine = name
            vars(self).pop("backend", None)

    @cached_property
    def backend(self) -> Any:
        if not self.folder:
            return _in_memory(self.model, self.engine)
        version = export_of(self.folder)
        start_tensorflow(keras=False)
        from poikeras.deploy.saved import Export, has_engine

        if self.asked_engine in (None, "tensorflow") or has_engine(version):
            return Export(version, self.asked_engine)
        backend = _in_memory(read_model(self.folder), self.engine)
        backend.identity = f"{own_signature(version)} {self.engine}"
        return backend

    def options(self) -> dict[str, Any]:
        """Those that would train it again. Each that was a path is `NotStored`."""
        if "options" not in self.config:
            return self.task.older_options(self.config, self.metrics)
        options = self.config["options"]
        return options | {name: NotStored(options[name]) for name in self.config["local"]}

    def __getstate__(self) -> dict[str, Any]:
        """A traced graph can't be pickled, and is made again when it is needed."""
        return {name: value for name, value in vars(self).items() if name != "backend"}


def engine_in(settings: dict[str, Any]) -> str:
    """Runs of format version 1 or 2 name none."""
    return settings.get("engine", "tensorflow")


def _in_memory(model: Any, engine: str) -> Any:
    from poikeras.deploy.signatures import InMemory

    return InMemory(model, find_engine(engine))


def describe_run(task: str, config: Config, **content: Any) -> dict[str, Any]:
    """The content of `config.json`. It holds no path."""
    declared = config.options()
    options = {name: value for name, value in config.given.items() if declared[name].is_stored}
    return stamp("run", run_folder.FORMAT_VERSION) | {
        "task": task,
        "options": config.without_paths(options),
        "local": config.local_options(),
        "settings": config.without_paths(config.settings()),
        **content,
        "versions": {"poikeras": __version__} | {name: version(name) for name in LIBRARIES},
    }


def read_model(folder: Path) -> Any:
    start_tensorflow()
    import keras

    import poikeras.models  # noqa: F401  It registers the layers that a stored model names.

    path = folder / run_folder.MODEL
    if not path.is_file():
        raise run_folder.damaged(path, "it is missing")
    if not is_whole_zip(path):
        raise run_folder.damaged(path, "it is cut short, or fails its checksum")
    settings = run_folder.read_config(folder)["settings"]
    find_engine(engine_in(settings)).adopt(folder / run_folder.EXPORT / "1" / ENGINE_FOLDER)
    fusion = settings.get("fusion")
    if fusion not in FUSIONS:
        raise PoikerasError(
            f"{folder} is a run of the fusion {fusion!r}, which is not built in. "
            "Call poikeras.register_fusion for it first."
        )
    try:
        return keras.saving.load_model(path)
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise PoikerasError(f"{path} can't be loaded: {first_line(error)}.") from error


def export_of(folder: Path) -> Path:
    """The run's own SavedModel. One that failed, or was removed, is made now."""
    settings = run_folder.read_config(folder)["settings"]
    if not run_folder.has_export(folder):
        model = read_model(folder)
        from poikeras.deploy import export

        progress.say(f"{folder} has no export, so it is made now.")
        export.export_model(model, folder / run_folder.EXPORT, engine_in(settings))
    return folder / run_folder.EXPORT / "1"
