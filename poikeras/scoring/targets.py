"""What is predicted, and so the loss, the link, the decision and the scores.

Keras is imported on first use, since scoring an export's answers needs none.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from poikeras.scoring.calibration import FLOOR, fit_temperature, reliability
from poikeras.scoring.metrics import overall_scores, score_report

Tensor = Any


class Target(ABC):
    """Logits and scores are [rows, classes]. The methods on tensors run in a graph."""

    @abstractmethod
    def link(self, logits: Tensor) -> Tensor:
        """The scores of these logits."""

    @abstractmethod
    def logits(self, scores: Tensor) -> Tensor:
        """Undoes `link`."""

    @abstractmethod
    def losses(self, votes: Tensor, labels: Tensor, class_weights: np.ndarray) -> Tensor:
        """Each row's loss, from logits [rows, voters, classes]."""

    @abstractmethod
    def decide(self, scores: Tensor, classes: Tensor) -> Tensor:
        """Each row's answer, as a string."""

    @abstractmethod
    def indicators(self, labels: np.ndarray, class_count: int) -> np.ndarray:
        """[rows, classes], with 1 where the row has the class."""

    @abstractmethod
    def log_likelihood(self, logits: np.ndarray, labels: np.ndarray) -> float:
        """Of all the labels together."""

    @abstractmethod
    def temperature(self, truth: np.ndarray, scores: np.ndarray) -> float:
        """What to divide the logits by, so that the scores mean what they say."""

    @abstractmethod
    def reliability(self, truth: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
        """How far they do."""

    @abstractmethod
    def macro_f1(self, truth: np.ndarray, scores: np.ndarray) -> float:
        """The score by which an epoch is chosen."""

    @abstractmethod
    def report(
        self, truth: np.ndarray, scores: np.ndarray, classes: Sequence[str], **about_rows: Any
    ) -> dict[str, Any]:
        """Every score, with its interval. `about_rows` has `has_image`, `has_text` and `groups`."""


class OneLabel(Target):
    """Each row has exactly one class, and its label is that class's number."""

    temperature = staticmethod(fit_temperature)
    reliability = staticmethod(reliability)
    report = staticmethod(score_report)  # type: ignore[assignment]

    def link(self, logits: Tensor) -> Tensor:
        return _ops().softmax(logits)

    def logits(self, scores: Tensor) -> Tensor:
        return _ops().log(scores + FLOOR)

    def losses(self, votes: Tensor, labels: Tensor, class_weights: np.ndarray) -> Tensor:
        ops = _ops()
        log_likelihoods = ops.mean(ops.log_softmax(votes), axis=1)
        weights = ops.one_hot(labels, len(class_weights)) * class_weights
        return -ops.sum(weights * log_likelihoods, axis=1)

    def decide(self, scores: Tensor, classes: Tensor) -> Tensor:
        return _ops().take(classes, _ops().argmax(scores, axis=1), axis=0)

    def indicators(self, labels: np.ndarray, class_count: int) -> np.ndarray:
        return np.equal.outer(labels, np.arange(class_count))

    def log_likelihood(self, logits: np.ndarray, labels: np.ndarray) -> float:
        return special.log_softmax(logits, axis=1)[np.arange(len(labels)), labels].sum()

    def macro_f1(self, truth: np.ndarray, scores: np.ndarray) -> float:
        return overall_scores(truth, scores.argmax(axis=1))["macro_f1"]


def _ops() -> Any:
    from keras import ops

    return ops


TARGETS: dict[str, Target] = {"one_label": OneLabel()}
