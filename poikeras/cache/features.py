"""A size-capped cache of one array for each example, found by the example's content.

It is safe against kills, because a pack is written elsewhere and renamed in, and against runs
side by side, because only one at a time adds to a recipe's packs.
"""

import errno
import hashlib
import json
import os
import shutil
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from poikeras import progress
from poikeras.cache.packs import INDEX_BYTES_PER_ROW, KeyedRows, Pack, Store, write_pack
from poikeras.data.links import cache_root
from poikeras.errors import PoikerasError
from poikeras.files import require_space

VERSION = 3  # Raise it whenever preprocessing changes what an example turns into.
DEFAULT_GIGABYTES = 20
# A store keeps a file open for each pack that it reads, so these limit how many there are.
FULL_PACKS_PER_CAP = 64
MOST_SMALL_PACKS = 16  # Of one recipe. A small pack is less than half full.
# A kill loses the pack that is being written: a minute's work, or a tenth of a long job's.
SECONDS_PER_PACK = 60
SHARE_OF_TIME_PER_PACK = 0.1

Rows = Iterable[tuple[int, np.ndarray]]  # Each array, after its example's position.


@dataclass(frozen=True)
class Request:
    """The arrays that one recipe gives for some examples.

    Args:
        recipe: All that decides an array besides the example, such as the digest of the
            encoder's weights, the preprocessing and the engine. JSON must be able to hold it.
        keys: uint64 [examples], a digest of each example's content. Equal keys are computed once.
            0 means no content: that example gets an empty array, and is never computed.
        sizes: [examples], an upper estimate of the bytes of each example's array.
        compute: Takes the ascending positions that the cache lacks, if there are any, and yields
            `(position, array)` in any order. A position that it leaves out gets an empty array.
    """

    recipe: Any
    keys: np.ndarray
    sizes: np.ndarray
    compute: Callable[[np.ndarray], Rows]

    @property
    def namespace(self) -> str:
        """64 bits in hexadecimal, with which the names of the recipe's packs start."""
        text = json.dumps([VERSION, self.recipe], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]


