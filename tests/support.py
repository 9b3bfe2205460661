"""Helpers that several test files use."""

import base64
import io
import subprocess
import sys

import numpy as np
from PIL import Image


def encoded(image, kind="JPEG", **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


def picture(seed=0, size=(96, 64)):
    """Smooth, and unlike any turn or flip of itself."""
    blocks = np.random.default_rng(seed).integers(0, 256, (3, 4, 3), dtype=np.uint8)
    return Image.fromarray(blocks).resize(size, Image.Resampling.BICUBIC)


def exif(**tags):
    from PIL.ExifTags import Base

    block = Image.Exif()
    for name, value in tags.items():
        block[Base[name]] = value
    return block


def object_row(name, features, tags=None):
    """A line of a bottom-up TSV, for a photo 200 wide and 100 high. With `tags`, of 10 cells."""

    def cell(values, dtype="<f4"):
        return base64.b64encode(np.array(values, dtype).tobytes()).decode()

    boxes = [[20 * n, 10, 100, 100] for n in range(len(features))]
    start = [200, 100] if tags is None else [100, 200, cell(tags, "<i8"), "", "", ""]
    return "\t".join(map(str, [name, *start, len(features), cell(boxes), cell(features)])) + "\n"


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


TEXTS = ["the pizza was worth the wait 😍", "", "finally, time for the hike " * 5, "café @bob"]
IMAGES = [b"", encoded(picture(1)), encoded(picture(2), "PNG"), b""]
OBJECT_WIDTH = 8
OBJECTS = [
    np.random.default_rng(count).random((count, 4 + OBJECT_WIDTH), np.float32).tobytes()
    for count in (0, 3, 1, 0)
]
# Another spelling would make a second MirroredStrategy, which aborts in the same process.
TWO = ("/cpu:0", "/cpu:1")
