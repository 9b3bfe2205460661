"""The compiled steps: one update of the weights, and the model's outputs for cached posts."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import keras
import numpy as np
import tensorflow as tf

from poikeras.catalog import find_engine
from poikeras.encoders.layers import Encoder
from poikeras.inputs.base import Arrays
from poikeras.layers.base import Features, Tensors
from poikeras.models.head import Head
from poikeras.scoring.targets import TARGETS
from poikeras.threads import map_ahead
from poikeras.training.batches import Batches

SMALL_OUTPUTS = ("scores", "text_share", "loss")
SMALL_FEATURES = ("present", "vector", "pooled", "items", "item_mask")


class Trainable(Protocol):
    """A head, and whatever else has to run on each batch before it."""

    head: Head

    @property
    def trainable_weights(self) -> list[keras.Variable]: ...

    def encode(self, batch: Features, training: bool | None = None) -> Features: ...

    def tuned_encoders(self) -> list[Encoder]: ...


def full_precision(value: tf.Tensor) -> tf.Tensor:
    return tf.cast(value, tf.float32) if value.dtype == tf.float16 else value


def _mean_over_devices(gradients: list[tf.Tensor]) -> list[tf.Tensor]:
    """Keras looks for an overflow on the first device alone, so each gets the same gradients.

    The optimizer then adds up the devices' copies, which gives the sum of the originals.
    """
    dense = [tf.convert_to_tensor(gradient) for gradient in gradients]
    return tf.distribute.get_replica_context().all_reduce("MEAN", dense)


class Scorer:
    """Gives the fusion's `scores`, `loss` and `text_share`, and the `features` less their steps."""

    def __init__(self, model: Trainable, class_weights: np.ndarray, batch_size: int) -> None:
        self.model, self._class_weights, self._batch_size = model, class_weights, batch_size
        self.retrace()

    def retrace(self, engine: str = "tensorflow") -> None:
        """The next call runs any tuned encoders on this engine, with the weights they have then."""
        self._engine = find_engine(engine)
        self._step: Callable[[Features], Arrays] | None = None

    def forward(self, batch: Features, training: bool) -> Tensors:
        """The head's votes, with each example's class-weighted `loss`, and its `features`."""
        features = self.model.encode(tf.nest.map_structure(full_precision, batch), training)
        outputs = self.model.head.vote(features, training)
        target, labels = TARGETS[self.model.head.target], batch["example"]["label"]
        losses = target.losses(outputs["logits"], labels, self._class_weights)
        return outputs | {"loss": losses, "features": features}

    def _small_outputs(self, batch: Features) -> Tensors:
        outputs = self.forward(batch, training=False)
        features = {side: _only(SMALL_FEATURES, own) for side, own in outputs["features"].items()}
        return _only(SMALL_OUTPUTS, outputs) | {"features": features}

    def __call__(self, examples: Batches) -> Arrays:
        plan = examples.sorted(self._batch_size)
        if self._step is None:
            tuned = self.model.tuned_encoders()
            self._step = self._engine.compile(self._small_outputs, [examples.specs()], tuned)
        # A thread reads ahead. A new dataset for each call would cost more than a small split does.
        outputs = [self._step(batch) for batch in map_ahead(examples.read, plan, workers=1)]
        order = np.argsort(np.concatenate(plan))
        return tf.nest.map_structure(lambda *parts: _joined(parts)[order], *outputs)


def _joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Batches of posts with several photos are padded to one number of them."""
    shape = np.max([part.shape for part in parts], axis=0)[1:]
    gaps = [
        [(0, 0), *((0, gap) for gap in shape - np.array(part.shape[1:], int))] for part in parts
    ]
    return np.concatenate([np.pad(part, gap) for part, gap in zip(parts, gaps, strict=True)])


def _only(names: Sequence[str], tensors: Tensors) -> Tensors:
    return {name: tensors[name] for name in names if name in tensors}


class Updater:
    """Updates the weights with each batch, which is shared out over the strategy's devices.

    The loss is summed on each device and divided by the size of the whole batch, so the update
    is the same however many devices there are, and however unevenly the batch divides.
    """

    def __init__(
        self, score: Scorer, optimizer: keras.optimizers.Optimizer, strategy: tf.distribute.Strategy
    ) -> None:
        self._score, self._optimizer, self._strategy = score, optimizer, strategy
        self._step: Callable[[list[Features], np.float32], tf.Tensor] | None = None

    def _all_devices(self, shares: list[Features], batch_size: tf.Tensor) -> tf.Tensor:
        batches = self._strategy.experimental_distribute_values_from_function(
            lambda device: shares[device.replica_id_in_sync_group]
        )
        losses = self._strategy.run(self._one_device, (batches, batch_size))
        return self._strategy.reduce("SUM", losses, axis=None)

    @tf.autograph.experimental.do_not_convert
    def _one_device(self, batch: Tensors, batch_size: tf.Tensor) -> tf.Tensor:
        weights = self._score.model.trainable_weights
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(self._score.forward(batch, training=True)["loss"]) / batch_size
            scaled = self._optimizer.scale_loss(loss)
        gradients = tape.gradient(scaled, [w.value for w in weights], unconnected_gradients="zero")
        if isinstance(self._optimizer, keras.optimizers.LossScaleOptimizer):
            gradients = _mean_over_devices(gradients)
        self._optimizer.apply(gradients, weights)
        return loss

    def __call__(self, posts: Batches, plan: Sequence[np.ndarray]) -> Iterator[float]:
        """Yields each step's loss. The caller may stop at any step."""
        devices = self._strategy.num_replicas_in_sync
        if self._step is None:
            specs = [[posts.specs()] * devices, tf.TensorSpec([], tf.float32)]
            self._step = tf.function(self._all_devices, specs, autograph=False)

        def read(batch: np.ndarray) -> list[Features]:
            return [posts.read(share) for share in np.array_split(batch, devices)]

        for batch, shares in zip(plan, map_ahead(read, plan, workers=1), strict=True):
            yield float(self._step(shares, np.float32(len(batch))))
