"""Noticing photos in a column that nobody named, so that posts never go without them unawares."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from poikeras.data.headers import column_key
from poikeras.data.tables import unwrapped
from poikeras.errors import PoikerasError

KINDS = "jpe?g|jfif|png|gif|webp|bmp|tiff?|avif|hei[cf]"
PHOTO_NAME = re.compile(rf"""\.({KINDS})[\s'"\])]*$""", re.IGNORECASE)  # Perhaps in a list.
PHOTO_LINK = re.compile(rf"(\.|format=)({KINDS})($|[?&#:])|^data:image/", re.IGNORECASE)
LINK = re.compile(r"\s*(https?://|data:)\S+\s*$", re.IGNORECASE)
PHOTO_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*"
    rb"|....ftyp(avi[fs]|hei[cx]|m[is]f1)",
    re.DOTALL,
)
PHOTO_HEADER = re.compile(r"photo|image|img|picture|thumbnail|(^|_)pics?($|_)|^media(_?urls?|$)")
ACCOUNT_HEADER = re.compile(r"profile|avatar|banner")  # A picture of the author, not of the post.
FILES_OPENED = 16  # For each column, in search of photos whose names have no extension.


def photo_refusal(column: pd.Series, source: str, folder: Path) -> PoikerasError | None:
    """The error to raise, if the column holds the posts' photos. Its paths start at `folder`."""
    header = column_key(column.name)
    values = list(_values(column))
    texts = [value for value in values if isinstance(value, str)]
    links = [text for text in texts if LINK.match(text)]
    names = [text for text in texts if not LINK.match(text)]
    if any(map(_is_photo, values)):
        content = "photos"
    elif any(map(PHOTO_NAME.search, names)) or _some_are_photo_files(names, folder):
        content = "photo paths"
    elif _are_photo_links(links, header):
        content = "links to photos"
    else:
        return None
    return PoikerasError(
        f"{source} has no photos in a column 'image', but {column.name!r} holds {content}. "
        "Name it with --image-column, or remove it to go without photos."
    )


def _values(column: pd.Series) -> Iterator[object]:
    for cell in column.tolist():
        for value in map(unwrapped, cell if isinstance(cell, list | np.ndarray) else [cell]):
            yield os.fspath(value) if isinstance(value, Path) else value


def _is_photo(value: object) -> bool:
    is_file = isinstance(value, bytes) and PHOTO_START.match(value)
    return bool(is_file) or isinstance(value, Image.Image)


def _are_photo_links(links: list[str], header: str) -> bool:
    """A few links to photos are usual among the links that people post."""
    if not links or ACCOUNT_HEADER.search(header):
        return False
    to_photos = sum(bool(PHOTO_LINK.search(link)) for link in links)
    return bool(PHOTO_HEADER.search(header)) or 2 * to_photos > len(links)


def _some_are_photo_files(names: list[str], folder: Path) -> bool:
    distinct = list(dict.fromkeys(filter(None, names)))
    spread = distinct[:: len(distinct) // FILES_OPENED + 1]
    return any(_is_photo_file(folder / name.strip().replace("\\", "/")) for name in spread)


def _is_photo_file(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return bool(PHOTO_START.match(file.read(16)))
    except OSError:
        return False
