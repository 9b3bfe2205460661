"""A post's photos as one string of bytes, which is what records store and a model takes.

One photo is its file. Several are `MAGIC`, then `MAX_PHOTOS` sizes as little-endian uint32, with
zeros for the unused ones, and then the files.
"""

import io
import math
import struct
from collections.abc import Iterable
from itertools import accumulate, pairwise

from PIL import Image

from poikeras.data.limits import MAX_PHOTOS
from poikeras.data.pictures import as_shown
from poikeras.errors import PoikerasError

MAGIC = b"\0photos\0"
SIZES = struct.Struct(f"<{MAX_PHOTOS}I")
HEADER_BYTES = len(MAGIC) + SIZES.size
SHEET_SIDE = 768


def pack_photos(photos: Iterable[bytes]) -> bytes:
    """From each file's bytes. Their order, and any that are empty or repeated, leave no trace."""
    files = sorted(set(photos) - {b""})
    if len(files) > MAX_PHOTOS:
        raise PoikerasError(f"A post has at most {MAX_PHOTOS} photos. Got {len(files)}.")
    if len(files) < 2:
        return b"".join(files)
    sizes = [*map(len, files), *[0] * (MAX_PHOTOS - len(files))]
    return b"".join([MAGIC, SIZES.pack(*sizes), *files])


def unpack_photos(packed: bytes) -> list[bytes]:
    if not packed.startswith(MAGIC) or len(packed) < HEADER_BYTES:
        return [packed] if packed else []
    ends = accumulate(SIZES.unpack_from(packed, len(MAGIC)), initial=HEADER_BYTES)
    return [packed[start:end] for start, end in pairwise(ends) if packed[start:end]]


def sheet_boxes(count: int) -> list[list[float]]:
    """Each photo's left, top, right and bottom on a contact sheet, as shares of it."""
    across = math.ceil(math.sqrt(count))
    down = math.ceil(count / across)
    cells = (divmod(number, across) for number in range(count))
    return [[x / across, y / down, (x + 1) / across, (y + 1) / down] for y, x in cells]


def contact_sheet(packed: bytes) -> bytes:
    """One picture that shows all of a post's photos. A single photo stays as it is."""
    photos = unpack_photos(packed)
    if len(photos) < 2:
        return packed
    boxes = sheet_boxes(len(photos))
    side = int(SHEET_SIDE * boxes[0][2])
    sheet = Image.new("RGB", (SHEET_SIDE, round(side / boxes[0][3])), "white")
    for photo, (left, top, _, _) in zip(photos, boxes, strict=True):
        try:
            upright = as_shown(Image.open(io.BytesIO(photo)), SHEET_SIDE)
        except OSError:
            continue
        corner = round(left * sheet.width), round(top * sheet.height)
        sheet.paste(upright.resize((side, side)), corner)
    sheet.save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()
