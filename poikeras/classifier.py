"""`PostClassifier`: train, predict, evaluate, save and export, from Python."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd

from poikeras import progress, run_folder
from poikeras.analysis import gallery, shares
from poikeras.analysis.evaluation import evaluate_posts
from poikeras.analysis.explanation import Explainer, Explanation
from poikeras.analysis.report import render_report
from poikeras.catalog import ENCODERS, FUSIONS
from poikeras.data.layout import Layout
from poikeras.data.objects import read_objects
from poikeras.data.photos import one_photo
from poikeras.data.posts import KEPT, Posts, Table, one_post
from poikeras.data.recognition import Identities, layout_for, read_labelled, remember
from poikeras.data.writers import format_table
from poikeras.deploy import bulk
from poikeras.errors import PoikerasError
from poikeras.estimator import Estimator, Run, run_config
from poikeras.files import StrPath
from poikeras.models.post_model import PostModel
from poikeras.records.reader import Records
from poikeras.training.assembly import for_modalities
from poikeras.training.presets import Choices
from poikeras.training.run import Trained, train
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
        self._unknown_encoders: list[str] = []  # The options that a loaded run couldn't restore.

    def fit(
        self, data: Table | None = None, *, out: StrPath | None = None, overwrite: bool = False
    ) -> Self:
        """Trains on a table, on a records folder, or, with no data, on the demo set.

        With `out`, it writes that run folder, and a killed run resumes when it is repeated.
        """
        if self._unknown_encoders:
            options = ", ".join(f"{option}=FOLDER" for option in self._unknown_encoders)
            raise PoikerasError(
                "This run was trained with a local encoder, and stores no path. To fit it again, "
                f"open it with poikeras.load(RUN, {options})."
            )
        return self._fit(partial(self._train, data, self.choices.deadline()), out, overwrite)

    @property
    def classes_(self) -> list[Any]:
        """The labels as they were given, in the order of the scores."""
        run = self._fitted()
        return list(run.config.get("labels", run.model.classes))  # Version 1 kept only strings.

    def predict(self, data: Table) -> np.ndarray:
        """Each row's likeliest label, of the type that the labels were given in."""
        has_strings = any(isinstance(label, str) for label in self.classes_)
        labels = np.array(self.classes_, dtype=object if has_strings else None)
        return labels[self.predict_proba(data).argmax(axis=1)]

    def predict_proba(self, data: Table) -> np.ndarray:
        """Scores, [rows, classes]."""
        with progress.shown(self.verbose):
            return bulk.ask(self._fitted().backend, self._posts(data)).values

    def embed(self, data: Table) -> np.ndarray:
        """The fused vectors that the classifier sees, [rows, width]."""
        with progress.shown(self.verbose):
            return bulk.ask(self._fitted().backend, self._posts(data), "embedding").values

    def evaluate(self, data: Table, *, mistakes: StrPath | None = None) -> dict[str, Any]:
        """Scores of the labelled rows that the run has not seen, as in `metrics_["test"]`.

        Those of the rows that it was trained on are apart, under `train`, and those that it was
        chosen on under `dev`. With no unseen row, the scores are dev's, and with none of those
        either, there are only `train` and a count of 0 `posts`.

        `mistakes` names a private HTML page to write, which shows the worst of them.
        """
        run = self._fitted_to_evaluate()
        if mistakes:
            gallery.check_destination(Path(mistakes))
        fusion, known = run.config["settings"]["fusion"], run.files.get(run_folder.FINGERPRINTS)
        with progress.shown(self.verbose), TemporaryDirectory() as scratch:
            posts = read_labelled(data, layout_for([fusion], self._scoring_layout()), Path(scratch))
            found = evaluate_posts(run.backend, posts, FUSIONS[fusion], known)
            if mistakes:
                found.write_mistakes(Path(mistakes))
        reports = {name: found.report(found.seen_in == name) for name in sorted(set(found.seen_in))}
        return (reports.pop("", None) or reports.get("dev", {"posts": 0})) | reports

    def shares(self, data: Table, *, by: str | None = None) -> pd.DataFrame:
        """Each class's share of the rows, corrected for the model's mistakes, with its interval."""
        posts = self._posts(data, keep=[by] if by else [])
        classes, groups = list(self.model_.classes), posts.rows[KEPT + by] if by else None
        group_count = 1 if groups is None else groups.str.strip().nunique()
        shares.require_within_limits(classes=len(classes), groups=group_count)
        with progress.shown(self.verbose):
            predicted = bulk.predict_posts(self._fitted().backend, posts)["predicted"]
        counts = shares.count(predicted, groups)
        return shares.class_shares(counts, shares.held_out_confusion(self.metrics_), classes)

    def explain(
        self, text: str, image: StrPath | bytes | None = None, *, objects: StrPath | None = None
    ) -> Explanation:
        """Why one post gets its class. The result draws itself in a notebook, and has `save`."""
        run, post = self._fitted(), one_post(text, image, objects or self.layout.objects)
        bulk.photos_for(run.backend, post)  # Refuses a photo whose objects the model needs.
        row = post.rows.iloc[0]
        return Explainer(run.model, run.backend)(
            row["text"], one_photo(row["image"]), read_objects(row.get("objects", ""))
        )

    def _train(
        self, data: Table | None, deadline: float, workspace: Workspace | None
    ) -> Run[PostModel]:
        layout = layout_for([self.choices.fusion], self.layout, self.choices.subset)
        with open_source(data, layout) as source:
            choices = for_modalities(self.choices, source)
            trained = train(choices, source, workspace=workspace, deadline=deadline)
            config = run_config(
                "poi",
                classes=source.records.classes,
                labels=source.labels_as_given,
                settings=trained.settings.public(),
                local_encoders=trained.settings.local_encoders(),
                columns=self.layout.columns,
                split_seed=self.layout.split_seed,
                data={"demo": source.is_demo, "summary": source.records.manifest.summary()},
            )
            return Run(trained.model, config, trained.metrics, _data_files(trained, source.records))

    def _report(self, run: Run[PostModel]) -> str:
        return render_report(run.config, run.metrics)

    def _scoring_layout(self) -> Layout:
        return replace(self.layout, columns={}, trained_on=self.layout.columns)

    def _posts(self, data: Table, *, keep: Sequence[str] = ()) -> Posts:
        return bulk.posts_for(self._fitted().backend, data, self._scoring_layout(), keep)


