"""Weighing the fusion and each kind of evidence against each other, on held-out examples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops
from scipy import optimize

from poikeras.evidence.base import Evidence
from poikeras.layers.base import Features, Tensor
from poikeras.scoring.targets import TARGETS
from poikeras.stored_layer import StoredLayer

POSTS_A_PASS = 256


@dataclass(frozen=True)
class Priors:
    """The mean and spread of each weight's prior, which is what a small dev split falls back on."""

    fusion: tuple[float, float] = (0.5, 0.25)
    evidence: tuple[float, float] = (2.5, 2.0)
    frequency_spread: float = 0.5
    fusion_bounds: tuple[float, float | None] = (0.1, None)


@dataclass(frozen=True)
class Scored:
    """Some examples' labels, their scores so far, and their features without the steps."""

    labels: np.ndarray
    scores: np.ndarray
    features: Features

    def __len__(self) -> int:
        return len(self.labels)

    def select(self, rows: np.ndarray | slice) -> "Scored":
        features = keras.tree.map_structure(lambda values: values[rows], self.features)
        return Scored(self.labels[rows], self.scores[rows], features)

    def apply(self, function: Callable[[Tensor, Features], Tensor]) -> "Scored":
        """Replaces the scores by a function of them and the features, in bounded memory."""
        starts = range(0, len(self), POSTS_A_PASS)
        parts = [self.select(slice(start, start + POSTS_A_PASS)) for start in starts]
        scores = [function(part.scores, part.features) for part in parts]
        return Scored(self.labels, np.concatenate(scores or [self.scores]), self.features)


@keras.saving.register_keras_serializable("poikeras")
class Mixer(StoredLayer):
    """Adds the evidence to the logits of the fusion's scores. Until fitted, it changes nothing.

    Args:
        probes: The layers of evidence, of any kind. Stored weights are found under this name.
        class_count: The number of classes.
        target: The name of a `Target`.
    """

    parts = ("probes",)

    settings = ("class_count", "target")

    def __init__(
        self, probes: Sequence[Evidence], class_count: int, target: str = "one_label", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.probes, self.class_count, self.target = list(probes), class_count, target

    def build(self, input_shape: Any = None) -> None:
        super().build()
        self.mix = self.add_weight((1 + len(self.probes),), "ones", trainable=False, name="mix")
        self.offset = self.add_weight((self.class_count,), "zeros", trainable=False, name="offset")

    def terms(self, scores: Tensor, features: Features) -> Tensor:
        """What `mix` weighs, [batch, classes, terms]: the fusion, and then each evidence."""
        evidence = [layer(features) for layer in self.probes]
        return ops.stack([TARGETS[self.target].logits(scores), *evidence], axis=-1)

    def call(self, scores: Tensor, features: Features) -> Tensor:
        logits = ops.sum(self.terms(scores, features) * self.mix, axis=-1) + self.offset
        return TARGETS[self.target].link(logits)

    def fit(
        self, dev: Scored, train: np.ndarray, prior_weight: float, priors: Priors
    ) -> dict[str, float]:
        """Sets the likeliest weights, and returns those of the fusion and of each evidence.

        They are fitted to dev's true odds. The model keeps only the share `prior_weight` of the
        log frequencies of the training classes, whose indicators `train` has.
        """
        target = TARGETS[self.target]
        on_dev = target.indicators(dev.labels, self.class_count)
        frequency, offset = target.frequency_terms(train, on_dev, prior_weight)
        terms = np.empty((len(dev), self.class_count, len(self.probes) + 2))
        terms[..., -1] = frequency
        if len(dev):
            terms[..., :-1] = dev.apply(self.terms).scores
        evidence_priors = [priors.evidence] * len(self.probes)
        of_frequency = target.frequency_weight(priors.fusion[0]), priors.frequency_spread
        mean, spread = np.array([priors.fusion, *evidence_priors, of_frequency]).T

        def loss(weights: np.ndarray) -> float:
            likelihood = target.log_likelihood(terms @ weights + offset, dev.labels)
            return np.square((weights - mean) / spread).sum() / 2 - likelihood

        bounds = [priors.fusion_bounds, *[(0, None)] * len(self.probes), (None, None)]
        *mix, shift = optimize.minimize(loss, mean, bounds=bounds).x.tolist()
        self.mix.assign(np.array(mix))
        self.offset.assign(shift * frequency)
        titles = ["fusion", *(layer.title for layer in self.probes)]
        return {title: round(weight, 3) for title, weight in zip(titles, mix, strict=True)}

    def soften(self, temperature: float) -> None:
        """Scales the scores by a temperature, from now on."""
        self.mix.assign(self.mix / temperature)
        self.offset.assign(self.offset / temperature)
