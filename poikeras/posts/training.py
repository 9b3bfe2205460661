"""One run on posts: from a data set to a trained model, its scores and its files."""

import json
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from poikeras.catalog import FUSIONS
from poikeras.config.posts import PostConfig
from poikeras.data.objects import commonest
from poikeras.data.recognition import remember
from poikeras.data.writers import format_table
from poikeras.deploy.bulk import prediction_table
from poikeras.errors import PoikerasError
from poikeras.evidence.mixer import Scored
from poikeras.models.post_model import PostModel
from poikeras.posts.choices import suited_to_posts, with_present_modalities, with_schema
from poikeras.posts.source import PostSet, open_posts
from poikeras.runs import folder as run_folder
from poikeras.runs.run import Run, describe_run
from poikeras.runs.task import WithLabels
from poikeras.scoring.targets import TARGETS, Target
from poikeras.training.checkpoint import Checkpoint
from poikeras.training.devices import Devices, visible_devices
from poikeras.training.encoding import PostBatches, encode, load_inputs
from poikeras.training.final_stages import final_scores
from poikeras.training.head_fitting import fit_head
from poikeras.training.identity import run_identity
from poikeras.training.workspace import Workspace


@dataclass(frozen=True)
class Trained:
    """`rows` and `scores` are those of the test split, or else of dev, and may be empty."""

    model: PostModel
    config: PostConfig  # With the token limit filled in.
    metrics: dict[str, Any]
    rows: np.ndarray
    scores: np.ndarray

    def answers(self) -> np.ndarray:
        """The model's `label` for each of `rows`."""
        head, scores = self.model.head, tf.constant(self.scores, tf.float32)
        return self.model.classified(scores, head.target, head.thresholds)["label"].numpy()


def train_run(config: PostConfig, data: Any, workspace: Workspace | None) -> Run:
    deadline = config.deadline()
    with open_posts(data, config, [config.fusion]) as posts:
        config = suited_to_posts(with_present_modalities(config, posts), posts)
        trained = train(config, posts, workspace=workspace, deadline=deadline)
        description = describe_run(
            "poi",
            replace(trained.config, given=config.options_to_repeat()),
            classes=posts.classes,
            labels=posts.labels_as_given,
            columns=config.columns or {},
            label_form=data.form if isinstance(data, WithLabels) else None,
            schema=json.loads(trained.model.schema or "{}"),
            thresholds=list(trained.model.head.thresholds),
            data={
                "demo": data is None,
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
) -> Trained:
    """With a `workspace`, the run keeps its checkpoint and logs there, and resumes from it.

    `deadline` is a reading of `time.monotonic`. Without `use_test`, that split is never scored.
    """
    config = with_schema(config, posts.schema)
    devices, reads = devices or visible_devices(), FUSIONS[config.fusion].columns
    inputs = load_inputs(config, posts, devices)
    posts.check_content()
    checkpoint = None
    if workspace:
        identity = run_identity(config) | {"data": posts.digest(reads), "precision": devices.policy}
        checkpoint = Checkpoint(workspace, identity)
    splits = _used_rows(config, posts, use_test)
    encoded = encode(config, posts, inputs, np.sort(np.concatenate([*splits.values()])))
    fitted = fit_head(
        config,
        encoded,
        splits["train"],
        splits.get("dev"),
        devices=devices,
        deadline=deadline,
        checkpoint=checkpoint,
    )
    model, metrics, target = fitted.model, fitted.metrics, TARGETS[config.target]
    config = replace(config, max_tokens=metrics.pop("token_limit", None))
    reports, rows, scores = {}, np.zeros(0, int), np.zeros((0, len(posts.classes)))
    for name in [name for name in splits if name != "train"]:
        rows = splits[name]
        outputs = fitted.score(PostBatches(encoded, rows))
        scored = Scored(posts.labels[rows], outputs["scores"], outputs["features"])
        scores, identities = final_scores(model, scored), posts.identities(rows, reads)
        reports[name] = target.report(
            scored.labels,
            scores,
            posts.classes,
            has_image=posts.has(FUSIONS[config.fusion].visual_column, rows),
            thresholds=model.head.thresholds,
            has_text=identities.has_text(),
            groups=identities.groups(),
        )
        metrics["calibration"] = {
            "temperature": model.head.temperature,
            "before": target.reliability(
                scored.labels, final_scores(model, scored, tempered=False)
            ),
            "after": target.reliability(scored.labels, scores),
        }
        if "text_share" in outputs:
            members = target.indicators(scored.labels, len(posts.classes)).T
            metrics["text_share"] = {
                label: float(outputs["text_share"][own].mean())
                for label, own in zip(posts.classes, members, strict=True)
                if own.any()
            }
    if posts.details["object_width"]:
        metrics["objects"] = _commonest_objects(posts, target)
    return Trained(model, config, reports | metrics, rows, scores)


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

    for number in np.flatnonzero(classes_in(posts.splits["train"]) & ~classes_in(splits["train"])):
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
    outputs = {"label": trained.answers(), "scores": trained.scores}
    predictions = prediction_table(posts.ids[trained.rows], outputs, posts.classes)
    return {
        run_folder.PREDICTIONS: format_table(predictions).encode(),
        run_folder.SPLITS: format_table(splits).encode(),
        run_folder.FINGERPRINTS: known.to_bytes(),
    }
