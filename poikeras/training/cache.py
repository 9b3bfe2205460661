"""A size-capped folder of per-post arrays, safe against kills and against runs side by side."""

import hashlib
import json
import os
import shutil
import uuid
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from filelock import FileLock, Timeout

from poikeras import progress
from poikeras.errors import PoikerasError
from poikeras.files import read_json, require_space, write_json

VERSION = 2  # Raise it whenever preprocessing changes what a post turns into.
DEFAULT_GIGABYTES = 20
CHECKSUM = "checksum"
CHUNK_BYTES = 1 << 20

Rows = Iterable[tuple[int, np.ndarray]]


class Store:
    """One array for each post that has one. They share all but their first dimension.

    Arrays are read one at a time, not mapped, so that memory stays flat. The file stays open,
    so another run may evict the entry while this one is still using it.
    """

    def __init__(self, folder: Path) -> None:
        layout = read_json(folder / "layout.json")
        self._dtype, self._step_shape = np.dtype(layout["dtype"]), tuple(layout["step_shape"])
        self._step_bytes = self._dtype.itemsize * int(np.prod(self._step_shape))
        self._offsets, self.lengths = np.load(folder / "index.npy")
        self._file = os.open(folder / "values.bin", os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)

    def __getitem__(self, post: int) -> np.ndarray:
        data = os.pread(self._file, self.lengths[post] * self._step_bytes, self._offsets[post])
        return np.frombuffer(data, self._dtype).reshape(-1, *self._step_shape)

    @staticmethod
    def write(folder: Path, posts: int, rows: Rows) -> None:
        index = np.zeros((2, posts), np.int64)
        array = np.zeros(0)
        with (folder / "values.bin").open("wb") as file:
            for post, array in rows:
                index[:, post] = file.tell(), len(array)
                file.write(array.tobytes())
        np.save(folder / "index.npy", index)
        write_json(
            folder / "layout.json", {"dtype": array.dtype.str, "step_shape": array.shape[1:]}
        )
        (folder / CHECKSUM).write_bytes(_checksum(folder))


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / CHECKSUM).read_bytes() == _checksum(folder)
    except OSError:
        return False


def _checksum(folder: Path) -> bytes:
    """CRC-32 is enough to notice damage, and keeps up with a disk."""
    checksum = 0
    for name in ("layout.json", "index.npy", "values.bin"):
        with (folder / name).open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                checksum = zlib.crc32(chunk, checksum)
    return b"%08x" % checksum


class Cache:
    """Lives in `$POIKERAS_CACHE` or the user's cache folder, within `$POIKERAS_CACHE_GB`."""

    def __init__(self) -> None:
        root = os.environ.get("POIKERAS_CACHE") or platformdirs.user_cache_dir("poikeras")
        self.root = Path(root).expanduser()
        gigabytes = os.environ.get("POIKERAS_CACHE_GB") or DEFAULT_GIGABYTES
        try:
            self.cap = int(float(gigabytes) * 1e9)
        except (ValueError, OverflowError):
            raise PoikerasError(f"POIKERAS_CACHE_GB must be a number. Got {gigabytes!r}.") from None
        self._entries, self._scratch, self._locks = (
            self.root / f"poikeras-{name}" for name in ("features", "scratch", "locks")
        )
        for folder in (self._entries, self._scratch, self._locks):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # They hold users' posts.

    def entry(self, key: Any) -> Path:
        digest = hashlib.sha256(json.dumps([VERSION, key], sort_keys=True).encode()).hexdigest()
        return self._entries / digest[:32]

    def make_room(self, sizes: dict[Path, int]) -> None:
        """Evicts the least recently used entries until all of these fit, or refuses."""
        total = sum(sizes.values())
        if total > self.cap:
            raise PoikerasError(
                f"This run's features take {total / 1e9:.3g} GB, and the cache in {self.root} is "
                f"capped at {self.cap / 1e9:.3g} GB. Raise POIKERAS_CACHE_GB."
            )
        others = []
        for entry in set(self._entries.iterdir()) - set(sizes):
            with suppress(FileNotFoundError, NotADirectoryError):  # Another run may evict it too.
                size = sum(file.stat().st_size for file in entry.iterdir())
                others.append((entry.stat().st_mtime, size, entry))
        total += sum(size for _, size, _ in others)
        for _, size, entry in sorted(others):
            if total <= self.cap:
                break
            with suppress(Timeout), self._lock(entry.name).acquire(timeout=0):
                shutil.rmtree(entry, ignore_errors=True)
                total -= size
        missing = sum(size for entry, size in sizes.items() if not entry.exists())
        if missing:
            require_space(self.root, missing, "The cached features")

    def fetch(self, entry: Path, posts: int, compute: Callable[[], Rows]) -> Store:
        """Opens an entry, computing it first if it is absent or damaged."""
        lock = self._lock(entry.name)
        try:
            held = lock.acquire(timeout=0)
        except Timeout:
            progress.say("Waiting for another run that is computing the same features.")
            held = lock.acquire()
        with held:
            if _is_whole(entry):
                os.utime(entry)
                return Store(entry)
            if entry.exists():
                progress.say("Some cached features were damaged, so they are computed again.")
                shutil.rmtree(entry)
            with self.scratch() as draft:
                Store.write(draft, posts, compute())
                draft.rename(entry)
            return Store(entry)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder. One that a killed run left behind is removed by the next."""
        for stale in self._scratch.iterdir():
            with suppress(Timeout), self._lock(stale.name).acquire(timeout=0):
                self._remove_scratch(stale)
        folder = self._scratch / uuid.uuid4().hex
        with self._lock(folder.name):
            folder.mkdir()
            try:
                yield folder
            finally:
                self._remove_scratch(folder)

    def _remove_scratch(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        (self._locks / folder.name).unlink(missing_ok=True)

    def _lock(self, name: str) -> FileLock:
        return FileLock(self._locks / name)
