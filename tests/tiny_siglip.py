"""A tiny SigLIP with both towers and random weights, laid out as `transformers` saves one."""

import io
import json
import string

import numpy as np
import sentencepiece
from safetensors.numpy import save_file

WIDTH = 16
TOWER = {
    "hidden_size": WIDTH,
    "intermediate_size": 24,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
}
VISION = TOWER | {"image_size": 32, "patch_size": 8}
CHARACTERS = string.ascii_letters + string.digits + string.punctuation
TOKENIZERS = {
    1: ("spiece.model", {"tokenizer_class": "SiglipTokenizer", "pad_token": "</s>"}),
    2: ("tokenizer.model", {"tokenizer_class": "GemmaTokenizer", "pad_token": "<pad>"}),
}


def write_tiny_siglip(folder, *, version=2):
    """Writes the folder, and returns its name for `image_encoder=`. A token is one character."""
    folder.mkdir(parents=True, exist_ok=True)
    proto = _sentence_piece()
    tokens = sentencepiece.SentencePieceProcessor(model_proto=proto).vocab_size()
    proto_name, tokenizer = TOKENIZERS[version]
    (folder / proto_name).write_bytes(proto)

    towers = {"vision_config": VISION, "text_config": TOWER | {"vocab_size": tokens}}
    configs = {
        "config.json": {"model_type": "siglip", **towers},
        "tokenizer_config.json": tokenizer | {"eos_token": "</s>"},
        "preprocessor_config.json": {"image_mean": [0.5] * 3, "image_std": [0.5] * 3},
    }
    for name, config in configs.items():
        (folder / name).write_text(json.dumps(config))

    shapes = {f"vision_model.{name}": shape for name, shape in _vision_shapes().items()}
    shapes |= {f"text_model.{name}": shape for name, shape in _text_shapes(tokens).items()}
    rng = np.random.default_rng(0)
    weights = {name: rng.uniform(-0.5, 0.5, shape).astype("f4") for name, shape in shapes.items()}
    for name, values in weights.items():
        if "norm" in name and name.endswith("weight"):
            values += 1
    save_file(weights, folder / "model.safetensors")
    return str(folder)


def _sentence_piece():
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([CHARACTERS]),
        model_writer=proto,
        model_type="char",
        character_coverage=1.0,
        pad_id=3,
        minloglevel=2,
    )
    return proto.getvalue()


def _vision_shapes():
    patch = VISION["patch_size"]
    layers = _block() | _mlp("head") | dict.fromkeys(("post_layernorm", "head.layernorm"), (WIDTH,))
    layers["embeddings.patch_embedding"] = (WIDTH, 3, patch, patch)
    layers["head.attention.out_proj"] = (WIDTH, WIDTH)
    return _with_biases(layers) | {
        "embeddings.position_embedding.weight": ((VISION["image_size"] // patch) ** 2, WIDTH),
        "head.probe": (1, 1, WIDTH),
        "head.attention.in_proj_weight": (3 * WIDTH, WIDTH),
        "head.attention.in_proj_bias": (3 * WIDTH,),
    }


def _text_shapes(tokens):
    layers = _block() | {"final_layer_norm": (WIDTH,), "head": (WIDTH, WIDTH)}
    return _with_biases(layers) | {
        "embeddings.token_embedding.weight": (tokens, WIDTH),
        "embeddings.position_embedding.weight": (64, WIDTH),
    }


def _block():
    block = "encoder.layers.0"
    layers = {f"{block}.self_attn.{part}_proj": (WIDTH, WIDTH) for part in ("q", "k", "v", "out")}
    return layers | _mlp(block) | {f"{block}.layer_norm{n}": (WIDTH,) for n in (1, 2)}


def _mlp(owner):
    inner = TOWER["intermediate_size"]
    return {f"{owner}.mlp.fc1": (inner, WIDTH), f"{owner}.mlp.fc2": (WIDTH, inner)}


def _with_biases(layers):
    weights = {f"{name}.weight": shape for name, shape in layers.items()}
    return weights | {f"{name}.bias": shape[:1] for name, shape in layers.items()}
