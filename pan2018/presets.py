"""The text systems, and the config that says which systems a run tries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from poikeras.catalog import FUSIONS
from poikeras.config.base import Config
from poikeras.config.options import one_of, option
from poikeras.errors import PoikerasError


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
COMBINING_FUSIONS = (*PAPER_FUSIONS, *SEQUENCE_FUSIONS)
GMU_DROPOUT = 0.5


def _authors(default: Any, help: str, metavar: str, **details: Any) -> Any:
    return option(default, help, panel="Authors (pan)", metavar=metavar, **details)


def _corpus(default: Any, help: str, metavar: str, **details: Any) -> Any:
    return _authors(
        default, help, metavar, about_data=True, per_call=True, is_stored=False, **details
    )


def _require_files(name: str, files: Mapping[str, str]) -> None:
    for path in files.values():
        if not Path(path).expanduser().is_file():
            raise PoikerasError(f"There is no file of {name} at {path}.")


@dataclass(frozen=True, kw_only=True)
class AuthorConfig(Config):
    """The training options apply to the neural fusions. Encoders are frozen under every preset, so
    those train as in `fast`. An encoder's name is empty if the run is to choose it."""

    fusion: str = "concat"
    select_by: str = "loss"
    text_system: str | None = _authors(
        None,
        "Such as word_uni, char or all_bow, if not the preset's.",
        "NAME",
        check=one_of(TEXT_SYSTEMS),
    )
    word_vectors: Mapping[str, str] | None = _authors(
        None,
        "A language's fastText vectors, as .vec or .bin. There may be several.",
        "LANGUAGE=FILE",
        check=_require_files,
        is_path=True,
    )
    test_data: str | None = _corpus(None, "A labelled corpus to test on.", "FOLDER")
    groups: str | None = _corpus(
        None, "Lines of ID:::ACCOUNT. An account's authors count as one group.", "FILE"
    )
    languages: Sequence[str] = _corpus(
        (), "Only this language. May be repeated.", "NAME", flag="--language"
    )

    @classmethod
    def preset_fields(cls, chosen: Mapping[str, Any]) -> dict[str, Any]:
        if chosen["fusion"] not in ("majority", "text", "image", *COMBINING_FUSIONS):
            raise PoikerasError(f"The fusion {chosen['fusion']!r} is for posts, not authors.")
        dropout = {"dropout": GMU_DROPOUT} if chosen["fusion"] == "gmu" else {}
        return {"text_encoder": "", "image_encoder": ""} | dropout

    @property
    def vector_files(self) -> dict[str, Path]:
        """By language."""
        return {name: Path(path).expanduser() for name, path in (self.word_vectors or {}).items()}

    @property
    def is_paper(self) -> bool:
        return self.preset == "paper"

    @property
    def max_tweets(self) -> int:
        """How many of an author's tweets a transformer reads."""
        return 25 if self.preset == "fast" else 50

    def text_systems(self, language: str) -> list[str]:
        """The candidates, of which validation picks one."""
        if "text" not in FUSIONS[self.fusion].columns:
            return []
        if self.text_system == "avg_fast" and language not in self.vector_files:
            raise PoikerasError(
                f"avg_fast needs fastText's vectors: --word-vectors {language}=FILE."
            )
        if self.text_system:
            return [self.text_system]
        if self.is_paper:
            return self.paper_text_systems(language)
        own = "mixed_encoder" if self.text_encoder else "mixed"
        return [own, "avg_fast"] if language in self.vector_files else [own]

    def paper_text_systems(self, language: str) -> list[str]:
        return [n for n in PAPER_TEXT_SYSTEMS if n != "avg_fast" or language in self.vector_files]

    def image_encoders(self) -> list[str]:
        if "image" not in FUSIONS[self.fusion].columns:
            return []
        if self.is_paper and not self.image_encoder:
            return list(PAPER_IMAGE_ENCODERS)
        return [self.image_encoder or Config().image_encoder]
