"""The choices that a user leaves open, and that the training posts decide."""

from dataclasses import replace

from poikeras import progress
from poikeras.catalog import FUSIONS
from poikeras.config.posts import PostConfig
from poikeras.data.language import MULTILINGUAL_ABOVE
from poikeras.data.schema import Schema
from poikeras.errors import PoikerasError
from poikeras.posts.source import PostSet

TUNED_FROM = 1200  # Training posts. With a third as many, tuning lost 16 points of macro F1.


def with_present_modalities(config: PostConfig, posts: PostSet) -> PostConfig:
    """A fusion of texts and photos becomes a model of one, if no training post has the other."""
    if FUSIONS[config.fusion].columns != ["text", "image"]:
        return config
    present = [
        name for name in ("text", "image") if posts.may_have(name, posts.splits["train"]).any()
    ]
    if len(present) != 1:
        return config
    lacking = "a photo" if present == ["text"] else "a text"
    progress.say(f"No training post has {lacking}, so this run trains --fusion {present[0]}.")
    return config.change(fusion=present[0])


def suited_to_posts(config: PostConfig, posts: PostSet) -> PostConfig:
    """Tunes only on enough texts, and picks the text encoder by their language."""
    entry, train = FUSIONS[config.fusion], posts.splits["train"]
    if entry.own_encoder:
        return config
    reads_text = "text" in entry.columns
    post_count = len(train) if config.subset == "all" else posts.may_have("image", train).sum()
    may_skip_tuning = config.preset == "best" and "epochs" not in config.given
    if may_skip_tuning and (post_count < TUNED_FROM or not reads_text):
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


def with_schema(config: PostConfig, schema: Schema) -> PostConfig:
    """Fills in the fields that follow the table."""
    if FUSIONS[config.fusion].own_encoder and schema.more_texts:
        raise PoikerasError(f"The fusion {config.fusion!r} reads one text a post.")
    return replace(
        config,
        more_texts=tuple(schema.more_texts),
        several_photos=schema.several_photos,
        has_metadata=bool(schema.metadata),
        target="several_labels" if schema.several_labels else "one_label",
    )
