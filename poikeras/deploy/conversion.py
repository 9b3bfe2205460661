"""Making the photos in a request what `predict` would send, so that any export sees them right."""

from google.protobuf.message import DecodeError

from poikeras.data.limits import MAX_AUTHOR_BYTES, MAX_AUTHOR_PHOTOS
from poikeras.data.photos import is_bare_png, read_photo
from poikeras.errors import PoikerasError
from poikeras.records.schema import Example

UNREADABLE = b"?"  # Empty bytes would mean that there is no photo.


def with_readable_photos(
    inputs: dict[str, list[bytes]], outputs: set[str]
) -> dict[str, list[bytes]]:
    """`outputs` are the model's. They tell whether it looks at photos."""
    converted = dict(inputs)
    if "image" in inputs and "image_status" in outputs:
        converted["image"] = [_photo(photo) for photo in inputs["image"]]
    if "author" in inputs and "photos_used" in outputs:
        converted["author"] = [_author(record) for record in inputs["author"]]
    return converted


def _photo(photo: bytes) -> bytes:
    if not isinstance(photo, bytes):  # `read_photo` would take a string as a path.
        raise PoikerasError(f"A photo is sent as its file's bytes, not as {type(photo).__name__}.")
    if not photo or is_bare_png(photo):
        return photo
    try:
        return read_photo(photo)
    except PoikerasError:
        return UNREADABLE


def _author(record: bytes) -> bytes:
    """One that is no author, or is too large, is left for the model to refuse."""
    if len(record) > MAX_AUTHOR_BYTES:
        return record
    try:
        author = Example.pb().FromString(record)
    except DecodeError:
        return record
    photos = author.features.feature["photos"].bytes_list.value
    if not 0 < len(photos) <= MAX_AUTHOR_PHOTOS:
        return record
    photos[:] = [_photo(photo) for photo in photos]
    return author.SerializeToString(deterministic=True)
