"""The text systems, and which systems a run tries. Plain data."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from poikeras.catalog import FUSIONS
from poikeras.errors import PoikerasError, require_choice
from poikeras.training.presets import PRESETS, Choices, Settings


@dataclass(frozen=True)
class Terms:
    """The arguments of an `NGrams` layer, and how many authors must use a term for it to count."""

    options: dict[str, Any]
    min_authors: int = 11
    stop_words: bool = False


WORDS = {"unit": "word", "retweets": False}
TERMS = {
    "word_uni": Terms(WORDS | {"sizes": (1, 1), "accents": False}, stop_words=True),
    "word_bi": Terms(WORDS | {"sizes": (2, 2), "accents": False}),
    "char": Terms({"unit": "char", "sizes": (2, 4), "lowercase": False, "hashtags": False}),
    "avg_fast": Terms(WORDS | {"sizes": (1, 1)}, min_authors=2),
    "token": Terms(WORDS | {"unit": "token", "sizes": (1, 1), "placeholders": True}, 5),
}


@dataclass(frozen=True)
class TextSystem:
    """`blocks` names rows of `TERMS`, or "encoder", and gives each one's weight.

    With `balanced`, a block's share of the variance follows its weight, and features that differ
    between the classes are scaled up. Otherwise the blocks are joined as they are.
    """

    blocks: dict[str, float]
    balanced: bool = False


MIXED = {"word_uni": 1.0, "word_bi": 0.5, "char": 1.0, "token": 1.0}
TEXT_SYSTEMS = {
    "word_uni": TextSystem({"word_uni": 1}),
    "word_bi": TextSystem({"word_bi": 1}),
    "char": TextSystem({"char": 1}),
    "all_bow": TextSystem({"word_uni": 1, "word_bi": 1, "char": 1}),
    "avg_fast": TextSystem({"avg_fast": 1}),
    "mixed": TextSystem(MIXED, balanced=True),
    "encoder": TextSystem({"encoder": 1}),
    "mixed_encoder": TextSystem(MIXED | {"encoder": 0.3}, balanced=True),
}
PAPER_TEXT_SYSTEMS = ("word_uni", "word_bi", "char", "all_bow", "avg_fast")
PAPER_IMAGE_ENCODERS = ("resnet50", "vgg16")
PAPER_FUSIONS = ("concat", "voting", "gmu")
SEQUENCE_FUSIONS = ("attention", "gate", "xatt", "gated_xatt")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What a user may choose. Of `choices`, the training options apply to the neural fusions."""

    choices: Choices
    text_system: str | None = None
    word_vectors: dict[str, Path] = field(default_factory=dict)  # By language.

    def __post_init__(self) -> None:
        if self.text_system:
            require_choice("text system", self.text_system, TEXT_SYSTEMS)
        if FUSIONS[self.choices.fusion].objects:
            raise PoikerasError(f"The fusion {self.choices.fusion!r} is for posts, not authors.")
        if self.choices.subset != "all":
            raise PoikerasError("--subset is for posts. Author profiling uses every author.")
        for path in self.word_vectors.values():
            if not path.is_file():
                raise PoikerasError(f"There is no file of word vectors at {path}.")

    @property
    def is_paper(self) -> bool:
        return self.choices.preset == "paper"

    @property
    def max_tweets(self) -> int:
        """How many of an author's tweets a transformer reads."""
        return 25 if self.choices.preset == "fast" else 50

    def text_systems(self, language: str) -> list[str]:
        """The candidates, of which validation picks one."""
        if not FUSIONS[self.choices.fusion].text:
            return []
        if self.text_system == "avg_fast" and language not in self.word_vectors:
            raise PoikerasError(
                f"avg_fast needs fastText's vectors: --word-vectors {language}=FILE."
            )
        if self.text_system:
            return [self.text_system]
        if self.is_paper:
            return self.paper_text_systems(language)
        own = "mixed_encoder" if self.choices.text_encoder else "mixed"
        return [own, "avg_fast"] if language in self.word_vectors else [own]

    def paper_text_systems(self, language: str) -> list[str]:
        return [n for n in PAPER_TEXT_SYSTEMS if n != "avg_fast" or language in self.word_vectors]

    def image_encoders(self) -> list[str]:
        if not FUSIONS[self.choices.fusion].image:
            return []
        if self.is_paper and not self.choices.image_encoder:
            return list(PAPER_IMAGE_ENCODERS)
        return [self.choices.image_encoder or PRESETS["fast"].image_encoder]

    def head_settings(self, fusion: str) -> Settings:
        """The encoders are frozen under every preset, so the head trains as in `fast`."""
        return replace(self.choices, fusion=fusion, preset="fast").settings()
