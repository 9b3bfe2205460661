"""`Config`: everything but the data that describes a run. Each task has a subclass."""

import math
import os
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from poikeras.catalog import ENCODERS, FUSIONS, find_encoder, is_local_encoder, short_name
from poikeras.config.options import (
    COUNT,
    POSITIVE,
    RATE,
    SEED,
    NotStored,
    Option,
    one_of,
    option,
)
from poikeras.errors import PoikerasError

PRESET_NAMES = ("fast", "default", "best", "paper")
ENCODER_OPTIONS = {"text_encoder": "text", "image_encoder": "image"}  # With their modalities.


def _encoder(modality: str, default: str) -> Any:
    return option(
        default,
        f"{', '.join(ENCODERS[modality])}, a keras-hub preset, hf://OWNER/MODEL, or a folder.",
        check=lambda _, name: find_encoder(modality, str(name)),
        metavar="NAME",
        follows_preset=True,
    )


def _training(default: Any, help: str, **details: Any) -> Any:
    return option(default, help, panel="Training", follows_preset=True, **details)


@dataclass(frozen=True, kw_only=True)
class Config:
    """Make one with `create`. The fields that are no options are set by the preset alone.

    The defaults are those of the preset `fast`. A new field's default must leave training as it
    was, since that is the value which stored experiments are taken to have had.
    """

    fusion: str = option("gated_xatt", f"One of {', '.join(FUSIONS)}.", check=one_of(FUSIONS))
    preset: str = option(
        "default", f"One of {', '.join(PRESET_NAMES)}.", check=one_of(PRESET_NAMES)
    )
    text_encoder: str = _encoder("text", "minilm")
    image_encoder: str = _encoder("image", "efficientnet")
    seed: int = option(0, "Seeds the weights, dropout and shuffling.", check=SEED, panel="Training")
    epochs: int = _training(30, "The most epochs.", check=COUNT)
    batch_size: int = _training(32, "Examples a step, over all devices.", check=COUNT)
    learning_rate: float = _training(1e-3, "Adam's rate.", check=POSITIVE)
    dropout: float = _training(0.2, "Dropout before the classifier.", check=RATE)
    time_limit: float | None = option(
        None,
        "Seconds after which a run stops with its best model so far.",
        check=POSITIVE,
        panel="Training",
    )

    target: str = "one_label"
    engine: str = "tensorflow"
    multilingual_encoder: str = "multilingual"  # For texts that aren't English.
    # Each modality's features are scaled to this standard deviation, and get this dropout.
    # A photo's thousand features are easier to overfit than a text's, so they count for less.
    text_spread: float = 0.7
    image_spread: float = 0.3
    text_dropout: float = 0.2
    image_dropout: float = 0.6
    patience: int | None = 4
    select_by: str = "macro_f1"  # Or "loss", or "last".
    encoder_rate_factor: float = 1.0
    weight_decay: bool = True
    warm_up_and_decay: bool = False
    average_weights: bool = True

    given: Mapping[str, Any] = field(default_factory=dict, compare=False)  # What `create` got.

    @classmethod
    def create(cls, **options: Any) -> Self:
        """Checks the options, and fills in the rest from the preset. `None` leaves one out."""
        given = {name: _plain(value) for name, value in options.items() if value is not None}
        _require_stored(given)
        declared = cls.options()
        for name, value in given.items():
            if check := declared[name].check:
                check(name.replace("_", " "), value)
        chosen = {name: cls.default(name) for name in declared} | given
        return cls(**cls.preset_fields(chosen) | given, given=given)

    @classmethod
    def preset_fields(cls, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """The fields that differ from their defaults, for a user who has `chosen` these options."""
        raise NotImplementedError

    @classmethod
    def options(cls) -> dict[str, Option]:
        """A subclass may give an option another default without declaring it again."""
        declarations = [one for kind in (Config, cls) for one in fields(kind)]
        return {one.name: one.metadata["option"] for one in declarations if one.metadata}

    @classmethod
    def default(cls, name: str) -> Any:
        """What an option is when the user leaves it out. `None` stands for the preset's value."""
        return None if cls.options()[name].follows_preset else getattr(cls(), name)

    def change(self, **options: Any) -> Self:
        """The config of a user who had also given these options."""
        return self.create(**{**self.given, **options})

    def deadline(self) -> float:
        """When a run that starts now must stop training, by `time.monotonic`."""
        return time.monotonic() + (self.time_limit or math.inf)

    def settings(self) -> dict[str, Any]:
        """The fields that decide what is trained on a given data set."""
        about_data = [name for name, one in self.options().items() if one.about_data]
        left_out = ("given", "time_limit", *about_data)  # A run may resume with another limit.
        return {name: value for name, value in asdict(self).items() if name not in left_out}

    def local_options(self) -> list[str]:
        """The given options that name files on this machine."""
        paths = [name for name, one in self.options().items() if one.is_path]
        for name, modality in ENCODER_OPTIONS.items():
            if name in self.given and is_local_encoder(modality, self.given[name]):
                paths.append(name)
        return [name for name in paths if self.given.get(name)]

    @classmethod
    def without_paths(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Some of its values, for a file that gets shared. Of a path only the last part is left."""
        public = dict(values)
        for name, declared in cls.options().items():
            if isinstance(values.get(name), Mapping) and declared.is_path:
                public[name] = {key: Path(path).name for key, path in values[name].items()}
            elif values.get(name) and name in ENCODER_OPTIONS:
                public[name] = short_name(values[name])
        return public


def _plain(value: Any) -> Any:
    """As JSON can store it. A grid search gives NumPy's numbers."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _require_stored(options: Mapping[str, Any]) -> None:
    lost = [
        f"{name} (it was {value.was!r})" if value.was else name
        for name, value in options.items()
        if isinstance(value, NotStored)
    ]
    if lost:
        raise PoikerasError(
            "This run can't be trained again as it was, since its folder holds no paths, or lacks "
            f"some options. Give these to load or set_params: {', '.join(lost)}."
        )
