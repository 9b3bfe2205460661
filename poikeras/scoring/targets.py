"""What is predicted, and so the loss, the link, the decision and the scores.

Keras and TensorFlow are imported on first use, since scoring an export's answers needs no Keras.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from scipy import special

from poikeras.data.labels import ANSWER_SEPARATOR
from poikeras.scoring import calibration, label_sets
from poikeras.scoring.metrics import overall_scores, score_report

Tensor = Any
Json = dict[str, Any]

SUREST = 1 - 1e-6  # In single precision, an independent score must stay short of 1.
RAREST = 0.01  # A label's evidence is scaled as if at least this share of the rows had it.


class Target(Protocol):
    """Logits and scores are [rows, classes]. So are indicators, which are true where a row has a
    class. `truth` is the labels as a data set has them. The methods on tensors run in a graph."""

    shift_spread: float  # The prior spread of what a mixer may add to one class's logits.

    def link(self, logits: Tensor) -> Tensor:
        """The scores of these logits."""

    def logits(self, scores: Tensor) -> Tensor:
        """Undoes `link`."""

    def losses(self, votes: Tensor, truth: Tensor, class_weights: np.ndarray) -> Tensor:
        """Each row's loss, from logits [rows, voters, classes]."""

    def decide(self, scores: Tensor, classes: Tensor, thresholds: Sequence[float]) -> Tensor:
        """Each row's answer, as a string."""

    def indicators(self, truth: np.ndarray, class_count: int) -> np.ndarray:
        """Those of these labels."""

    def class_weights(self, train: np.ndarray) -> np.ndarray:
        """For the loss, from the training rows' indicators."""

    def bias(self, train: np.ndarray, prior_weight: float) -> np.ndarray:
        """What is added to the logits. With a `prior_weight` of 1, it gives the classes' shares."""

    def loss_bias(self, bias: Tensor) -> Tensor:
        """The part of that which the loss sees."""

    def centred(self, indicators: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """What a probe regresses onto, where the training rows have these shares."""

    def frequency_terms(
        self, train: np.ndarray, dev: np.ndarray, prior_weight: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """For a mixer: the logits of the classes' frequencies, and what dev's labels add."""

    def frequency_weight(self, fusion_weight: float) -> float:
        """The weight that a mixer is expected to give those frequencies."""

    def log_likelihood(self, logits: np.ndarray, has: np.ndarray) -> tuple[float, np.ndarray]:
        """Of all these indicators together, with its slope in each logit."""

    def aligned(self, logits: Tensor, others: Tensor, weights: Tensor) -> Tensor:
        """Logits of the same scores, that can stand beside `others` for the weighted classes."""

    def can_learn(self, wanted: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Which rows, by their indicators, are a fair test of a model of the rows `train`."""

    def temperature(self, truth: np.ndarray, scores: np.ndarray) -> float:
        """What to divide the logits by, so that the scores mean what they say."""

    def reliability(self, truth: np.ndarray, scores: np.ndarray) -> Json:
        """How far they do."""

    def thresholds(self, truth: np.ndarray, scores: np.ndarray) -> list[float]:
        """Those that `decide` and `report` need, if any."""

    def moved(self, scores: np.ndarray, old: list[float], new: list[float]) -> np.ndarray:
        """Scores that give the same answers with the `new` thresholds as these with the `old`."""

    def macro_f1(self, truth: np.ndarray, scores: np.ndarray) -> float:
        """The score by which an epoch is chosen."""

    def report(
        self, truth: np.ndarray, scores: np.ndarray, classes: Sequence[str], **details: Any
    ) -> Json:
        """Every score. `details` has `thresholds`, `has_image`, `has_text` and `groups`."""


class OneLabel(Target):
    """Each row has exactly one class, and its label is that class's number."""

    shift_spread = 0.0
    temperature = staticmethod(calibration.fit_temperature)
    reliability = staticmethod(calibration.reliability)

    def link(self, logits: Tensor) -> Tensor:
        return _ops().softmax(logits)

    def logits(self, scores: Tensor) -> Tensor:
        return _ops().log(scores + calibration.FLOOR)

    def losses(self, votes: Tensor, truth: Tensor, class_weights: np.ndarray) -> Tensor:
        ops = _ops()
        log_likelihoods = ops.mean(ops.log_softmax(votes), axis=1)
        weights = ops.one_hot(truth, len(class_weights)) * class_weights
        return -ops.sum(weights * log_likelihoods, axis=1)

    def decide(self, scores: Tensor, classes: Tensor, thresholds: Sequence[float]) -> Tensor:
        return _ops().take(classes, _ops().argmax(scores, axis=1), axis=0)

    def indicators(self, truth: np.ndarray, class_count: int) -> np.ndarray:
        return np.equal.outer(truth, np.arange(class_count))

    def class_weights(self, train: np.ndarray) -> np.ndarray:
        counts = np.maximum(train.sum(axis=0), 1)
        return (counts.mean() / counts).astype(np.float32)

    def bias(self, train: np.ndarray, prior_weight: float) -> np.ndarray:
        return -prior_weight * np.log(self.class_weights(train))

    def loss_bias(self, bias: Tensor) -> Tensor:
        return 0.0  # Balanced weights have taken the classes' frequencies out of the loss.

    def centred(self, indicators: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return indicators - shares

    def frequency_terms(
        self, train: np.ndarray, dev: np.ndarray, prior_weight: float
    ) -> tuple[np.ndarray, np.ndarray]:
        frequency = np.log(train.sum(axis=0) + 1)
        frequency -= frequency.mean()
        return frequency, np.log(dev.sum(axis=0) + 1) - prior_weight * frequency

    def frequency_weight(self, fusion_weight: float) -> float:
        return 0.25

    def log_likelihood(self, logits: np.ndarray, has: np.ndarray) -> tuple[float, np.ndarray]:
        logs = special.log_softmax(logits, axis=1)
        return logs[has].sum(), has - np.exp(logs)

    def aligned(self, logits: Tensor, others: Tensor, weights: Tensor) -> Tensor:
        """The best of the weighted classes gets the logit that the best has in `others`. Any other
        class then wins exactly where it wins there."""
        bests = [
            _ops().max(some + self.logits(weights), axis=1, keepdims=True)
            for some in (logits, others)
        ]
        return logits - bests[0] + bests[1]

    def can_learn(self, wanted: np.ndarray, train: np.ndarray) -> np.ndarray:
        return wanted @ train.any(axis=0)

    def thresholds(self, truth: np.ndarray, scores: np.ndarray) -> list[float]:
        return []

    def moved(self, scores: np.ndarray, old: list[float], new: list[float]) -> np.ndarray:
        return scores

    def macro_f1(self, truth: np.ndarray, scores: np.ndarray) -> float:
        return overall_scores(truth, scores.argmax(axis=1))["macro_f1"]

    def report(
        self, truth: np.ndarray, scores: np.ndarray, classes: Sequence[str], **details: Any
    ) -> Json:
        del details["thresholds"]
        return score_report(truth, scores, classes, **details)


class SeveralLabels(Target):
    """Each row has any number of classes, whose scores are independent. Labels are indicators."""

    shift_spread = 1.0
    temperature = staticmethod(label_sets.label_set_temperature)
    reliability = staticmethod(label_sets.label_set_reliability)
    macro_f1 = staticmethod(label_sets.label_set_macro_f1)
    report = staticmethod(label_sets.label_set_report)  # type: ignore[assignment]

    def link(self, logits: Tensor) -> Tensor:
        return _ops().sigmoid(logits)

    def logits(self, scores: Tensor) -> Tensor:
        scores = _ops().clip(scores, 1 - SUREST, SUREST)
        return _ops().log(scores / (1 - scores))

    def losses(self, votes: Tensor, truth: Tensor, class_weights: np.ndarray) -> Tensor:
        ops = _ops()
        each = ops.softplus(ops.where(truth[:, None], -votes, votes))
        return ops.sum(ops.mean(each, axis=1) * class_weights, axis=1)

    def decide(self, scores: Tensor, classes: Tensor, thresholds: Sequence[float]) -> Tensor:
        import tensorflow as tf

        given = tf.where(scores >= list(thresholds), classes + ANSWER_SEPARATOR, "")
        return tf.strings.regex_replace(tf.strings.reduce_join(given, axis=1), ".$", "")

    def indicators(self, truth: np.ndarray, class_count: int) -> np.ndarray:
        return truth

    def class_weights(self, train: np.ndarray) -> np.ndarray:
        return np.ones(train.shape[1], np.float32)

    def bias(self, train: np.ndarray, prior_weight: float) -> np.ndarray:
        return special.logit((train.sum(axis=0) + 0.5) / (len(train) + 1))

    def loss_bias(self, bias: Tensor) -> Tensor:
        return bias

    def centred(self, indicators: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """One weight serves all labels, and a rare label's probability moves less for its logit."""
        variance = np.maximum(shares * (1 - shares), RAREST)
        return (indicators - shares) / np.sqrt(4 * variance)

    def frequency_terms(
        self, train: np.ndarray, dev: np.ndarray, prior_weight: float
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.bias(train, 1), np.zeros(train.shape[1])

    def frequency_weight(self, fusion_weight: float) -> float:
        return 1 - fusion_weight  # The fusion's logits hold the frequencies already.

    def log_likelihood(self, logits: np.ndarray, has: np.ndarray) -> tuple[float, np.ndarray]:
        return special.log_expit(np.where(has, logits, -logits)).sum(), has - special.expit(logits)

    def aligned(self, logits: Tensor, others: Tensor, weights: Tensor) -> Tensor:
        return logits

    def can_learn(self, wanted: np.ndarray, train: np.ndarray) -> np.ndarray:
        return np.ones(len(wanted), bool)  # A row tests all the labels that it lacks, too.

    def moved(self, scores: np.ndarray, old: list[float], new: list[float]) -> np.ndarray:
        before, after = (special.logit(np.clip(cuts, 1 - SUREST, SUREST)) for cuts in (old, new))
        return special.expit(special.logit(scores) - before + after)

    def thresholds(self, truth: np.ndarray, scores: np.ndarray) -> list[float]:
        return label_sets.choose_thresholds(truth, scores).astype(np.float32).tolist()


def _ops() -> Any:
    from keras import ops

    return ops


TARGETS: dict[str, Target] = {"one_label": OneLabel(), "several_labels": SeveralLabels()}
