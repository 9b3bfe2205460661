"""`PostClassifier`: train, predict, evaluate, save and export, from Python."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from poikeras import progress, run_folder
from poikeras.analysis import evaluation, shares
from poikeras.analysis.explanation import Explainer, Explanation
from poikeras.analysis.report import render_report
from poikeras.catalog import ENCODERS
from poikeras.data.layout import Layout
from poikeras.data.objects import read_objects
from poikeras.data.photos import one_photo
from poikeras.data.posts import KEPT, Posts, Table, one_post, read_posts
from poikeras.data.tables import format_table
from poikeras.deploy import bulk
from poikeras.estimator import Estimator, Run, run_config
from poikeras.files import StrPath
from poikeras.models.post_model import PostModel
from poikeras.training.presets import Choices
from poikeras.training.run import train
from poikeras.training.source import open_source
from poikeras.training.workspace import Workspace


class PostClassifier(Estimator[PostModel]):
    """Classifies posts from their text and photos.

    Wherever a table is taken, it is a file's path or a DataFrame. Options left as
    `None` take the preset's value. `columns` maps any of text, label, image, id, split and
    group to the table's own name for it. `objects` is a TSV file of detected objects.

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
        objects: StrPath | None = None,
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
        self.layout = Layout(
            columns=dict(columns or {}),
            encoding=encoding,
            split_seed=split_seed,
            objects=str(objects) if objects else None,
        )
        self.verbose = verbose
        self._explainer: Explainer | None = None

    def fit(
        self, data: Table | None = None, *, out: StrPath | None = None, overwrite: bool = False
    ) -> Self:
        """Trains on a table, on a records folder, or, with no data, on the demo set.

        With `out`, it writes that run folder, and a killed run resumes when it is repeated.
        """
        return self._fit(partial(self._train, data, self.choices.deadline()), out, overwrite)

    def predict(self, data: Table) -> np.ndarray:
        """Each row's likeliest class."""
        return np.array(self.classes_, dtype=object)[self.predict_proba(data).argmax(axis=1)]

    def predict_proba(self, data: Table) -> np.ndarray:
        """Scores, [rows, classes]."""
        with progress.shown(self.verbose):
            return bulk.ask(self._fitted().backend, self._posts(data)).values

    def embed(self, data: Table) -> np.ndarray:
        """The fused vectors that the classifier sees, [rows, width]."""
        with progress.shown(self.verbose):
            return bulk.ask(self._fitted().backend, self._posts(data), "embedding").values

    def evaluate(self, data: Table) -> dict[str, Any]:
        """Scores over every labelled row, whatever its split, in the form of `metrics_["test"]`."""
        with progress.shown(self.verbose):
            posts = self._posts(data, labelled=True)
            return evaluation.evaluate_posts(self._fitted().backend, posts)

    def shares(self, data: Table, *, by: str | None = None) -> pd.DataFrame:
        """Each class's share of the rows, corrected for the model's mistakes, with its interval."""
        posts = self._posts(data, keep=[by] if by else [])
        with progress.shown(self.verbose):
            predicted = bulk.predict_posts(self._fitted().backend, posts)["predicted"]
        counts = shares.count(predicted, posts.rows[KEPT + by] if by else None)
        return shares.class_shares(counts, shares.held_out_confusion(self.metrics_), self.classes_)

    def explain(
        self, text: str, image: StrPath | bytes | None = None, *, objects: StrPath | None = None
    ) -> Explanation:
        """Why one post gets its class. The result draws itself in a notebook, and has `save`."""
        run, post = self._fitted(), one_post(text, image, objects or self.layout.objects)
        bulk.photos_for(run.backend, post)  # Refuses a photo whose objects the model needs.
        if self._explainer is None or self._explainer.model is not run.model:
            self._explainer = Explainer(run.model, run.backend)
        row = post.rows.iloc[0]
        return self._explainer(
            row["text"], one_photo(row["image"]), read_objects(row.get("objects", ""))
        )

    def _train(
        self, data: Table | None, deadline: float, workspace: Workspace | None
    ) -> Run[PostModel]:
        with open_source(data, self.layout) as source:
            trained = train(self.choices, source, workspace=workspace, deadline=deadline)
            manifest = source.records.manifest
        config = run_config(
            "poi",
            classes=manifest.classes,
            settings=trained.settings.public(),
            columns=self.layout.columns,
            data={"demo": source.is_demo, "summary": manifest.summary()},
        )
        ids = [trained.split.ids[row] for row in trained.rows]
        table = bulk.prediction_table(ids, trained.scores, manifest.classes)
        files = {run_folder.PREDICTIONS: format_table(table).encode()}
        return Run(trained.model, config, trained.metrics, files)

    def _report(self, run: Run[PostModel]) -> str:
        return render_report(run.config, run.metrics)

    def _posts(self, data: Table, *, labelled: bool = False, keep: Sequence[str] = ()) -> Posts:
        layout = replace(self.layout, columns={}, trained_on=self.layout.columns)
        return read_posts(data, layout, labelled=labelled, keep=keep)


def load(
    folder: StrPath, *, objects: StrPath | None = None, verbose: bool = True
) -> PostClassifier:
    """Opens a run folder. It needs no network. `objects` is for the posts to be classified."""
    run: Run[PostModel] = Run.read(Path(folder), "poi")
    config = run.config
    choices = {field.name for field in fields(Choices)}
    options = {name: value for name, value in config["settings"].items() if name in choices}
    for modality, table in ENCODERS.items():
        name = options[f"{modality}_encoder"]
        if name not in table and "://" not in name:
            options[f"{modality}_encoder"] = None  # Its folder's path is not stored.
    classifier = PostClassifier(
        **options, columns=config["columns"], objects=objects, verbose=verbose
    )
    classifier._run = run
    return classifier
