"""Where a page may be written."""

from pathlib import Path

from poikeras.errors import PoikerasError

MARK_WITHIN_BYTES = 20_000


def require_replaceable(path: Path, mark: str, kind: str) -> None:
    """Refuses a path that holds anything but an empty file, or a page with this mark in it."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(MARK_WITHIN_BYTES)
        if not start or mark.encode() in start:
            return
    raise PoikerasError(f"{path} exists, and is not {kind}. Choose another name.")
