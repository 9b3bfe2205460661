"""The fusions that are networks: the layers, loop and devices of the POI task, over authors."""

from dataclasses import dataclass, replace

import keras
import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA

from pan2018.encoded import Sequences
from pan2018.features import Stage
from pan2018.linear import Design
from poikeras import progress
from poikeras.encoders.layers import Encoder
from poikeras.layers import GMU
from poikeras.models.head import Head
from poikeras.models.post_model import Tensors
from poikeras.models.profile import Projection
from poikeras.training.batches import Arrays, Batches, pad
from poikeras.training.devices import visible_devices
from poikeras.training.fitting import fit_weights
from poikeras.training.presets import Settings
from poikeras.training.steps import Scorer

KEPT_VARIANCE = 0.99
# A PCA stores a weight for each column and component: a gigabyte for all of the n-grams.
MAX_PCA_COLUMNS = 16_384
GMU_DROPOUT = 0.5


@dataclass(frozen=True)
class Network:
    head: Head
    projection: Projection | None
    epochs: int
    scores: np.ndarray  # Of the stage's held-out authors.


@dataclass
class _HeadAlone:
    head: Head

    @property
    def trainable_weights(self) -> list[keras.Variable]:
        return self.head.trainable_weights

    def encode(self, batch: Tensors, training: bool | None = None) -> Tensors:
        return batch

    def tuned_encoders(self) -> list[Encoder]:
        return []


class _AuthorBatches(Batches):
    padded = ("tokens", "text_mask", "regions", "image_mask")

    def __init__(
        self, stage: Stage, rows: np.ndarray, vectors: Arrays, sequences: list[Sequences]
    ) -> None:
        super().__init__(stage.features.labels[rows], np.zeros(len(rows)))
        self.rows, self.vectors, self.sequences = rows, vectors, sequences

    def read(self, positions: np.ndarray) -> Arrays:
        rows = self.rows[positions]
        batch = {name: values[rows] for name, values in self.vectors.items()}
        names = [("text_vector", "tokens", "text_mask"), ("image_vector", "regions", "image_mask")]
        for source, (vector, steps, mask) in zip(self.sequences, names, strict=False):
            means = self.vectors[vector]
            batch[steps], batch[mask] = pad(
                [source.store[row] if source.present[row] else means[row, None] for row in rows]
            )
        return batch | {"label": self.labels[positions]}


def fit_network(
    stage: Stage,
    settings: Settings,
    *,
    text: Design | None,
    photos: Sequences,
    epochs: int | None,
    deadline: float,
) -> Network:
    """Reads a PCA of `text`, or without it the tweets' vectors.

    It trains for `epochs`, or else keeps the epoch that is best on the held-out authors.
    """
    projection, sequences = None, []
    if text:
        projection, text_vectors = _principal_components(text)
    else:
        sequences = [stage.features.tweets, photos]
        text_vectors = stage.features.tweets.filled(stage.rows)
    vectors = {"text_vector": text_vectors, "image_vector": photos.filled(stage.rows)}
    train, held_out = (
        _AuthorBatches(stage, rows, vectors, sequences) for rows in (stage.rows, stage.held_out)
    )
    devices, classes = visible_devices(), len(stage.features.classes)
    keras.utils.set_random_seed(settings.seed)
    with devices.strategy(settings.batch_size).scope():
        head = Head(
            settings.fusion,
            classes,
            text_width=text_vectors.shape[1],
            image_width=photos.layer.width,
            dropout=settings.dropout,
            standardize=bool(sequences),  # The GMU has its own batch normalisation.
            text_dropout=settings.text_dropout,
            image_dropout=settings.image_dropout,
        )
        head.make_weights()
    if head.text_scaler and head.image_scaler:
        head.text_scaler.adapt(text_vectors[stage.rows], settings.text_spread)
        head.image_scaler.adapt(vectors["image_vector"][stage.rows], settings.image_spread)
    elif isinstance(head.fuser, GMU):
        # Batch normalisation would make the last component as loud as the first, which drowns the
        # signal. So it starts from their own sizes, and from the modalities' usual weights.
        sizes = text_vectors[stage.rows].std(axis=0)
        head.fuser.text_norm.gamma.assign(settings.text_spread * sizes)
        head.fuser.image_norm.gamma.assign(np.full(photos.layer.width, settings.image_spread))
    if epochs:
        settings = replace(settings, epochs=epochs, patience=None, select_by="last")
    model, weights = _HeadAlone(head), np.ones(classes, np.float32)
    score = Scorer(model, weights, 2 * settings.batch_size)
    with progress.shown(not epochs):
        history = fit_weights(
            model,
            settings,
            train,
            train if epochs else held_out,
            score=score,
            class_weights=weights,
            devices=devices,
            deadline=deadline,
        )
    scores = score(held_out, "scores")["scores"] if len(held_out) else np.zeros((0, classes))
    return Network(head, projection, history["best_epoch"], scores)


def _principal_components(design: Design) -> tuple[Projection, np.ndarray]:
    columns = np.sort(np.argsort(-design.variance * design.scale**2)[:MAX_PCA_COLUMNS])
    raw = sparse.csr_array(design.matrix[:, columns]).toarray()
    scale = design.scale[columns].astype(np.float32)
    pca = PCA(KEPT_VARIANCE, svd_solver="full").fit(raw[design.rows] * scale)
    # One factor for all the components, so that batch normalisation's epsilon is small beside them.
    components = pca.components_.T / np.sqrt(pca.explained_variance_.mean())
    projection = Projection(len(columns), int(pca.n_components_))
    projection.build()
    projection.columns.assign(columns)
    projection.kernel.assign(scale[:, None] * components)
    projection.bias.assign(-pca.mean_ @ components)
    return projection, raw @ projection.kernel.numpy() + projection.bias.numpy()
