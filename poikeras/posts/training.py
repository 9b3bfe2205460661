"""One run on posts: from a data set to a trained model, its scores and its files."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from poikeras.catalog import FUSIONS
from poikeras.config.posts import PostConfig
from poikeras.data.objects import commonest
from poikeras.data.recognition import remember
from poikeras.data.writers import format_table
from poikeras.deploy.bulk import prediction_table
from poikeras.errors import PoikerasError
from poikeras.inputs.base import Input
from poikeras.models.post_model import PostModel
from poikeras.posts.choices import suited_to_posts, with_present_modalities, with_schema
from poikeras.posts.described import descriptions_of
from poikeras.posts.folds import folds_of, without_dev
from poikeras.posts.post_set import PostSet
from poikeras.posts.scoring import Judge, answers_of, out_of_fold_table
from poikeras.posts.source import open_posts
from poikeras.runs import folder as run_folder
from poikeras.runs.run import Run, describe_run
from poikeras.runs.task import WithLabels
from poikeras.scoring.targets import TARGETS, Target
from poikeras.training.checkpoint import Checkpoint
from poikeras.training.devices import Devices, visible_devices
from poikeras.training.encoding import PostBatches, encode, load_inputs
from poikeras.training.head_fitting import fit_head
from poikeras.training.identity import run_identity
from poikeras.training.lending import as_if_loaded, note_origins
from poikeras.training.workspace import Workspace


@dataclass(frozen=True)
class Trained:
    """`rows` and `scores` are those of the test split, or else of dev, and may be empty."""

    model: PostModel
    config: PostConfig  # With the token limit filled in.
    metrics: dict[str, Any]
    rows: np.ndarray
    scores: np.ndarray
    out_of_fold: pd.DataFrame | None = None

    def answers(self) -> np.ndarray:
        """The model's `label` for each of `rows`."""
        return answers_of(self.model, self.scores)


def train_run(
    config: PostConfig, data: Any, workspace: Workspace | None, earlier: Run | None
) -> Run:
    deadline = config.deadline()
    if descriptions := descriptions_of(config):  # The run keeps them, and not their file's path.
        config = config.change(classes=descriptions)
    with open_posts(data, config, [config.fusion]) as posts:
        if data is not None:
            config = with_present_modalities(config, posts)
        config = suited_to_posts(config, posts)
        lenders = as_if_loaded(config, earlier.model.inputs_by_side()) if earlier else {}
        trained = train(config, posts, workspace=workspace, deadline=deadline, lenders=lenders)
        note_origins(config, trained.model.inputs_by_side())
        options = config.options_to_repeat()
        if trained.config.epochs != config.epochs:  # They followed the table, and should again.
            del options["epochs"]
        description = describe_run(
            "poi",
            replace(trained.config, given=options),
            classes=posts.classes,
            labels=posts.labels_as_given,
            columns=config.columns or {},
            label_form=data.form if isinstance(data, WithLabels) else None,
            schema=json.loads(trained.model.schema or "{}"),
            thresholds=list(trained.model.head.thresholds),
            data={
                "demo": data is None and not descriptions,
                "summary": posts.check_content().summary(),
                **({"columns": lines} if (lines := _column_lines(posts)) else {}),
            },
        )
        return Run(description, trained.metrics, _data_files(trained, posts), trained.model)


def _column_lines(posts: PostSet) -> list[str]:
    """For the model card."""
    lines = [f"{role}: {name}" for role, name in posts.schema.columns.items()]
    return lines + [f"{column['name']}: {column['kind']}" for column in posts.schema.metadata]


