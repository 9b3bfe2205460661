"""Limits on input, which hold for files and for bytes sent to an export."""

MAX_BYTES = 64_000_000  # Of a photo.
MAX_PIXELS = 80_000_000
MAX_CHARACTERS = 131_072  # Of a text in a table. It is also the limit of the `csv` module.
MAX_OBJECTS = 36  # Of a photo.
TOLERATED_FAILURES = 0.05  # The share of a large job's photos that may be left out.
FEW_FAILURES = 3  # A small job may leave out so many, if they are at most half of its photos.
MAX_AUTHOR_TWEETS = 10_000
MAX_AUTHOR_PHOTOS = 100
MAX_AUTHOR_BYTES = 120_000_000


def tolerated_failures(photos: int) -> int:
    """How many of a job's photos may be left out. More than that suggests a wrong folder."""
    return max(int(TOLERATED_FAILURES * photos), min(FEW_FAILURES, photos // 2))
