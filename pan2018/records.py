"""Author-level TFRecords. docs/pan.md describes the format."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import tensorflow as tf

from pan2018.corpus import Author, find_splits, read_contents
from pan2018.presets import AuthorConfig
from poikeras import progress
from poikeras.data.photo_reader import Failures
from poikeras.errors import PoikerasError, listing
from poikeras.files import StrPath, read_versioned, stamp
from poikeras.records.dataset import Dataset, in_lists
from poikeras.records.files import MANIFEST, RecordFiles, write_shard
from poikeras.records.location import Location
from poikeras.records.parsing import parse_author
from poikeras.records.schema import serialize_author

KIND = "author-records"
FORMAT_VERSION = 1
AUTHORS_PER_SHARD = 256
COUNTS = ("authors", "tweets", "photos", "without_tweets", "without_photos", "unreadable_photos")


def write_records(
    splits: Mapping[str, Sequence[Author]], folder: Location, *, photos: bool = True
) -> None:
    """`splits` has train, and perhaps test. `folder` has a manifest only once it is complete."""
    everyone = [author for authors in splits.values() for author in authors]
    files = [file for one in everyone for file in (one.xml, *(one.photos if photos else ()))]
    size = sum(file.stat().st_size for file in files if file.is_file())
    languages: dict[str, dict[str, Any]] = {}
    failures = Failures(photos=sum(len(author.photos) for author in everyone))

    def records(authors: list[Author], counts: Counter[str]) -> Iterator[bytes]:
        for one, content in zip(authors, read_contents(authors, photos=photos), strict=True):
            failures.add(content.problems)
            counts.update(authors=1, tweets=len(content.tweets), photos=len(content.photos))
            counts.update(without_tweets=not content.tweets, without_photos=not content.photos)
            counts.update(unreadable_photos=len(content.problems))
            yield serialize_author(
                one.language, content.tweets, content.photos, author_id=one.id, label=one.label
            )

    with folder.building(size) as draft, progress.bar("Writing records", len(everyone)) as advance:
        for split, authors in splits.items():
            for language, members in groupby(authors, lambda author: author.language):
                counts, shards = Counter[str](), dict[str, int]()
                for chunk in in_lists(members, AUTHORS_PER_SHARD):
                    shard = f"{language}-{split}-{len(shards):05d}.tfrecord"
                    shards[shard] = len(chunk)
                    write_shard(draft / shard, records(chunk, counts))
                    advance(len(chunk))
                entry = {name: int(counts[name]) for name in COUNTS} | {"shards": shards}
                languages.setdefault(language, {})[split] = entry
    (folder / MANIFEST).write_json(stamp(KIND, FORMAT_VERSION) | {"languages": languages})
    failures.report()


@dataclass(kw_only=True)
class Authors(Dataset):
    """One language's authors, those of train first. `rows` has `has_text` and `photo_count` too."""

    language: str
    content: RecordFiles

    @property
    def has_text(self) -> np.ndarray:
        return self.rows["has_text"].to_numpy()

    @property
    def have_training_photos(self) -> bool:
        return self.rows["photo_count"].iloc[self.splits["train"]].any()

    def stream(self, feature: str) -> tf.data.Dataset:
        records = tf.data.TFRecordDataset(list(map(str, self.content.shards)))
        return records.map(lambda record: parse_author(record)[feature])

    def contents(self) -> Iterator[tuple[list[str], list[bytes]]]:
        """Each author's tweets and photos."""
        streams = (self.values(column, np.arange(len(self))) for column in ("tweets", "photos"))
        for tweets, photos in zip(*streams, strict=True):
            yield [tweet.decode(errors="replace") for tweet in tweets], photos


class Records:
    def __init__(self, folder: Location) -> None:
        self.folder = folder
        self.languages = read_versioned(folder / MANIFEST, KIND, FORMAT_VERSION)["languages"]

    def authors(self, language: str) -> Authors:
        splits = self.languages[language]
        sizes = {name: size for split in splits.values() for name, size in split["shards"].items()}
        files = RecordFiles(
            {self.folder / name: sizes[name] for name in sizes}, ("tweets", "photos")
        )
        rows = files.table(["id", "label"])
        train, test = np.split(np.arange(len(rows)), [splits["train"]["authors"]])
        classes = sorted(set(rows["label"][train]))
        if len(classes) < 2:
            raise PoikerasError(
                f"Training needs at least two classes, and {language} has {classes}."
            )
        if unseen := sorted(set(rows["label"]) - set(classes)):
            raise PoikerasError(f"{language} has no training author for {listing(unseen)}.")
        rows["label"] = np.searchsorted(classes, rows["label"].tolist())
        parts = {"train": train, "test": test}
        authors = Authors(
            rows=rows, classes=classes, splits=parts, content=files, language=language
        )
        outline = [
            (any(map(str.strip, texts)), len(photos)) for texts, photos in authors.contents()
        ]
        rows["has_text"], rows["photo_count"] = zip(*outline, strict=True)
        return authors

    def summary(self, language: str, *, photos: bool = True) -> str:
        splits = self.languages[language]
        total = {name: sum(split[name] for split in splits.values()) for name in COUNTS}
        sizes = ", ".join(f"{name} {split['authors']:,}" for name, split in splits.items())
        text = "{authors:,} authors ({sizes}). {tweets:,} tweets; {without_tweets:,} have none."
        if photos:
            text += (
                " {photos:,} photos; {without_photos:,} have none, "
                "and {unreadable_photos:,} unreadable photo(s) were left out."
            )
        return f"{language}: {text.format(sizes=sizes, **total)}"


def write_corpus(config: AuthorConfig, corpus: StrPath, folder: str) -> str:
    """Writes its records, and returns their summary."""
    write_records(find_splits(corpus, config.test_data, config.languages), Location(folder))
    written = Records(Location(folder))
    return "\n".join(map(written.summary, written.languages))
