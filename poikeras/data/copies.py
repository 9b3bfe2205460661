"""Finding the copies of one photo, whatever their names, sizes and formats."""

import hashlib
import io
import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps
from scipy.spatial import KDTree

from poikeras.data.fingerprints import fingerprint
from poikeras.data.groups import components
from poikeras.data.limits import MAX_BYTES
from poikeras.data.photo_cells import Photo
from poikeras.data.photos import read_photo
from poikeras.errors import PoikerasError
from poikeras.threads import CORES, map_ahead

SIDE = 16  # Of the thumbnails that are compared.
COARSE_SIDE = 4  # Of those that are searched for candidates.
CANDIDATES = 6
# Copies differ by less than this many levels of 255, and by less than this share of their contrast.
MOST_DIFFERENCE, MOST_SHARE_OF_CONTRAST = 5.0, 0.1
HASHES_PER_PHOTO = 10
PLANES_PER_HASH = 96
LEAST_CONTRAST = 3  # A flatter picture has no look of its own.


def file_keys(photos: Sequence[Photo]) -> list[str]:
    """A digest of each file. One that can't be read has the digest of its name."""
    keys = {photo: _file_key(photo) for photo in set(photos) if photo}
    return [keys.get(photo, "") for photo in photos]


def picture_keys(photos: Sequence[Photo], files: Sequence[str]) -> list[str]:
    """A key for each photo, which is the same for all that look the same.

    Args:
        photos: Paths, or files' bytes.
        files: What `file_keys` gives for those photos.
    """
    photo_of = dict(zip(files, photos, strict=True))
    distinct = sorted(set(files) - {""})
    thumbnails = map_ahead(_thumbnail, map(photo_of.__getitem__, distinct), workers=CORES)
    pairs = zip(distinct, thumbnails, strict=True)
    readable = {key: thumbnail for key, thumbnail in pairs if thumbnail is not None}
    if not readable:
        return list(files)
    sets = components(len(readable), _alike_pairs(np.stack(list(readable.values()))))
    firsts = pd.Series(list(readable)).groupby(sets).transform("first")
    first_of = dict(zip(readable, firsts, strict=True))
    return [first_of.get(key, key) for key in files]


def look_fingerprints(photo: Photo) -> list[int]:
    """Hashes of how a photo looks. A copy in another size or format shares at least one.

    Each covers the sides of some fixed planes that its thumbnail lies on. Near-equal thumbnails
    seldom fall on different sides, and a hash of so many sides can't be turned back into a picture.
    """
    thumbnail = _thumbnail(photo) if photo else None
    if thumbnail is None or _contrast(thumbnail) < LEAST_CONTRAST:
        return []
    centred = thumbnail - thumbnail.mean(axis=(0, 1))
    sides = np.packbits(np.einsum("lpv,v->lp", _planes(), centred.ravel().astype("f4")) > 0, axis=1)
    return [fingerprint("look", some.tobytes()) for some in sides]


@cache
def _planes() -> np.ndarray:
    """Stored runs depend on these, so they come from a hash, and not from NumPy's generator."""
    shape = (HASHES_PER_PHOTO, PLANES_PER_HASH, SIDE * SIDE * 3)
    octets = hashlib.shake_256(b"planes").digest(math.prod(shape))
    return np.frombuffer(octets, np.uint8).reshape(shape).astype("f4") - 127.5


def _contrast(thumbnail: np.ndarray) -> float:
    return float(np.sqrt(thumbnail.var(axis=(0, 1)).mean()))


def _file_key(photo: Photo) -> str:
    if isinstance(photo, bytes):
        return hashlib.sha256(photo).hexdigest()
    with suppress(OSError, ValueError):  # Writing the records reports an unreadable photo.
        if Path(photo).is_file():
            with Path(photo).open("rb") as file:
                return _file_key(file.read(MAX_BYTES))
    return _file_key(photo.encode(errors="replace"))


def _thumbnail(photo: Photo) -> np.ndarray | None:
    try:
        image = Image.open(io.BytesIO(read_photo(photo)))
        image.draft("RGB", (8 * SIDE, 8 * SIDE))
        upright = ImageOps.exif_transpose(image).convert("RGB")
    except PoikerasError, OSError:
        return None
    return np.asarray(upright.resize((SIDE, SIDE), Image.Resampling.BILINEAR))


def _alike_pairs(thumbnails: np.ndarray) -> list[tuple[int, int]]:
    """The pairs that look the same. Only near neighbours are compared, to keep this fast."""
    cell = SIDE // COARSE_SIDE
    cells = thumbnails.reshape(-1, COARSE_SIDE, cell, COARSE_SIDE, cell, 3)
    coarse = cells.mean(axis=(2, 4, 5)).reshape(len(thumbnails), -1)
    distances, nearest = KDTree(coarse).query(
        coarse, CANDIDATES + 1, distance_upper_bound=MOST_DIFFERENCE * COARSE_SIDE
    )
    near = distances < np.inf
    candidates = zip(np.nonzero(near)[0].tolist(), nearest[near].tolist(), strict=True)
    return [(a, b) for a, b in candidates if a != b and _are_alike(thumbnails[a], thumbnails[b])]


def _are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    difference = float(np.sqrt(np.mean(np.square(first.astype(float) - second))))
    return difference < min(MOST_DIFFERENCE, MOST_SHARE_OF_CONTRAST * _contrast(first))