def _data_files(trained: Trained, records: Records) -> dict[str, bytes]:
    """What a run keeps about its posts. None of it holds a text or a photo."""
    ids = [trained.split.ids[row] for row in trained.rows]
    predictions = bulk.prediction_table(ids, trained.scores, records.classes)
    splits, uses = records.splits.values(), FUSIONS[trained.settings.fusion]
    posts = Identities.join([split.identities(uses) for split in splits])
    sides = posts.rows[["id"]].assign(split=[split.name for split in splits for _ in split.ids])
    photos = (photo for split in splits for photo in split.stream("image").as_numpy_iterator())
    known = remember(posts, photos, sides["split"].tolist())
    return {
        run_folder.PREDICTIONS: format_table(predictions).encode(),
        run_folder.SPLITS: format_table(sides).encode(),
        run_folder.FINGERPRINTS: known.to_bytes(),
    }


def load(
    folder: StrPath,
    *,
    objects: StrPath | None = None,
    text_encoder: StrPath | None = None,
    image_encoder: StrPath | None = None,
    verbose: bool = True,
) -> PostClassifier:
    """Opens a run folder. It needs no network.

    `objects` is for the posts to be classified. `text_encoder` and `image_encoder` are for fitting
    again, which needs them if the run's came from local files, since a run stores no path.
    """
    run: Run[PostModel] = Run.read(Path(folder), "poi")
    config = run.config
    choices = {field.name for field in fields(Choices)}
    options = {name: value for name, value in config["settings"].items() if name in choices}
    uses, unknown = FUSIONS[options["fusion"]], []
    reads = {"text": uses.text, "image": uses.image or uses.lxmert}
    for modality, given in (("text", text_encoder), ("image", image_encoder)):
        option = f"{modality}_encoder"
        if given or _was_local(config, modality):
            options[option] = given
            if reads[modality] and not given:
                unknown.append(option)
    classifier = PostClassifier(
        **options,
        columns=config["columns"],
        split_seed=config.get("split_seed", 0),
        objects=objects,
        verbose=verbose,
    )
    classifier._run, classifier._unknown_encoders = run, unknown
    return classifier


def _was_local(config: dict[str, Any], modality: str) -> bool:
    if "local_encoders" in config:
        return modality in config["local_encoders"]
    name = config["settings"][f"{modality}_encoder"]  # Of a folder, version 1 kept only the name.
    return name not in ENCODERS[modality] and "://" not in name
