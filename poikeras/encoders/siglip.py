"""SigLIP's image tower (Zhai et al., 2023). keras-hub has its layers, but can't read the
`transformers` checkpoint, and gives only its pooled vector."""

from pathlib import Path
from typing import Any

import keras
import keras_hub
import numpy as np
from safetensors import safe_open

from poikeras.encoders.checkpoints import NamedLayers, SizedModel, assign, copy_weights

# By their names in a `transformers` config, which leaves out those that have these values.
SIZES = {
    "patch_size": 16,
    "hidden_size": 768,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "intermediate_size": 3072,
    "image_size": 224,
}


@keras.saving.register_keras_serializable("poikeras")
class Siglip(SizedModel):
    """Maps scaled pixels to [batch, 1 + patches, width]: the pooled vector, then the patches.

    Args:
        sizes: The `vision_config` of a `transformers` config. `SIZES` has the defaults.
    """

    def __init__(self, sizes: dict[str, Any], **kwargs: Any) -> None:
        sizes = {name: sizes.get(name, default) for name, default in SIZES.items()}
        *tower_sizes, side = sizes.values()  # `SIZES` has them in the order of its arguments.
        tower = keras_hub.models.SigLIPVisionEncoder(*tower_sizes, image_shape=(side, side, 3))
        # keras-hub declares one patch more than there are.
        patches = tower.post_layer_norm.output[:, : (side // sizes["patch_size"]) ** 2]
        steps = keras.ops.concatenate([tower.output[:, None], patches], axis=1)
        super().__init__(tower.input, steps, **kwargs)
        self.sizes = sizes


def load(sizes: dict[str, Any], checkpoint: Path) -> Siglip:
    """A pretrained image tower.

    Args:
        sizes: The `vision_config` of its `transformers` config.
        checkpoint: Its safetensors file.
    """
    model = Siglip(sizes)
    with safe_open(checkpoint, "numpy") as file:

        def read(name: str) -> np.ndarray:
            return file.get_tensor(f"vision_model.{name}")

        copy_weights(_named_layers(model), read)
        pooling = model.get_layer("head")
        assign(pooling.probe, read("head.probe"))
        for at, suffix in enumerate(("weight", "bias")):
            # PyTorch keeps the three projections in one tensor.
            thirds = np.split(read(f"head.attention.in_proj_{suffix}"), 3)
            for part, value in zip(("query", "key", "value"), thirds, strict=True):
                assign(getattr(pooling.attention, f"{part}_dense").weights[at], value)
    return model


def _named_layers(model: Siglip) -> NamedLayers:
    embedding, pooling = model.get_layer("embedding"), model.get_layer("head")
    yield embedding.patch_embedding, "embeddings.patch_embedding"
    yield embedding.position_embedding, "embeddings.position_embedding"
    yield from named_blocks(model, model.sizes["num_hidden_layers"])
    yield model.get_layer("post_layer_norm"), "post_layernorm"
    yield pooling.attention.output_dense, "head.attention.out_proj"
    yield pooling.layer_norm, "head.layernorm"
    yield pooling.mlp.fc1, "head.mlp.fc1"
    yield pooling.mlp.fc2, "head.mlp.fc2"


def named_blocks(tower: keras.Model, count: int) -> NamedLayers:
    """The layers of a tower's `count` transformer blocks, which are alike for images and text."""
    for n in range(count):
        block, name = tower.get_layer(f"encoder_block_{n}"), f"encoder.layers.{n}"
        for ours, theirs in (("query", "q"), ("key", "k"), ("value", "v"), ("output", "out")):
            yield getattr(block.self_attn, f"{ours}_dense"), f"{name}.self_attn.{theirs}_proj"
        for k in (1, 2):
            yield getattr(block, f"layer_norm{k}"), f"{name}.layer_norm{k}"
            yield getattr(block.mlp, f"fc{k}"), f"{name}.mlp.fc{k}"
