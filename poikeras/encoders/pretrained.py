"""Loading pretrained encoders. A failure is an error: nothing falls back to random weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
import keras
import keras_hub
import numpy as np

from poikeras.catalog import EncoderSource, find_encoder, short_name
from poikeras.encoders import dinov2, siglip
from poikeras.encoders.damage import check_vocabulary, check_weights
from poikeras.encoders.layers import ImageEncoder, TextEncoder
from poikeras.encoders.lxmert import JointEncoder, Lxmert
from poikeras.encoders.lxmert_weights import load_weights
from poikeras.errors import PoikerasError
from poikeras.files import read_json

IMAGE_SIZE = 224
TEXT_INPUTS = {"token_ids", "padding_mask", "segment_ids"}


@contextmanager
def _loading(modality: str, name: str) -> Iterator[EncoderSource]:
    row = find_encoder(modality, name)
    try:
        yield row
    except PoikerasError:
        raise
    except Exception as error:  # Three hubs' clients and h5py each raise their own kinds.
        reason = str(error).strip().split("\n")[0].split(". ")[0][:300]
        advice = (
            "Its files are damaged, incomplete or of another kind. Download or copy them again."
            if Path(row.source).exists()
            else f"Check the name and the network, or give a local copy: --{modality}-encoder "
            "FOLDER, or NAME=PATH for a short name."
        )
        raise PoikerasError(
            f"Could not load the {modality} encoder {name!r}: {reason.rstrip('.')}. {advice}"
        ) from error


def _file(source: str, name: str) -> Path:
    if source.startswith("hf://"):
        return Path(huggingface_hub.hf_hub_download(source.removeprefix("hf://"), name))
    return Path(source) / name


def load_text_encoder(
    name: str, *, pooling: str, tuned: bool, tuned_layers: int | None = None
) -> tuple[keras_hub.tokenizers.Tokenizer, TextEncoder]:
    with _loading("text", name) as row:
        backbone = keras_hub.models.Backbone.from_preset(row.source)
        if not isinstance(backbone.input, dict) or not set(backbone.input) <= TEXT_INPUTS:
            raise PoikerasError(f"{name!r} is a {type(backbone).__name__}, not a text encoder.")
        if row.sentence_piece:
            proto = _file(row.source, row.sentence_piece).read_bytes()
            vocabulary = keras_hub.tokenizers.XLMRobertaTokenizer(proto)
        else:
            vocabulary = keras_hub.tokenizers.Tokenizer.from_preset(row.source)
        if not (hasattr(vocabulary, "start_token_id") and hasattr(vocabulary, "end_token_id")):
            raise PoikerasError(f"The tokenizer of {name!r} has no start and end tokens.")
        check_weights(name, backbone)
        check_vocabulary(name, vocabulary, backbone.vocabulary_size, _listed_tokens(row.source))
        encoder = TextEncoder(
            backbone,
            pooling=pooling,
            tuned_layers=tuned_layers,
            trainable=tuned,
            name="text_encoder",
        )
        return vocabulary, encoder


def load_image_encoder(
    name: str, *, grid: int | None, tuned: bool, dense: bool = False
) -> ImageEncoder:
    """With `dense`, a VGG goes on through its first two dense layers."""
    if short_name(name) == "lxmert":
        raise PoikerasError("LXMERT reads objects, not photos. Use --fusion lxmert or ensemble.")
    with _loading("image", name) as row:
        backbone = _image_backbone(row)
        if dense and isinstance(backbone, keras_hub.models.VGGBackbone):
            backbone = _through_dense_layers(row)
        if len(backbone.inputs) != 1 or len(backbone.inputs[0].shape) != 4:
            raise PoikerasError(f"{name!r} is a {type(backbone).__name__}, not an image encoder.")
        check_weights(name, backbone)
        scale, offset = (np.broadcast_to(part, 3).tolist() for part in _pixel_scaling(row))
        return ImageEncoder(
            backbone,
            size=backbone.inputs[0].shape[1] or IMAGE_SIZE,
            scale=scale,
            offset=offset,
            grid=grid,
            tuned=tuned,
            trainable=tuned,
            name="image_encoder",
        )


def load_lxmert_vocabulary(name: str) -> keras_hub.tokenizers.Tokenizer:
    """An LXMERT's tokenizer, without loading its weights.

    Args:
        name: A short name, `NAME=PATH`, an `hf://` address, or a `transformers` folder.
    """
    with _loading("image", name) as row:
        config = _hub_config(row.source)
        if config.get("model_type") != "lxmert":
            raise PoikerasError(f"This fusion's image encoder is an LXMERT, and {name!r} is none.")
        words = _file(row.source, "vocab.txt").read_text(encoding="utf-8").rstrip("\n").split("\n")
        vocabulary = keras_hub.tokenizers.BertTokenizer(words, lowercase=True)
        check_vocabulary(name, vocabulary, config["vocab_size"], _listed_tokens(row.source))
        return vocabulary


def load_lxmert(name: str) -> tuple[keras_hub.tokenizers.Tokenizer, JointEncoder]:
    """An LXMERT's tokenizer and encoder.

    Args:
        name: As for `load_lxmert_vocabulary`.
    """
    vocabulary = load_lxmert_vocabulary(name)
    with _loading("image", name) as row:
        backbone = Lxmert(_hub_config(row.source))
        load_weights(backbone, _file(row.source, "model.safetensors"))
        check_weights(name, backbone)
        return vocabulary, JointEncoder(backbone, name="joint_encoder")


def _listed_tokens(source: str) -> set[str]:
    """A `transformers` folder may list its WordPiece or byte-pair tokens a second time."""
    path = Path(source) / "tokenizer.json"
    tokens = read_json(path).get("model", {}).get("vocab") if path.is_file() else None
    return set(tokens) if isinstance(tokens, dict) else set()


def _image_backbone(row: EncoderSource) -> keras.Model:
    if row.application:
        return getattr(keras.applications, row.application)(include_top=False, weights=row.source)
    if (config := _hub_config(row.source)).get("model_type") == "siglip":
        tower = siglip.Siglip(config["vision_config"])
        siglip.load_weights(tower, _file(row.source, "model.safetensors"))
        return tower
    backbone = keras_hub.models.Backbone.from_preset(row.source)
    if isinstance(backbone, keras_hub.models.DINOV2Backbone):
        return dinov2.resized(backbone, row.size or IMAGE_SIZE)
    return backbone


def _through_dense_layers(row: EncoderSource) -> keras.Model:
    classifier = keras_hub.models.ImageClassifier.from_preset(row.source, preprocessor=None)
    pixels = keras.Input((IMAGE_SIZE, IMAGE_SIZE, 3))
    features = classifier.backbone(pixels)
    # keras-hub writes them as convolutions, which leave one cell of a 224-pixel picture.
    for name in ("fc1", "fc2"):
        features = classifier.head.get_layer(name)(features)
    return keras.Model(pixels, features)


def _pixel_scaling(row: EncoderSource) -> tuple[np.ndarray, np.ndarray]:
    """The scale and offset for pixels from 0 to 255."""
    if row.pixel_scaling:
        mean, spread = np.array(row.pixel_scaling)
    elif "model_type" in _hub_config(row.source):
        # A `transformers` model, for which keras-hub has no image converter.
        config = read_json(_file(row.source, "preprocessor_config.json"))
        mean, spread = np.array([config["image_mean"], config["image_std"]])
    else:
        converter = keras_hub.layers.ImageConverter.from_preset(row.source)
        return np.array(converter.scale or 1.0), np.array(converter.offset or 0.0)
    return 1 / (255 * spread), -mean / spread


def _hub_config(source: str) -> dict[str, Any]:
    readable = source.startswith("hf://") or Path(source).is_dir()
    return read_json(_file(source, "config.json")) if readable else {}
