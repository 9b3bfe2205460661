"""Loading pretrained encoders. A failure is an error: nothing falls back to random weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
import keras
import keras_hub
import numpy as np

from poikeras import progress
from poikeras.catalog import EncoderSource, find_encoder, short_name
from poikeras.encoders import dinov2, lxmert_weights, siglip
from poikeras.encoders.damage import check_vocabulary, check_weights
from poikeras.encoders.layers import ImageEncoder, TextEncoder
from poikeras.encoders.lxmert import JointEncoder
from poikeras.errors import PoikerasError
from poikeras.files import read_json

IMAGE_SIZE = 224
TEXT_INPUTS = {"token_ids", "padding_mask", "segment_ids"}


@contextmanager
def loading(modality: str, name: str) -> Iterator[EncoderSource]:
    """Finds where an encoder comes from, and turns any failure to load it into advice."""
    origin = find_encoder(modality, name)
    try:
        yield origin
    except PoikerasError:
        raise
    except Exception as error:  # Three hubs' clients and h5py each raise their own kinds.
        reason = str(error).strip().split("\n")[0].split(". ")[0][:300]
        advice = (
            "Its files are damaged, incomplete or of another kind. Download or copy them again."
            if Path(origin.source).exists()
            else f"Check the name and the network, or give a local copy: --{modality}-encoder "
            "FOLDER, or NAME=PATH for a short name."
        )
        raise PoikerasError(
            f"Could not load the {modality} encoder {name!r}: {reason.rstrip('.')}. {advice}"
        ) from error


def local_file(source: str, name: str) -> Path:
    """A file of an encoder's folder, or of its `hf://` address, downloaded if need be."""
    if source.startswith("hf://"):
        return Path(huggingface_hub.hf_hub_download(source.removeprefix("hf://"), name))
    return Path(source) / name


def announce(kind: str, name: str, *, tuned: bool) -> None:
    """Says which encoder is about to be loaded."""
    progress.say(f"{kind} encoder: {short_name(name)}, {'tuned' if tuned else 'frozen'}.")


def load_text_encoder(
    name: str, *, pooling: str, tuned: bool, tuned_layers: int | None = None
) -> tuple[keras_hub.tokenizers.Tokenizer, TextEncoder]:
    """A text encoder's tokenizer, and the encoder.

    Args:
        name: A short name, `NAME=PATH`, a keras-hub preset, an `hf://` address, or a folder.
        pooling: "mean" or "first", as in `TextEncoder`.
        tuned: Whether its weights can train.
        tuned_layers: How many blocks at the top can train. By default, every layer can.
    """
    with loading("text", name) as origin:
        backbone = keras_hub.models.Backbone.from_preset(origin.source)
        if not isinstance(backbone.input, dict) or not set(backbone.input) <= TEXT_INPUTS:
            raise PoikerasError(f"{name!r} is a {type(backbone).__name__}, not a text encoder.")
        if origin.sentence_piece:
            proto = local_file(origin.source, origin.sentence_piece).read_bytes()
            vocabulary = keras_hub.tokenizers.XLMRobertaTokenizer(proto)
        else:
            vocabulary = keras_hub.tokenizers.Tokenizer.from_preset(origin.source)
        if not (hasattr(vocabulary, "start_token_id") and hasattr(vocabulary, "end_token_id")):
            raise PoikerasError(f"The tokenizer of {name!r} has no start and end tokens.")
        check_weights(name, backbone)
        check_vocabulary(name, vocabulary, backbone.vocabulary_size, _listed_tokens(origin.source))
        options = {"trainable": tuned, "name": "text_encoder"}
        encoder = TextEncoder(backbone, pooling=pooling, tuned_layers=tuned_layers, **options)
        encoder.build()
        return vocabulary, encoder


def load_image_encoder(
    name: str, *, grid: int | None, tuned: bool, dense: bool = False
) -> ImageEncoder:
    """An image encoder, with the picture size and the pixel scaling of its weights.

    Args:
        name: A short name, `NAME=PATH`, a keras-hub preset, an `hf://` address, or a folder.
        grid: The side of the grid of regions, or `None` for the whole feature map.
        tuned: Whether its weights can train.
        dense: Whether a VGG goes on through its first two dense layers. By default, it does not.
    """
    if short_name(name) == "lxmert":
        raise PoikerasError("LXMERT reads objects, not photos. Use --fusion lxmert or ensemble.")
    with loading("image", name) as origin:
        backbone = _image_backbone(origin, dense)
        if len(backbone.inputs) != 1 or len(backbone.inputs[0].shape) != 4:
            raise PoikerasError(f"{name!r} is a {type(backbone).__name__}, not an image encoder.")
        check_weights(name, backbone)
        scale, offset = (np.broadcast_to(part, 3).tolist() for part in _pixel_scaling(origin))
        encoder = ImageEncoder(
            backbone,
            size=backbone.inputs[0].shape[1] or IMAGE_SIZE,
            scale=scale,
            offset=offset,
            grid=grid,
            tuned=tuned,
            trainable=tuned,
            name="image_encoder",
        )
        encoder.build()
        return encoder


