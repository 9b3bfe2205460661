"""LXMERT (Tan and Bansal, 2019), built from keras-hub's blocks."""

from typing import Any

import keras
import tensorflow as tf
from keras import layers
from keras_hub.layers import PositionEmbedding, TransformerEncoder

from poikeras.encoders.checkpoints import SizedModel
from poikeras.encoders.layers import Encoder

EPSILON = 1e-12
# By their names in a `transformers` config.
SIZES = (
    "vocab_size",
    "hidden_size",
    "num_attention_heads",
    "intermediate_size",
    "max_position_embeddings",
    "l_layers",
    "r_layers",
    "x_layers",
    "visual_feat_dim",
    "hidden_dropout_prob",
)


@keras.saving.register_keras_serializable("poikeras")
class Lxmert(SizedModel):
    """Reads a text and a photo's objects together.

    Maps `token_ids` and `text_mask`, and `regions`, `boxes` and `image_mask`, to the `tokens`,
    the `regions` and the `pooled` vector, each after they have read the other modality.

    Args:
        sizes: A `transformers` config, or at least its entries that `SIZES` names.
    """

    def __init__(self, sizes: dict[str, Any], **kwargs: Any) -> None:
        width = sizes["hidden_size"]
        heads = sizes["num_attention_heads"]
        rate = sizes["hidden_dropout_prob"]

        def norm(name: str) -> layers.Layer:
            return layers.LayerNormalization(epsilon=EPSILON, name=name)

        def block(name: str) -> layers.Layer:
            return TransformerEncoder(
                sizes["intermediate_size"], heads, rate, "gelu", EPSILON, name=name
            )

        inputs = {
            "token_ids": keras.Input((None,), dtype="int32", name="token_ids"),
            "text_mask": keras.Input((None,), dtype="bool", name="text_mask"),
            "regions": keras.Input((None, sizes["visual_feat_dim"]), name="regions"),
            "boxes": keras.Input((None, 4), name="boxes"),
            "image_mask": keras.Input((None,), dtype="bool", name="image_mask"),
        }
        ids, text_mask, regions, boxes, image_mask = inputs.values()

        text = layers.Embedding(sizes["vocab_size"], width, name="words")(ids)
        positions = PositionEmbedding(sizes["max_position_embeddings"], name="positions")(text)
        segments = layers.Embedding(1, width, name="segments")(keras.ops.zeros_like(ids))
        text = layers.Dropout(rate)(norm("text_norm")(layers.Add()([text, positions, segments])))

        contents = norm("region_norm")(layers.Dense(width, name="region_dense")(regions))
        locations = norm("box_norm")(layers.Dense(width, name="box_dense")(boxes))
        image = layers.Dropout(rate)(layers.Average()([contents, locations]))

        for n in range(sizes["l_layers"]):
            text = block(f"text_{n}")(text, padding_mask=text_mask)
        for n in range(sizes["r_layers"]):
            image = block(f"image_{n}")(image, padding_mask=image_mask)
        for n in range(sizes["x_layers"]):
            # One attention and one norm serve both directions.
            cross = layers.MultiHeadAttention(
                heads, width // heads, dropout=rate, name=f"cross_{n}"
            )
            cross_norm, dropout = norm(f"cross_norm_{n}"), layers.Dropout(rate)
            from_image = dropout(cross(text, image, attention_mask=image_mask[:, None]))
            from_text = dropout(cross(image, text, attention_mask=text_mask[:, None]))
            text = cross_norm(layers.Add()([text, from_image]))
            image = cross_norm(layers.Add()([image, from_text]))
            text = block(f"cross_text_{n}")(text, padding_mask=text_mask)
            image = block(f"cross_image_{n}")(image, padding_mask=image_mask)
        pooled = layers.Dense(width, "tanh", name="pooler")(text[:, 0])
        super().__init__(inputs, {"tokens": text, "regions": image, "pooled": pooled}, **kwargs)
        self.sizes = {name: sizes[name] for name in SIZES}


@keras.saving.register_keras_serializable("poikeras")
class JointEncoder(Encoder):
    """Maps a dict with LXMERT's inputs to its pooled vector, [batch, width].

    Args:
        backbone: The LXMERT.
    """

    def __init__(self, backbone: Lxmert, **kwargs: Any) -> None:
        super().__init__(backbone, backbone.sizes["hidden_size"], **kwargs)

    def call(self, features: dict[str, tf.Tensor], training: bool | None = None) -> tf.Tensor:
        inputs = {name: features[name] for name in self.backbone.input}
        return tf.cast(self.backbone(inputs, training=training)["pooled"], tf.float32)

    def compute_output_spec(self, *inputs: Any, **options: Any) -> keras.KerasTensor:
        return keras.KerasTensor((None, self.width))
