"""A corpus in PAN's own layout. Imports no TensorFlow."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

from poikeras import progress
from poikeras.data.formats import reading
from poikeras.data.limits import MAX_AUTHOR_BYTES, MAX_AUTHOR_PHOTOS, MAX_AUTHOR_TWEETS
from poikeras.data.photos import SUFFIXES, read_photo
from poikeras.data.posts import label_key, one_spelling
from poikeras.errors import PoikerasError, listing
from poikeras.threads import CORES, map_ahead

SEPARATOR = ":::"
MAX_XML_BYTES = 20_000_000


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
    folders = _language_folders(corpus)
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
    corpus: Path, test: Path | None, languages: Collection[str]
) -> dict[str, Sequence[Author]]:
    """The labelled authors of `train`, and of `test` if there is one.

    A corpus may also hold the two as folders of those names.
    """
    if (corpus / "train").is_dir() and not (corpus / "train" / "text").exists():
        test = test or (corpus / "test" if (corpus / "test").is_dir() else None)
        corpus = corpus / "train"
    train = find_authors(corpus, labelled=True, languages=languages)
    if not test:
        return {"train": train}
    spelling = {label_key(author.label): author.label for author in train}
    tested = {author.language for author in train} & set(_language_folders(test))
    if not tested:
        raise PoikerasError(f"{test} has none of the languages of {corpus}.")
    authors = find_authors(test, labelled=True, languages=tested)
    respelled = [replace(a, label=spelling.get(label_key(a.label), a.label)) for a in authors]
    return {"train": train, "test": respelled}


def read_contents(authors: Sequence[Author], *, photos: bool = True) -> Iterator[Content]:
    return map_ahead(lambda author: _read(author, photos), authors, workers=CORES)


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


def _visible(folder: Path) -> list[Path]:
    """In the order of their numbers, and without the hidden files that macOS adds."""
    entries = [entry for entry in folder.iterdir() if entry.name[0] != "."]
    return sorted(entries, key=lambda entry: re.sub(r"\d+", lambda n: n[0].zfill(9), entry.name))


def _language_folders(corpus: Path) -> dict[str, Path]:
    if not corpus.is_dir():
        raise PoikerasError(f"There is no corpus folder at {corpus}.")
    candidates = [corpus.resolve()] if (corpus / "text").is_dir() else _visible(corpus)
    folders = {folder.name: folder for folder in candidates if (folder / "text").is_dir()}
    if not folders:
        raise PoikerasError(
            f"{corpus} has no LANGUAGE/text/ID.xml. It holds "
            f"{listing(entry.name for entry in candidates) or 'nothing'}."
        )
    return folders


def _listed(folder: Path, language: str) -> dict[str, Author]:
    authors = {}
    for xml in _visible(folder / "text"):
        if xml.suffix.lower() == ".xml":
            album = folder / "photo" / xml.stem
            files = _visible(album) if album.is_dir() else []
            photos = tuple(file for file in files if file.suffix.lower() in SUFFIXES)
            if len(photos) > MAX_AUTHOR_PHOTOS:
                raise PoikerasError(f"{album} has more than {MAX_AUTHOR_PHOTOS} photos.")
            authors[xml.stem] = Author(xml.stem, language, xml, photos)
    if not authors:
        raise PoikerasError(f"{folder / 'text'} has no XML files.")
    return authors


def _with_truth(authors: dict[str, Author], folder: Path) -> list[Author]:
    name = f"{folder.name}.txt"
    places = [folder / name, folder / "truth.txt", folder.parent / name]
    path = next((place for place in places if place.is_file()), None)
    if path is None:
        raise PoikerasError(f"{folder} has no truth file: {' or '.join(map(str, places))}.")
    truth = read_pairs(path)
    for author_id, (_, number) in truth.items():
        if author_id not in authors:
            raise PoikerasError(
                f"{path}, line {number}: there is no {folder / 'text' / author_id}.xml."
            )
    if unlabelled := [author_id for author_id in authors if author_id not in truth]:
        progress.say(
            f"Skipped {len(unlabelled):,} author(s) with no line in {path}: "
            f"{listing(unlabelled, 3)}."
        )
    return [replace(a, label=truth[a.id][0]) for a in authors.values() if a.id in truth]


def _read(author: Author, with_photos: bool) -> Content:
    photos, problems = [], []
    for path in author.photos if with_photos else ():
        try:
            photos.append(read_photo(str(path)))
        except PoikerasError as error:
            problems.append(f"{path}: {error}")
    if sum(map(len, photos)) > MAX_AUTHOR_BYTES - MAX_XML_BYTES:
        limit = (MAX_AUTHOR_BYTES - MAX_XML_BYTES) // 10**6
        raise PoikerasError(f"The photos in {path.parent} take more than {limit} MB.")
    return Content(_tweets(author.xml), photos, problems)


def _tweets(xml: Path) -> list[str]:
    if xml.stat().st_size > MAX_XML_BYTES:
        raise PoikerasError(f"{xml} is larger than {MAX_XML_BYTES // 10**6} MB.")
    try:
        # This parser fetches no external entity, and stops entities that multiply themselves.
        root = ElementTree.parse(xml).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise PoikerasError(f"{xml} is broken XML: {error}.") from error
    if root.tag.rpartition("}")[2] != "author":
        raise PoikerasError(f"{xml} starts with <{root.tag}>, where <author> is expected.")
    tweets = ["".join(node.itertext()).strip() for node in root.iterfind(".//{*}document")]
    if len(tweets) > MAX_AUTHOR_TWEETS:
        raise PoikerasError(f"{xml} has more than {MAX_AUTHOR_TWEETS:,} tweets.")
    return [tweet for tweet in tweets if tweet]
