"""Detected objects, from the TSV files of bottom-up attention.

A post's `objects` cell names a line of such a file, which is read only when it is needed.
"""

import base64
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

import numpy as np

from poikeras import progress
from poikeras.data.limits import MAX_OBJECTS, tolerated_failures
from poikeras.data.text_files import reading
from poikeras.errors import PoikerasError, listing

VOCABULARY = "objects_vocab.txt"
MAX_LINE = 20_000_000
COMMONEST = 10
# By the number of columns: where the width, the height, the tags and the count are. The first
# is the original layout, and the second LXMERT's. The boxes and the features come last.
LAYOUTS = {6: (1, 2, None, 3), 10: (2, 1, 3, 7)}


@dataclass(frozen=True)
class Objects:
    """`values` is [objects, 4 + width]: the corners, as shares of the photo, and the features."""

    values: np.ndarray
    tags: list[str]

    def packed(self) -> bytes:
        """As records store them, and as a model takes them."""
        return self.values.astype("<f4").tobytes()


class ObjectIndex:
    """Finds posts' lines: by their photos, or in a table with no photos by their ids."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise PoikerasError(f"There is no file of objects at {path}.")
        self.path, self._sought, self._missing = path, 0, list[str]()
        self._owners: dict[str, str] = {}
        self._lines: dict[str, str] = {}
        offset, stamp = 0, path.stat().st_mtime_ns
        with path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), b""), 1):
                key = line[:1000].split(b"\t")[0].decode("utf-8-sig", "replace").strip()
                if key and line.count(b"\t") + 1 not in LAYOUTS:
                    raise PoikerasError(
                        f"{path}, row {number}: a row of objects has 6 or 10 cells, with tabs "
                        f"between them, and at most {MAX_LINE // 10**6} MB."
                    )
                self._lines[key.replace("\\", "/")] = f"{number}:{offset}:{stamp}:{path.absolute()}"
                offset += len(line)

    def find(self, names: Sequence[str | bytes]) -> list[str]:
        return [
            self._find(name.replace("\\", "/")) if name and isinstance(name, str) else ""
            for name in names
        ]

    def check(self) -> None:
        """Once every post has been looked for."""
        message = f"{self.path} has no row for {len(self._missing):,} of {self._sought:,} photo(s)"
        if len(self._missing) > tolerated_failures(self._sought):
            raise PoikerasError(
                f"{message}, such as {self._missing[0]!r}. Its ids are {listing(self._lines, 3)}."
            )
        if self._missing:
            progress.say(f"{message}: {listing(self._missing, 3)}. They count as having none.")

    def _find(self, name: str) -> str:
        self._sought += 1
        file = PurePosixPath(name)
        key = next((key for key in (name, file.name, file.stem) if key in self._lines), None)
        if key is None:
            self._missing.append(name)
            return ""
        if self._owners.setdefault(key, name) != name:
            raise PoikerasError(
                f"{self.path}: the id {key!r} fits both {self._owners[key]} and {name}. "
                "Use the paths as ids."
            )
        return self._lines[key]


def read_objects(cell: str) -> Objects:
    """Of more than `MAX_OBJECTS`, the first are kept: detectors write the likeliest first."""
    if not cell:
        return Objects(np.zeros((0, 4)), [])
    number, offset, stamp, name = cell.split(":", 3)
    with Path(name).open("rb") as file:
        file.seek(int(offset))
        cells = file.readline(MAX_LINE).strip().split(b"\t")
    try:
        width, height, tags, count = (at and cells[at] for at in LAYOUTS[len(cells)])
        rows = int(count or 0)
        boxes, features = (
            _array(text, "<f4").reshape(rows, -1) if rows else np.zeros((0, 4))
            for text in cells[-2:]
        )
        sides = np.array([width, height] * 2, dtype=float)
        values = np.hstack([boxes / sides, features])[:MAX_OBJECTS]
        if sides.min() <= 0 or not np.isfinite(values).all():
            raise ValueError("a size or a value is no number")
        kinds = _array(tags, "<i8").reshape(rows)[:MAX_OBJECTS].tolist() if tags else []
    except (ValueError, KeyError) as error:
        raise PoikerasError(f"{name}, row {number}: the objects can't be read ({error}).") from None
    names = _tag_names(Path(name).with_name(VOCABULARY), stamp)
    return Objects(values, [names.get(kind, f"object {kind}") for kind in kinds])


def _array(text: bytes, dtype: str) -> np.ndarray:
    # Under Python 3, the original script writes b'...' around each.
    return np.frombuffer(base64.b64decode(text.removeprefix(b"b'").strip(b"'\"")), dtype)


@lru_cache(maxsize=4)
def _tag_names(path: Path, stamp: str) -> dict[int, str]:
    if not path.exists():
        return {}
    with reading(path) as file:
        return {kind: line.split(",")[0].strip() for kind, line in enumerate(file)}


def commonest(photos: Iterable[tuple[str, Sequence[str]]]) -> dict[str, list[str]]:
    """From each photo's class and tags, the tags that are in most photos of each class."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label, tags in photos:
        counts[label].update(sorted(set(tags)))
    top = {label: counts[label].most_common(COMMONEST) for label in sorted(counts)}
    return {label: [tag for tag, _ in tags] for label, tags in top.items() if tags}
