"""A path on any file system that TensorFlow knows, such as `gs://bucket/records`."""

import json
import os
import posixpath
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tensorflow as tf

from poikeras.errors import PoikerasError
from poikeras.files import StrPath, require_space

gfile = tf.io.gfile


class Location(os.PathLike[str]):
    """The little of `pathlib.Path` that records need. A `Path` would drop a URL's second slash."""

    def __init__(self, path: StrPath) -> None:
        self.is_local = "://" not in os.fspath(path)
        self._path = str(Path(path).expanduser()) if self.is_local else os.fspath(path).rstrip("/")
        self.name = posixpath.basename(self._path)

    def __fspath__(self) -> str:
        return self._path

    __str__ = __fspath__

    def __truediv__(self, name: StrPath) -> Location:
        return Location(f"{self}/{name}")

    @property
    def parent(self) -> Location:
        return Location(posixpath.dirname(self._path) or ".")

    def is_dir(self) -> bool:
        return gfile.isdir(self._path)

    def is_file(self) -> bool:
        with file_errors():
            return gfile.exists(self._path) and not self.is_dir()

    def read_bytes(self) -> bytes:
        with file_errors(), gfile.GFile(self._path, "rb") as file:
            return file.read()

    def write_text(self, text: str) -> None:
        with self.staged() as draft, gfile.GFile(str(draft), "wb") as file:
            file.write(text.encode())

    def write_json(self, content: Any) -> None:
        self.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n")

    @contextmanager
    def staged(self) -> Iterator[Location]:
        """Yields a free path beside this one, and renames what the block put there."""
        target = Location(Path(self).resolve()) if self.is_local else self
        draft = target.parent / f".draft-{uuid.uuid4().hex[:8]}-{target.name}"
        with file_errors():
            try:
                yield draft
                gfile.rename(str(draft), str(target), overwrite=True)
            finally:
                if gfile.exists(str(draft)):
                    (gfile.rmtree if draft.is_dir() else gfile.remove)(str(draft))

    @contextmanager
    def building(self, size: int) -> Iterator[Location]:
        """Yields a new folder that becomes this one. `size` is the bytes that it will take.

        An object store renames a folder file by file, so write its manifest afterwards.
        """
        with self.staged() as draft:
            if self.is_file() or (self.is_dir() and gfile.listdir(self._path)):
                raise PoikerasError(f"{self} already exists. Choose another --out, or remove it.")
            gfile.makedirs(str(draft))
            if self.is_local:
                require_space(Path(draft), size, "The files")
            yield draft


@contextmanager
def file_errors() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        raise PoikerasError(error.message) from error
