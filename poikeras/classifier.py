"""`PostClassifier`: train, predict, evaluate, save and export, from Python."""

import zipfile
from dataclasses import dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from poikeras import __version__, progress, run_folder
from poikeras.analysis.report import render_report
from poikeras.catalog import ENCODERS
from poikeras.data.layout import Layout
from poikeras.data.posts import Posts, Table, read_posts
from poikeras.data.tables import format_table
from poikeras.deploy import bulk
from poikeras.deploy.export import export_model, trace
from poikeras.errors import PoikerasError
from poikeras.files import StrPath, read_json, stamp, write_json
from poikeras.models.post_model import PostModel
from poikeras.training.presets import Choices
from poikeras.training.run import train
from poikeras.training.source import open_source
from poikeras.training.workspace import Workspace, open_workspace


class _InMemory:
    """A model behind the export's signature, with its embedding as one more output."""

    def __init__(self, model: PostModel) -> None:
        self.classes = list(model.classes)
        self._answer = trace(model, embedding=True)
        self.outputs = set(self._answer.structured_outputs)

    def __call__(self, texts: list[bytes], images: list[bytes]) -> dict[str, np.ndarray]:
        reply = self._answer(tf.constant(texts), tf.constant(images))
        return {name: value.numpy() for name, value in reply.items()}


@dataclass
class _Run:
    model: PostModel
    config: dict[str, Any]
    metrics: dict[str, Any]
    predictions: bytes
    backend: _InMemory | None = None


