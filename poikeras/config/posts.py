"""The config of a run on posts, and its presets."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from poikeras.catalog import ENCODERS, ENGINES, FUSIONS, MAX_TEXTS, short_name
from poikeras.config.base import ENCODER_OPTIONS, Config
from poikeras.config.options import SEED, NotStored, number, one_of, option
from poikeras.errors import PoikerasError, listing

SUBSETS = ("all", "with-image", "train-with-image")
# For each role that a column can have, its flag and the flag's help.
COLUMN_FLAGS = {
    "text": ("--text-column", "The column of texts, if not text. May be repeated."),
    "label": ("--label-column", "The column of labels, if not label."),
    "image": (
        "--image-column",
        "The column of photos' paths or links, if not image. May be repeated.",
    ),
    "id": ("--id-column", "The column of ids, if not id."),
    "split": ("--split-column", "The column of splits, if not split."),
    "group": ("--group", "The column whose values stay in one split, if not place_id."),
}
DEFAULT_ENCODING = "utf-8-sig"
FEW_LABELS = 1000  # With fewer labelled posts, none is spent on a dev or test split.
DEFAULT_FOLDS = 5

PRESETS: dict[str, dict[str, Any]] = {
    "fast": {"engine": "litert"},
    "default": {
        "engine": "litert",
        "text_encoder": "e5",
        "image_encoder": "dinov2-168",
        "probe_rank": 256,
    },
    "best": {
        "engine": "litert",
        "text_encoder": "e5",
        "image_encoder": "siglip",
        "tune_text": True,
        "tuned_layers": 8,
        # Two epochs are too few to learn photos in the fusion. Their probe does most of that.
        "image_spread": 0.08,
        "text_dropout": 0.1,
        "probe_rank": 256,
        "epochs": 2,
        "select_by": "last",
        "encoder_rate_factor": 0.1,
        "warm_up_and_decay": True,
        "average_weights": False,
    },
    "paper": {
        "text_encoder": "bert",
        "multilingual_encoder": "mbert",
        "image_encoder": "xception",
        "tune_text": True,
        "tune_image": True,
        "max_tokens": 50,
        "name_emoji": False,
        "text_pooling": "first",
        "grid": None,
        "standardize": False,
        "weight_decay": False,
        "prior_weight": 0.0,
        "fallbacks": False,
        "batch_size": 8,
        "patience": None,
        "select_by": "loss",
        "average_weights": False,
    },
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


def _table(default: Any, help: str, **details: Any) -> Any:
    return option(default, help, panel="Table", about_data=True, **details)


def _few_labels(default: Any, help: str, **details: Any) -> Any:
    return option(default, help, panel="Few labels", about_data=True, only_for_fit=True, **details)


def _check_columns(name: str, value: Any) -> None:
    if not isinstance(value, Mapping):
        raise PoikerasError(f"The {name} must be a dict, such as {{'text': 'tweet'}}.")
    for role, names in value.items():
        if isinstance(names, list | tuple):
            most = {"text": MAX_TEXTS, "image": math.inf}.get(role, 1)
            if not 0 < len(names) <= most:
                raise PoikerasError(f"Name from 1 to {most} column(s) of {role}. Got {len(names)}.")
            _check_names(f"columns of {role}", names)


def _check_names(name: str, names: Any) -> None:
    if not isinstance(names, list | tuple):
        raise PoikerasError(f"The {name} must be a list of column names. Got {names!r}.")
    if len(set(names)) < len(names):
        raise PoikerasError(f"The {name} name one column twice: {listing(names)}.")


@dataclass(frozen=True, kw_only=True)
class PostConfig(Config):
    subset: str = option(
        "all",
        "all; with-image, to use only such posts; or train-with-image, to test on all.",
        check=one_of(SUBSETS),
        panel="Training",
    )
    engine: str = option(
        "tensorflow",
        "What runs the encoders once they are fixed: litert, in int8, or tensorflow.",
        check=one_of(ENGINES),
        metavar="NAME",
        follows_preset=True,
    )
    columns: Mapping[str, Any] | None = _table(
        None,
        f"Maps any of {', '.join(COLUMN_FLAGS)} to the table's own name for it. "
        "Text and image may have lists of names.",
        check=_check_columns,
        keys=COLUMN_FLAGS,
        repeats=("text", "image"),
        metavar="NAME",
    )
    features: Sequence[str] = _table(
        (),
        "A column of numbers, categories, dates or tags to learn from. NAME:category and the like "
        "say which. There may be several.",
        check=_check_names,
        flag="--feature-column",
        metavar="NAME",
    )
    label_separator: str | None = _table(
        None, "What joins several labels in a cell. Lists need none.", metavar="TEXT"
    )
    encoding: str = _table(
        DEFAULT_ENCODING, "The file's encoding, if not UTF-8.", metavar="NAME", is_stored=False
    )
    split_seed: int = _table(0, "Seeds a split that has to be made.", check=SEED)
    objects: str | None = _table(
        None, "A TSV file of the photos' detected objects.", metavar="FILE", is_stored=False
    )
    classes: str | Mapping[str, Any] | None = _few_labels(
        None,
        "A table of each class's label and description, or poi for the paper's eight place types. "
        "With it, labels and data are optional.",
        metavar="FILE|poi",
    )
    labels: Sequence[Any] = _few_labels(
        (),
        "A file of labels from review, which go over the table's own. May be repeated.",
        metavar="FILE",
        is_stored=False,
        per_call=True,
    )
    folds: int | None = _few_labels(
        None,
        f"Score by cross-validation in this many folds. With under {FEW_LABELS:,} labels and no "
        f"dev split, {DEFAULT_FOLDS} is the default.",
        check=number("a whole number, and 2 or more", lambda value: value >= 2, Integral),
    )

    tune_text: bool = False
    tune_image: bool = False
    tuned_layers: int | None = None  # Of the text encoder, from the top.
    max_tokens: int | None = None
    least_token_limit: int = 64
    name_emoji: bool = True
    text_pooling: str = "mean"
    grid: int | None = 3  # The image's regions along each side.
    standardize: bool = True  # Whether the head scales the features.
    # Balanced class weights over-predict rare classes. Scores get this much of the log prior back.
    prior_weight: float = 0.5
    # Posts that lack their text or their photo are scored by a model of what they have.
    fallbacks: bool = True
    probe_rank: int | None = None  # Gives frozen encoders probes.
    # These follow the table, as `target` does.
    more_texts: Sequence[str] = ()
    several_photos: bool = False
    has_metadata: bool = False
    described_sides: Sequence[
        str
    ] = ()  # Those on which posts are compared with the classes' words.

    @classmethod
    def preset_fields(cls, chosen: Mapping[str, Any]) -> dict[str, Any]:
        preset = PRESETS[chosen["preset"]]
        if chosen["classes"] is not None:  # Its photos can be compared with words.
            preset = preset | {"image_encoder": "siglip2"}
        if encoder := FUSIONS[chosen["fusion"]].own_encoder:
            fallbacks = preset.get("fallbacks", True)
            preset = PRESETS["paper"] | {"image_encoder": encoder, "fallbacks": fallbacks}
        elif chosen["preset"] != "paper":
            return preset
        image_encoder = chosen["image_encoder"] or preset["image_encoder"]
        return preset | _paper_recipe(chosen["fusion"], image_encoder)

    def input_names(self) -> list[str]:
        """The fusion's inputs, as the table makes them."""
        names = list(FUSIONS[self.fusion].inputs)
        if self.several_photos:
            names = ["album" if name == "image" else name for name in names]
        if "text" in names:
            names += self.more_texts
        return [*names, "metadata"] if names and self.has_metadata else names

    def may_skip_tuning(self) -> bool:
        """Whether it tunes only if there are enough posts."""
        is_free = "epochs" not in self.given and not FUSIONS[self.fusion].own_encoder
        return self.preset == "best" and is_free

    def whole_below(self) -> float:
        """A table with fewer training posts is cross-validated, and not split. Tuning an encoder
        for each fold takes too long to be done unasked."""
        if self.folds:
            return math.inf
        is_tuned = (self.tune_text or self.tune_image) and not self.may_skip_tuning()
        return 0 if is_tuned else FEW_LABELS

    def options_to_repeat(self) -> dict[str, Any]:
        """Those that train it again, even under changed presets. An unused encoder is none."""
        of_preset = [name for name, one in self.options().items() if one.follows_preset]
        options = {**self.given, **{name: getattr(self, name) for name in of_preset}}
        unused = set(ENCODER_OPTIONS) - set(used_encoders(self.fusion))
        unused |= {"engine"} - set(self.given)  # It follows the machine.
        return {name: value for name, value in options.items() if name not in unused}


