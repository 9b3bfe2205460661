"""A cell of photos: paths, links, `data:` URIs, files' bytes or Pillow images, one or a list."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from poikeras.data.cells import cell_text
from poikeras.data.limits import MAX_PHOTOS
from poikeras.data.links import data_uri_bytes, is_data_uri
from poikeras.data.lists import listed_items
from poikeras.data.pictures import as_png
from poikeras.data.tables import unwrapped
from poikeras.errors import PoikerasError

NO_IMAGE = b"?"  # Bytes that the reader will name as no image.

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
    if isinstance(value, list | tuple | np.ndarray):
        return [photo for item in value for photo in named_photos(item, folder)]
    if isinstance(value, Image.Image | bytes) or (isinstance(value, str) and is_data_uri(value)):
        return [_as_bytes(value)]
    text = cell_text(value, "image")
    is_one = not re.search(r"[|;\[(]", text) or os.path.isfile(located(text, folder))  # noqa: PTH113
    if is_one:
        return [text]
    if (items := listed_items(text)) is not None:
        return [_as_bytes(item) if is_data_uri(item) else item for item in items]
    if "|" in text:
        return [photo for item in text.split("|") for photo in named_photos(item, folder)]
    return [text] if "://" in text else [cell_text(item, "image") for item in text.split(";")]


def _as_bytes(photo: Image.Image | bytes | str) -> bytes:
    if isinstance(photo, bytes):
        return photo
    try:
        return data_uri_bytes(photo) if isinstance(photo, str) else as_png(photo)
    except (PoikerasError, OSError):  # A Pillow image is decoded only now.
        return NO_IMAGE


def located(photo: Photo, folder: Path) -> Photo:
    if not photo or isinstance(photo, bytes) or "://" in photo:
        return photo
    return str(folder / photo.replace("\\", "/"))
