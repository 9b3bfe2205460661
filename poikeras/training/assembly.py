"""From settings and data to an untrained model, with a text encoder that can read the posts."""

from dataclasses import dataclass, replace

import keras_hub
import numpy as np
import tensorflow as tf

from poikeras import progress
from poikeras.catalog import FUSIONS, short_name
from poikeras.data.language import MULTILINGUAL_ABOVE
from poikeras.encoders.pretrained import load_image_encoder, load_lxmert, load_text_encoder
from poikeras.errors import PoikerasError
from poikeras.models.fallbacks import Fallbacks
from poikeras.models.head import Head
from poikeras.models.post_model import PostModel
from poikeras.preprocess.images import ImageDecoder
from poikeras.preprocess.objects import ObjectDecoder, ObjectFiller
from poikeras.preprocess.text import TextNormalizer, emoji_names
from poikeras.preprocess.tokens import Tokenizer
from poikeras.records.reader import Records, Split
from poikeras.training.presets import Choices, Settings
from poikeras.training.source import Source

MIN_TOKEN_LIMIT = 64
MAX_TOKEN_LIMIT = 512
UNREADABLE_ABOVE = 0.25
TUNED_FROM = 1200  # Training posts. With a third as many, tuning lost 16 points of macro F1.
# With this share of the training posts lacking a photo, the fusion learns to do without one.
LEARNT_WITHOUT_PHOTOS = 0.25


@dataclass(frozen=True)
class Assembly:
    model: PostModel
    settings: Settings  # With the token limit filled in.
    token_counts: dict[str, np.ndarray]  # Each split's posts' lengths, before they are cut.
    token_shares: dict[str, float] | None  # `unknown` and `truncated`, of the training tokens.


def for_modalities(choices: Choices, source: Source) -> Choices:
    """A fusion of texts and photos becomes a model of one, if no training post has the other."""
    uses = FUSIONS[choices.fusion]
    if not (uses.text and uses.image) or source.has_texts == source.has_images:
        return choices
    fusion, lacking = ("text", "a photo") if source.has_texts else ("image", "a text")
    progress.say(f"No training post has {lacking}, so this run trains --fusion {fusion}.")
    return replace(choices, fusion=fusion)


def settle(choices: Choices, source: Source) -> Settings:
    """The settings, with the text encoder chosen by the posts' language if none was named."""
    settings = choices.settings()
    if settings.preset == "best" and choices.epochs is None:
        posts = source.training_posts(with_image=settings.subset != "all")
        reads_text = FUSIONS[settings.fusion].text
        if posts < TUNED_FROM or not reads_text:
            progress.say(
                f"Tuning needs {TUNED_FROM:,} training texts or more, so this run uses the "
                "default preset, with best's encoders. To tune anyway, give --epochs."
                if reads_text
                else "This fusion has no text encoder to tune, so this run uses the default "
                "preset, with best's encoders."
            )
            encoder = settings.image_encoder
            settings = replace(choices, preset="default", image_encoder=encoder).settings()
    if FUSIONS[settings.fusion].image and not source.has_images:
        raise PoikerasError(
            f"The fusion {settings.fusion!r} needs photos, and no training post has one. "
            "Give their paths in a column named image, or use --fusion text."
        )
    uses = FUSIONS[settings.fusion]
    if uses.objects and not source.has_objects:
        raise PoikerasError(
            f"The fusion {settings.fusion!r} needs the photos' detected objects. "
            "Name their TSV file with --objects."
        )
    open_choice = uses.text and not uses.lxmert and choices.text_encoder is None
    if open_choice and source.foreign_share > MULTILINGUAL_ABOVE:
        progress.say(
            f"{source.foreign_share:.0%} of the posts are not in English, so the text encoder is "
            f"{settings.multilingual_encoder}."
        )
        return replace(settings, text_encoder=settings.multilingual_encoder)
    return settings


def assemble(settings: Settings, source: Source) -> Assembly:
    """Both encoders load before the records are written, so that a failed download is quick."""
    uses = FUSIONS[settings.fusion]
    text_encoder = image_encoder = normalizer = tokenizer = shares = None
    joint = None
    if uses.lxmert:
        _announce("Joint", settings.image_encoder, True)
        vocabulary, joint = load_lxmert(settings.image_encoder)
        words = vocabulary.get_vocabulary()
    if uses.text and settings.fusion != "lxmert":
        _announce("Text", settings.text_encoder, settings.tune_text)
        vocabulary, text_encoder = load_text_encoder(
            settings.text_encoder,
            pooling=settings.text_pooling,
            tuned=settings.tune_text,
            tuned_layers=settings.tuned_layers,
        )
        if joint and list(vocabulary.get_vocabulary()) != list(words):
            raise PoikerasError(
                "The ensemble's text encoder needs LXMERT's vocabulary, as bert has."
            )
    if uses.image:
        _announce("Image", settings.image_encoder, settings.tune_image)
        image_encoder = load_image_encoder(
            settings.image_encoder, grid=settings.grid, tuned=settings.tune_image
        )
    records = source.records
    counts = {}
    width = records.manifest.object_width if uses.objects else None
    if joint:
        _require_rcnn_features(
            records.splits["train"], width, joint.backbone.sizes["visual_feat_dim"]
        )
    if reader := text_encoder or joint:
        normalizer = TextNormalizer(unknown_emoji(vocabulary) if settings.name_emoji else None)
        positions = getattr(reader.backbone, "max_sequence_length", MAX_TOKEN_LIMIT)
        tokenizer = Tokenizer(vocabulary, min(positions, MAX_TOKEN_LIMIT))
        tallies = {name: _tally(normalizer, tokenizer, s) for name, s in records.splits.items()}
        counts = {name: lengths for name, (lengths, _) in tallies.items()}
        limit = min(settings.max_tokens or _token_limit(counts["train"]), tokenizer.max_tokens)
        settings, tokenizer.max_tokens = replace(settings, max_tokens=limit), limit
        shares = _token_shares(settings, limit, *tallies["train"])
    encoders = {"text": text_encoder, "image": image_encoder}
    frozen = {name: one.width for name, one in encoders.items() if one and not one.trainable}
    head = Head(
        settings.fusion,
        len(records.classes),
        text_width=text_encoder.width if text_encoder else None,
        image_width=visual.width if (visual := image_encoder or joint) else width,
        dropout=settings.dropout,
        standardize=settings.standardize,
        text_dropout=settings.text_dropout,
        image_dropout=settings.image_dropout,
        probed=list(frozen) if settings.probe_rank else [],
        probe_rank=settings.probe_rank or 0,
    )
    model = PostModel(
        records.classes,
        head,
        normalizer=normalizer,
        tokenizer=tokenizer,
        text_encoder=text_encoder,
        decoder=ImageDecoder(image_encoder.size) if image_encoder else None,
        image_encoder=image_encoder,
        object_decoder=ObjectDecoder(width) if width else None,
        object_filler=ObjectFiller(width) if width else None,
        joint_encoder=joint,
        fallbacks=_fallbacks(settings, records, frozen | ({"objects": width} if width else {})),
    )
    return Assembly(model, settings, counts, shares)


