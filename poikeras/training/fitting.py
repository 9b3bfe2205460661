"""Training a model's weights on batches, on whichever devices there are. Both tasks use it."""

from typing import Any

import numpy as np

from poikeras import progress
from poikeras.training.batches import Batches
from poikeras.training.checkpoint import Checkpoint
from poikeras.training.devices import Devices, computing_in
from poikeras.training.loop import Loop
from poikeras.training.optimizer import make_optimizer
from poikeras.training.presets import Settings
from poikeras.training.steps import Scorer, Trainable, Updater


def fit_weights(
    model: Trainable,
    settings: Settings,
    train: Batches,
    dev: Batches,
    *,
    score: Scorer,
    class_weights: np.ndarray,
    devices: Devices,
    deadline: float,
    checkpoint: Checkpoint | None = None,
) -> dict[str, Any]:
    """Leaves the model with its best epoch's weights, and returns the history."""
    strategy, tuned = devices.strategy(settings.batch_size), model.tuned_encoders()
    policy = devices.policy if tuned else "float32"
    with strategy.scope():
        steps = train.steps_per_epoch(settings.batch_size)
        optimizer = make_optimizer(model, settings, steps, policy)
    if devices.names or tuned:
        where = f"{strategy.num_replicas_in_sync} GPU(s)" if devices.names else "the CPU"
        progress.say(f"Training on {where}, in {policy}.")
    update = Updater(model, optimizer, class_weights, strategy)
    loop = Loop(model, settings, optimizer, update, score, checkpoint)
    with computing_in(policy, [encoder.backbone for encoder in tuned]):
        loop.run(train, dev, deadline)
    if policy != "float32":
        score.retrace()  # To compute as the export will.
    return {
        "best_epoch": loop.position.best_epoch,
        "stopped_by_time_limit": loop.timed_out,
        "epochs": loop.position.history,
    }
