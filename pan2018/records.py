"""Author-level TFRecords. docs/pan.md describes the format."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from pan2018.corpus import Author, read_contents
from poikeras import progress
from poikeras.data.photos import Failures
from poikeras.files import read_versioned, require_space, staged, stamp, write_json
from poikeras.models.profile import has_text
from poikeras.records.parsing import parse_author
from poikeras.records.reader import outlines
from poikeras.records.schema import serialize_author

KIND = "author-records"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
AUTHORS_PER_SHARD = 256
COUNTS = ("authors", "tweets", "photos", "without_tweets", "without_photos", "unreadable_photos")


def write_records(
    splits: dict[str, Sequence[Author]], folder: Path, *, photos: bool = True
) -> None:
    """`splits` has train, and perhaps test. `folder` appears only once it is complete."""
    everyone = [author for authors in splits.values() for author in authors]
    files = [file for a in everyone for file in (a.xml, *a.photos * photos) if file.is_file()]
    languages: dict[str, dict[str, Any]] = {}
    failures = Failures(photos=sum(len(author.photos) for author in everyone))
    with staged(folder) as draft, progress.bar("Writing records", len(everyone)) as advance:
        draft.mkdir()
        require_space(draft.parent, sum(file.stat().st_size for file in files), "The records")
        for split, authors in splits.items():
            for language, members in groupby(authors, lambda author: author.language):
                counts, shards = Counter[str](), dict[str, int]()
                while chunk := list(islice(members, AUTHORS_PER_SHARD)):
                    shard = f"{language}-{split}-{len(shards):05d}.tfrecord"
                    shards[shard] = len(chunk)
                    failures.add(_write_shard(draft / shard, chunk, photos, counts))
                    advance(len(chunk))
                entry = {name: counts[name] for name in COUNTS} | {"shards": shards}
                languages.setdefault(language, {})[split] = entry
        write_json(draft / MANIFEST, stamp(KIND, FORMAT_VERSION) | {"languages": languages})
    failures.report()


def _write_shard(
    path: Path, authors: list[Author], with_photos: bool, counts: Counter[str]
) -> list[str]:
    problems = []
    with tf.io.TFRecordWriter(str(path)) as writer:
        for author, content in zip(
            authors, read_contents(authors, photos=with_photos), strict=True
        ):
            tweets, photos = content.tweets, content.photos
            writer.write(
                serialize_author(
                    author.language, tweets, photos, author_id=author.id, label=author.label
                )
            )
            problems += content.problems
            counts.update(authors=1, tweets=len(tweets), photos=len(photos))
            counts.update(without_tweets=int(not tweets), without_photos=int(not photos))
    counts.update(unreadable_photos=len(problems))
    return problems


@dataclass(frozen=True)
class Authors:
    """One language's authors: the first `training` of them, and then those of the test set."""

    language: str
    shards: list[str]
    ids: list[str]
    labels: np.ndarray  # Strings.
    has_text: np.ndarray
    photo_counts: np.ndarray
    training: int
    digests: dict[str, str]  # Of the content of each of `tweets` and `photos`.

    def __len__(self) -> int:
        return len(self.ids)

    def stream(self, feature: str) -> tf.data.Dataset:
        records = tf.data.TFRecordDataset(self.shards)
        return records.map(lambda record: parse_author(record)[feature])

    def contents(self) -> Iterator[tuple[list[str], list[bytes]]]:
        """Each author's tweets and photos."""
        for author in tf.data.TFRecordDataset(self.shards).map(parse_author).as_numpy_iterator():
            tweets = [tweet.decode(errors="replace") for tweet in author["tweets"]]
            yield tweets, author["photos"].tolist()


class Records:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.languages = read_versioned(folder / MANIFEST, KIND, FORMAT_VERSION)["languages"]

    def authors(self, language: str) -> Authors:
        splits = self.languages[language]
        shards = {
            self.folder / name: size
            for split in splits.values()
            for name, size in split["shards"].items()
        }
        found = outlines(shards, _outline)
        return Authors(
            language,
            [str(path) for path in shards],
            [name.decode() for name in found["id"]],
            np.array([label.decode() for label in found["label"]], dtype=object),
            found["has_text"],
            found["photo_count"],
            splits["train"]["authors"],
            {name: hashlib.sha256(found[name].data).hexdigest() for name in ("tweets", "photos")},
        )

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


@tf.function(autograph=False)
def _outline(record: tf.Tensor) -> dict[str, tf.Tensor]:
    author = parse_author(record)
    prints = {
        name: tf.fingerprint(tf.concat([author[name], [""]], axis=0)[None])[0]
        for name in ("tweets", "photos")
    }
    return (
        author
        | prints
        | {"has_text": has_text(author["tweets"]), "photo_count": tf.size(author["photos"])}
    )
