"""The whole model, from raw text and image bytes to class scores."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import keras
import tensorflow as tf

from poikeras.catalog import FUSIONS, input_class
from poikeras.encoders.layers import Encoder
from poikeras.inputs.base import Input
from poikeras.inputs.columns import column_named
from poikeras.layers.base import Features, Tensors
from poikeras.models.base import ServedModel
from poikeras.models.fallbacks import Fallbacks
from poikeras.models.head import Head


@keras.saving.register_keras_serializable("poikeras")
class PostModel(ServedModel):
    """A functional model of `{"text": ..., "image": ...}`, both string [batch], giving scores.

    Empty bytes mean no image. A fusion that uses one modality still takes both, and has no layers
    for the other. A fusion of detected objects takes `objects` in place of `image`, and any other
    input adds its own column. Each input's layers are attributes, such as `text_encoder`.

    It runs in three stages, `prepare`, `encode` and `classify`. Training enters part of the way
    along, with what it has cached, and so goes through the very layers that are served.

    Args:
        classes: The names of the classes, in the order of the scores.
        post_inputs: The inputs that the head's fusion reads.
        head: From their features to scores.
        fallbacks: For the posts that the head can't judge.
        schema: As JSON, what its table has beyond one text, one photo and one label. It is served,
            so that a client can read another such table.

    Example:
        model = keras.saving.load_model("runs/a/model.keras")
        model({"text": ["lunch by the lake"], "image": [b""]})
    """

    def __init__(
        self,
        classes: Sequence[str],
        post_inputs: Sequence[Input],
        head: Head,
        fallbacks: Fallbacks | None = None,
        schema: str = "",
        **kwargs: Any,
    ) -> None:
        self.post_inputs, self.head, self.fallbacks = tuple(post_inputs), head, fallbacks
        for one in post_inputs:
            for name, layer in one.layers().items():
                setattr(self, name, layer)
        posts = self._symbolic_posts()
        super().__init__(inputs=posts, outputs=self.run(posts)["scores"], **kwargs)
        self.classes, self.schema = list(classes), schema

    def columns(self) -> dict[str, str]:
        """The name of the model's input for each side."""
        read = {one.side: one.column for one in self.post_inputs}
        return {"text": "text", "image": "image"} | read

    def inputs_by_side(self) -> dict[str, Input]:
        return {one.side: one for one in self.post_inputs}

    def prepare(self, posts: Tensors) -> Features:
        """`example` keeps the raw posts, so that even a model without inputs knows their number."""
        prepared = {one.side: one.prepare(posts[one.column]) for one in self.post_inputs}
        return prepared | {"example": dict(posts)}

    def encode(self, batch: Features, training: bool | None = None) -> Features:
        """`batch` comes from `prepare`, or from the cache."""
        return batch | {one.side: one.encode(batch, training) for one in self.post_inputs}

    def classify(self, features: Features) -> Tensors:
        """The head's outputs, with the scores of the fallbacks for the posts that need them."""
        outputs = self.head(features)
        if self.fallbacks:
            outputs["scores"] = self.fallbacks(outputs["scores"], features)
        return outputs

    def run(self, posts: Tensors) -> Tensors:
        return self.classify(self.encode(self.prepare(posts)))

    def serve(self, inputs: Tensors) -> Tensors:
        sizes = tf.stack([tf.size(values) for values in inputs.values()])
        matched = tf.debugging.assert_equal(
            sizes, sizes[0], "All inputs need one element for each post"
        )
        with tf.control_dependencies([matched]):
            posts = {name: tf.identity(values) for name, values in inputs.items()}
        features = self.encode(self.prepare(posts))
        outputs = self.classify(features)
        reply = self.classified(outputs["scores"], self.head.target, self.head.thresholds)
        if self.schema:
            reply["schema"] = tf.fill(sizes[:1], self.schema)
        reply |= {name: outputs[name] for name in ("embedding", "text_share") if name in outputs}
        if "image" in features:
            absent = tf.where(tf.equal(posts[self.columns()["image"]], ""), "none", "unreadable")
            reply["image_status"] = tf.where(features["image"]["present"], "ok", absent)
        return reply

    def example_inputs(self) -> dict[str, list[bytes]]:
        unread = {name: column_named(name).examples() for name in self.columns().values()}
        return unread | {one.column: one.examples() for one in self.post_inputs}

    def tuned_encoders(self) -> list[Encoder]:
        encoders = [encoder for one in self.post_inputs for encoder in one.tuned_encoders()]
        return list(dict.fromkeys(encoders))  # Several texts share one.

    def feature_extractor(self) -> keras.Model:
        """A model of the same inputs and layers that gives the fused vector, [batch, width]."""
        posts = self._symbolic_posts()
        return keras.Model(posts, self.run(posts)["embedding"], name="post_features")

    def _symbolic_posts(self) -> Tensors:
        names = self.columns().values()
        return {name: keras.Input((), dtype="string", name=name) for name in names}

    def get_config(self) -> dict[str, Any]:
        layers = {"head": self.head, "fallbacks": self.fallbacks}
        for one in self.post_inputs:
            layers |= one.layers()
        parts = keras.saving.serialize_keras_object(layers)
        inputs = {"inputs": [one.name for one in self.post_inputs], "schema": self.schema}
        return {"name": self.name, "classes": list(self.classes), **inputs, **parts}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        @cache
        def part(name: str) -> Any:
            return keras.saving.deserialize_keras_object(config.get(name))

        head = part("head")
        kinds = map(input_class, config.get("inputs", FUSIONS[head.fusion].inputs))
        inputs = [kind(**{name: part(name) for name in kind.layer_names}) for kind in kinds]
        schema = config.get("schema", "")
        return cls(config["classes"], inputs, head, part("fallbacks"), schema, name=config["name"])
