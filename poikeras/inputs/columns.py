"""From a table's cells to the bytes that records store and a model takes.

This is the half of an input that a client needs, so it imports no TensorFlow.
"""

import io
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from google.protobuf.message import DecodeError
from PIL import Image

from poikeras.data.albums import pack_photos, unpack_photos
from poikeras.data.limits import MAX_AUTHOR_BYTES, MAX_AUTHOR_PHOTOS
from poikeras.data.objects import read_objects
from poikeras.data.photo_reader import PhotoReader
from poikeras.data.photos import UNDECODED, is_bare_png, read_photo
from poikeras.data.posts import Posts
from poikeras.errors import PoikerasError
from poikeras.records.schema import Example, serialize_author

UNREADABLE = b"?"  # Empty bytes would mean that there is no photo.


class Column:
    """A column whose cells are sent as their text, in UTF-8. Any new input's column is one."""

    def __init__(self, name: str) -> None:
        self.name = name

    def values(self, reader: PhotoReader, positions: Sequence[int]) -> Iterator[bytes]:
        """The bytes of some of the reader's posts. They are empty for no content."""
        rows = reader.posts.rows
        cells = (
            rows[self.name].to_numpy()[positions] if self.name in rows else [""] * len(positions)
        )
        return map(self.pack, cells)

    def pack(self, cell: str) -> bytes:
        return cell.encode()

    def require_in(self, posts: Posts) -> None:
        """Refuses posts that lack the column, if reading their table has not."""

    def check(
        self, reader: PhotoReader, reply: dict[str, np.ndarray], positions: np.ndarray
    ) -> None:
        """Notes or refuses what the model's reply says that it could not read of these posts."""

    def converted(self, value: bytes, outputs: Collection[str]) -> bytes:
        """What `values` would have made of a caller's own bytes, for a model of these outputs."""
        return value

    def examples(self) -> list[bytes]:
        """Four made-up values, of which one is empty."""
        first = "A warm day at the café 😍 #sun @friend https://example.com"
        return [first.encode(), b"", b"one two three " * 9, b"ok"]

    def example_like(self, value: bytes) -> bytes:
        """A made-up value for any model that can score this one."""
        return self.examples()[0]


class PhotoColumn(Column):
    def values(self, reader: PhotoReader, positions: Sequence[int]) -> Iterator[bytes]:
        return reader.read(positions)

    def check(
        self, reader: PhotoReader, reply: dict[str, np.ndarray], positions: np.ndarray
    ) -> None:
        for position in _unreadable(reply, positions):
            reader.note(position, UNDECODED)

    def converted(self, value: bytes, outputs: Collection[str]) -> bytes:
        if "image_status" not in outputs:
            return value
        photos = unpack_photos(value) if isinstance(value, bytes) else [value]
        return pack_photos(map(_readable, photos))

    def examples(self) -> list[bytes]:
        return [_made_up_photo("JPEG"), _made_up_photo("PNG"), b"", b"no image"]


class ObjectColumn(Column):
    def pack(self, cell: str) -> bytes:
        return read_objects(cell).packed()

    def require_in(self, posts: Posts) -> None:
        is_one_text = len(posts) == 1 and not any(posts.rows["image"])
        if self.name not in posts.rows and not is_one_text:
            raise PoikerasError(
                "This model reads detected objects. Name their file with --objects."
            )

    def check(
        self, reader: PhotoReader, reply: dict[str, np.ndarray], positions: np.ndarray
    ) -> None:
        for position in _unreadable(reply, positions):
            raise PoikerasError(
                f"{reader.posts.where(position)}: its objects don't fit this model. They must "
                "come from the detector that it was trained with."
            )


class TagColumn(Column):
    """The names of a photo's objects, a line each. No model reads them."""

    def values(self, reader: PhotoReader, positions: Sequence[int]) -> Iterator[bytes]:
        cells = Column("objects").values(reader, positions)
        return ("\n".join(read_objects(cell.decode()).tags).encode() for cell in cells)


class AuthorColumn(Column):
    """Serialised authors. One that is broken, or too large, is left for the model to refuse."""

    def converted(self, value: bytes, outputs: Collection[str]) -> bytes:
        if "photos_used" not in outputs:
            return value
        author = _parsed(value)
        photos = author.features.feature["photos"].bytes_list.value
        if not 0 < len(photos) <= MAX_AUTHOR_PHOTOS:
            return value
        photos[:] = [_readable(photo) for photo in photos]
        return author.SerializeToString(deterministic=True)

    def example_like(self, value: bytes) -> bytes:
        language = b"".join(_parsed(value).features.feature["language"].bytes_list.value)
        tweets = [self.examples()[0].decode()]
        return serialize_author(language.decode(errors="replace"), tweets, [_made_up_photo("PNG")])


COLUMNS = {"image": PhotoColumn, "objects": ObjectColumn, "tags": TagColumn, "author": AuthorColumn}


def column_named(name: str) -> Column:
    return COLUMNS.get(name, Column)(name)


def converted_inputs(
    inputs: dict[str, list[bytes]], outputs: Collection[str]
) -> dict[str, list[bytes]]:
    """A request as `predict` would send it, so that any export sees its photos right."""
    return {
        name: [column_named(name).converted(value, outputs) for value in values]
        for name, values in inputs.items()
    }


def _unreadable(reply: dict[str, np.ndarray], positions: np.ndarray) -> list[int]:
    return positions[np.flatnonzero(reply.get("image_status") == b"unreadable")].tolist()


def _readable(photo: bytes) -> bytes:
    if not isinstance(photo, bytes):  # `read_photo` would take a string as a path.
        raise PoikerasError(f"A photo is sent as its file's bytes, not as {type(photo).__name__}.")
    if not photo or is_bare_png(photo):
        return photo
    try:
        return read_photo(photo)
    except PoikerasError:
        return UNREADABLE


def _parsed(record: bytes) -> Example:
    """An empty one, if these bytes are no author that a model would take."""
    try:
        return Example.pb().FromString(record if len(record) <= MAX_AUTHOR_BYTES else b"")
    except DecodeError:
        return Example.pb()()


def _made_up_photo(kind: str) -> bytes:
    file = io.BytesIO()
    blocks = np.random.default_rng(0).integers(0, 256, (3, 4, 3), dtype=np.uint8)
    Image.fromarray(blocks).resize((64, 48), Image.Resampling.NEAREST).save(file, kind)
    return file.getvalue()
