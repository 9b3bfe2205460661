"""Limits on a photo, which hold for files and for bytes sent to an export."""

MAX_BYTES = 64_000_000
MAX_PIXELS = 80_000_000