def _fallbacks(settings: Settings, records: Records, widths: dict[str, int]) -> Fallbacks | None:
    """`widths` has those of the pooled vectors that can be probed, by modality."""
    uses, class_count = FUSIONS[settings.fusion], len(records.classes)
    if not settings.fallbacks or settings.fusion == "majority":
        return None
    if not (uses.text and (uses.image or uses.objects)):
        return Fallbacks(class_count)
    train = records.splits["train"]
    has_photo = train.has_objects if uses.objects else train.has_image
    is_learnt = settings.subset == "all" and np.mean(~has_photo) >= LEARNT_WITHOUT_PHOTOS
    text = {name: width for name, width in widths.items() if name == "text"}
    photo = {name: width for name, width in widths.items() if name != "text"}
    return Fallbacks(class_count, without_text=photo, without_photo=None if is_learnt else text)


def _require_rcnn_features(train: Split, width: int | None, expected: int) -> None:
    """They come from a ReLU, so none is negative."""
    first = int(train.has_objects.argmax())
    values = np.frombuffer(train.pick("objects", [first])[first], "<f4").reshape(
        -1, 4 + (width or 0)
    )
    if width != expected or values[:, 4:].min() < 0:
        raise PoikerasError(
            "Pretrained LXMERT reads only the features of Faster R-CNN on Visual Genome, which are "
            f"{expected} wide and never negative. These are {width} wide, and start from "
            f"{values[:, 4:].min():.2g}. With another detector's, use --fusion guided."
        )


def _announce(modality: str, name: str, tuned: bool) -> None:
    progress.say(f"{modality} encoder: {short_name(name)}, {'tuned' if tuned else 'frozen'}.")


def unknown_emoji(vocabulary: keras_hub.tokenizers.Tokenizer) -> dict[str, str]:
    tokens = set(vocabulary.get_vocabulary())
    if isinstance(vocabulary, keras_hub.tokenizers.WordPieceTokenizer):
        # WordPiece loses a whole word, such as a row of hearts, unless it can go on with each one.
        tokens = {token for token in tokens if f"##{token}" in tokens}
    return emoji_names(tokens)


def _tally(
    normalizer: TextNormalizer, tokenizer: Tokenizer, split: Split
) -> tuple[np.ndarray, int]:
    """Each post's length with its start and end tokens, and the number of unknown tokens."""
    lengths, unknown = [], 0
    for texts in split.text_batches(4096):
        pieces = tokenizer.pieces(normalizer(texts))
        lengths.append(pieces.row_lengths().numpy() + 2)
        unknown += int(tf.math.count_nonzero(pieces.flat_values == tokenizer.unknown_id))
    return np.concatenate(lengths), unknown


def _token_limit(lengths: np.ndarray) -> int:
    """Room for all but one post in a thousand. Short posts are never padded to it."""
    return max(MIN_TOKEN_LIMIT, 32 * int(np.ceil(np.quantile(lengths, 0.999) / 32)))


def _token_shares(
    settings: Settings, limit: int, lengths: np.ndarray, unknown: int
) -> dict[str, float]:
    total = int((lengths - 2).sum())
    if not total:
        raise PoikerasError(
            f"The fusion {settings.fusion!r} needs text, and no training post has any. "
            "Name the right column with --text-column, or use --fusion image."
        )
    shares = {"unknown": unknown / total, "truncated": np.maximum(lengths - limit, 0).sum() / total}
    if shares["unknown"] > UNREADABLE_ABOVE:
        raise PoikerasError(
            f"The text encoder {short_name(settings.text_encoder)} can't read these posts: "
            f"{shares['unknown']:.0%} of their tokens are unknown to it. Name one that knows "
            "their language with --text-encoder, such as multilingual or mbert."
        )
    progress.say(
        f"Tokens: {shares['unknown']:.2%} unknown, {shares['truncated']:.2%} cut off at {limit}."
    )
    return {name: float(share) for name, share in shares.items()}
