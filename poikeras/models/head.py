"""From the inputs' features to class scores."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras

from poikeras.catalog import FUSIONS, resolve
from poikeras.evidence.mixer import Mixer
from poikeras.inputs.poolings import Pooling
from poikeras.layers.base import Features, Tensor, Tensors
from poikeras.models.migrations import updated_head
from poikeras.models.standardize import Standardize
from poikeras.scoring.targets import TARGETS
from poikeras.stored_layer import StoredLayer


@keras.saving.register_keras_serializable("poikeras")
class Head(StoredLayer):
    """Scales the features, fuses them, and classifies.

    It returns the fusion's outputs, with `logits` [batch, voters, classes] for the loss, and
    `scores` [batch, classes].

    Args:
        fusion: The name of a fusion.
        class_count: The number of classes.
        widths: The width of each side's features.
        scaled: The sides to standardise, each with the dropout of its channels.
        poolings: What makes several texts, or several photos, into one side.
        dropout: The dropout before the classifier.
        probes: A `Mixer`, which adds other evidence to the fusion's scores.
        temperature: What the logits of the final scores are divided by.
        target: The name of a `Target`.
        thresholds: With several labels, the score from which each is given.
    """

    parts = ("poolings", "probes")

    settings = (
        "fusion",
        "class_count",
        "widths",
        "scaled",
        "dropout",
        "temperature",
        "target",
        "thresholds",
    )

    def __init__(
        self,
        fusion: str,
        class_count: int,
        widths: Mapping[str, int],
        *,
        scaled: Mapping[str, float] | None = None,
        poolings: Sequence[Pooling] = (),
        dropout: float = 0.0,
        probes: Mixer | None = None,
        temperature: float = 1.0,
        target: str = "one_label",
        thresholds: Sequence[float] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.fusion, self.class_count, self.target = fusion, class_count, target
        self.widths, self.scaled = dict(widths), dict(scaled or {})
        self.dropout, self.temperature = dropout, temperature
        # The names of the attributes that hold layers are the paths of stored weights.
        for side, rate in self.scaled.items():
            setattr(self, f"{side}_scaler", Standardize(widths[side], rate))
        self.fuser = resolve(FUSIONS[fusion].implementation).for_head(widths, class_count, dropout)
        self.drop = keras.layers.Dropout(dropout)
        self.classifier = keras.layers.Dense(class_count) if self.fuser.needs_classifier else None
        self.poolings, self.probes, self.thresholds = list(poolings), probes, list(thresholds)

    def build(self, input_shape: Any = None) -> None:
        """The fusion and the classifier are built by a symbolic pass over features of `widths`."""
        super().build()
        self.class_bias = self.add_weight((self.class_count,), "zeros", trainable=False)
        features = {side: _symbolic_features(width) for side, width in self.widths.items()}
        if features:
            embedding = self.fuser.fuse(self.standardized(features))["embedding"]
            if self.classifier:
                self.classifier.build(embedding.shape)

    def scaler(self, side: str) -> Standardize:
        return getattr(self, f"{side}_scaler")

    def standardized(self, features: Features, training: bool | None = None) -> Features:
        scaled = {
            side: self.scaler(side)(features[side], training=training) for side in self.scaled
        }
        return features | scaled

    def pooled(self, features: Features, training: bool | None = None) -> Features:
        """What the fusion reads."""
        features = self.standardized(features, training)
        for pooling in self.poolings:
            features = pooling(features)
        return features

    def attention_of(self, features: Features) -> Tensors:
        """For each side that the fusion attends over, the weight of each step, [batch, steps]."""
        attention = self.fuser.attention_of(self.pooled(features))
        for pooling in reversed(self.poolings):
            attention = pooling.attention_before(attention, features)
        return attention

    def vote(self, features: Features, training: bool | None = None) -> Tensors:
        """The part that training updates. Its `scores` are the fusion's alone."""
        outputs = self.fuser.fuse(self.pooled(features, training), training)
        dropped = self.drop(outputs["embedding"], training=training)
        logits = self.fuser.votes_from(self.classifier(dropped) if self.classifier else dropped)
        target = TARGETS[self.target]
        votes = target.link(logits + self.class_bias)
        logits += target.loss_bias(self.class_bias)
        return outputs | {"logits": logits, "scores": self.fuser.join_votes(votes, features)}

    def fusion_counts(self) -> bool:
        """Whether the fusion has any weight in the scores. Without labels it has none."""
        return not self.probes or self.probes.weights_by_title()["fusion"] > 0

    def mixed(self, scores: Tensor, features: Features) -> Tensor:
        return self.probes(scores, features) if self.probes else scores

    def tempered(self, scores: Tensor, features: Features) -> Tensor:
        if self.temperature == 1:
            return scores
        target = TARGETS[self.target]
        return target.link(target.logits(scores) / self.temperature)

    def call(self, features: Features, training: bool | None = None) -> Tensors:
        outputs = self.vote(features, training)
        scores = self.mixed(outputs["scores"], features)
        return outputs | {"scores": self.tempered(scores, features)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return super().from_config(updated_head(config))


def _symbolic_features(width: int) -> Tensors:
    return {
        "present": keras.KerasTensor((None,), "bool"),
        "vector": keras.KerasTensor((None, width)),
        "steps": keras.KerasTensor((None, None, width)),
        "mask": keras.KerasTensor((None, None), "bool"),
    }