def load_lxmert_vocabulary(name: str) -> keras_hub.tokenizers.Tokenizer:
    """An LXMERT's tokenizer, without loading its weights.

    Args:
        name: A short name, `NAME=PATH`, an `hf://` address, or a `transformers` folder.
    """
    with loading("image", name) as origin:
        config = transformers_config(origin.source)
        if config.get("model_type") != "lxmert":
            raise PoikerasError(f"This fusion's image encoder is an LXMERT, and {name!r} is none.")
        text = local_file(origin.source, "vocab.txt").read_text(encoding="utf-8")
        words = text.rstrip("\n").split("\n")
        vocabulary = keras_hub.tokenizers.BertTokenizer(words, lowercase=True)
        check_vocabulary(name, vocabulary, config["vocab_size"], _listed_tokens(origin.source))
        return vocabulary


def load_lxmert(name: str) -> tuple[keras_hub.tokenizers.Tokenizer, JointEncoder]:
    """An LXMERT's tokenizer and encoder.

    Args:
        name: As for `load_lxmert_vocabulary`.
    """
    vocabulary = load_lxmert_vocabulary(name)
    with loading("image", name) as origin:
        checkpoint = local_file(origin.source, "model.safetensors")
        backbone = lxmert_weights.load(transformers_config(origin.source), checkpoint)
        check_weights(name, backbone)
        encoder = JointEncoder(backbone, name="joint_encoder")
        encoder.build()
        return vocabulary, encoder


def _listed_tokens(source: str) -> set[str]:
    """A `transformers` folder may list its WordPiece or byte-pair tokens a second time."""
    path = Path(source) / "tokenizer.json"
    tokens = read_json(path).get("model", {}).get("vocab") if path.is_file() else None
    return set(tokens) if isinstance(tokens, dict) else set()


def _image_backbone(origin: EncoderSource, dense: bool) -> keras.Model:
    """Tells the family, and hands over to its loader."""
    if origin.application:
        application = getattr(keras.applications, origin.application)
        return application(include_top=False, weights=origin.source)
    config = transformers_config(origin.source)
    if config.get("model_type") == "siglip":
        return siglip.load(config["vision_config"], local_file(origin.source, "model.safetensors"))
    backbone = keras_hub.models.Backbone.from_preset(origin.source)
    if isinstance(backbone, keras_hub.models.DINOV2Backbone):
        return dinov2.resized(backbone, origin.size or IMAGE_SIZE)
    if isinstance(backbone, keras_hub.models.VGGBackbone) and dense:
        return _vgg_with_dense_layers(origin)
    return backbone


def _vgg_with_dense_layers(origin: EncoderSource) -> keras.Model:
    classifier = keras_hub.models.ImageClassifier.from_preset(origin.source, preprocessor=None)
    pixels = keras.Input((IMAGE_SIZE, IMAGE_SIZE, 3))
    features = classifier.backbone(pixels)
    # keras-hub writes them as convolutions, which leave one cell of a 224-pixel picture.
    for name in ("fc1", "fc2"):
        features = classifier.head.get_layer(name)(features)
    return keras.Model(pixels, features)


def _pixel_scaling(origin: EncoderSource) -> tuple[np.ndarray, np.ndarray]:
    """The scale and offset for pixels from 0 to 255."""
    if origin.pixel_scaling:
        mean, spread = np.array(origin.pixel_scaling)
    elif "model_type" in transformers_config(origin.source):
        # A `transformers` model, for which keras-hub has no image converter.
        config = read_json(local_file(origin.source, "preprocessor_config.json"))
        mean, spread = np.array([config["image_mean"], config["image_std"]])
    else:
        converter = keras_hub.layers.ImageConverter.from_preset(origin.source)
        return np.array(converter.scale or 1.0), np.array(converter.offset or 0.0)
    return 1 / (255 * spread), -mean / spread


def transformers_config(source: str) -> dict[str, Any]:
    """The `config.json` of a folder or an `hf://` address. Any other source has an empty one."""
    readable = source.startswith("hf://") or Path(source).is_dir()
    return read_json(local_file(source, "config.json")) if readable else {}
