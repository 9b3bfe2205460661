"""Training authors, whether they come as a corpus, as records, or from the demo generator."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pan2018.corpus import find_splits, read_accounts
from pan2018.demo import write_demo
from pan2018.members import Members, find_members
from pan2018.presets import AuthorConfig
from pan2018.records import Authors, Records, write_records
from poikeras import progress
from poikeras.cache.features import FeatureCache
from poikeras.errors import PoikerasError, require_choice
from poikeras.records.files import MANIFEST
from poikeras.records.location import Location
from poikeras.runs.task import WithLabels

DEMO_NOTICE = (
    "No --data was given, so this run uses a generated DEMO CORPUS, and its scores say nothing "
    "about real authors. For your own, pass --data FOLDER, with LANGUAGE/text/ID.xml in it."
)


@dataclass(frozen=True)
class Source:
    authors: dict[str, Authors]
    members: dict[str, Members]
    summaries: dict[str, str]

    def digest(self) -> str:
        """Changes with any author's content, label, group or split."""
        digest = hashlib.sha256()
        for language, authors in self.authors.items():
            outline = [language, authors.classes, len(authors.splits["train"])]
            digest.update(repr([outline, authors.rows.to_numpy().tolist()]).encode())
            for column in ("tweets", "photos"):
                digest.update(authors.digests(column, np.arange(len(authors))).tobytes())
        return digest.hexdigest()


def _records(data: Any, config: AuthorConfig, scratch: Path, photos: bool) -> Records:
    if isinstance(data, WithLabels):
        if data.form != "one":
            raise PoikerasError("An author has one label.")
        pairs = zip(data.examples, data.names, strict=True)
        authors = [replace(author, label=name) for author, name in pairs]
        splits: Any = {"train": sorted(authors, key=lambda author: author.language)}
    elif (Location(data) / MANIFEST).is_file():
        if config.test_data:
            raise PoikerasError("Records hold their own test set. Give --test-data to `records`.")
        return Records(Location(data))
    else:
        splits = find_splits(data, config.test_data, config.languages)
    write_records(splits, Location(scratch / "records"), photos=photos)
    return Records(Location(scratch / "records"))


@contextmanager
def open_source(data: Any, config: AuthorConfig, *, photos: bool) -> Iterator[Source]:
    """Records made from a corpus are deleted afterwards, so that no copy of it is left."""
    with FeatureCache().scratch() as scratch:
        if data is None:
            progress.say(DEMO_NOTICE)
            data = write_demo(scratch / "demo")
        records = _records(data, config, scratch, photos)
        for language in config.languages:
            require_choice("language", language, records.languages)
        languages = sorted(set(config.languages) or records.languages)
        summaries = {language: records.summary(language, photos=photos) for language in languages}
        progress.say("\n".join(summaries.values()))
        authors = {language: records.authors(language) for language in languages}
        ids = (author_id for some in authors.values() for author_id in some.ids)
        accounts = read_accounts(config.groups, ids)
        if isinstance(data, WithLabels) and data.groups is not None:
            accounts = {
                one.id: str(group) for one, group in zip(data.examples, data.groups, strict=True)
            }
        members = {
            language: find_members(some, accounts, photos=photos)
            for language, some in authors.items()
        }
        for language, found in members.items():
            if len(found.copies):
                summaries[language] += (
                    f" {len(found.copies):,} test author(s) copy training authors, and are not "
                    "scored."
                )
        yield Source(authors, members, summaries)
