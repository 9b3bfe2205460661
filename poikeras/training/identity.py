"""Everything but the data that decides a run's result. Only an equal run may reuse its work."""

import hashlib
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

from poikeras import __version__
from poikeras.cache.features import VERSION as PREPROCESSING_VERSION
from poikeras.catalog import find_encoder
from poikeras.config.base import ENCODER_OPTIONS, Config

METHOD_VERSION = 4  # Raise it whenever the same settings and data would train another model.


def run_identity(config: Config) -> dict[str, Any]:
    """Its settings, in which a local file is known by its content and not by its path."""
    identity = config.settings()
    for name, modality in ENCODER_OPTIONS.items():
        identity[name] = identity[name] and encoder_identity(modality, identity[name])
    for name, declared in config.options().items():
        if declared.is_path and identity.get(name):
            identity[name] = {
                key: _digest(Path(path).expanduser()) for key, path in identity[name].items()
            }
    return identity | {"poikeras version": [__version__, METHOD_VERSION, PREPROCESSING_VERSION]}


def encoder_identity(modality: str, name: str) -> str:
    encoder = find_encoder(modality, name)
    source = Path(encoder.source)
    if source.is_file():
        encoder = replace(encoder, source=_digest(source))
    elif source.is_dir():
        # Loaders read a folder's own files and keras-hub's assets, and nothing else under it.
        files = sorted([*source.glob("[!.]*"), *source.glob("assets/**/*")])
        digests = [(file.name, _digest(file)) for file in files if file.is_file()]
        encoder = replace(encoder, source=repr(digests))
    return hashlib.sha256(repr(asdict(encoder)).encode()).hexdigest()


def _digest(file: Path) -> str:
    status = file.stat()
    return _digest_until_changed(file.resolve(), (status.st_size, status.st_ctime_ns))


@cache
def _digest_until_changed(file: Path, _last_change: tuple[int, int]) -> str:
    """An experiment asks once for each run, and weights are large."""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
