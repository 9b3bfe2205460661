"""Adam, as one kernel for each weight, with a rate of its own for the encoders."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from poikeras.training.presets import Settings

WARM_UP_SHARE = 0.1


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
    settings: Settings, steps_per_epoch: int, encoder_weights: Sequence[keras.Variable], policy: str
) -> keras.optimizers.Optimizer:
    rate = settings.learning_rate
    if settings.warm_up_and_decay:
        steps = settings.epochs * steps_per_epoch
        warm_up = int(WARM_UP_SHARE * steps)
        rate = keras.optimizers.schedules.CosineDecay(
            rate / (warm_up + 1), steps - warm_up, warmup_target=rate, warmup_steps=warm_up
        )
    adam = FusedAdam(
        encoder_weights,
        settings.encoder_rate_factor,
        learning_rate=rate,
        use_ema=settings.average_weights,
        ema_momentum=1 - 1 / steps_per_epoch,  # An average over about one epoch.
    )
    # Gradients underflow in float16 unless the loss is scaled up. bfloat16 has the range.
    return keras.optimizers.LossScaleOptimizer(adam) if policy == "mixed_float16" else adam
