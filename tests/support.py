"""Helpers that several test files use."""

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


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


TEXTS = ["the pizza was worth the wait 😍", "", "finally, time for the hike " * 5, "café @bob"]
IMAGES = [b"", encoded(picture(1)), encoded(picture(2), "PNG"), b""]
