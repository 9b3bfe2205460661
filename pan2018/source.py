"""Training authors, whether they come as a corpus, as records, or from the demo generator."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pan2018.corpus import find_splits, read_accounts
from pan2018.demo import write_demo
from pan2018.members import Members, find_members
from pan2018.records import MANIFEST, Authors, Records, write_records
from poikeras import progress
from poikeras.errors import PoikerasError, require_choice
from poikeras.training.cache import Cache

DEMO_NOTICE = (
    "No --data was given, so this run uses a generated DEMO CORPUS, and its scores say nothing "
    "about real authors. For your own, pass --data FOLDER, with LANGUAGE/text/ID.xml in it."
)


@dataclass(frozen=True, kw_only=True)
class Corpus:
    """Where the authors are. Without `languages`, all that are found are used."""

    data: Path | None = None
    test_data: Path | None = None
    groups: Path | None = None
    languages: Collection[str] = ()


@dataclass(frozen=True)
class Source:
    authors: dict[str, Authors]
    members: dict[str, Members]
    summaries: dict[str, str]


@contextmanager
def open_source(corpus: Corpus, *, photos: bool) -> Iterator[Source]:
    """Records made from a corpus are deleted afterwards, so that no copy of it is left."""
    with Cache().scratch() as scratch:
        folder = corpus.data
        if folder is None:
            progress.say(DEMO_NOTICE)
            folder = write_demo(scratch / "demo")
        if not (folder / MANIFEST).exists():
            splits = find_splits(folder, corpus.test_data, corpus.languages)
            write_records(splits, folder := scratch / "records", photos=photos)
        elif corpus.test_data:
            raise PoikerasError("Records hold their own test set. Give --test-data to `records`.")
        records = Records(folder)
        for language in corpus.languages:
            require_choice("language", language, records.languages)
        languages = sorted(set(corpus.languages) or records.languages)
        summaries = {language: records.summary(language, photos=photos) for language in languages}
        progress.say("\n".join(summaries.values()))
        authors = {language: records.authors(language) for language in languages}
        ids = (author_id for some in authors.values() for author_id in some.ids)
        accounts = read_accounts(corpus.groups, ids)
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
