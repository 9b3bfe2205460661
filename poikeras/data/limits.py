"""Limits on input, which hold for files and for bytes sent to an export."""

MAX_BYTES = 64_000_000  # Of a photo.
MAX_PIXELS = 80_000_000
MAX_CHARACTERS = 131_072  # Of a text in a table. It is also the limit of the `csv` module.
MAX_OBJECTS = 36  # Of a photo.
TOLERATED_FAILURES = 0.05  # The share of a job's photos that may be left out.
MAX_AUTHOR_TWEETS = 10_000
MAX_AUTHOR_PHOTOS = 100
MAX_AUTHOR_BYTES = 120_000_000