class PostClassifier:
    """Classifies posts from their text and photos.

    Wherever a table is taken, it is a CSV or TSV file's path, or a DataFrame. Options left as
    `None` take the preset's value. `columns` maps any of text, label, image, id, split and
    group to the table's own name for it.

    Example:
        clf = PostClassifier(fusion="gated_xatt", preset="fast").fit("posts.csv")
        clf.predict(pd.DataFrame({"text": ["lunch by the lake"], "image": ["lake.jpg"]}))
    """

    def __init__(
        self,
        *,
        fusion: str = "gated_xatt",
        preset: str = "default",
        text_encoder: StrPath | None = None,
        image_encoder: StrPath | None = None,
        seed: int = 0,
        subset: str = "all",
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        dropout: float | None = None,
        time_limit: float | None = None,
        columns: dict[str, str] | None = None,
        encoding: str = Layout.encoding,
        split_seed: int = 0,
        verbose: bool = True,
    ) -> None:
        self.choices = Choices(
            fusion=fusion,
            preset=preset,
            text_encoder=None if text_encoder is None else str(text_encoder),
            image_encoder=None if image_encoder is None else str(image_encoder),
            seed=seed,
            subset=subset,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            dropout=dropout,
            time_limit=time_limit,
        )
        self.layout = Layout(columns=dict(columns or {}), encoding=encoding, split_seed=split_seed)
        self.verbose = verbose
        self._run: _Run | None = None

    def fit(
        self, data: Table | None = None, *, out: StrPath | None = None, overwrite: bool = False
    ) -> Self:
        """Trains on a table, on a records folder, or, with no data, on the demo set.

        With `out`, it writes that run folder, and a killed run resumes when it is repeated.
        """
        deadline = self.choices.deadline()
        with progress.shown(self.verbose):
            if out is None:
                self._train(data, None, deadline)
                return self
            run_folder.check_destination(Path(out), overwrite=overwrite)
            with open_workspace(Path(out), overwrite=overwrite) as workspace:
                self._train(data, workspace, deadline)
                self._publish(workspace)
        return self

    @property
    def model_(self) -> PostModel:
        return self._fitted().model

    @property
    def classes_(self) -> list[str]:
        """The labels, as strings, in the order of the scores."""
        return list(self.model_.classes)

    @property
    def metrics_(self) -> dict[str, Any]:
        """The content of `metrics.json`."""
        return self._fitted().metrics

    def predict(self, data: Table) -> np.ndarray:
        """Each row's likeliest class."""
        return np.array(self.classes_, dtype=object)[self.predict_proba(data).argmax(axis=1)]

    def predict_proba(self, data: Table) -> np.ndarray:
        """Scores, [rows, classes]."""
        with progress.shown(self.verbose):
            return bulk.ask(self._backend(), self._posts(data)).values

    def embed(self, data: Table) -> np.ndarray:
        """The fused vectors that the classifier sees, [rows, width]."""
        with progress.shown(self.verbose):
            return bulk.ask(self._backend(), self._posts(data), "embedding").values

    def evaluate(self, data: Table) -> dict[str, Any]:
        """Scores over every labelled row, whatever its split, in the form of `metrics_["test"]`."""
        with progress.shown(self.verbose):
            return bulk.evaluate_posts(self._backend(), self._posts(data, labelled=True))

    def save(self, folder: StrPath, *, overwrite: bool = False) -> Path:
        """Writes a run folder."""
        self._fitted()
        run_folder.check_destination(Path(folder), overwrite=overwrite)
        with progress.shown(self.verbose), open_workspace(Path(folder)) as workspace:
            if workspace.checkpoint.exists() and not overwrite:
                raise PoikerasError(f"{folder} holds an unfinished run. Choose another folder.")
            self._publish(workspace)
        return Path(folder)

    def export(self, base: StrPath) -> Path:
        """Adds the next numbered SavedModel under `base`, and returns its folder."""
        return export_model(self.model_, Path(base))

    def _train(self, data: Table | None, workspace: Workspace | None, deadline: float) -> None:
        with open_source(data, self.layout) as source:
            trained = train(self.choices, source, workspace=workspace, deadline=deadline)
        manifest = source.records.manifest
        libraries = ("tensorflow", "tensorflow-text", "keras", "keras-hub")
        config = stamp("run", run_folder.FORMAT_VERSION) | {
            "task": "poi",
            "classes": manifest.classes,
            "settings": trained.settings.public(),
            "columns": self.layout.columns,
            "data": {"demo": source.is_demo, "summary": manifest.summary()},
            "versions": {"poikeras": __version__} | {name: version(name) for name in libraries},
        }
        table = bulk.prediction_table(trained.ids, trained.scores, manifest.classes)
        self._run = _Run(trained.model, config, trained.metrics, format_table(table).encode())

    def _publish(self, workspace: Workspace) -> None:
        run = self._fitted()
        progress.say("Saving and exporting.")
        with run_folder.publishing(workspace) as folder:
            run.model.save(folder / "model.keras")
            export_model(run.model, folder / "export")
            write_json(folder / "metrics.json", run.metrics)
            (folder / "predictions.csv").write_bytes(run.predictions)
            (folder / "report.html").write_text(render_report(run.config, run.metrics), "utf-8")
            write_json(folder / run_folder.CONFIG, run.config)

    def _fitted(self) -> _Run:
        if self._run is None:
            raise PoikerasError("This classifier is not trained. Call fit, or use poikeras.load.")
        return self._run

    def _backend(self) -> _InMemory:
        run = self._fitted()
        run.backend = run.backend or _InMemory(run.model)
        return run.backend

    def _posts(self, data: Table, *, labelled: bool = False) -> Posts:
        layout = Layout(encoding=self.layout.encoding, trained_on=self.layout.columns)
        return read_posts(data, layout, labelled=labelled)


def load(folder: StrPath, *, verbose: bool = True) -> PostClassifier:
    """Opens a run folder. It needs no network."""
    folder = Path(folder)
    config = run_folder.read_config(folder)
    try:
        model = keras.saving.load_model(folder / "model.keras")
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise PoikerasError(f"{folder / 'model.keras'} can't be loaded: {error}") from error
    choices = {field.name for field in fields(Choices)}
    options = {name: value for name, value in config["settings"].items() if name in choices}
    for modality, table in ENCODERS.items():
        name = options[f"{modality}_encoder"]
        if name not in table and "://" not in name:
            options[f"{modality}_encoder"] = None  # Its folder's path is not stored.
    classifier = PostClassifier(**options, columns=config["columns"], verbose=verbose)
    predictions = (folder / "predictions.csv").read_bytes()
    classifier._run = _Run(model, config, read_json(folder / "metrics.json"), predictions)
    return classifier