def used_encoders(fusion: str) -> list[str]:
    """The options that name the encoders which this fusion loads."""
    entry = FUSIONS[fusion]
    used = [name for name, modality in ENCODER_OPTIONS.items() if modality in entry.inputs]
    return [*used, "image_encoder"] if entry.own_encoder else used


def _paper_recipe(fusion: str, image_encoder: str) -> dict[str, Any]:
    encoder = short_name(image_encoder).rpartition("/")[2]
    epochs, rate, dropout = next(
        row[2:] for row in PAPER_RECIPES if row[0] in (fusion, None) and encoder.startswith(row[1])
    )
    return {"epochs": epochs, "learning_rate": rate, "dropout": dropout}


def older_options(config: dict[str, Any], metrics: dict[str, Any]) -> dict[str, Any]:
    """Those of a run of format version 1 or 2, which doesn't list them."""
    settings = config["settings"]
    options = {name: settings[name] for name in PostConfig.options() if name in settings}
    for name, modality in ENCODER_OPTIONS.items():
        encoder = options.pop(name)  # Of a folder, only the name was kept.
        is_local = encoder not in ENCODERS[modality] and "://" not in encoder
        is_local |= modality in config.get("local_encoders", ())
        if name in used_encoders(settings["fusion"]):
            options[name] = NotStored(encoder) if is_local else encoder
    return options | {
        "columns": config.get("columns"),
        "split_seed": config.get("split_seed", 0),
    }
