"""The choices that a user leaves open, and that the training posts decide."""

from dataclasses import replace

import numpy as np

from poikeras import progress
from poikeras.catalog import FUSIONS, input_class
from poikeras.config.posts import FEW_LABELS, PostConfig
from poikeras.data.descriptions import name_has_words
from poikeras.data.language import MULTILINGUAL_ABOVE
from poikeras.errors import PoikerasError
from poikeras.posts.post_set import PostSet

TUNED_FROM = 1200  # Training posts. With a third as many, tuning lost 16 points of macro F1.
ROOMY_TOKEN_LIMIT = 512


def with_present_modalities(config: PostConfig, posts: PostSet) -> PostConfig:
    """A fusion of texts and photos becomes a model of one, if no training post has the other."""
    if FUSIONS[config.fusion].columns != ["text", "image"]:
        return config
    rows = posts.learning_rows()
    present = [name for name in ("text", "image") if posts.may_have(name, rows).any()]
    if len(present) != 1:
        return config
    lacking = "a photo" if present == ["text"] else "a text"
    progress.say(f"No training post has {lacking}, so this run trains --fusion {present[0]}.")
    return config.change(fusion=present[0])


def suited_to_posts(config: PostConfig, posts: PostSet) -> PostConfig:
    """Tunes only on enough texts, and picks the text encoder by their language."""
    entry, train = FUSIONS[config.fusion], posts.splits.get("train", np.zeros(0, int))
    if entry.own_encoder:
        return config
    reads_text = "text" in entry.columns
    post_count = len(train) if config.subset == "all" else posts.may_have("image", train).sum()
    if config.may_skip_tuning() and (post_count < TUNED_FROM or not reads_text):
        progress.say(
            f"Tuning needs {TUNED_FROM:,} training texts or more, so this run uses the "
            "default preset, with best's encoders. To tune anyway, give --epochs."
            if reads_text
            else "This fusion has no text encoder to tune, so this run uses the default "
            "preset, with best's encoders."
        )
        config = config.change(preset="default", image_encoder=config.image_encoder)
    is_open = reads_text and "text_encoder" not in config.given
    if is_open and posts.foreign_share > MULTILINGUAL_ABOVE:
        progress.say(
            f"{posts.foreign_share:.0%} of the posts are not in English, so the text encoder is "
            f"{config.multilingual_encoder}."
        )
        config = config.change(text_encoder=config.multilingual_encoder)
    return config


def with_schema(config: PostConfig, posts: PostSet) -> PostConfig:
    """Fills in the fields that follow the table."""
    schema = posts.schema
    if FUSIONS[config.fusion].own_encoder and schema.more_texts:
        raise PoikerasError(f"The fusion {config.fusion!r} reads one text a post.")
    config = replace(
        config,
        more_texts=tuple(schema.more_texts),
        several_photos=schema.several_photos,
        has_metadata=bool(schema.metadata),
        target="several_labels" if schema.several_labels else "one_label",
        classes=posts.details.get("descriptions") or None,
    )
    is_few = len(posts.splits.get("train", ())) < FEW_LABELS and "dev" not in posts.splits
    if is_few and not config.tune_text:  # So few texts don't show how long a text can be.
        config = replace(config, least_token_limit=ROOMY_TOKEN_LIMIT)
    if config.classes or (is_few and all(map(name_has_words, posts.classes))):
        config = replace(config, described_sides=_sides_to_describe(config))
    return config


def _sides_to_describe(config: PostConfig) -> tuple[str, ...]:
    kinds = map(input_class, config.input_names())
    sides = tuple(kind.side for kind in kinds if kind.can_describe(config))
    if config.classes and not sides:
        raise PoikerasError(
            "--classes needs a frozen text encoder, or a frozen SigLIP for photos, and this run "
            f"has neither: it has the preset {config.preset} and the fusion {config.fusion}."
        )
    return sides
