"""From a table or a DataFrame to posts with clean labels, splits and photo paths."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from PIL import Image

from poikeras.data.formats import has_types
from poikeras.data.headers import column_key
from poikeras.data.labels import (
    Label,
    commonest_values,
    inferred_values,
    one_spelling,
    plain_value,
)
from poikeras.data.layout import BUILT_IN_COLUMNS, ROLES, SPLITS, Layout, column_flag
from poikeras.data.limits import MAX_CHARACTERS
from poikeras.data.objects import ObjectIndex
from poikeras.data.photo_columns import photo_refusal
from poikeras.data.pictures import as_png
from poikeras.data.tables import MissingColumn, table_chunks, unwrapped
from poikeras.data.workbooks import Uncomputed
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
KEPT = "kept "  # Starts the name of a column that is carried through to the predictions.
EXACT_BELOW = 1e15  # A spreadsheet keeps 15 digits.
# What R, SQL and pandas write in an empty cell. A text or a label may really be one of these.
ABSENT = {"na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-"}


@dataclass(frozen=True)
class Posts:
    """`rows` has a column for each of `ROLES`, blank where the table gave nothing.

    Its index is the row's number in the source. An image is a path, or the file's bytes.
    With a file of objects, the column `objects` has what `read_objects` takes.
    """

    rows: pd.DataFrame
    source: str
    label_values: Mapping[str, Label] = field(default_factory=dict)  # By the label in `rows`.

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, position: int) -> str:
        return f"{self.source}, row {self.rows.index[position]}"

    def select(self, keep: np.ndarray | pd.Series) -> "Posts":
        return replace(self, rows=self.rows[np.asarray(keep)])

    def labels_as_given(self) -> dict[str, Label]:
        """For each class of these posts, the value that the table has for it, such as 1 for "1"."""
        classes = sorted(set(self.rows["label"]) - {""})
        return {name: self.label_values.get(name, name) for name in classes}


def read_posts(
    table: Table,
    layout: Layout,
    *,
    labelled: bool,
    keep: Sequence[str] = (),
    photo_folder: Path | None = None,
) -> Posts:
    """With `photo_folder`, photos that a file holds as bytes go there, and not into memory."""
    chunks = post_chunks(table, layout, labelled=labelled, keep=keep)
    if photo_folder and not isinstance(table, pd.DataFrame):
        chunks = (_with_photo_files(chunk, photo_folder) for chunk in chunks)
    posts = join_chunks(chunks)
    if not labelled:
        return posts
    labels = posts.rows["label"].tolist()
    classes = one_spelling(labels)
    posts.rows["label"] = classes
    posts.rows["split"] = split_names(posts)
    if isinstance(table, pd.DataFrame) or has_types(Path(table)):
        return replace(posts, label_values=commonest_values(labels, classes, posts.label_values))
    return replace(posts, label_values=inferred_values(set(classes) - {""}))


def _with_photo_files(posts: Posts, folder: Path) -> Posts:
    images = posts.rows["image"].copy()
    for row, image in posts.rows["image"].items():
        if image and isinstance(image, bytes):
            folder.mkdir(parents=True, exist_ok=True)
            path = folder / f"row-{row}"
            path.write_bytes(image)
            images[row] = str(path)
    return replace(posts, rows=posts.rows.assign(image=images))


def join_chunks(chunks: Iterable[Posts]) -> Posts:
    parts = list(chunks)
    values = {label: value for part in parts for label, value in part.label_values.items()}
    return Posts(pd.concat(part.rows for part in parts), parts[0].source, values)


def post_chunks(
    table: Table, layout: Layout, *, labelled: bool, keep: Sequence[str] = ()
) -> Iterator[Posts]:
    """Photo paths are relative to a file's folder, or for a DataFrame to the working directory."""
    # The header is known by a column that the model needs.
    key_roles = ["text"] if "text" in layout.reads else ["text", "label", "image"]
    key_columns = [name for role in key_roles for name in layout.names(role)]
    flag = column_flag(key_roles[-1])
    frames: Iterable[pd.DataFrame]
    if isinstance(table, pd.DataFrame):
        frames, source, folder = [table.reset_index(drop=True)], "DataFrame", Path()
    else:
        path = Path(table).expanduser()
        frames = table_chunks(path, key_columns=key_columns, encoding=layout.encoding, flag=flag)
        source, folder = str(path), path.parent
    before, index = 0, ObjectIndex(Path(layout.objects).expanduser()) if layout.objects else None
    expects_photos, refusal = "image" in layout.reads and "image" not in layout.columns, None
    roles = list(ROLES if labelled else ("text", "image", "id"))
    roles += sorted({*layout.reads, *layout.optional} - set(BUILT_IN_COLUMNS))
    for frame in frames:
        find_column(frame, source, key_columns, flag)
        rows = _rows(frame, source, layout, roles, before)
        has_photos = find_column(frame, source, layout.names("image"), None) is not None
        expects_photos = expects_photos and not any(rows["image"])
        if expects_photos and not refusal:
            refusal = _unnamed_photos(frame, source, layout, folder)
        if refusal and not has_photos:
            raise refusal
        if index:
            if not has_photos:
                find_column(frame, source, layout.names("id"), "--id-column")
            rows["objects"] = index.find(rows["image" if has_photos else "id"].tolist())
        rows["image"] = rows["image"].map(lambda cell: _locate(cell, folder)).astype(object)
        for name in keep:
            column = find_column(frame, source, [name], "--keep")
            rows[KEPT + name] = ["" if pd.isna(cell) is True else _text(cell) for cell in column]
        values = _label_values(frame, rows, source, layout) if labelled else {}
        yield Posts(rows, source, values)
        before += len(rows)
    if refusal and expects_photos:  # The table has a column of photos, but it is blank throughout.
        raise refusal
    if index:
        index.check()


