"""Adam, as one kernel for each weight, with a rate of its own for the encoders."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from poikeras.config.base import Config
from poikeras.training.steps import Trainable

WARM_UP_SHARE = 0.1
# The head's weight decay is this much an epoch, so it weakens as the data grows, as a prior does.
DECAY_PER_EPOCH = 250
MAX_DECAY = 3.0
MAX_AVERAGED_STEPS = 1000


class FusedAdam(keras.optimizers.Adam):
    """Keras's update makes a dozen passes over each weight, and TensorFlow's kernel makes one."""

    def __init__(self, slow: Sequence[keras.Variable], factor: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._factors = {self._var_key(variable): factor for variable in slow}

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: tf.Tensor) -> None:
        index = self._get_variable_index(variable)
        step = tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate * self._factors.get(self._var_key(variable), 1.0),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=tf.convert_to_tensor(gradient),
        )


def make_optimizer(
    model: Trainable, config: Config, steps_per_epoch: int, policy: str
) -> keras.optimizers.Optimizer:
    rate = config.learning_rate
    if config.warm_up_and_decay:
        steps = config.epochs * steps_per_epoch
        warm_up = int(WARM_UP_SHARE * steps)
        rate = keras.optimizers.schedules.CosineDecay(
            rate / (warm_up + 1), steps - warm_up, warmup_target=rate, warmup_steps=warm_up
        )
    encoder_weights = [w for encoder in model.tuned_encoders() for w in encoder.trainable_weights]
    decay = min(DECAY_PER_EPOCH / steps_per_epoch, MAX_DECAY)
    optimizer = FusedAdam(
        encoder_weights,
        config.encoder_rate_factor,
        learning_rate=rate,
        weight_decay=decay if config.weight_decay else None,
        use_ema=config.average_weights,
        ema_momentum=1 - 1 / min(steps_per_epoch, MAX_AVERAGED_STEPS),
    )
    vectors = [weight for weight in model.head.trainable_weights if weight.ndim < 2]
    optimizer.exclude_from_weight_decay(encoder_weights + vectors)
    if policy == "mixed_float16":  # Its gradients underflow unless the loss is scaled up.
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    optimizer.build(model.trainable_weights)
    return optimizer
