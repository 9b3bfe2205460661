"""A corpus in PAN's own layout. Imports no TensorFlow."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pan2018.folders import find_photos, find_texts, language_folders, truth_places
from pan2018.tweets import MAX_XML_BYTES, read_tweets
from poikeras import progress
from poikeras.data.labels import label_key, one_spelling
from poikeras.data.limits import MAX_AUTHOR_BYTES
from poikeras.data.photos import UNDECODED, read_photo
from poikeras.data.text_files import reading
from poikeras.errors import PoikerasError, listing
from poikeras.files import StrPath, local_path
from poikeras.threads import CORES, map_ahead

SEPARATOR = ":::"


@dataclass(frozen=True)
class Author:
    id: str
    language: str
    xml: Path
    photos: tuple[Path, ...] = ()
    label: str = ""


@dataclass(frozen=True)
class Content:
    """What an author posted. `problems` names each photo that was left out."""

    tweets: list[str]
    photos: list[bytes]
    problems: list[str]


def find_authors(corpus: Path, *, labelled: bool, languages: Collection[str] = ()) -> list[Author]:
    """Every author, by language and id. `corpus` holds language folders, or is one."""
    folders = language_folders(corpus)
    if missing := set(languages) - set(folders):
        raise PoikerasError(
            f"{corpus} has no language {listing(sorted(missing))}. It has {listing(folders)}."
        )
    authors: list[Author] = []
    for language in sorted(set(languages) or folders):
        found = _listed(folders[language], language)
        authors += _with_truth(found, folders[language]) if labelled else found.values()
    labels = one_spelling([author.label for author in authors])
    return [replace(author, label=label) for author, label in zip(authors, labels, strict=True)]


def find_splits(
    folder: StrPath, test_folder: StrPath | None, languages: Collection[str]
) -> dict[str, Sequence[Author]]:
    """The labelled authors of `train`, and of `test` if there is one.

    A corpus may also hold the two as folders of those names.
    """
    corpus, test = local_path(folder), local_path(test_folder) if test_folder else None
    if (corpus / "train").is_dir() and not (corpus / "train" / "text").exists():
        test = test or (corpus / "test" if (corpus / "test").is_dir() else None)
        corpus = corpus / "train"
    train = find_authors(corpus, labelled=True, languages=languages)
    if not test:
        return {"train": train}
    spelling = {label_key(author.label): author.label for author in train}
    tested = {author.language for author in train} & set(language_folders(test))
    if not tested:
        raise PoikerasError(f"{test} has none of the languages of {corpus}.")
    authors = find_authors(test, labelled=True, languages=tested)
    respelled = [replace(a, label=spelling.get(label_key(a.label), a.label)) for a in authors]
    return {"train": train, "test": respelled}


def read_contents(authors: Sequence[Author], *, photos: bool = True) -> Iterator[Content]:
    return map_ahead(lambda author: _read(author, photos), authors, workers=CORES)


def undecoded(ids: Iterable[str], counts: Iterable[int]) -> list[str]:
    """A problem for each photo that only the model found damaged, from each author's count."""
    return [
        f"A photo of the author {author_id}: {UNDECODED}."
        for author_id, count in zip(ids, counts, strict=True)
        for _ in range(count)
    ]


def read_pairs(path: Path) -> dict[str, tuple[str, int]]:
    """Maps each id of a file of `ID:::VALUE` lines to its value and its line's number."""
    pairs: dict[str, tuple[str, int]] = {}
    with reading(path) as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            fields = [field.strip() for field in line.split(SEPARATOR)]
            if len(fields) != 2 or not all(fields):
                raise PoikerasError(
                    f"{path}, line {number}: expected an id, {SEPARATOR} and one value. "
                    f"Got {line.strip()[:80]!r}."
                )
            value, first = pairs.setdefault(fields[0], (fields[1], number))
            if value != fields[1]:
                raise PoikerasError(
                    f"{path}, line {number}: {fields[0]} has another value on line {first}."
                )
    if not pairs:
        raise PoikerasError(f"{path} is empty.")
    return pairs


def read_accounts(path: StrPath | None, ids: Iterable[str]) -> dict[str, str]:
    """The account of each id of a groups file, which must name some of `ids`."""
    if path is None:
        return {}
    pairs = read_pairs(local_path(path))
    accounts = {author_id: account for author_id, (account, _) in pairs.items()}
    if accounts.keys().isdisjoint(ids):
        raise PoikerasError(f"{path} names no author of this corpus.")
    return accounts


def _listed(folder: Path, language: str) -> dict[str, Author]:
    texts = find_texts(folder)
    albums = find_photos(folder, texts)
    return {name: Author(name, language, xml, tuple(albums[name])) for name, xml in texts.items()}


def _with_truth(authors: dict[str, Author], folder: Path) -> list[Author]:
    """Every truth file is read, and they must agree."""
    paths = [place for place in truth_places(folder) if place.is_file()]
    if not paths:
        places = " or ".join(map(str, truth_places(folder)))
        raise PoikerasError(f"{folder} has no truth file: {places}.")
    truth: dict[str, tuple[str, str]] = {}  # Each author's label, and where it first stands.
    for path in paths:
        for author_id, (label, number) in read_pairs(path).items():
            here = f"{path}, line {number}"
            if author_id not in authors:
                raise PoikerasError(f"{here}: there is no {folder / 'text' / author_id}.xml.")
            first, there = truth.setdefault(author_id, (label, here))
            if label_key(first) != label_key(label):
                raise PoikerasError(
                    f"The truth files disagree: {author_id} is {first!r} in {there}, and "
                    f"{label!r} in {here}. Remove the wrong file."
                )
    if unlabelled := [author_id for author_id in authors if author_id not in truth]:
        progress.say(
            f"Skipped {len(unlabelled):,} author(s) with no line in {paths[0]}: "
            f"{listing(unlabelled, 3)}."
        )
    return [replace(a, label=truth[a.id][0]) for a in authors.values() if a.id in truth]


def _read(author: Author, with_photos: bool) -> Content:
    photos, problems = [], []
    for path in author.photos if with_photos else ():
        try:
            photos.append(read_photo(str(path)))
        except PoikerasError as error:
            problems.append(f"{path}: {error}.")
    if sum(map(len, photos)) > MAX_AUTHOR_BYTES - MAX_XML_BYTES:
        limit = (MAX_AUTHOR_BYTES - MAX_XML_BYTES) // 10**6
        raise PoikerasError(f"The photos in {path.parent} take more than {limit} MB.")
    return Content(read_tweets(author.xml), photos, problems)