def _rows(
    frame: pd.DataFrame, source: str, layout: Layout, roles: Sequence[str], before: int
) -> pd.DataFrame:
    rows = pd.DataFrame("", index=frame.index, columns=list(ROLES), dtype=object)
    rows["id"] = [str(before + number) for number in range(1, len(rows) + 1)]
    for role in roles:
        if role == "text" and role not in layout.reads:
            continue
        needed = role in ("label", *layout.columns) or (role in layout.reads and role != "image")
        flag = column_flag(role)
        column = find_column(frame, source, layout.names(role), flag if needed else None)
        if column is not None:
            rows[role] = read_cells(column, source, role)
    for role in ("image", "group"):
        rows[role] = rows[role].map(lambda cell: "" if _is_absent(cell) else cell)
    return rows


def _label_values(
    frame: pd.DataFrame, rows: pd.DataFrame, source: str, layout: Layout
) -> dict[str, Label]:
    cells = find_column(frame, source, layout.names("label"), None)
    given = dict(zip(rows["label"], cells, strict=True))
    return {label: plain_value(cell, label) for label, cell in given.items()}


def one_post(cells: Mapping[str, Any], objects: str | None = None) -> Posts:
    """From its cell in each column."""
    frame = pd.DataFrame({name: [cell] for name, cell in cells.items()})
    return read_posts(frame, Layout(objects=objects, reads=list(cells)), labelled=False)


def find_column(frame: pd.DataFrame, source: str, names: list[str], flag: str | None) -> Any:
    """The first of `names` that is there. Without one: `None`, or an error that names `flag`."""
    headers = [column_key(header) for header in frame.columns]
    for name in names:
        if headers.count(column_key(name)) > 1:
            raise PoikerasError(f"{source} has several columns named {name!r}. Rename all but one.")
        if column_key(name) in headers:
            return frame.iloc[:, headers.index(column_key(name))]
    if flag:
        raise MissingColumn(
            f"{source} has no column {name!r}. It has {listing(frame.columns)}. "
            f"Name the right one with {flag}."
        )
    return None


def _unnamed_photos(
    frame: pd.DataFrame, source: str, layout: Layout, folder: Path
) -> PoikerasError | None:
    taken = {column_key(name) for role in ROLES for name in layout.names(role)}
    others = (column for header, column in frame.items() if column_key(header) not in taken)
    return next(filter(None, (photo_refusal(column, source, folder) for column in others)), None)


def read_cells(column: pd.Series, source: str, role: str) -> pd.Series:
    """As strings, or for images perhaps bytes, whatever type the file gave them."""
    cells = []
    for row, value in column.items():
        try:
            cells.append(_cell(value, role))
        except ValueError as error:
            raise PoikerasError(f"{source}, row {row}: the {role} {error}.") from None
        except OSError as error:  # A Pillow image is decoded only now.
            raise PoikerasError(f"{source}, row {row}: the {role} is damaged: {error}.") from None
    return pd.Series(cells, index=column.index, dtype=object)


def _cell(value: object, role: str) -> str | bytes:
    if role == "image":
        value = as_png(value) if isinstance(value, Image.Image) else unwrapped(value)
    if isinstance(value, bytes) and role == "image":
        return value
    if isinstance(value, list | dict | np.ndarray):
        raise ValueError("is a list or an object, where one value is expected")
    if isinstance(value, Uncomputed) and role != "text":
        raise ValueError("is a formula with no stored result. Open the workbook, and save it")
    if not isinstance(value, str) and pd.isna(value):
        return ""
    if isinstance(value, float) and role in ("id", "group") and abs(value) >= EXACT_BELOW:
        raise ValueError(f"{value:g} is stored as a number, and has lost digits. Store it as text")
    text = _text(value).strip()
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"has more than {MAX_CHARACTERS:,} characters")
    return text


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # pandas turns a column of integers with a gap into floats.
    data = value if isinstance(value, bytes) else str(value).encode("utf-8", "replace")
    return data.decode("utf-8", "replace")


def _is_absent(cell: str | bytes) -> bool:
    return not cell or (isinstance(cell, str) and cell.casefold() in ABSENT)


def _locate(cell: str | bytes, folder: Path) -> str | bytes:
    if not cell or isinstance(cell, bytes) or "://" in cell:
        return cell
    return str(folder / cell.replace("\\", "/"))


def split_names(posts: Posts) -> list[str]:
    names = []
    for position, cell in enumerate(posts.rows["split"]):
        if cell and cell.casefold() not in SPLIT_NAMES:
            raise PoikerasError(
                f"{posts.where(position)}: the split is {cell!r}. Use train, dev or test."
            )
        names.append(SPLIT_NAMES.get(cell.casefold(), ""))
    return names
