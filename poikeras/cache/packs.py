"""Packs, which are folders of many arrays that never change, and reading arrays from them."""

import os
import time
import weakref
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

INDEX_BYTES_PER_ROW = 32

KeyedRows = Iterable[tuple[int, np.ndarray]]  # Each array, after the key of its content.


def write_pack(folder: Path, rows: KeyedRows, most_bytes: int, most_seconds: float) -> None:
    """Takes rows until either limit is passed, and leaves the rest in their iterator."""
    deadline = time.monotonic() + most_seconds
    empty = np.zeros(0)
    index = {}
    with (folder / "values.bin").open("wb") as file:
        for key, array in rows:
            index[key] = key, file.tell(), len(array), _checksum(key, array)
            file.write(array.tobytes())
            if len(array):
                empty = array[:0]
            if file.tell() >= most_bytes or time.monotonic() >= deadline:
                break
    columns = np.array(sorted(index.values()), np.uint64).T
    np.save(folder / "index.npy", np.ascontiguousarray(columns))
    np.save(folder / "empty.npy", empty)  # It records the type and shape of a step.


def _checksum(key: int, array: np.ndarray) -> int:
    """Covers the key, type and shape too, so a row can be trusted without reading any other."""
    layout = f"{array.dtype.str}{array.shape}" if len(array) else ""
    return key ^ zlib.crc32(array.tobytes(), zlib.crc32(layout.encode()))


class Pack:
    """An open pack. Its values stay readable even if another run evicts its folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.empty = np.load(folder / "empty.npy")
        self._steps_shape = (-1, *self.empty.shape[1:])
        self._step_bytes = self.empty.itemsize * int(np.prod(self.empty.shape[1:]))
        self._file = os.open(folder / "values.bin", os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)

    def index(self) -> np.ndarray:
        """[4, rows]: ascending keys, offsets, lengths and checksums. Only what is used is read."""
        return np.load(self.folder / "index.npy", mmap_mode="r")

    def read(self, offset: int, length: int) -> np.ndarray:
        data = os.pread(self._file, length * self._step_bytes, offset)
        return np.frombuffer(data, self.empty.dtype).reshape(self._steps_shape)

    def checked_rows(self, index: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """The rows of some columns of the index, in the file's order. A damaged one raises."""
        in_file_order = index[:, np.argsort(index[1])]
        for key, offset, length, checksum in zip(*in_file_order.tolist(), strict=True):
            array = self.read(offset, length)
            if len(array) != length or _checksum(key, array) != checksum:
                raise ValueError(f"{self.folder} is damaged.")
            yield key, array


class Store:
    """One array for each example, as `store[position]`. They share all but their first dimension.

    Arrays are read one at a time, not mapped, so that memory stays flat. Any thread may read.

    Args:
        keys: uint64 [examples], each example's key. One whose key is 0 has an empty array.

    Attributes:
        lengths: [examples], the first dimension of each array.
        lacking: [examples], whether each array has yet to be found in a cached pack.
        packs: [examples], the pack that each array is read from, or `None`.
    """

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = keys
        self.lacking = keys != 0
        self.lengths = np.zeros(len(keys), np.int64)
        self.packs = np.full(len(keys), None)
        self._offsets = np.zeros(len(keys), np.int64)
        self._by_key = np.argsort(keys)  # Searching for sorted keys is several times faster.
        self._empty = np.zeros(0)

    def __getitem__(self, position: int) -> np.ndarray:
        length = self.lengths.item(position)
        if not length:
            return self._empty
        return self.packs[position].read(self._offsets.item(position), length)

    def take_from(self, pack: Pack) -> None:
        """Finds lacking arrays in a pack and marks it as used. If one is damaged, takes none."""
        index = pack.index()
        wanted = self._by_key[self.lacking[self._by_key]]
        columns = np.searchsorted(index[0], self.keys[wanted]).clip(max=index.shape[1] - 1)
        found = index[0, columns] == self.keys[wanted]
        positions, columns = wanted[found], columns[found]
        for _, array in pack.checked_rows(index[:, np.unique(columns)]):
            if len(array):
                self._empty = pack.empty
        if found.any():
            os.utime(pack.folder, (time.time(), time.time()))  # The system's own stamp is coarse.
        self._offsets[positions], self.lengths[positions] = index[1:3, columns]
        self.packs[positions] = pack
        self.lacking[positions] = False
