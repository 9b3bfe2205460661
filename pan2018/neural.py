"""The fusions that are networks: the layers, loop and devices of the POI task, over authors."""

from dataclasses import dataclass, replace

import keras
import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA

from pan2018.encoded import Sequences
from pan2018.features import Stage
from pan2018.linear import Design
from pan2018.presets import AuthorConfig
from poikeras import progress
from poikeras.encoders.layers import Encoder
from poikeras.inputs.base import Arrays, pad
from poikeras.layers.base import Features
from poikeras.models.head import Head
from poikeras.models.profile import Projection
from poikeras.training.batches import Batches
from poikeras.training.devices import visible_devices
from poikeras.training.loop import Loop
from poikeras.training.steps import Scorer

KEPT_VARIANCE = 0.99
# A PCA stores a weight for each column and component: a gigabyte for all of the n-grams.
MAX_PCA_COLUMNS = 16_384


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

    def encode(self, batch: Features, training: bool | None = None) -> Features:
        return batch

    def tuned_encoders(self) -> list[Encoder]:
        return []


class _AuthorBatches(Batches):
    def __init__(
        self, stage: Stage, rows: np.ndarray, vectors: Arrays, sequences: dict[str, Sequences]
    ) -> None:
        super().__init__(stage.features.labels[rows], np.zeros(len(rows)))
        self.rows, self.vectors, self.sequences = rows, vectors, sequences

    def sides(self, positions: np.ndarray) -> dict[str, Arrays]:
        rows = self.rows[positions]
        sides = {side: {"vector": vectors[rows]} for side, vectors in self.vectors.items()}
        for side, source in self.sequences.items():
            means = self.vectors[side]
            steps = [source.store[row] if source.present[row] else means[row, None] for row in rows]
            sides[side]["steps"], sides[side]["mask"] = pad(steps)
        return sides


def fit_network(
    stage: Stage,
    config: AuthorConfig,
    *,
    text: Design | None,
    photos: Sequences,
    epochs: int | None,
    deadline: float,
) -> Network:
    """Reads a PCA of `text`, or without it the tweets' vectors.

    It trains for `epochs`, or else keeps the epoch that is best on the held-out authors.
    """
    projection, sequences = None, {}
    if text:
        projection, text_vectors = _principal_components(text)
    else:
        sequences = {"text": stage.features.tweets, "image": photos}
        text_vectors = stage.features.tweets.filled(stage.rows)
    vectors = {"text": text_vectors, "image": photos.filled(stage.rows)}
    spreads = {"text": config.text_spread, "image": config.image_spread}
    dropouts = {"text": config.text_dropout, "image": config.image_dropout}
    devices, classes = visible_devices(), len(stage.features.classes)
    keras.utils.set_random_seed(config.seed)
    with devices.strategy(config.batch_size).scope():
        widths = {side: values.shape[1] for side, values in vectors.items()}
        scaled = dropouts if sequences else None  # The GMU has its own batch normalisation.
        head = Head(config.fusion, classes, widths, scaled=scaled, dropout=config.dropout)
        head.build()
    for side in head.scaled:
        head.scaler(side).adapt(vectors[side][stage.rows], spreads[side])
    if projection:
        # Batch normalisation would make the last component as loud as the first, which drowns the
        # signal. So it starts from their own sizes, and from the modalities' usual weights.
        head.fuser.text_norm.gamma.assign(spreads["text"] * text_vectors[stage.rows].std(axis=0))
        head.fuser.image_norm.gamma.assign(np.full(widths["image"], spreads["image"]))

    def batches(rows: np.ndarray) -> Batches:
        return _AuthorBatches(stage, rows, vectors, sequences)

    score = Scorer(_HeadAlone(head), np.ones(classes, np.float32), 2 * config.batch_size)
    loop = Loop(replace(config, epochs=epochs or config.epochs), score, devices)
    dev = stage.held_out[:0] if epochs else stage.held_out
    with progress.shown(not epochs):
        history = loop.run(batches(stage.rows), batches(dev), deadline)
    scores = np.zeros((0, classes))
    if len(stage.held_out):
        scores = score(batches(stage.held_out))["scores"]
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
