"""Limits on input, which hold for files and for bytes sent to an export."""

from typing import Any

MAX_BYTES = 64_000_000  # Of a photo.
MAX_PIXELS = 80_000_000
# Resizing takes memory by a photo's length, so one longer than LONG_SIDE must not be a mere strip.
LONG_SIDE = 10_000
MAX_ASPECT = 100
MAX_CHARACTERS = 131_072  # Of a text in a table. It is also the limit of the `csv` module.
MAX_PHOTOS = 20  # Of a post.
MAX_OBJECTS = 36  # Of a photo.
TOLERATED_FAILURES = 0.05  # The share of a large job's photos that may be left out.
FEW_FAILURES = 3  # A small job may leave out so many, if they are at most half of its photos.
SEVERAL_POSTS = 5
MAX_AUTHOR_TWEETS = 10_000
MAX_AUTHOR_PHOTOS = 100
MAX_AUTHOR_BYTES = 120_000_000


def has_too_many_pixels(width: Any, height: Any) -> Any:
    """The sides are numbers, or tensors in a graph."""
    return width * height > MAX_PIXELS


def is_too_narrow(width: Any, height: Any) -> Any:
    """The sides are numbers, or tensors in a graph."""
    too_wide = (width > LONG_SIDE) & (width > MAX_ASPECT * height)
    too_tall = (height > LONG_SIDE) & (height > MAX_ASPECT * width)
    return too_wide | too_tall


def tolerated_failures(photos: int, posts: int = 0) -> int:
    """How many of a job's photos may be left out. More than that suggests a wrong folder."""
    one_among_many = int(posts >= SEVERAL_POSTS)  # Even if it is their only photo.
    return max(int(TOLERATED_FAILURES * photos), min(FEW_FAILURES, photos // 2), one_among_many)
