"""A model's base folder, with numbered versions as TF Serving expects them."""

import errno
import hashlib
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from poikeras.files import read_versioned, stamp, write_json

if TYPE_CHECKING:
    from poikeras.records.location import Location

FORMAT_VERSION = 1
SIGNATURE = "serving_default"
# Each export has a second name for SIGNATURE that starts so, and that no other export has.
# A request to that name is answered by that very model, or refused.
OWN_SIGNATURE_PREFIX = "_model_"
ENGINE_FOLDER = "assets.extra/litert"  # A SavedModel that calls out to the files beside it.
INFO = "assets.extra/poikeras.json"


def latest_version(base: Path) -> int | None:
    names = [entry.name for entry in base.iterdir()] if base.is_dir() else []
    return max((int(name) for name in names if name.isascii() and name.isdigit()), default=None)


def add_version(base: Path, write: Callable[[Path], object]) -> Path:
    """A server polls `base`, so the version is written under another name and renamed in."""
    base.mkdir(parents=True, exist_ok=True)
    draft = base / f".draft-{uuid.uuid4().hex[:8]}"
    try:
        write(draft)
        while True:
            try:
                return draft.rename(base / str((latest_version(base) or 0) + 1))
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):  # Another export took it.
                    raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def own_signature(version: Path | Location) -> str:
    """TensorFlow's fingerprint covers the graph and the weights."""
    digest = hashlib.sha256((version / "fingerprint.pb").read_bytes())
    return OWN_SIGNATURE_PREFIX + digest.hexdigest()[:32]


def write_info(version: Path, classes: list[str], schema: str = "") -> None:
    write_json(
        version / INFO, stamp("export", FORMAT_VERSION) | {"classes": classes, "schema": schema}
    )


def read_classes(version: Path | Location) -> list[str]:
    return read_versioned(version / INFO, "export", FORMAT_VERSION)["classes"]


def read_schema(version: Path) -> str:
    return read_versioned(version / INFO, "export", FORMAT_VERSION).get("schema", "")
