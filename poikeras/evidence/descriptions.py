"""Evidence that needs no label: how near a post is to the words that describe each class."""

from collections.abc import Mapping
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from poikeras.config.posts import PostConfig
from poikeras.data.schema import kind_of
from poikeras.evidence.base import Evidence, Labelled
from poikeras.evidence.mixer import Mixer, Priors, Scored
from poikeras.evidence.probe import EPSILON
from poikeras.layers.base import Features, Tensor
from poikeras.scoring.targets import TARGETS, Target

# The mean and spread of the weight's prior. With no label to go by, the weight is that mean.
DESCRIBED_PRIORS = {"text": (9.0, 3.0), "image": (8.0, 4.0)}
NAMED_PRIOR = (5.0, 3.0)  # A class's name alone says less, and may say nothing.
TRUSTED_FROM = 5  # Examples of a class.


@keras.saving.register_keras_serializable("poikeras")
class Descriptions(Evidence):
    """The cosine between a post's centred vector and each class's.

    Args:
        side: The side whose pooled vector it reads.
        width: The width of that vector.
        class_count: The number of classes.
        prior: The mean and spread of its weight's prior.
    """

    settings = ("side", "width", "class_count", "prior")
    needs_labels = False

    def __init__(
        self, side: str, width: int, class_count: int, prior: tuple[float, float], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.side, self.width, self.class_count, self.prior = side, width, class_count, prior
        self.title = f"{side} descriptions"

    @classmethod
    def for_model(
        cls, config: PostConfig, pooled_widths: Mapping[str, int], class_count: int
    ) -> list[Self]:
        sides = [side for side in config.described_sides if side in pooled_widths]
        kinds = [kind_of(side) for side in sides]
        layers = []
        for side, kind in zip(sides, kinds, strict=True):
            mean, spread = DESCRIBED_PRIORS[kind] if config.classes else NAMED_PRIOR
            mean /= kinds.count(kind) ** 0.5  # A post's texts say much the same.
            layers.append(cls(side, pooled_widths[side], class_count, (mean, spread)))
        return layers

    def build(self, input_shape: Any = None) -> None:
        self.center = self.add_weight((self.width,), "zeros", trainable=False)
        self.linear = self.add_weight((self.width, self.class_count), "zeros", trainable=False)

    def call(self, features: Features) -> Tensor:
        own = features[self.side]
        vectors = ops.normalize(own.get("pooled", own["vector"]), epsilon=EPSILON)
        directions = ops.normalize(vectors - self.center, epsilon=EPSILON)
        return ops.where(own["present"][:, None], ops.matmul(directions, self.linear), 0)

    def fit(self, train: Labelled, dev: Labelled, target: Target) -> None:
        description = train.description(self.side)
        self.center.assign(description.center)
        self.linear.assign(description.directions.T)


@keras.saving.register_keras_serializable("poikeras")
class DescribedMixer(Mixer):
    """A mixer for a run in which some classes have few examples, or only their descriptions.

    What has learnt from labels would hardly ever give such a class. So a class's logit is the mixed
    one only as far as its `trust` goes, and for the rest it is that of the descriptions alone.
    """

    def build(self, input_shape: Any = None) -> None:
        super().build()
        self.trust = self.add_weight((self.class_count,), "ones", trainable=False)
        self.described_mix = self.add_weight(self.mix.shape, "zeros", trainable=False)
        self.described_offset = self.add_weight((), "zeros", trainable=False)

    def logits(self, terms: Tensor) -> Tensor:
        described = ops.sum(terms * self.described_mix, axis=-1) + self.described_offset
        learnt = TARGETS[self.target].aligned(super().logits(terms), described, self.trust)
        return self.trust * learnt + (1 - self.trust) * described

    def fit(self, dev: Scored, train: np.ndarray, prior_weight: float, priors: Priors) -> None:
        unaided = [0 if one.needs_labels else priors.of(one)[0] for one in self.probes]
        self.described_mix.assign(np.array([0, *unaided]))
        counts = train.sum(axis=0)
        self.trust.assign(np.minimum(counts / np.clip(counts.max(), 1, TRUSTED_FROM), 1))
        # Without labels, each post is taken to have one class, and the classes to be even.
        usual = train[:, counts > 0] if counts.any() else np.eye(self.class_count, dtype=bool)
        self.described_offset.assign(TARGETS[self.target].bias(usual, 1).mean())
        if counts.any():
            super().fit(dev, train, prior_weight, priors)
        else:
            self.mix.assign(self.described_mix)

    def soften(self, temperature: float) -> None:
        super().soften(temperature)
        self.described_mix.assign(self.described_mix / temperature)
        self.described_offset.assign(self.described_offset / temperature)
