"""Opening text files, which may be compressed."""

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import webencodings

from poikeras.errors import PoikerasError

BYTE_ORDER_MARK = "\ufeff"
MAX_LINE = 50_000_000  # Characters.
COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def is_compressed(path: Path) -> bool:
    """Whether the name ends in one of `COMPRESSIONS`."""
    return path.suffix.lower() in COMPRESSIONS


def format_suffix(path: Path) -> str:
    """`.csv` for both `posts.CSV` and `posts.csv.gz`."""
    return (Path(path.stem) if is_compressed(path) else path).suffix.lower()


def opener(path: Path) -> Callable[..., Any]:
    """The function that opens the file: `gzip.open` for `posts.csv.gz`, and so on, or `open`."""
    return COMPRESSIONS.get(path.suffix.lower(), open)


@contextmanager
def reading(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """Opens a text file, in the encoding of its byte-order mark if it has one.

    Args:
        path: The file, which may be compressed.
        encoding: The value of `--encoding`. Without it, the file is UTF-8, and an error does not
            suggest that flag.
    """
    try:
        with opener(path)(path, "rb") as data:
            codec = _codec(data.peek(3)[:3], encoding or "utf-8")
            file = io.TextIOWrapper(data, codec, newline="")
            if file.read(1) != BYTE_ORDER_MARK:
                file.seek(0)
            yield file
    except UnicodeError as error:
        flag = ", or name its encoding with --encoding (such as cp1252 or utf-16-le)"
        raise PoikerasError(
            f"{path} is not {codec.removesuffix('-sig')} text. "
            f"Save it as UTF-8{flag if encoding else ''}."
        ) from error
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        if not is_compressed(path) or getattr(error, "errno", None):
            raise
        raise PoikerasError(f"{path} is not a whole {path.suffix} file: {error}") from error


def _codec(start: bytes, encoding: str) -> str:
    try:
        "a".encode(encoding)  # Unlike `codecs.lookup`, this refuses codecs that are not for text.
    except LookupError as error:
        raise PoikerasError(f"Unknown encoding {encoding!r}.") from error
    named = webencodings.Encoding(encoding, codecs.lookup(encoding))
    return webencodings.decode(start, named)[1].codec_info.name


def lines(file: TextIO) -> Iterator[str]:
    """The file's lines. One longer than `MAX_LINE` comes in pieces, so it can't fill memory."""
    return iter(lambda: file.readline(MAX_LINE), "")
