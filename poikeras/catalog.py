"""The tables of fusions and encoders. Plain data, so that a name is checked before Keras loads."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from poikeras.errors import PoikerasError


@dataclass(frozen=True)
class Fusion:
    layer: str | None = None  # A class in `poikeras.layers`.
    text: bool = True
    image: bool = True
    objects: bool = False  # It reads detected objects, and not the photo itself.
    lxmert: bool = False


FUSIONS = {
    "majority": Fusion(text=False, image=False),
    "text": Fusion(image=False),
    "image": Fusion(text=False),
    "concat": Fusion("Concat"),
    "attention": Fusion("ModalityAttention"),
    "gate": Fusion("Gate"),
    "gmu": Fusion("GMU"),
    "xatt": Fusion("CrossAttention"),
    "gated_xatt": Fusion("GatedCrossAttention"),
    "voting": Fusion("Voting"),
    "guided": Fusion("GuidedAttention", image=False, objects=True),
    "lxmert": Fusion(image=False, objects=True, lxmert=True),
    "ensemble": Fusion("Voting", image=False, objects=True, lxmert=True),
}


@dataclass(frozen=True)
class EncoderSource:
    """Where an encoder comes from, and what keras-hub can't work out from its files."""

    source: str
    # keras-hub takes every BERT to have a `vocab.txt`. This names a SentencePiece file instead.
    sentence_piece: str | None = None
    # A class in `keras.applications`, whose `source` is "imagenet" or a weights file.
    application: str | None = None
    # Mean and spread of pixels from 0 to 1, for an encoder that doesn't come with them.
    pixel_scaling: tuple[float, float] | None = None
    size: int | None = None  # Of a DINOv2's pictures, if not 224 pixels.


ENCODERS = {
    "text": {
        "minilm": EncoderSource("hf://sentence-transformers/all-MiniLM-L6-v2"),
        "e5": EncoderSource("hf://intfloat/e5-base-v2"),
        "bert": EncoderSource("hf://google-bert/bert-base-uncased"),
        "distilbert": EncoderSource("hf://distilbert/distilbert-base-uncased"),
        "multilingual": EncoderSource(
            "hf://sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
            sentence_piece="sentencepiece.bpe.model",
        ),
        "mbert": EncoderSource("hf://google-bert/bert-base-multilingual-cased"),
    },
    "image": {
        "efficientnet": EncoderSource("hf://timm/efficientnet_b0.ra_in1k"),
        "xception": EncoderSource("imagenet", application="Xception", pixel_scaling=(0.5, 0.5)),
        "resnet50": EncoderSource("hf://timm/resnet50.a1_in1k"),
        "resnet101": EncoderSource("hf://timm/resnet101.a1_in1k"),
        "vgg16": EncoderSource("hf://timm/vgg16.tv_in1k"),
        "dinov2": EncoderSource("hf://facebook/dinov2-small"),
        "dinov2-168": EncoderSource("hf://facebook/dinov2-small", size=168),
        "siglip": EncoderSource("hf://google/siglip-base-patch16-224"),
        "lxmert": EncoderSource("hf://unc-nlp/lxmert-base-uncased"),  # For the fusions that use it.
    },
}


def short_name(name: str) -> str:
    """`resnet101` for `resnet101=/weights`, and a folder's last part: safe to publish."""
    name = name.partition("=")[0]
    return name if "://" in name else Path(name).name or name


def find_encoder(modality: str, name: str) -> EncoderSource:
    """Resolves a short name, `NAME=PATH` for a local copy of one, a preset, a URI or a folder."""
    table = ENCODERS[modality]
    short, _, local = name.partition("=")
    if short in table and local:
        path = Path(local).expanduser()
        if not path.exists():
            raise PoikerasError(f"The weights for {short} are not at {path}.")
        return replace(table[short], source=str(path))
    if name in table:
        return table[name]
    if Path(name).expanduser().is_dir():
        return EncoderSource(str(Path(name).expanduser()))
    if "://" in name or (re.fullmatch(r"[\w.]+_[\w.]+", name) and _is_preset(name)):
        return next((row for row in table.values() if row.source == name), EncoderSource(name))
    raise PoikerasError(
        f"Unknown {modality} encoder {name!r}. Choose from {', '.join(table)}, or give a "
        "keras-hub preset, an hf://OWNER/MODEL name, or a folder."
    )


def _is_preset(name: str) -> bool:
    import keras_hub

    return name in keras_hub.models.Backbone.presets
