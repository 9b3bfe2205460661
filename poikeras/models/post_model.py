"""The whole model, from raw text and image bytes to class scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from poikeras.encoders.layers import Encoder, ImageEncoder, TextEncoder
from poikeras.encoders.lxmert import JointEncoder
from poikeras.models.fallbacks import Fallbacks
from poikeras.models.head import Head
from poikeras.preprocess.images import ImageDecoder
from poikeras.preprocess.objects import ObjectDecoder, ObjectFiller
from poikeras.preprocess.text import TextNormalizer
from poikeras.preprocess.tokens import Tokenizer

Tensors = dict[str, Any]

PARTS: tuple[str, ...] = (
    "head",
    "normalizer",
    "tokenizer",
    "text_encoder",
    "decoder",
    "image_encoder",
)
PARTS += ("object_decoder", "object_filler", "joint_encoder", "fallbacks")
MARKER_TOKENS = 2  # The start and the end, which even an empty text has.


@keras.saving.register_keras_serializable("poikeras")
class PostModel(keras.Model):
    """A functional model of `{"text": ..., "image": ...}`, both string [batch], giving scores.

    Empty bytes mean no image. Scores are [batch, classes], in the order of `classes`. A fusion
    that uses one modality still takes both inputs, and has no layers for the other. A fusion
    of detected objects takes `objects` in place of `image`.

    It runs in three stages, `prepare`, `encode` and `classify`. Training enters part of the way
    along, with what it has cached, and so goes through the very layers that are served.

    Example:
        model = keras.saving.load_model("runs/a/model.keras")
        model({"text": ["lunch by the lake"], "image": [b""]})
    """

    def __init__(
        self,
        classes: Sequence[str],
        head: Head,
        *,
        normalizer: TextNormalizer | None = None,
        tokenizer: Tokenizer | None = None,
        text_encoder: TextEncoder | None = None,
        decoder: ImageDecoder | None = None,
        image_encoder: ImageEncoder | None = None,
        object_decoder: ObjectDecoder | None = None,
        object_filler: ObjectFiller | None = None,
        joint_encoder: JointEncoder | None = None,
        fallbacks: Fallbacks | None = None,
        **kwargs: Any,
    ) -> None:
        # These attribute names are the paths of the weights in every stored model.keras.
        self.head = head
        self.normalizer, self.tokenizer, self.text_encoder = normalizer, tokenizer, text_encoder
        self.decoder, self.image_encoder = decoder, image_encoder
        self.object_decoder, self.object_filler = object_decoder, object_filler
        self.joint_encoder, self.fallbacks = joint_encoder, fallbacks
        inputs = self._symbolic_inputs()
        super().__init__(inputs=inputs, outputs=self.run(inputs)["scores"], **kwargs)
        self.classes = list(classes)

    def prepare(self, posts: Tensors) -> Tensors:
        """Adds `token_ids` and `text_mask`, and `pixels` and `has_image`, or decodes `objects`."""
        batch = dict(posts)
        if self.tokenizer and self.normalizer:
            batch["token_ids"], batch["text_mask"] = self.tokenizer(self.normalizer(posts["text"]))
        if self.decoder:
            batch["pixels"], batch["has_image"] = self.decoder(posts["image"])
        if self.object_decoder:
            batch["objects"], batch["object_mask"] = self.object_decoder(posts["objects"])
        return batch

    def encode(self, batch: Tensors, training: bool | None = None) -> Tensors:
        """Replaces `token_ids` and `pixels`, where the batch has them, with their features."""
        features = dict(batch)
        if self.tokenizer:
            features["has_text"] = keras.ops.any(features["text_mask"][:, MARKER_TOKENS:], axis=1)
        if self.object_filler:
            features |= self.object_filler(features.pop("objects"), features.pop("object_mask"))
            features["objects_vector"] = features["image_vector"]
        if self.joint_encoder:
            features["image_vector"] = self.joint_encoder(dict(features), training=training)
        if self.text_encoder and "token_ids" in features:
            features["tokens"], features["text_vector"] = self.text_encoder(
                features.pop("token_ids"), features["text_mask"], training=training
            )
        if self.image_encoder and "pixels" in features:
            features["regions"], features["image_vector"] = self.image_encoder(
                features.pop("pixels"), features["has_image"]
            )
        return features

    def classify(self, features: Tensors, *, attention: bool = False) -> Tensors:
        """The head's outputs, with the scores of the fallbacks for the posts that need them."""
        outputs = self.head(features, attention=attention)
        if self.fallbacks:
            outputs["scores"] = self.fallbacks(outputs["scores"], features)
        return outputs

    def run(self, posts: Tensors) -> Tensors:
        """All of the head's outputs, and `has_image` from a model that looks at images."""
        features = self.encode(self.prepare(posts))
        seen = {"has_image": features["has_image"]} if "has_image" in features else {}
        return self.classify(features) | seen

    def pooled_width(self, modality: str) -> int:
        """The width of the vector that stands for a `text`, an `image` or `objects`."""
        layer = (
            self.object_filler if modality == "objects" else getattr(self, f"{modality}_encoder")
        )
        assert layer
        return layer.width

    def tuned_encoders(self) -> list[Encoder]:
        encoders = (self.text_encoder, self.image_encoder, self.joint_encoder)
        return [e for e in encoders if e and e.trainable]

    def feature_extractor(self) -> keras.Model:
        """A model of the same inputs and layers that gives the fused vector, [batch, width]."""
        inputs = self._symbolic_inputs()
        return keras.Model(inputs, self.run(inputs)["embedding"], name="post_features")

    @property
    def visual_input(self) -> str:
        """The name of the input beside `text`."""
        return "objects" if self.object_decoder else "image"

    def _symbolic_inputs(self) -> Tensors:
        names = ("text", self.visual_input)
        return {name: keras.Input((), dtype="string", name=name) for name in names}

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(as_tensors(inputs), *args, **kwargs)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        return super().predict(as_tensors(x), *args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        parts = {name: keras.saving.serialize_keras_object(getattr(self, name)) for name in PARTS}
        return {"name": self.name, "classes": list(self.classes), **parts}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "PostModel":
        parts = {name: keras.saving.deserialize_keras_object(config.get(name)) for name in PARTS}
        return cls(**config | parts)


def as_tensors(inputs: Any) -> Any:
    """Keras would read a list of strings as that many separate inputs."""
    if not isinstance(inputs, Mapping):
        return inputs
    return {
        name: tf.constant(list(value), tf.string)
        if isinstance(value, list | tuple | np.ndarray)
        else value
        for name, value in inputs.items()
    }
