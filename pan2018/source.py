"""Training authors, whether they come as a corpus, as records, or from the demo generator."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pan2018.corpus import find_splits, read_pairs
from pan2018.demo import write_demo
from pan2018.records import MANIFEST, Authors, Records, write_records
from poikeras import progress
from poikeras.errors import PoikerasError, listing, require_choice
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
    groups: dict[str, list[str]]  # The name of each training author's group.
    summaries: dict[str, str]


@contextmanager
def open_source(corpus: Corpus, *, photos: bool) -> Iterator[Source]:
    """Records made from a corpus are deleted afterwards, so that no copy of it is left."""
    accounts = read_pairs(corpus.groups) if corpus.groups else {}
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
        if accounts and not any(i in accounts for some in authors.values() for i in some.ids):
            raise PoikerasError(f"{corpus.groups} names no author of this corpus.")
        groups = {language: _groups(some, accounts) for language, some in authors.items()}
        yield Source(authors, groups, summaries)


def _groups(authors: Authors, accounts: dict[str, tuple[str, int]]) -> list[str]:
    names = [f"account {accounts[i][0]}" if i in accounts else f"author {i}" for i in authors.ids]
    train, test = names[: authors.training], names[authors.training :]
    if shared := sorted(set(train) & set(test)):
        progress.say(
            f"{authors.language}: test scores will run high, since {len(shared):,} account(s) "
            f"are in the training set too: {listing(shared, 3)}."
        )
    return train
