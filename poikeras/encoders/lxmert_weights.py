"""Where each of LXMERT's weights is in a `transformers` checkpoint."""

import re
from pathlib import Path
from typing import Any

import keras
import numpy as np
from safetensors import safe_open

from poikeras.encoders.checkpoints import NamedLayers, copy_weights
from poikeras.encoders.lxmert import Lxmert

PARTS = {
    "words": "embeddings.word_embeddings",
    "positions": "embeddings.position_embeddings",
    "segments": "embeddings.token_type_embeddings",
    "text_norm": "embeddings.LayerNorm",
    "region_dense": "encoder.visn_fc.visn_fc",
    "region_norm": "encoder.visn_fc.visn_layer_norm",
    "box_dense": "encoder.visn_fc.box_fc",
    "box_norm": "encoder.visn_fc.box_layer_norm",
    "pooler": "pooler.dense",
}
# What the checkpoint calls a block's attention and its two dense layers.
BLOCK_PARTS = ("attention", "intermediate", "output")
CROSS_BLOCK_PARTS = ("self_att", "inter", "output")


def load(sizes: dict[str, Any], checkpoint: Path) -> Lxmert:
    """A pretrained LXMERT.

    Args:
        sizes: Its `transformers` config.
        checkpoint: Its safetensors file.
    """
    model = Lxmert(sizes)
    with safe_open(checkpoint, "numpy") as file:
        # A checkpoint with task heads has its base under a prefix.
        keys = {re.sub(r"^(module\.)?(lxmert|bert)\.", "", key): key for key in file.keys()}  # noqa: SIM118

        def read(name: str) -> np.ndarray:
            value = file.get_tensor(keys[name])
            return value[:1] if PARTS["segments"] in name else value  # A post is one segment.

        copy_weights(_places(model), read)
    return model


def _places(model: Lxmert) -> NamedLayers:
    layer = model.get_layer
    yield from ((layer(ours), theirs) for ours, theirs in PARTS.items())
    for side, stack, count in (("text", "layer", "l_layers"), ("image", "r_layers", "r_layers")):
        for n in range(model.sizes[count]):
            yield from _block(layer(f"{side}_{n}"), f"encoder.{stack}.{n}.", BLOCK_PARTS)
    for n in range(model.sizes["x_layers"]):
        base = f"encoder.x_layers.{n}"
        cross = layer(f"cross_{n}"), layer(f"cross_norm_{n}")
        yield from _attention(*cross, f"{base}.visual_attention", "att")
        yield from _block(layer(f"cross_text_{n}"), f"{base}.lang_", CROSS_BLOCK_PARTS)
        yield from _block(layer(f"cross_image_{n}"), f"{base}.visn_", CROSS_BLOCK_PARTS)


def _attention(
    attention: keras.layers.Layer, norm: keras.layers.Layer, base: str, inner: str
) -> NamedLayers:
    for part in ("query", "key", "value"):
        yield getattr(attention, f"{part}_dense"), f"{base}.{inner}.{part}"
    yield attention.output_dense, f"{base}.output.dense"
    yield norm, f"{base}.output.LayerNorm"


def _block(block: keras.layers.Layer, prefix: str, parts: tuple[str, ...]) -> NamedLayers:
    attention, intermediate, output = (prefix + part for part in parts)
    norm = block._self_attention_layer_norm
    yield from _attention(block._self_attention_layer, norm, attention, "self")
    yield block._feedforward_intermediate_dense, f"{intermediate}.dense"
    yield block._feedforward_output_dense, f"{output}.dense"
    yield block._feedforward_layer_norm, f"{output}.LayerNorm"