class FeatureCache:
    """Lives in `$POIKERAS_CACHE` or the user's cache folder, within `$POIKERAS_CACHE_GB`."""

    def __init__(self) -> None:
        self.root = cache_root()
        gigabytes = os.environ.get("POIKERAS_CACHE_GB") or DEFAULT_GIGABYTES
        try:
            self.cap = int(float(gigabytes) * 1e9)
        except ValueError, OverflowError:
            raise PoikerasError(f"POIKERAS_CACHE_GB must be a number. Got {gigabytes!r}.") from None
        self._packs = self.root / "poikeras-features"
        self._scratch = self.root / "poikeras-scratch"
        self._locks = self.root / "poikeras-locks"
        for folder in (self._packs, self._scratch, self._locks):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # They hold users' posts.

    def fetch(self, requests: Sequence[Request]) -> list[Store]:
        """A store for each request. Only what the cache lacks is computed.

        Args:
            requests: All of one job's. If they can't fit together under the cap or on the disk,
                the job is refused before anything is computed.
        """
        if not requests:
            return []
        stores = [Store(request.keys) for request in requests]
        for request, store in zip(requests, stores, strict=True):
            self._look_up(request.namespace, store)
        self._make_room(requests, stores)
        for request, store in zip(requests, stores, strict=True):
            self._complete(request, store)
        self._evict(down_to=self.cap)  # Another run may have filled the same room meanwhile.
        return stores

    def remembered(self, key: str, make: Callable[[], bytes]) -> bytes:
        """What `make` gave for this key, in any run. It is evicted as features are.

        Args:
            key: A file name that follows from all that decides the content.
            make: Gives the content.
        """
        folder = self._packs / key
        with FileLock(self._locks / key):
            for file in folder.glob("*"):
                with suppress(FileNotFoundError):  # Another run may evict it.
                    os.utime(folder)
                    if file.name == _checksum(content := file.read_bytes()):
                        return content
            content = make()
            shutil.rmtree(folder, ignore_errors=True)
            with self.scratch() as draft:
                (draft / _checksum(content)).write_bytes(content)
                draft.rename(folder)
        self._evict(down_to=self.cap)
        return content

    def _look_up(self, namespace: str, store: Store) -> None:
        # The newest come first, since rows that were copied out of a pack are to be read no more.
        for folder in sorted(self._packs.glob(f"{namespace}-*"), reverse=True):
            with _discarded_if_damaged(folder):
                store.take_from(Pack(folder))

    def _make_room(self, requests: Sequence[Request], stores: list[Store]) -> None:
        """Evicts until the job fits and says what it takes, or refuses it."""
        sizes, lacking = _distinct_rows(requests, stores)
        total, needed = int(sizes.sum()), int(sizes[lacking].sum())
        if total > self.cap:
            raise PoikerasError(
                f"This run's features take {total / 1e9:.3g} GB, and the cache in {self.root} is "
                f"capped at {self.cap / 1e9:.3g} GB. Raise POIKERAS_CACHE_GB."
            )
        used = {pack.folder for store in stores for pack in set(store.packs) if pack}
        if needed + sum(map(_size, used)) > self.cap:
            needed = total  # Some of these packs must go, and the job's rows will be copied out.
        self._evict(down_to=self.cap - needed)
        if needed:
            require_space(self.root, needed, "The cached features")
        progress.say(
            f"Reusing the features of {(~lacking).sum():,} examples and computing those of "
            f"{lacking.sum():,}: {total / 1e6:,.0f} MB, cached in {self.root} "
            f"(capped at {self.cap / 1e9:g} GB)."
        )

    def _evict(self, down_to: int) -> None:
        """Removes the least recently used folders. Stores that have them open read on."""
        folders = []
        for folder in self._packs.iterdir():
            with suppress(FileNotFoundError):  # Another run may evict it too.
                folders.append((folder.stat().st_mtime, _size(folder), folder))
        total = sum(size for _, size, _ in folders)
        for _, size, folder in sorted(folders):
            if total > down_to:
                shutil.rmtree(folder, ignore_errors=True)
                total -= size

    def _complete(self, request: Request, store: Store) -> None:
        """Caches the rows that the store lacks, and those whose packs were evicted."""
        for pack in set(store.packs):
            if pack and not pack.folder.exists():
                store.lacking |= store.packs == pack
        if not store.lacking.any():
            return
        lock = FileLock(self._locks / request.namespace)
        try:
            held = lock.acquire(timeout=0)
        except Timeout:
            progress.say("Waiting for another run that is computing the same features.")
            held = lock.acquire()
        with held:
            self._look_up(request.namespace, store)
            self._write(request.namespace, _lacking_rows(request, store), store.take_from)
            self._merge_small_packs(request.namespace)

    def _write(self, namespace: str, rows: KeyedRows, use: Callable[[Pack], None]) -> None:
        """Adds packs of these rows. `use` gets each before any other run can evict it."""
        started = time.monotonic()
        rows = iter(rows)
        for first in rows:
            seconds = max(SECONDS_PER_PACK, SHARE_OF_TIME_PER_PACK * (time.monotonic() - started))
            with self.scratch() as draft:
                write_pack(draft, chain([first], rows), self.cap // FULL_PACKS_PER_CAP, seconds)
                pack = Pack(draft)
                use(pack)
                pack.folder = draft.rename(self._packs / f"{namespace}-{time.time_ns()}")

    def _merge_small_packs(self, namespace: str) -> None:
        """Leaves out the largest of them, so that a row is seldom copied again."""
        half_full = self.cap / FULL_PACKS_PER_CAP / 2
        sizes = {folder: _size(folder) for folder in self._packs.glob(f"{namespace}-*")}
        small = [folder for folder, size in sizes.items() if size < half_full]
        if len(small) > MOST_SMALL_PACKS:
            merged = sorted(small, key=sizes.__getitem__)[: -MOST_SMALL_PACKS // 2]
            self._write(namespace, _whole_rows(merged), use=lambda pack: None)
            for folder in merged:
                shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder. One that a killed run left behind is removed by the next."""
        for stale in self._scratch.iterdir():
            with suppress(Timeout), FileLock(self._locks / stale.name, timeout=0):
                self._remove_scratch(stale)
        folder = self._scratch / uuid.uuid4().hex
        with FileLock(self._locks / folder.name):
            folder.mkdir()
            try:
                yield folder
            finally:
                self._remove_scratch(folder)

    def _remove_scratch(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        (self._locks / folder.name).unlink(missing_ok=True)


def _distinct_rows(requests: Sequence[Request], stores: list[Store]) -> tuple[np.ndarray, ...]:
    """The bytes of each row that a job keeps in the cache, and whether the cache lacks it."""
    parts = []
    for request, store in zip(requests, stores, strict=True):
        filled = request.keys != 0
        identities = request.keys[filled] ^ np.uint64(int(request.namespace, 16))
        parts.append((identities, request.sizes[filled], store.lacking[filled]))
    identities, sizes, lacking = map(np.concatenate, zip(*parts, strict=True))
    _, first = np.unique(identities, return_index=True)
    return sizes[first] + INDEX_BYTES_PER_ROW, lacking[first]


def _lacking_rows(request: Request, store: Store) -> KeyedRows:
    """Copies the rows that are still open in an evicted pack, and computes the others."""
    _, first = np.unique(store.keys, return_index=True)
    positions = np.sort(first[store.lacking[first]])
    is_open = store.packs[positions].astype(bool)
    for position in positions[is_open]:
        yield store.keys.item(position), store[position]
    new = positions[~is_open]
    left_out = set(new.tolist())
    for position, array in request.compute(new) if len(new) else ():
        left_out.discard(int(position))
        yield store.keys.item(position), array
    for position in left_out:
        yield store.keys.item(position), np.zeros(0)


def _whole_rows(folders: list[Path]) -> KeyedRows:
    for folder in folders:
        with _discarded_if_damaged(folder):
            pack = Pack(folder)
            yield from pack.checked_rows(pack.index())


@contextmanager
def _discarded_if_damaged(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A damaged header can raise nearly any kind.
        if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
            raise  # Too many files are open, which is not the pack's fault.
        if folder.exists():  # Otherwise another run has just evicted it.
            progress.say("Some cached features were damaged, so they are computed again.")
            shutil.rmtree(folder, ignore_errors=True)


def _checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def _size(folder: Path) -> int:
    with suppress(FileNotFoundError, NotADirectoryError):  # Another run may evict it meanwhile.
        return sum(file.stat().st_size for file in folder.iterdir())
    return 0
