"""What a user may choose, and the full settings that a preset makes of it."""

import math
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from poikeras.catalog import FUSIONS, find_encoder, short_name
from poikeras.errors import PoikerasError, require_choice

SUBSETS = ("all", "with-image", "train-with-image")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything that decides a run's result, apart from its data. The defaults are `fast`'s."""

    fusion: str = "gated_xatt"
    preset: str = "fast"
    seed: int = 0
    subset: str = "all"

    text_encoder: str = "minilm"
    multilingual_encoder: str = "multilingual"  # Takes its place for posts that aren't English.
    image_encoder: str = "efficientnet"
    tune_text: bool = False
    tune_image: bool = False
    max_tokens: int | None = None  # None follows the data.
    name_emoji: bool = True
    text_pooling: str = "mean"
    grid: int | None = 3

    # With `standardize`, each modality's features get this standard deviation and this dropout.
    # A photo's thousand features are easier to overfit than a text's, so they count for less.
    standardize: bool = True
    text_spread: float = 0.7
    image_spread: float = 0.3
    text_dropout: float = 0.2
    image_dropout: float = 0.6
    dropout: float = 0.2
    # Balanced class weights over-predict rare classes. Scores get this much of the log prior back.
    prior_weight: float = 0.5
    # Posts that lack their text or their photo are scored by a model of what they have.
    fallbacks: bool = True

    batch_size: int = 32
    epochs: int = 30
    patience: int | None = 4
    select_by: str = "macro_f1"  # Or "loss", or "last".
    learning_rate: float = 1e-3
    encoder_rate_factor: float = 1.0
    weight_decay: bool = True
    warm_up_and_decay: bool = False
    average_weights: bool = True

    tuned_layers: int | None = None  # Of the text encoder, from the top.
    probe_rank: int | None = None  # Gives frozen encoders probes.

    def local_encoders(self) -> list[str]:
        """The modalities whose encoders come from files on this machine."""
        names = {"text": self.text_encoder, "image": self.image_encoder}
        sources = {modality: find_encoder(modality, name) for modality, name in names.items()}
        return [modality for modality, row in sources.items() if Path(row.source).exists()]

    def public(self) -> dict[str, object]:
        """For files that get shared: a local encoder is named without its path."""
        text, image = short_name(self.text_encoder), short_name(self.image_encoder)
        return asdict(replace(self, text_encoder=text, image_encoder=image))


PRESETS = {
    "fast": Settings(),
    "default": Settings(
        preset="default", text_encoder="e5", image_encoder="dinov2-168", probe_rank=256
    ),
    "best": Settings(
        preset="best",
        text_encoder="e5",
        image_encoder="siglip",
        tune_text=True,
        tuned_layers=8,
        # Two epochs are too few to learn photos in the fusion. Their probe does most of that.
        image_spread=0.08,
        text_dropout=0.1,
        probe_rank=256,
        epochs=2,
        select_by="last",
        encoder_rate_factor=0.1,
        warm_up_and_decay=True,
        average_weights=False,
    ),
    "paper": Settings(
        preset="paper",
        text_encoder="bert",
        multilingual_encoder="mbert",
        image_encoder="xception",
        tune_text=True,
        tune_image=True,
        max_tokens=50,
        name_emoji=False,
        text_pooling="first",
        grid=None,
        standardize=False,
        weight_decay=False,
        prior_weight=0.0,
        fallbacks=False,
        batch_size=8,
        patience=None,
        select_by="loss",
        average_weights=False,
    ),
}

# Section 5.4's epochs, learning rate and dropout, by fusion and by how the image encoder's name
# starts. The first row that fits is taken.
PAPER_RECIPES = [
    ("text", "", 2, 2e-5, 0.1),
    ("image", "resnet", 5, 1e-4, 0.2),
    ("image", "efficientnet", 7, 1e-5, 0.5),
    ("image", "", 6, 1e-5, 0.5),
    ("concat", "efficientnet", 4, 1e-5, 0.25),
    ("concat", "", 2, 1e-5, 0.25),
    ("guided", "", 2, 1e-5, 0.25),
    ("lxmert", "", 4, 1e-5, 0.25),
    ("ensemble", "", 4, 1e-5, 0.25),
    ("attention", "", 3, 1e-5, 0.25),
    ("xatt", "", 3, 1e-5, 0.15),
    (None, "", 2, 1e-5, 0.05),
]


@dataclass(frozen=True, kw_only=True)
class Choices:
    """A preset and what the user changes in it. `None` leaves the preset's value."""

    fusion: str = "gated_xatt"
    preset: str = "default"
    seed: int = 0
    subset: str = "all"
    text_encoder: str | None = None
    image_encoder: str | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    dropout: float | None = None
    time_limit: float | None = None  # Not a setting: a run may resume with another.

    def __post_init__(self) -> None:
        require_choice("fusion", self.fusion, FUSIONS)
        require_choice("preset", self.preset, PRESETS)
        require_choice("subset", self.subset, SUBSETS)
        for modality, name in (("text", self.text_encoder), ("image", self.image_encoder)):
            if name is not None:
                find_encoder(modality, name)
        for name in ("epochs", "batch_size", "learning_rate", "time_limit"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise PoikerasError(f"The {name.replace('_', ' ')} must be positive. Got {value}.")
        if not 0 <= (self.dropout or 0) < 1:
            raise PoikerasError(f"Dropout must be at least 0 and below 1. Got {self.dropout}.")
        if not 0 <= self.seed < 2**32:
            raise PoikerasError(f"The seed must be from 0 to {2**32 - 1}. Got {self.seed}.")

    def deadline(self) -> float:
        """When a run that starts now must stop training, by `time.monotonic`."""
        return time.monotonic() + (self.time_limit or math.inf)

    def settings(self) -> Settings:
        preset = PRESETS[self.preset]
        if FUSIONS[self.fusion].lxmert:  # It is tuned whole, and so trains as in the paper.
            preset = replace(PRESETS["paper"], image_encoder="lxmert", fallbacks=preset.fallbacks)
        if preset.preset == "paper":
            encoder = short_name(self.image_encoder or preset.image_encoder).rpartition("/")[2]
            epochs, rate, dropout = next(
                row[2:]
                for row in PAPER_RECIPES
                if row[0] in (self.fusion, None) and encoder.startswith(row[1])
            )
            preset = replace(preset, epochs=epochs, learning_rate=rate, dropout=dropout)
        given = {name: value for name, value in asdict(self).items() if value is not None}
        given.pop("time_limit", None)
        return replace(preset, **given)
