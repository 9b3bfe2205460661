"""Epochs, early stopping, checkpoints and the time limit.

This is a loop of our own because `Model.fit` can't resume faithfully: `BackupAndRestore` writes
in place, and `EarlyStopping` forgets its best epoch.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from poikeras import progress
from poikeras.config.base import Config
from poikeras.errors import PoikerasError
from poikeras.scoring.targets import TARGETS
from poikeras.training.batches import Batches
from poikeras.training.checkpoint import Checkpoint, Position
from poikeras.training.devices import Devices, computing_in
from poikeras.training.optimizer import make_optimizer
from poikeras.training.steps import Scorer, Updater

SECONDS_BETWEEN_CHECKPOINTS = 300
# On a small data set an epoch is a handful of steps, too few to judge progress by.
PATIENCE_STEPS = 100
# A time limit that is spent before training starts still gives a model that has learnt something.
STEPS_DESPITE_LIMIT = 30


class Diverged(PoikerasError):
    """The loss stopped being a number."""


class Loop:
    """Trains the model that `score` runs. Both tasks use it."""

    def __init__(
        self,
        config: Config,
        score: Scorer,
        devices: Devices,
        checkpoint: Checkpoint | None = None,
        *,
        may_repeat: bool = False,
    ) -> None:
        self.may_repeat = may_repeat
        self.config, self.score, self.devices, self.checkpoint = config, score, devices, checkpoint
        self.model = model = score.model
        # All that training changes in the model: weights, batch statistics and dropout's seeds.
        self.changing = list(model.head.variables)
        self.changing += [v for encoder in model.tuned_encoders() for v in encoder.variables]
        self.update: Updater | None = None

    def run(self, train: Batches, dev: Batches, deadline: float) -> dict[str, Any]:
        """Keeps the best epoch's weights, or with an empty `dev` the last. Returns the history.

        A later call starts from the same weights as the first, and uses its graph and its schedule.
        """
        strategy, tuned = self.devices.strategy(self.config.batch_size), self.model.tuned_encoders()
        policy = self.devices.policy if tuned else "float32"
        if not self.update:
            steps = train.steps_per_epoch(self.config.batch_size)
            with strategy.scope():
                self.optimizer = make_optimizer(self.model, self.config, steps, policy)
            self.update = Updater(self.score, self.optimizer, strategy)
            self._start = _values(self._state()) if self.may_repeat else []
        else:
            _assign(self._state(), self._start)
        self.position, self.timed_out = Position(), False
        self.best: list[np.ndarray] = []
        if self.devices.names or tuned:
            where = f"{strategy.num_replicas_in_sync} GPU(s)" if self.devices.names else "the CPU"
            progress.say(f"Training on {where}, in {policy}.")
        if tuned:
            self.score.retrace()
        with computing_in(policy, [encoder.backbone for encoder in tuned]):
            self._run_epochs(train, dev, deadline)
        self._score_as_served()
        return {
            "best_epoch": self.position.best_epoch,
            "stopped_by_time_limit": self.timed_out,
            "epochs": self.position.history,
        }

    @contextmanager
    def setting_aside(self) -> Iterator[None]:
        """The runs inside keep no checkpoint, and the trained weights come back after them."""
        trained, checkpoint, self.checkpoint = _values(self.changing), self.checkpoint, None
        yield
        self.checkpoint = checkpoint
        _assign(self.changing, trained)
        self._score_as_served()

    def _score_as_served(self) -> None:
        """The evidence and the calibration are fitted to the features that they will see."""
        if self.model.tuned_encoders():
            self.score.retrace(self.config.engine)

    def _run_epochs(self, train: Batches, dev: Batches, deadline: float) -> None:
        if self.checkpoint:
            self.position, self.best = self.checkpoint.restore(self._state())
        history = self.position.history
        if history or self.position.step:
            progress.say(f"Resuming after {len(history)} epoch(s), {self.position.step} step(s).")
        started, first_epoch = time.monotonic(), len(history)
        steps = train.steps_per_epoch(self.config.batch_size)
        while not (self.timed_out or self._finished(steps)):
            self._train_epoch(train, deadline)
            row = self._evaluate(dev)
            self._save()
            each = (time.monotonic() - started) / (len(history) - first_epoch)
            left = min(each * (self.config.epochs - len(history)), deadline - time.monotonic())
            scores = f"loss {row['loss']:.3f}"
            if len(dev):
                scores += f", dev loss {row['dev_loss']:.3f}"
                scores += f", dev macro F1 {100 * row['dev_macro_f1']:.1f}"
            progress.say(
                f"Epoch {len(history)}/{self.config.epochs}: {scores}, "
                f"at most {progress.clock(max(left, 0))} left"
            )
        if self.timed_out:
            progress.say("Stopped by the time limit.")
        progress.say(f"Keeping epoch {self.position.best_epoch}.")
        _assign(self.changing, self.best)

    def _finished(self, steps_per_epoch: int) -> bool:
        done = len(self.position.history)
        stale = done - self.position.best_epoch
        patience = self.config.patience or math.inf
        gave_up = stale >= patience and stale * steps_per_epoch >= PATIENCE_STEPS
        return gave_up or done >= self.config.epochs

    def _train_epoch(self, train: Batches, deadline: float) -> None:
        at, epoch = self.position, len(self.position.history)
        plan = train.shuffled(self.config.batch_size, [self.config.seed, epoch])
        saved = time.monotonic()
        assert self.update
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
        row = {"loss": at.loss_sum / at.step}
        at.history.append(row)
        with self._averaged_weights():
            if len(dev):
                outputs, target = self.score(dev), TARGETS[self.config.target]
                row["dev_loss"] = float(outputs["loss"].mean())
                row["dev_macro_f1"] = target.macro_f1(dev.labels, outputs["scores"])
                self._require_finite(row["dev_loss"], len(at.history))
            is_chosen_on_dev = len(dev) and at.best_epoch and self.config.select_by != "last"
            best_row = at.history[at.best_epoch - 1]
            if not is_chosen_on_dev or self._merit(row) > self._merit(best_row):
                at.best_epoch = len(at.history)
                self.best = _values(self.changing)
        at.step, at.loss_sum = 0, 0.0
        if self.checkpoint:
            self._log(row, str(self.checkpoint.logs))
        return row

    def _log(self, row: dict[str, float], folder: str) -> None:
        """For TensorBoard. `tf.summary.scalar` would need that package."""
        values = [{"tag": name, "simple_value": value} for name, value in row.items()]
        writer = tf.summary.create_file_writer(folder)
        with writer.as_default(step=len(self.position.history)):
            summary = tf.compat.v1.Summary(value=values)
            tf.summary.experimental.write_raw_pb(summary.SerializeToString())
        writer.close()

    def _merit(self, row: dict[str, float]) -> tuple[float, float]:
        return row["dev_macro_f1"] if self.config.select_by == "macro_f1" else 0, -row["dev_loss"]

    @contextmanager
    def _averaged_weights(self) -> Iterator[None]:
        weights = self.model.trainable_weights if self.config.average_weights else []
        current = _values(weights)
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


def _values(variables: Sequence[keras.Variable]) -> list[np.ndarray]:
    return [variable.numpy() for variable in variables]


def _assign(variables: Sequence[keras.Variable], values: Sequence[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
