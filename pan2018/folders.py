"""Finding each author's files in a corpus, and refusing one whose files would go unread."""

import re
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path

from poikeras import progress
from poikeras.data.limits import MAX_AUTHOR_PHOTOS
from poikeras.data.photos import read_photo
from poikeras.errors import PoikerasError, listing

PHOTO_FOLDERS = ("photo", "photos", "image", "images")
SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")
# Such files may lie beside photos, or in their place.
NOTE_SUFFIXES = (".csv", ".json", ".md", ".txt", ".xml", ".xmp")
MAX_DEPTH = 4  # Of folders within folders. It also ends a loop of symbolic links.


def language_folders(corpus: Path) -> dict[str, Path]:
    """Each language's folder, by its name. It is one that has `text/`, or a truth file.

    `corpus` holds such folders, or is one itself.
    """
    if not corpus.is_dir():
        raise PoikerasError(f"There is no corpus folder at {corpus}.")
    if (corpus / "text").is_dir():
        return {corpus.resolve().name: corpus.resolve()}
    entries = _visible_entries(corpus)
    if not any((entry / "text").is_dir() for entry in entries):
        raise PoikerasError(
            f"{corpus} has no LANGUAGE/text/ID.xml. It holds "
            f"{listing(entry.name for entry in entries) or 'nothing'}."
        )
    return {
        folder.name: folder
        for folder in filter(Path.is_dir, entries)
        if (folder / "text").is_dir() or any(map(Path.is_file, truth_places(folder)))
    }


def truth_places(folder: Path) -> list[Path]:
    """Where the truth file of a language's folder may be."""
    name = f"{folder.name}.txt"
    return [folder / name, folder / "truth.txt", folder.parent / name]


def find_texts(folder: Path) -> dict[str, Path]:
    """The XML file of each author of a language's folder, by id."""
    entries = _visible_entries(folder / "text") if (folder / "text").is_dir() else []
    texts = {entry.stem: entry for entry in entries if entry.suffix.lower() == ".xml"}
    if not texts:
        raise PoikerasError(f"{folder / 'text'} has no XML files.")
    # A backup of an author's file, or a note, is no further author.
    expected = {*texts, folder.name, "truth", "README", "readme"}
    for entry in entries:
        if entry.stem not in texts and entry.name.partition(".")[0] not in expected:
            raise PoikerasError(
                f"{entry} would go unread. Save each author as {folder / 'text' / 'ID.xml'}, "
                "and move other files out of that folder."
            )
    return texts


def find_photos(folder: Path, ids: Collection[str]) -> dict[str, list[Path]]:
    """The photos of each author in `ids`, from a language's `folder`.

    A photo's content tells its format, so any extension will do.
    """
    owners = {name.casefold(): name for name in ids} | {name: name for name in ids}
    albums: dict[str, list[Path]] = {name: [] for name in ids}
    ownerless: list[Path] = []
    places = [entry for entry in _visible_entries(folder) if entry.name.lower() in PHOTO_FOLDERS]
    for file in chain.from_iterable(map(_possible_photos, places)):
        owner = _owner(file.relative_to(folder), owners)
        (albums[owner] if owner else ownerless).append(file)
    if ownerless and not any(albums.values()):
        raise PoikerasError(
            f"{ownerless[0]} would go unread, since no photo is named after an author of "
            f"{folder / 'text'}. Put each author's photos in {folder / 'photo' / 'ID'}."
        )
    if ownerless:
        progress.say(f"Skipped {len(ownerless):,} photo(s) of no author, such as {ownerless[0]}.")
    for album in albums.values():
        if len(album) > MAX_AUTHOR_PHOTOS:
            raise PoikerasError(f"{album[0].parent} has more than {MAX_AUTHOR_PHOTOS} photos.")
    _refuse_misplaced_photos(folder, owners, albums)
    return albums


def _refuse_misplaced_photos(
    folder: Path, owners: dict[str, str], albums: dict[str, list[Path]]
) -> None:
    """Pictures elsewhere may be photos, thumbnails or charts, so we don't guess."""
    places = [
        entry for entry in _visible_entries(folder) if entry.name.lower() not in PHOTO_FOLDERS
    ]
    places += [folder.parent / name for name in PHOTO_FOLDERS]
    for file in chain.from_iterable(map(_possible_photos, places)):
        owner = _owner(file.relative_to(folder.parent), owners)
        if owner and not albums[owner] and _is_picture(file):
            raise PoikerasError(
                f"{file} would go unread. If it is a photo of the author {owner}, put it in "
                f"{folder / 'photo' / owner}. If not, move it out of the corpus."
            )


def _owner(path: Path, owners: dict[str, str]) -> str | None:
    """The author after whom a folder on the path, or the file, is named: `ID` or `ID.3.jpeg`."""
    for part in path.parts[1:]:
        ends = [len(part), *reversed([mark.start() for mark in re.finditer(r"[._ -]", part)])]
        for name in (part[:end] for end in ends):
            if owner := owners.get(name) or owners.get(name.casefold()):
                return owner
    return None


def _possible_photos(path: Path, depth: int = MAX_DEPTH) -> Iterator[Path]:
    if path.suffix.lower() in NOTE_SUFFIXES:
        return
    if depth and path.is_dir():
        for entry in _visible_entries(path):
            yield from _possible_photos(entry, depth - 1)
    elif path.is_file() or path.is_symlink():  # A broken link is then named as unreadable.
        yield path


def _is_picture(file: Path) -> bool:
    try:
        return bool(read_photo(str(file)))
    except PoikerasError:
        return False


def _visible_entries(folder: Path) -> list[Path]:
    """In the order of their numbers, and without the files that macOS and Windows add."""
    entries = [
        entry
        for entry in folder.iterdir()
        if entry.name[0] != "." and entry.name.lower() not in SYSTEM_FILES
    ]
    return sorted(entries, key=lambda entry: re.sub(r"\d+", lambda n: n[0].zfill(9), entry.name))