def train(
    config: PostConfig,
    posts: PostSet,
    *,
    workspace: Workspace | None = None,
    deadline: float = math.inf,
    use_test: bool = True,
    devices: Devices | None = None,
    lenders: Mapping[str, Input] | None = None,
) -> Trained:
    """With a `workspace`, the run keeps its checkpoint and logs there, and resumes from it.

    `deadline` is a reading of `time.monotonic`. Without `use_test`, that split is never scored.
    `lenders` is that of `load_inputs`.
    """
    config = with_schema(config, posts)
    devices, reads = devices or visible_devices(), FUSIONS[config.fusion].columns
    if devices.names and "engine" not in config.given:  # Only TensorFlow uses a GPU.
        config = replace(config, engine="tensorflow")
    inputs = load_inputs(config, posts, devices, lenders)
    is_folded = config.folds or "dev" not in posts.splits
    if is_folded or "train" not in posts.splits:
        config = without_dev(config, len(posts.splits.get("train", ())), inputs)
    posts.check_content()
    checkpoint = None
    if workspace:
        identity = run_identity(config) | {"data": posts.digest(reads), "precision": devices.policy}
        checkpoint = Checkpoint(workspace, identity)
    splits = _used_rows(config, posts, use_test)
    rows = np.sort(np.concatenate([posts.unlabelled, *splits.values()]))
    train_rows = splits.pop("train", rows[:0])
    folds = folds_of(config, posts, train_rows) if is_folded else None
    encoded = encode(config, posts, inputs, rows)
    fitted = fit_head(
        config,
        encoded,
        train_rows,
        None if is_folded else splits["dev"],
        folds=folds,
        devices=devices,
        deadline=deadline,
        checkpoint=checkpoint,
    )
    model, metrics, judge = fitted.model, fitted.metrics, Judge(config, posts, fitted)
    config = replace(config, max_tokens=metrics.pop("token_limit", None))
    rows, scores, out_of_fold = rows[:0], np.zeros((0, len(posts.classes))), None
    if held_out := fitted.out_of_fold:
        metrics |= {"folds": len(set(held_out.folds))} | judge.folds(train_rows, held_out)
        metrics["has_reviewed_labels"] = bool(config.labels)
        out_of_fold = out_of_fold_table(model, posts, train_rows, held_out)
    for name, rows in splits.items():
        scores, of_split = judge.split(name, PostBatches(encoded, rows))
        metrics |= of_split
    if posts.details["object_width"]:
        metrics["objects"] = _commonest_objects(posts, TARGETS[config.target])
    return Trained(model, config, metrics, rows, scores, out_of_fold)


def _used_rows(config: PostConfig, posts: PostSet, use_test: bool) -> dict[str, np.ndarray]:
    """Each split's, within the run's subset."""
    splits = {name: rows for name, rows in posts.splits.items() if use_test or name != "test"}
    for name, rows in splits.items():
        if config.subset == "with-image" or (config.subset != "all" and name != "test"):
            splits[name] = rows[posts.has(FUSIONS[config.fusion].visual_column, rows)]
        if not len(splits[name]):
            raise PoikerasError(f"No post of the {name} split has an image.")

    def classes_in(rows: np.ndarray) -> Any:
        return TARGETS[config.target].indicators(posts.labels[rows], len(posts.classes)).any(axis=0)

    before, after = (classes_in(some.get("train", np.arange(0))) for some in (posts.splits, splits))
    for number in np.flatnonzero(before & ~after):
        name = posts.classes[number]
        raise PoikerasError(f"No training post of the class {name!r} has an image.")
    return splits


def _commonest_objects(posts: PostSet, target: Target) -> dict[str, list[str]]:
    rows = posts.splits["train"]
    tags = (text.decode().splitlines() for text in posts.values("tags", rows))
    photos = zip(target.indicators(posts.labels[rows], len(posts.classes)), tags, strict=True)
    return commonest((posts.classes[n], own) for has, own in photos for n in np.flatnonzero(has))


def _data_files(trained: Trained, posts: PostSet) -> dict[str, bytes]:
    """What a run keeps about its posts. None of it holds a text or a photo."""
    sides = np.full(len(posts), "", object)
    for name, rows in posts.splits.items():
        sides[rows] = name
    used = np.flatnonzero(sides != "")
    identities = posts.identities(used, FUSIONS[trained.config.fusion].columns)
    known = remember(identities, posts.values("image", used), sides[used].tolist())
    splits = identities.rows[["id"]].assign(split=sides[used])
    tables = {run_folder.SPLITS: splits, run_folder.OUT_OF_FOLD: trained.out_of_fold}
    outputs = {"label": trained.answers(), "scores": trained.scores}
    if len(trained.rows):
        ids = posts.ids[trained.rows]
        tables[run_folder.PREDICTIONS] = prediction_table(ids, outputs, posts.classes)
    elif trained.out_of_fold is not None:
        tables[run_folder.PREDICTIONS] = trained.out_of_fold.drop(columns=["fold", "label"])
    files = {name: format_table(one).encode() for name, one in tables.items() if one is not None}
    return files | {run_folder.FINGERPRINTS: known.to_bytes()}
