"""One training run, from a source of posts to a trained model and its scores."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import keras
import numpy as np

from poikeras.catalog import FUSIONS
from poikeras.data.objects import commonest
from poikeras.encoders.layers import Encoder
from poikeras.errors import PoikerasError
from poikeras.models.post_model import PostModel
from poikeras.records.reader import Split
from poikeras.scoring.calibration import reliability
from poikeras.scoring.metrics import score_report
from poikeras.training.assembly import assemble, settle
from poikeras.training.batches import PostBatches
from poikeras.training.checkpoint import Checkpoint
from poikeras.training.devices import Devices, visible_devices
from poikeras.training.features import cached_features
from poikeras.training.final_stages import answer, fit_final_stages
from poikeras.training.fitting import fit_weights
from poikeras.training.presets import Choices, Settings
from poikeras.training.source import Source
from poikeras.training.steps import Scorer
from poikeras.training.workspace import Workspace

SCALING_SAMPLE = 1024


@dataclass(frozen=True)
class Trained:
    model: PostModel
    settings: Settings
    metrics: dict[str, Any]
    # The predictions for the test split, or for dev if there is none.
    split: Split
    rows: np.ndarray
    scores: np.ndarray


def train(
    choices: Choices,
    source: Source,
    *,
    workspace: Workspace | None = None,
    deadline: float = math.inf,
    use_test: bool = True,
    devices: Devices | None = None,
) -> Trained:
    """With a `workspace`, the run keeps its checkpoint and logs there, and resumes from it.

    `deadline` is a reading of `time.monotonic`. Without `use_test`, that split is never scored.
    """
    settings = settle(choices, source)
    devices = devices or visible_devices()
    strategy = devices.strategy(settings.batch_size)
    keras.utils.set_random_seed(settings.seed)
    with strategy.scope():
        assembly = assemble(settings, source)
    model, settings, records = assembly.model, assembly.settings, source.records
    identity = asdict(settings) | {"data": records.digest(), "precision": devices.policy}
    checkpoint = Checkpoint(workspace, identity) if workspace else None

    splits = {name: split for name, split in records.splits.items() if use_test or name != "test"}
    seen = {
        name: s.has_objects if model.object_decoder else s.has_image for name, s in splits.items()
    }
    rows = {name: _subset(name, seen[name], settings.subset) for name in splits}
    counts = np.bincount(splits["train"].labels[rows["train"]], minlength=len(records.classes))
    if not counts.all():
        name = records.classes[counts.argmin()]
        raise PoikerasError(f"No training post of the class {name!r} has an image.")
    features = cached_features(model, splits, assembly.token_counts)
    posts = {name: PostBatches(model, features[name], rows[name]) for name in splits}
    class_weights = (counts.mean() / counts).astype(np.float32)

    metrics: dict[str, Any] = {"tokens": assembly.token_shares, "training": None}
    score = Scorer(model, class_weights, settings.batch_size * 2)
    if settings.fusion == "majority":
        model.head.class_bias.assign(np.log(counts))
    else:
        model.head.class_bias.assign(settings.prior_weight * np.log(counts / counts.mean()))
        _adapt_scalers(model, settings, score, posts["train"])
        metrics["training"] = fit_weights(
            model,
            settings,
            posts["train"],
            posts["dev"],
            score=score,
            class_weights=class_weights,
            devices=devices,
            deadline=deadline,
            checkpoint=checkpoint,
        )
    temperature, mix = fit_final_stages(model, settings, score, posts["train"], posts["dev"])
    if mix:
        metrics["mix"] = mix

    reports = {}
    for name in [name for name in ("dev", "test") if name in posts]:
        answers, truth = answer(model, score, posts[name], temperature), posts[name].labels
        identities = splits[name].identities(FUSIONS[settings.fusion]).select(rows[name])
        reports[name] = score_report(
            truth,
            answers.scores,
            records.classes,
            has_image=seen[name][rows[name]],
            has_text=identities.has_text(),
            groups=identities.groups(),
        )
    model.head.temperature = temperature
    metrics["calibration"] = {
        "temperature": temperature,
        "before": reliability(truth, answers.unscaled),
        "after": reliability(truth, answers.scores),
    }
    if answers.text_share is not None:
        shares = {n: answers.text_share[truth == n].mean() for n in np.unique(truth)}
        metrics["text_share"] = {records.classes[n]: float(share) for n, share in shares.items()}
    if source.has_objects:
        metrics["objects"] = _commonest_objects(splits["train"], records.classes)
    return Trained(model, settings, reports | metrics, splits[name], rows[name], answers.scores)


def _commonest_objects(split: Split, classes: list[str]) -> dict[str, list[str]]:
    tags = (text.decode().splitlines() for text in split.stream("tags").as_numpy_iterator())
    return commonest(zip((classes[label] for label in split.labels), tags, strict=True))


def _subset(split: str, has_image: np.ndarray, subset: str) -> np.ndarray:
    if subset == "all" or (subset == "train-with-image" and split == "test"):
        return np.arange(len(has_image))
    if not has_image.any():
        raise PoikerasError(f"No post of the {split} split has an image.")
    return np.flatnonzero(has_image)


def _adapt_scalers(model: PostModel, settings: Settings, score: Scorer, train: PostBatches) -> None:
    """Fits the head's standardisation to a sample of what the pretrained encoders give."""
    shuffled = np.random.default_rng(0).permutation(len(train))

    def sample(modality: str, feature: str, encoder: Encoder | None) -> np.ndarray:
        among = shuffled[train.has(modality)[shuffled]][:SCALING_SAMPLE]
        if not len(among):
            raise PoikerasError(
                f"The fusion {settings.fusion!r} reads the {modality}, and no post that it would "
                "train on has one that can be read."
            )
        if encoder and not encoder.trainable:  # Its vectors are in the cache.
            return train.vectors(modality, among)
        return score(train, feature, among=among)[feature]

    if model.head.text_scaler:
        vectors = sample("text", "text_vector", model.text_encoder)
        model.head.text_scaler.adapt(vectors, settings.text_spread)
    if model.head.image_scaler:
        vectors = sample(model.visual_input, "image_vector", model.image_encoder)
        average = model.image_encoder.average_vector.numpy() if model.image_encoder else None
        model.head.image_scaler.adapt(vectors, settings.image_spread, neutral=average)
