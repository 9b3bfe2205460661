"""The tables of tasks, inputs, fusions, engines and encoders.

They name their classes as `module:Class`, so that a name is checked before Keras loads.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from poikeras.errors import PoikerasError, require_choice

TASKS = {"poi": "poikeras.posts.task:TASK", "pan": "pan2018.task:TASK"}
# Of two that would give evidence of one title, a run takes the later.
EVIDENCE: list[str | type] = [
    "poikeras.evidence.probe:Probe",
    "poikeras.evidence.any_photo:AnyPhotoProbe",
    "poikeras.evidence.metadata:MetadataProbe",
    "poikeras.evidence.joint:JointProbe",
    "poikeras.evidence.descriptions:Descriptions",
]
ENGINES = {
    "litert": "poikeras.engines.litert:LiteRtEngine",
    "tensorflow": "poikeras.engines.base:TensorFlowEngine",
}
MAX_TEXTS = 10  # Of a post.
# Tables and records already have something else under these names.
RESERVED_COLUMNS = ("id", "label", "split", "group", "tags", "author", "example", "schema")


def resolve(member: object) -> Any:
    """The class or function that a table holds or names."""
    return resolve_name(member) if isinstance(member, str) else member


def find_task(name: str) -> Any:
    """The `Task` of this name."""
    require_choice("task", name, TASKS)
    return resolve(TASKS[name])


def find_engine(name: str) -> Any:
    """The `Engine` of this name."""
    require_choice("engine", name, ENGINES)
    return resolve(ENGINES[name])()


def task_of_signature(inputs: Collection[str]) -> Any:
    """The `Task` whose exports take these inputs."""
    return next(task for task in map(find_task, TASKS) if task.signature_input in inputs)


@dataclass(frozen=True)
class InputEntry:
    """A subclass of `Input`, and the column that it reads, and its side among the features."""

    implementation: str | type
    column: str
    side: str


INPUTS = {
    "text": InputEntry("poikeras.inputs.text:TextInput", "text", "text"),
    "image": InputEntry("poikeras.inputs.photos:PhotoInput", "image", "image"),
    "objects": InputEntry("poikeras.inputs.objects:ObjectInput", "objects", "image"),
    "lxmert_text": InputEntry("poikeras.inputs.lxmert:LxmertText", "text", "text"),
    "lxmert_objects": InputEntry("poikeras.inputs.lxmert:LxmertObjects", "objects", "image"),
    # A run takes these where its table has the like, whatever its fusion.
    "album": InputEntry("poikeras.inputs.albums:AlbumInput", "image", "image"),
    "metadata": InputEntry("poikeras.inputs.metadata:MetadataInput", "metadata", "metadata"),
    **{
        f"text_{n}": InputEntry("poikeras.inputs.fields:TextField", f"text_{n}", f"text_{n}")
        for n in range(2, MAX_TEXTS + 1)
    },
}
BUILT_IN_COLUMNS = frozenset(entry.column for entry in INPUTS.values())


def input_class(name: str) -> Any:
    """The `Input` of this name, with its entry's column and side."""
    entry = INPUTS[name]
    kind = resolve(entry.implementation)
    return type(kind.__name__, (kind,), {"name": name, "column": entry.column, "side": entry.side})


@dataclass(frozen=True)
class FusionEntry:
    """A subclass of `Fusion`, and the names of its inputs.

    With `own_encoder`, it brings that image encoder, which is tuned whole as in the paper.
    """

    implementation: str | type
    inputs: Sequence[str] = ("text", "image")
    own_encoder: str | None = None

    @property
    def columns(self) -> list[str]:
        return [INPUTS[name].column for name in self.inputs]

    @property
    def visual_column(self) -> str:
        """The column that stands for a post's photo."""
        entries = (INPUTS[name] for name in self.inputs)
        return next((entry.column for entry in entries if entry.side == "image"), "image")


FUSIONS = {
    "majority": FusionEntry("poikeras.layers.single:Majority", ()),
    "text": FusionEntry("poikeras.layers.single:TextAlone", ("text",)),
    "image": FusionEntry("poikeras.layers.single:ImageAlone", ("image",)),
    "concat": FusionEntry("poikeras.layers:Concat"),
    "attention": FusionEntry("poikeras.layers:ModalityAttention"),
    "gate": FusionEntry("poikeras.layers:Gate"),
    "gmu": FusionEntry("poikeras.layers:GMU"),
    "xatt": FusionEntry("poikeras.layers:CrossAttention"),
    "gated_xatt": FusionEntry("poikeras.layers:GatedCrossAttention"),
    "voting": FusionEntry("poikeras.layers:Voting"),
    "guided": FusionEntry("poikeras.layers:GuidedAttention", ("text", "objects")),
    "lxmert": FusionEntry(
        "poikeras.layers.single:ImageAlone", ("lxmert_text", "lxmert_objects"), "lxmert"
    ),
    "ensemble": FusionEntry(
        "poikeras.layers.pooled:Ensemble", ("text", "lxmert_objects"), "lxmert"
    ),
}


def register_input(name: str, implementation: Any) -> None:
    """Lets fusions read a new kind of column.

    Args:
        name: What `register_fusion` calls it.
        implementation: A subclass of `poikeras.inputs.base.Input`.
    """
    if implementation.column in RESERVED_COLUMNS:
        raise PoikerasError(f"An input's column can't be called {implementation.column!r}.")
    INPUTS[name] = InputEntry(implementation, implementation.column, implementation.side)


def register_fusion(
    name: str, implementation: type, *, inputs: Sequence[str] = ("text", "image")
) -> None:
    """Adds a value of the option `fusion`. Register it also before a run of it is loaded.

    Args:
        name: That value.
        implementation: A subclass of `poikeras.layers.Fusion`.
        inputs: The names of the inputs that it reads.
    """
    for input_name in inputs:
        require_choice("input", input_name, INPUTS)
    FUSIONS[name] = FusionEntry(implementation, tuple(inputs))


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
        "siglip2": EncoderSource("hf://google/siglip2-base-patch16-224"),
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


def is_local_encoder(modality: str, name: str) -> bool:
    """Whether its weights are files on this machine."""
    return Path(find_encoder(modality, name).source).exists()


def _is_preset(name: str) -> bool:
    import keras_hub

    return name in keras_hub.models.Backbone.presets
