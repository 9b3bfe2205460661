"""Photo files, checked, cleared of their location, and made readable by the model's decoder."""

import io
from pathlib import Path

import pillow_heif
from PIL import ExifTags, Image

from poikeras.data.limits import (
    MAX_ASPECT,
    MAX_BYTES,
    MAX_PIXELS,
    has_too_many_pixels,
    is_too_narrow,
)
from poikeras.data.pictures import as_png, orientation
from poikeras.errors import PoikerasError

FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "HEIF")
PNG_DEPTH_AT = 24  # The byte with the bits of a sample. The colour type follows it.
BARE_PNG_CHUNKS = {b"IHDR", b"IDAT", b"pHYs", b"gAMA", b"sRGB"}
UNDECODED = "the model can't decode it"

pillow_heif.register_heif_opener()


def read_photo(source: str | bytes) -> bytes:
    """The file's own bytes where the decoder shows them correctly, and otherwise a PNG."""
    try:
        size = len(source) if isinstance(source, bytes) else Path(source).stat().st_size
        if size > MAX_BYTES:
            raise PoikerasError(f"larger than {MAX_BYTES // 10**6} MB")
        data = source if isinstance(source, bytes) else Path(source).read_bytes()
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        if has_too_many_pixels(*image.size):
            raise Image.DecompressionBombError
        if is_too_narrow(*image.size):
            raise PoikerasError(
                f"{image.width:,} by {image.height:,} pixels, with one side more than "
                f"{MAX_ASPECT} times the other"
            )
        if image.format in ("JPEG", "MPO") and image.mode in ("RGB", "L"):
            # It is not decoded here: the model does that, and marks one that is damaged inside.
            return _without_location(data, orientation(image))
        image.load()
        if image.format == "PNG" and image.mode == "L" and "transparency" in image.info:
            # Pillow stretches greys of 2 or 4 bits to 8, but not the one that is transparent.
            top = 2 ** data[PNG_DEPTH_AT] - 1
            image.info["transparency"] = (image.info["transparency"] & top) * 255 // top
        plain = image.mode in ("RGB", "L") and image.info.keys() <= {"dpi", "gamma", "srgb"}
        if image.format == "PNG" and plain and data[PNG_DEPTH_AT] >= 8:
            return data
        return as_png(image)
    except PoikerasError:
        raise
    except Image.DecompressionBombError:
        raise PoikerasError(f"more than {MAX_PIXELS // 10**6} megapixels") from None
    except Image.UnidentifiedImageError:
        raise PoikerasError(f"not an image in one of {', '.join(FORMATS)}") from None
    except Exception as error:  # Pillow raises errors of many kinds on damaged files.
        raise PoikerasError(getattr(error, "strerror", None) or str(error) or "damaged") from None


def is_bare_png(data: bytes) -> bool:
    """Whether it is a PNG that `read_photo` wouldn't change, told without decoding it."""
    depth_and_colour = data[PNG_DEPTH_AT : PNG_DEPTH_AT + 2]
    if not data.startswith(b"\x89PNG") or depth_and_colour not in (b"\x08\x00", b"\x08\x02"):
        return False
    width, height = int.from_bytes(data[16:20]), int.from_bytes(data[20:24])
    at = 8
    while (name := data[at + 4 : at + 8]) in BARE_PNG_CHUNKS:
        at += int.from_bytes(data[at : at + 4]) + 12  # Its length, name and checksum take 12.
    return name == b"IEND" and not is_too_narrow(width, height)


def one_photo(source: str | bytes) -> bytes:
    """As `read_photo`, for a photo that was named by hand, or for none."""
    try:
        return read_photo(source) if source else b""
    except PoikerasError as error:
        raise PoikerasError(
            f"{source if isinstance(source, str) else 'The photo'}: {error}."
        ) from None


def _without_location(jpeg: bytes, turn: int) -> bytes:
    """Drops the Exif, XMP and IPTC blocks, where GPS tags live, but keeps the orientation."""
    kept = [jpeg[:2]]
    if turn > 1:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = turn
        block = exif.tobytes()
        kept.append(b"\xff\xe1" + (len(block) + 2).to_bytes(2) + block)
    at = 2
    while (marker := jpeg[(at := jpeg.index(b"\xff", at)) + 1]) != 0xDA:  # Up to the first scan.
        if marker in (0x00, 0xFF):  # Padding between blocks.
            at += 1
            continue
        end = at + 2 + int.from_bytes(jpeg[at + 2 : at + 4])
        if marker not in (0xE1, 0xED):
            kept.append(jpeg[at:end])
        at = end
    # Phones append further pictures and video, with tags of their own, after the end marker.
    end = jpeg.find(b"\xff\xd9", at)
    if end < 0:
        raise PoikerasError("the file is truncated")
    return b"".join([*kept, memoryview(jpeg)[at : end + 2]])
