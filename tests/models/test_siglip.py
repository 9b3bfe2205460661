import json

import keras
import numpy as np
import pytest
from safetensors.numpy import save_file

from poikeras.encoders.pretrained import load_image_encoder

SIZES = {
    "image_size": 8,
    "patch_size": 4,
    "hidden_size": 6,
    "intermediate_size": 10,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
}
PIXELS = np.random.default_rng(0).integers(0, 256, (1, 8, 8, 3), dtype=np.uint8)
# What `transformers` gives for those pixels, with the weights below.
POOLED = [-0.72892, 2.50696, -4.05662, 2.30862, -5.14288, -0.22668]
SECOND_PATCH = [0.39809, -0.65666, -1.90832, 0.21509, -0.51795, 0.68957]


def write_checkpoint(folder):
    block = "encoder.layers.0"
    layers = {"embeddings.patch_embedding": (6, 3, 4, 4), "head.attention.out_proj": (6, 6)}
    layers |= {f"{block}.self_attn.{part}_proj": (6, 6) for part in ("q", "k", "v", "out")}
    for owner in (block, "head"):
        layers |= {f"{owner}.mlp.fc1": (10, 6), f"{owner}.mlp.fc2": (6, 10)}
    norms = (f"{block}.layer_norm1", f"{block}.layer_norm2", "post_layernorm", "head.layernorm")
    layers |= dict.fromkeys(norms, (6,))
    shapes = {"embeddings.position_embedding.weight": (4, 6), "head.probe": (1, 1, 6)}
    shapes |= {"head.attention.in_proj_weight": (18, 6), "head.attention.in_proj_bias": (18,)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng = np.random.default_rng(0)
    weights = {f"vision_model.{k}": rng.uniform(-1, 1, v).astype("f4") for k, v in shapes.items()}
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(
        json.dumps({"model_type": "siglip", "vision_config": SIZES})
    )
    scaling = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(scaling))


@pytest.fixture
def encoder(tmp_path):
    write_checkpoint(tmp_path)
    return load_image_encoder(str(tmp_path), grid=None, tuned=False)


def test_it_equals_the_reference(encoder):
    regions, vector = encoder.encode(PIXELS)
    assert regions.shape == (1, 4, 6)
    np.testing.assert_allclose(vector[0], POOLED, atol=1e-4)
    np.testing.assert_allclose(regions[0, 1], SECOND_PATCH, atol=1e-4)


def test_it_survives_saving(encoder, tmp_path):
    encoder.backbone.save(tmp_path / "tower.keras")
    loaded, pixels = keras.saving.load_model(tmp_path / "tower.keras"), {"images": PIXELS / 255}
    np.testing.assert_allclose(loaded(pixels), encoder.backbone(pixels), atol=1e-5)
