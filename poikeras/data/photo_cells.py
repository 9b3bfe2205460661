"""A cell of photos: paths, links, `data:` URIs, files' bytes or Pillow images, one or a list."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from poikeras.data.cells import cell_text
from poikeras.data.limits import MAX_PHOTOS
from poikeras.data.links import data_uri_bytes, is_data_uri
from poikeras.data.lists import COLLECTIONS, listed_items
from poikeras.data.pictures import as_png
from poikeras.data.tables import unwrapped
from poikeras.errors import PoikerasError

NO_IMAGE = b"?"  # Bytes that the reader will name as no image.
# A link may hold a semicolon or a comma, so only the start of another link ends it.
BETWEEN_LINKS = re.compile(r"(?:;|,? )(?=https?://)", re.IGNORECASE)

Photo = str | bytes  # A path, a link, or a file's bytes.
PhotoCell = Photo | tuple[Photo, ...]  # Empty for none, and a tuple only for several.


def photos_in(cell: PhotoCell) -> tuple[Photo, ...]:
    if isinstance(cell, tuple):
        return cell
    return (cell,) if cell else ()


def as_cell(photos: Iterable[Photo]) -> PhotoCell:
    distinct = tuple(dict.fromkeys(filter(None, photos)))
    if len(distinct) > MAX_PHOTOS:
        raise ValueError(f"cell has {len(distinct)} photos, and a post has at most {MAX_PHOTOS}")
    return distinct if len(distinct) > 1 else next(iter(distinct), "")


def named_photos(value: object, folder: Path) -> list[Photo]:
    """The photos of one cell, as it names them. Its paths start at `folder`."""
    value = unwrapped(value)
    if isinstance(value, str) and is_data_uri(value) and "|" in value:
        value = [item.strip() for item in value.split("|")]
    if isinstance(value, COLLECTIONS):
        return [photo for item in value for photo in named_photos(item, folder)]
    if isinstance(value, Image.Image | bytes) or (isinstance(value, str) and is_data_uri(value)):
        return [_as_bytes(value)]
    text = cell_text(value, "image")
    may_be_several = re.search(r"[|;\[({\r\n]| (?i:https?)://", text)
    if not may_be_several or os.path.isfile(located(text, folder)):  # noqa: PTH113
        return [text]
    if (items := listed_items(text)) is not None:
        return [_as_bytes(one) if is_data_uri(one) else cell_text(one, "image") for one in items]
    if len(parts := text.split("|") if "|" in text else text.splitlines()) > 1:
        return named_photos([part.strip() for part in parts], folder)
    if "://" in text:
        return [item.strip("; ") for item in BETWEEN_LINKS.split(text)]
    return [cell_text(item, "image") for item in text.split(";")]


def _as_bytes(photo: Image.Image | bytes | str) -> bytes:
    if isinstance(photo, bytes):
        return photo
    try:
        return data_uri_bytes(photo) if isinstance(photo, str) else as_png(photo)
    except PoikerasError, OSError:  # A Pillow image is decoded only now.
        return NO_IMAGE


def located(photo: Photo, folder: Path) -> Photo:
    if not photo or isinstance(photo, bytes) or "://" in photo:
        return photo
    return str(folder / photo.replace("\\", "/"))
