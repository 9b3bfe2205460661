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

    def of(self, layer: Evidence) -> tuple[float, float]:
        return layer.prior or self.evidence


@dataclass(frozen=True)
class Scored:
    """Some examples' labels, their scores so far, and their features without the steps."""

    labels: np.ndarray
    scores: np.ndarray
    features: Features

    def __len__(self) -> int:
        return len(self.labels)

    def select(self, rows: np.ndarray | slice) -> Scored:
        features = keras.tree.map_structure(lambda values: values[rows], self.features)
        return Scored(self.labels[rows], self.scores[rows], features)

    @classmethod
    def joined(cls, parts: Sequence[Scored]) -> Scored:
        fields = [(part.labels, part.scores, part.features) for part in parts]
        return cls(*keras.tree.map_structure(lambda *some: np.concatenate(some), *fields))

    def with_evidence(self, layers: Sequence[Evidence]) -> Scored:
        """Keeps what the layers say now in place of the vectors. A mixer then takes that, even when
        they have been fitted again."""
        said = {
            _kept_as(layer): self.apply(lambda _, features, layer=layer: layer(features)).scores  # type: ignore[misc]
            for layer in layers
        }
        sides = [side for side in self.features if side != "example"]
        features = {side: {"present": self.features[side]["present"]} for side in sides}
        return Scored(self.labels, self.scores, features | {"example": said})

    def apply(self, function: Callable[[Tensor, Features], Tensor]) -> Scored:
        """Replaces the scores by a function of them and the features, in bounded memory."""
        starts = range(0, len(self), POSTS_A_PASS)
        parts = [self.select(slice(start, start + POSTS_A_PASS)) for start in starts]
        scores = [function(part.scores, part.features) for part in parts]
        return Scored(self.labels, np.concatenate(scores or [self.scores]), self.features)


def _kept_as(layer: Evidence) -> str:
    return f"evidence of {layer.title}"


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
        kept = features.get("example", {})
        evidence = [
            kept[_kept_as(layer)] if _kept_as(layer) in kept else layer(features)
            for layer in self.probes
        ]
        return ops.stack([TARGETS[self.target].logits(scores), *evidence], axis=-1)

    def logits(self, terms: Tensor) -> Tensor:
        return ops.sum(terms * self.mix, axis=-1) + self.offset

    def call(self, scores: Tensor, features: Features) -> Tensor:
        return TARGETS[self.target].link(self.logits(self.terms(scores, features)))

    def fit(self, dev: Scored, train: np.ndarray, prior_weight: float, priors: Priors) -> None:
        """Sets the likeliest weights.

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
        of_frequency = target.frequency_weight(priors.fusion[0]), priors.frequency_spread
        of_shifts = [(0, 1)] * self.class_count
        known = [priors.fusion, *map(priors.of, self.probes), of_frequency, *of_shifts]
        mean, spread = np.array(known).T

        def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
            weights, shifts = np.split(values, [terms.shape[-1]])
            logits = terms @ weights + offset + target.shift_spread * shifts
            likelihood, slopes = target.log_likelihood(logits, on_dev)
            gains = [np.tensordot(slopes, terms, 2), target.shift_spread * slopes.sum(axis=0)]
            distances = (values - mean) / spread
            return distances @ distances / 2 - likelihood, distances / spread - np.hstack(gains)

        bounds = [priors.fusion_bounds, *[(0, None)] * len(self.probes)]
        bounds += [(None, None)] * (1 + self.class_count)  # type: ignore[list-item]
        best = optimize.minimize(loss_and_gradient, mean, jac=True, bounds=bounds).x
        mix, frequency_weight, shifts = np.split(best, [terms.shape[-1] - 1, terms.shape[-1]])
        self.mix.assign(mix)
        self.offset.assign(frequency_weight * frequency + target.shift_spread * shifts)

    def weights_by_title(self) -> dict[str, float]:
        titles = ["fusion", *(layer.title for layer in self.probes)]
        weights = self.mix.numpy().tolist()
        return {title: round(weight, 3) for title, weight in zip(titles, weights, strict=True)}

    def soften(self, temperature: float) -> None:
        """Scales the scores by a temperature, from now on."""
        self.mix.assign(self.mix / temperature)
        self.offset.assign(self.offset / temperature)
