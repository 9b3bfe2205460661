"""The text tower of SigLIP and SigLIP 2, which puts captions in the space of their photos.

It is used only while fitting, and no model stores it.
"""

import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import keras_hub
import numpy as np
from safetensors import safe_open

from poikeras.encoders.checkpoints import NamedLayers, assign, copy_weights
from poikeras.encoders.damage import check_vocabulary, check_weights
from poikeras.encoders.pretrained import loading, local_file, transformers_config
from poikeras.encoders.siglip import named_blocks
from poikeras.files import read_json
from poikeras.quiet import hiding_standard_error

# By their names in a `transformers` config, which leaves out those that have these values.
SIZES = {
    "vocab_size": 32000,
    "hidden_size": 768,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "intermediate_size": 3072,
    "max_position_embeddings": 64,
    "projection_size": None,  # The same as `hidden_size`.
}
BATCH_SIZE = 16
NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def has_text_tower(name: str) -> bool:
    """Whether the image encoder is a SigLIP with both towers. It reads only the config."""
    with loading("image", name) as origin:
        config = {} if origin.application else transformers_config(origin.source)
        return config.get("model_type") == "siglip" and "text_config" in config


def caption_vectors(name: str, captions: Sequence[str]) -> np.ndarray | None:
    """[captions, width], in the space of the image encoder's pooled vector, and not normalized.

    It is `None` for an encoder that has no text tower. Each call loads the tower again.

    Args:
        name: The image encoder's short name, `NAME=PATH`, `hf://` address, or folder.
        captions: Of each, the first 63 tokens are read.
    """
    if not has_text_tower(name):
        return None
    with loading("image", name) as origin:
        sizes = SIZES | transformers_config(origin.source)["text_config"]
        if not len(captions):
            return np.empty((0, sizes["projection_size"] or sizes["hidden_size"]), np.float32)
        token_ids = _token_ids(name, origin.source, captions, sizes)
        used_ids, rows = np.unique(token_ids, return_inverse=True)
        tower = _load_tower(sizes, local_file(origin.source, "model.safetensors"), used_ids)
        check_weights(name, tower)
    batches = np.split(rows.reshape(token_ids.shape), range(BATCH_SIZE, len(captions), BATCH_SIZE))
    vectors = [tower({"token_ids": batch}) for batch in batches]
    return np.concatenate(vectors, dtype=np.float32)


def _token_ids(
    name: str, source: str, captions: Sequence[str], sizes: dict[str, Any]
) -> np.ndarray:
    """The captions as the tower was trained on them: in lower case, ended, and padded in full."""
    config = read_json(local_file(source, "tokenizer_config.json"))
    is_first_version = config["tokenizer_class"] == "SiglipTokenizer"  # SigLIP 2 has Gemma's.
    proto = local_file(source, "spiece.model" if is_first_version else "tokenizer.model")
    with hiding_standard_error():  # SentencePiece remarks that Gemma's has no normalizer.
        vocabulary = keras_hub.tokenizers.SentencePieceTokenizer(proto.read_bytes())
        check_vocabulary(name, vocabulary, sizes["vocab_size"], set())
    end, padding = (vocabulary.token_to_id(config[role]) for role in ("eos_token", "pad_token"))

    if is_first_version:
        captions = [caption.translate(NO_PUNCTUATION) for caption in captions]
    texts = [" ".join(caption.lower().split()) for caption in captions]
    length = sizes["max_position_embeddings"]
    token_ids = np.full((len(texts), length), padding, np.int32)
    for row, tokens in zip(token_ids, vocabulary(texts), strict=True):
        ended = [*tokens[: length - 1], end]
        row[: len(ended)] = ended
    return token_ids


def _load_tower(sizes: dict[str, Any], checkpoint: Path, used_ids: np.ndarray) -> keras.Model:
    """A tower that embeds only `used_ids`, by position. SigLIP 2's whole table takes 790 MB."""
    tower = keras_hub.models.SigLIPTextEncoder(
        vocabulary_size=len(used_ids),
        embedding_dim=sizes["hidden_size"],
        hidden_dim=sizes["hidden_size"],
        num_layers=sizes["num_hidden_layers"],
        num_heads=sizes["num_attention_heads"],
        intermediate_dim=sizes["intermediate_size"],
        max_sequence_length=sizes["max_position_embeddings"],
        projection_dim=sizes["projection_size"],
    )
    with safe_open(checkpoint, "numpy") as file:
        layers = _named_layers(tower, sizes["num_hidden_layers"])
        copy_weights(layers, lambda name: file.get_tensor(f"text_model.{name}"))
        table = file.get_slice("text_model.embeddings.token_embedding.weight")
        rows = np.concatenate([table[token : token + 1] for token in used_ids.tolist()])
        assign(tower.embedding.token_embedding.embeddings, rows)
    return tower


def _named_layers(tower: keras.Model, blocks: int) -> NamedLayers:
    yield tower.embedding.position_embedding, "embeddings.position_embedding"
    yield from named_blocks(tower, blocks)
    yield tower.post_layer_norm, "final_layer_norm"
    yield tower.head, "head"
