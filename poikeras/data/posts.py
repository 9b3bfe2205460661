"""From a table or a DataFrame to posts with clean labels, splits and photo paths."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from poikeras.data.layout import ROLES, SPLITS, Layout
from poikeras.data.tables import column_key, read_table
from poikeras.errors import PoikerasError, listing
from poikeras.files import StrPath

Table: TypeAlias = StrPath | pd.DataFrame

SPLIT_NAMES = {name: name for name in SPLITS} | {
    "training": "train",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
    "development": "dev",
    "testing": "test",
}
# What R, SQL and pandas write in an empty cell. A text or a label may really be one of these.
ABSENT = {"na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-"}


@dataclass(frozen=True)
class Posts:
    """`rows` has a column for each of `ROLES`, blank where the table gave nothing.

    Its index is the row's number in the source. An image is a path, or the file's bytes.
    """

    rows: pd.DataFrame
    source: str

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, position: int) -> str:
        return f"{self.source}, row {self.rows.index[position]}"

    def select(self, keep: np.ndarray | pd.Series) -> "Posts":
        return replace(self, rows=self.rows[np.asarray(keep)])


def read_posts(table: Table, layout: Layout, *, labelled: bool) -> Posts:
    """Photo paths are relative to a file's folder, or for a DataFrame to the working directory."""
    if isinstance(table, pd.DataFrame):
        frame, source, folder = table.reset_index(drop=True), "DataFrame", Path()
    else:
        path = Path(table).expanduser()
        frame = read_table(path, key_columns=layout.names("text"), encoding=layout.encoding)
        source, folder = str(path), path.parent
    rows = pd.DataFrame("", index=frame.index, columns=list(ROLES), dtype=object)
    rows["id"] = [str(number) for number in range(1, len(rows) + 1)]
    for role in ROLES if labelled else ("text", "image", "id"):
        column = _find_column(frame, source, layout, role)
        if column is not None:
            rows[role] = pd.Series(map(_cell, column), index=frame.index, dtype=object)
    for role in ("image", "group"):
        rows[role] = rows[role].map(lambda cell: "" if _is_absent(cell) else cell)
    rows["image"] = rows["image"].map(lambda cell: _locate(cell, folder)).astype(object)
    posts = Posts(rows, source)
    if labelled:
        rows["label"] = one_spelling(rows["label"].tolist())
        rows["split"] = _split_names(posts)
    return posts


def one_post(text: str, image: bytes) -> Posts:
    return read_posts(pd.DataFrame({"text": [text], "image": [image]}), Layout(), labelled=False)


def _find_column(frame: pd.DataFrame, source: str, layout: Layout, role: str) -> pd.Series | None:
    headers = [column_key(header) for header in frame.columns]
    for name in layout.names(role):
        if headers.count(column_key(name)) > 1:
            raise PoikerasError(f"{source} has several columns named {name!r}. Rename all but one.")
        if column_key(name) in headers:
            return frame.iloc[:, headers.index(column_key(name))]
    flag = "--group" if role == "group" else f"--{role}-column"
    if role in ("text", "label") or role in layout.columns:
        raise PoikerasError(
            f"{source} has no column {name!r}. It has {listing(frame.columns)}. "
            f"Name the right one with {flag}."
        )
    if role == "image":
        _refuse_unnamed_photos(frame, source, layout)
    return None


def _refuse_unnamed_photos(frame: pd.DataFrame, source: str, layout: Layout) -> None:
    """Without this, a column called `photo` would give a text-only result with no word said."""
    taken = {column_key(name) for role in ROLES for name in layout.names(role)}
    for header, cells in frame.head(1000).items():
        named = (re.fullmatch(r"(?!https?:).*\.(jpe?g|png|webp|heic)", str(c), re.I) for c in cells)
        if column_key(header) not in taken and any(named):
            raise PoikerasError(
                f"{source} has no column 'image', but {header!r} holds photo paths. "
                f"Name it with --image-column, or remove it to go without photos."
            )


def _cell(value: object) -> str | bytes:
    if isinstance(value, bytes):
        return value
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # pandas turns a column of integers with a gap into floats.
    return str(value).encode("utf-8", "replace").decode().strip()


def _is_absent(cell: str | bytes) -> bool:
    return not cell or (isinstance(cell, str) and cell.casefold() in ABSENT)


def _locate(cell: str | bytes, folder: Path) -> str | bytes:
    if not cell or isinstance(cell, bytes) or "://" in cell:
        return cell
    return str(folder / cell.replace("\\", "/"))


def label_key(label: str) -> str:
    """Labels with one key are one class: case and spaces don't count, and `1.0` is `1`."""
    words = unicodedata.normalize("NFKC", label).casefold().split()
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(words))


def one_spelling(labels: Sequence[str]) -> list[str]:
    counts = Counter(labels)
    chosen: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], len(label), label)):
        key = label_key(label)
        chosen.setdefault(key, key if key.lstrip("-").isdigit() else " ".join(label.split()))
    spelling = {label: chosen[label_key(label)] for label in counts}
    return [spelling[label] for label in labels]


def _split_names(posts: Posts) -> list[str]:
    names = []
    for position, cell in enumerate(posts.rows["split"]):
        if cell and cell.casefold() not in SPLIT_NAMES:
            raise PoikerasError(
                f"{posts.where(position)}: the split is {cell!r}. Use train, dev or test."
            )
        names.append(SPLIT_NAMES.get(cell.casefold(), ""))
    return names
