"""Epochs, early stopping, checkpoints and the time limit.

This is a loop of our own because `Model.fit` can't resume faithfully: `BackupAndRestore` writes
in place, and `EarlyStopping` forgets its best epoch.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import keras
import numpy as np
import tensorflow as tf

from poikeras import progress
from poikeras.errors import PoikerasError
from poikeras.scoring.metrics import overall_scores
from poikeras.training.batches import Batches
from poikeras.training.checkpoint import Checkpoint, Position
from poikeras.training.presets import Settings
from poikeras.training.steps import Scorer, Trainable, Updater

SECONDS_BETWEEN_CHECKPOINTS = 300
# On a small data set an epoch is a handful of steps, too few to judge progress by.
PATIENCE_STEPS = 100
# A time limit that is spent before training starts still gives a model that has learnt something.
STEPS_DESPITE_LIMIT = 30


class Diverged(PoikerasError):
    """The loss stopped being a number."""


class Loop:
    def __init__(
        self,
        model: Trainable,
        settings: Settings,
        optimizer: keras.optimizers.Optimizer,
        update: Updater,
        score: Scorer,
        checkpoint: Checkpoint | None,
    ) -> None:
        self.model, self.settings, self.optimizer = model, settings, optimizer
        self.update, self.score, self.checkpoint = update, score, checkpoint
        # All that training changes in the model: weights, batch statistics and dropout's seeds.
        self.changing = list(model.head.variables)
        self.changing += [v for encoder in model.tuned_encoders() for v in encoder.variables]
        self.position = Position()
        self.best: list[np.ndarray] = []
        self.timed_out = False

    def run(self, train: Batches, dev: Batches, deadline: float) -> None:
        """Leaves the model with the weights of its best epoch."""
        if self.checkpoint:
            self.position, self.best = self.checkpoint.restore(self._state())
        history = self.position.history
        if history or self.position.step:
            progress.say(f"Resuming after {len(history)} epoch(s), {self.position.step} step(s).")
        started, first_epoch = time.monotonic(), len(history)
        steps = train.steps_per_epoch(self.settings.batch_size)
        while not (self.timed_out or self._finished(steps)):
            self._train_epoch(train, deadline)
            row = self._evaluate(dev)
            self._save()
            each = (time.monotonic() - started) / (len(history) - first_epoch)
            left = min(each * (self.settings.epochs - len(history)), deadline - time.monotonic())
            progress.say(
                f"Epoch {len(history)}/{self.settings.epochs}: loss {row['loss']:.3f}, dev loss "
                f"{row['dev_loss']:.3f}, dev macro F1 {100 * row['dev_macro_f1']:.1f}, "
                f"at most {progress.clock(max(left, 0))} left"
            )
        if self.timed_out:
            progress.say("Stopped by the time limit.")
        progress.say(f"Keeping epoch {self.position.best_epoch}.")
        _assign(self.changing, self.best)

    def _finished(self, steps_per_epoch: int) -> bool:
        done = len(self.position.history)
        stale = done - self.position.best_epoch
        patience = self.settings.patience or math.inf
        gave_up = stale >= patience and stale * steps_per_epoch >= PATIENCE_STEPS
        return gave_up or done >= self.settings.epochs

    def _train_epoch(self, train: Batches, deadline: float) -> None:
        at, epoch = self.position, len(self.position.history)
        plan = train.shuffled(self.settings.batch_size, [self.settings.seed, epoch])
        saved = time.monotonic()
        with progress.bar(f"Epoch {epoch + 1}", len(plan) - at.step) as advance:
            for loss in self.update(train, plan[at.step :]):
                self._require_finite(loss, epoch + 1)
                at.step, at.loss_sum = at.step + 1, at.loss_sum + loss
                advance(1)
                now = time.monotonic()
                if now > deadline and epoch * len(plan) + at.step >= STEPS_DESPITE_LIMIT:
                    self.timed_out = True
                    return
                if now - saved > SECONDS_BETWEEN_CHECKPOINTS:
                    self._save()
                    saved = time.monotonic()

    def _evaluate(self, dev: Batches) -> dict[str, float]:
        at = self.position
        with self._averaged_weights():
            outputs = self.score(dev, "scores", "loss")
            row = {
                "loss": at.loss_sum / at.step,
                "dev_loss": float(outputs["loss"].mean()),
                "dev_macro_f1": overall_scores(dev.labels, outputs["scores"].argmax(1))["macro_f1"],
            }
            at.history.append(row)
            self._require_finite(row["dev_loss"], len(at.history))
            gain = self._merit(row) > self._merit(at.history[at.best_epoch - 1])
            if gain or not at.best_epoch or self.settings.select_by == "last":
                at.best_epoch, self.best = len(at.history), [v.numpy() for v in self.changing]
        at.step, at.loss_sum = 0, 0.0
        if self.checkpoint:
            writer = tf.summary.create_file_writer(str(self.checkpoint.logs))
            with writer.as_default(step=len(at.history)):
                for name, value in row.items():
                    tf.summary.scalar(name, value)
            writer.close()
        return row

    def _merit(self, row: dict[str, float]) -> tuple[float, float]:
        return row["dev_macro_f1"] if self.settings.select_by == "macro_f1" else 0, -row["dev_loss"]

    @contextmanager
    def _averaged_weights(self) -> Iterator[None]:
        weights = self.model.trainable_weights if self.settings.average_weights else []
        current = [weight.numpy() for weight in weights]
        if weights:
            self.optimizer.finalize_variable_values(weights)
        yield
        _assign(weights, current)

    def _require_finite(self, loss: float, epoch: int) -> None:
        if math.isfinite(loss):
            return
        if self.checkpoint:
            self.checkpoint.discard()  # Resuming would only come to the same step again.
        raise Diverged(
            f"The loss became {loss} in epoch {epoch}, so no model was saved or exported. "
            "Try a lower --learning-rate."
        )

    def _state(self) -> list[keras.Variable]:
        return self.changing + self.optimizer.variables

    def _save(self) -> None:
        if self.checkpoint:
            self.checkpoint.save(self.position, self._state(), self.best)


def _assign(variables: Sequence[keras.Variable], values: Sequence[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
