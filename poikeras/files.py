"""Writing files so that a kill never leaves one half-written, and reading versioned ones."""

import errno
import json
import os
import shutil
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from poikeras.errors import PoikerasError

StrPath = str | os.PathLike[str]

SPARE_BYTES = 200_000_000
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class WorkKept(PoikerasError):
    """Its message already says what survived the failure, and how to go on."""


class Readable(Protocol):
    """A `Path`, or a records `Location`."""

    @property
    def name(self) -> str: ...

    @property
    def parent(self) -> object: ...

    def is_file(self) -> bool: ...

    def read_bytes(self) -> bytes: ...


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yields a free path beside `target`, and renames what the block put there to `target`."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".draft-{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        yield draft
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def local_path(path: StrPath) -> Path:
    if "://" in os.fspath(path):
        raise PoikerasError(f"{path} must be a local path here.")
    return Path(path).expanduser()


def is_vacant(path: Path) -> bool:
    """Whether a new folder can take this path with nothing lost."""
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def require_vacant(path: Path) -> None:
    if not is_vacant(path):
        raise PoikerasError(f"{path} already exists. Choose another --out, or remove it.")


def require_space(folder: Path, needed: int, purpose: str) -> None:
    free = shutil.disk_usage(folder).free
    if needed + SPARE_BYTES > free:
        raise PoikerasError(
            f"{purpose} need {(needed + SPARE_BYTES) / 1e9:.1f} GB in {folder}, "
            f"which has {free / 1e9:.1f} GB free."
        )


@contextmanager
def explaining_a_full_disk() -> Iterator[None]:
    """TensorFlow and h5py have errors of their own for it, which quote the system's words."""
    try:
        yield
    except WorkKept:
        raise
    except Exception as error:
        if not any(os.strerror(code) in str(error) for code in NO_ROOM):
            raise
        raise WorkKept(
            f"The disk is full: {first_line(error)}. Free some space where the output and the "
            "cache (POIKERAS_CACHE) are, and repeat the command. Finished work is kept."
        ) from error


def first_line(error: BaseException) -> str:
    """What a library's error says, short enough to quote in one of ours."""
    return str(error).strip().partition("\n")[0][:500].rstrip(".") or type(error).__name__


def is_whole_zip(path: Path) -> bool:
    """Checks each member against its checksum, which a reader that seeks in it never does."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return archive.testzip() is None
        except Exception:  # A damaged header can raise nearly any kind.
            return False


def write_json(path: Path, content: Any) -> None:
    with staged(path) as draft:
        draft.write_text(as_json_text(content) + "\n", encoding="utf-8")


def as_json_text(content: Any, indent: str = "") -> str:
    """Indented, except that a list of plain values, such as a matrix's row, takes one line."""
    inner = indent + "  "
    if isinstance(content, dict) and content:
        lines = [
            f"{inner}{as_json_text(str(key))}: {as_json_text(value, inner)}"
            for key, value in content.items()
        ]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(content, list) and content and isinstance(content[0], dict | list):
        lines = [inner + as_json_text(item, inner) for item in content]
        return "[\n" + ",\n".join(lines) + f"\n{indent}]"
    return json.dumps(content, ensure_ascii=False, separators=(",", ":"))


def read_json(path: Readable) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise PoikerasError(f"{path} is damaged: {error}") from error


def read_versioned(path: Readable, kind: str, newest: int) -> dict[str, Any]:
    """Reads the JSON file that marks its folder as a `kind`, such as "run"."""
    content = read_json(path) if path.is_file() else None
    if not isinstance(content, dict) or content.get("format") != f"poikeras-{kind}":
        raise PoikerasError(
            f"{path.parent} is not a {kind} folder: it has no {path.name} written by poikeras."
        )
    if not isinstance(content.get("format_version"), int):
        raise PoikerasError(f"{path} is damaged: it has no format version.")
    if content["format_version"] > newest:
        raise PoikerasError(
            f"{path.parent} has format version {content['format_version']}, and this release "
            f"reads up to {newest}. Upgrade poikeras."
        )
    return content


def stamp(kind: str, version: int) -> dict[str, Any]:
    """The fields that `read_versioned` looks for."""
    return {"format": f"poikeras-{kind}", "format_version": version}
