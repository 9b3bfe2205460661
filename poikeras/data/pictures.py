"""An opened photo as a viewer shows it: upright, in 8-bit colour, on white."""

import io

import numpy as np
from PIL import ExifTags, Image

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# A file of floats or of 32-bit integers doesn't say which value is white. These are usual.
WHITE_LEVELS = (1, 255, 65_535, 2**31 - 1)
PNG_SIDE = 1024
OVERSHOOT = 1.5  # Filters leave floats a little above white.


def orientation(image: Image.Image) -> int:
    """The Exif or XMP orientation, from 1 to 8. Damaged tags are ignored."""
    try:
        tags = image.getexif()
        if image.format in ("PNG", "WEBP"):
            tags.tobytes()  # It fails on a tag of the wrong type.
        value = tags.get(ExifTags.Base.Orientation, 1)
        return int(value) if value in TURNS else 1
    except Exception:  # Pillow raises errors of many kinds on damaged tags.
        return 1


def as_shown(image: Image.Image, longest_side: int) -> Image.Image:
    """The first frame, shrunk if it is longer than `longest_side`. It has no tags."""
    image.load()
    if (turn := orientation(image)) in TURNS:
        image = image.transpose(TURNS[turn])
    if image.mode.startswith(("I", "F")):
        image = _in_eight_bits(image)
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((longest_side, longest_side))
    page = Image.new("RGB", image.size, "white")
    page.paste(image, mask=image if image.mode == "RGBA" else None)
    return page


def as_png(image: Image.Image) -> bytes:
    """A file that the model's decoder shows as a viewer would."""
    out = io.BytesIO()
    as_shown(image, PNG_SIDE).save(out, "PNG", compress_level=1)
    return out.getvalue()


def _in_eight_bits(grey: Image.Image) -> Image.Image:
    values = np.asarray(grey)
    if grey.mode.startswith("I;16"):
        levels = values >> 8
    else:
        values = np.nan_to_num(values, posinf=0).clip(0)
        peak = float(values.max())
        white = next((level for level in WHITE_LEVELS if peak <= OVERSHOOT * level), peak)
        levels = (values * np.float32(255 / white)).round().clip(0, 255)
    if "transparency" in grey.info:
        levels = np.where(values == grey.info["transparency"], 255, levels)
    return Image.fromarray(levels.astype(np.uint8))
