"""The compiled steps: one update of the weights, and the model's outputs for cached posts."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import keras
import numpy as np
import tensorflow as tf

from poikeras.encoders.layers import Encoder
from poikeras.models.head import Head
from poikeras.models.post_model import Tensors
from poikeras.threads import map_ahead
from poikeras.training.batches import Arrays, Batches


class Trainable(Protocol):
    """A head, and whatever else has to run on each batch before it."""

    head: Head

    @property
    def trainable_weights(self) -> list[keras.Variable]: ...

    def encode(self, batch: Tensors, training: bool | None = None) -> Tensors: ...

    def tuned_encoders(self) -> list[Encoder]: ...


def _full_precision(batch: Tensors) -> Tensors:
    return {
        name: tf.cast(value, tf.float32) if value.dtype == tf.float16 else value
        for name, value in batch.items()
    }


def _losses(outputs: Tensors, labels: tf.Tensor, class_weights: np.ndarray) -> tf.Tensor:
    """Each post's class-weighted cross-entropy, averaged over the head's voters."""
    log_likelihoods = tf.reduce_mean(tf.nn.log_softmax(outputs["logits"]), axis=1)
    weights = tf.one_hot(labels, len(class_weights)) * class_weights
    return -tf.reduce_sum(weights * log_likelihoods, axis=1)


def _mean_over_devices(gradients: list[tf.Tensor]) -> list[tf.Tensor]:
    """Keras looks for an overflow on the first device alone, so each gets the same gradients.

    The optimizer then adds up the devices' copies, which gives the sum of the originals.
    """
    dense = [tf.convert_to_tensor(gradient) for gradient in gradients]
    return tf.distribute.get_replica_context().all_reduce("MEAN", dense)


class Scorer:
    """Gives the head's outputs, `loss` and the encoders' pooled vectors for cached posts."""

    def __init__(self, model: Trainable, class_weights: np.ndarray, batch_size: int) -> None:
        self._model, self._class_weights, self._batch_size = model, class_weights, batch_size
        self.retrace()

    def retrace(self) -> None:
        self._step: Callable[[Arrays], Tensors] | None = None

    def _outputs(self, batch: Tensors) -> Tensors:
        features = self._model.encode(_full_precision(batch), training=False)
        outputs = self._model.head(features, training=False)
        loss = _losses(outputs, batch["label"], self._class_weights)
        return features | outputs | {"loss": loss}

    def __call__(self, posts: Batches, *names: str, among: np.ndarray | None = None) -> Arrays:
        plan = posts.sorted(self._batch_size, np.arange(len(posts)) if among is None else among)
        if self._step is None:
            signature = [posts.dataset(plan).element_spec]
            self._step = tf.function(self._outputs, signature, autograph=False)
        parts: dict[str, list[np.ndarray]] = {name: [] for name in names}
        # A thread reads ahead. A new dataset for each call would cost more than a small split does.
        for batch in map_ahead(posts.read, plan, workers=1):
            outputs = self._step(batch)
            for name in names:
                parts[name].append(outputs[name].numpy())
        order = np.argsort(np.concatenate(plan))
        return {name: np.concatenate(values)[order] for name, values in parts.items()}


class Updater:
    """Updates the weights with each batch, which is shared out over the strategy's devices.

    The loss is summed on each device and divided by the size of the whole batch, so the update
    is the same however many devices there are, and however unevenly the batch divides.
    """

    def __init__(
        self,
        model: Trainable,
        optimizer: keras.optimizers.Optimizer,
        class_weights: np.ndarray,
        strategy: tf.distribute.Strategy,
    ) -> None:
        self._model, self._optimizer = model, optimizer
        self._class_weights, self._strategy = class_weights, strategy
        self._step = tf.function(self._all_devices, autograph=False)

    def _all_devices(self, batches: Iterator[Tensors], batch_size: tf.Tensor) -> tf.Tensor:
        losses = self._strategy.run(self._one_device, (next(batches), batch_size))
        return self._strategy.reduce("SUM", losses, axis=None)

    @tf.autograph.experimental.do_not_convert
    def _one_device(self, batch: Tensors, batch_size: tf.Tensor) -> tf.Tensor:
        weights = self._model.trainable_weights
        with tf.GradientTape() as tape:
            features = self._model.encode(_full_precision(batch), training=True)
            outputs = self._model.head(features, training=True)
            loss = tf.reduce_sum(_losses(outputs, batch["label"], self._class_weights)) / batch_size
            scaled = self._optimizer.scale_loss(loss)
        gradients = tape.gradient(scaled, [w.value for w in weights], unconnected_gradients="zero")
        if isinstance(self._optimizer, keras.optimizers.LossScaleOptimizer):
            gradients = _mean_over_devices(gradients)
        self._optimizer.apply(gradients, weights)
        return loss

    def __call__(self, posts: Batches, plan: Sequence[np.ndarray]) -> Iterator[float]:
        """Yields each step's loss. The caller may stop at any step."""
        devices = self._strategy.num_replicas_in_sync
        shares = [share for batch in plan for share in np.array_split(batch, devices)]
        dataset = posts.dataset(shares)
        batches = iter(self._strategy.distribute_datasets_from_function(lambda _: dataset))
        for batch in plan:
            yield float(self._step(batches, tf.constant(len(batch), tf.float32)))
