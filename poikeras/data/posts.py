"""From a table or a DataFrame to posts with clean labels, splits and photo paths."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from poikeras.data import labelling
from poikeras.data.cells import as_text, find_column, read_cells
from poikeras.data.formats import has_types
from poikeras.data.headers import column_key
from poikeras.data.label_files import apply_label_files
from poikeras.data.labels import Label, split_labels
from poikeras.data.layout import ROLES, SPLITS, Layout, column_flag
from poikeras.data.metadata import split_spec
from poikeras.data.objects import ObjectIndex
from poikeras.data.photo_cells import PhotoCell, as_cell, located, named_photos, photos_in
from poikeras.data.photo_columns import photo_refusal
from poikeras.data.post_keys import PostKeys, key_parts
from poikeras.data.schema import Schema, kind_of
from poikeras.data.tables import table_chunks
from poikeras.errors import PoikerasError
from poikeras.files import StrPath

type Table = StrPath | pd.DataFrame

SPLIT_NAMES = {name: name for name in SPLITS} | {
    "training": "train",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
    "development": "dev",
    "testing": "test",
}
KEPT = "kept "  # Starts the name of a column that is carried through to the predictions.


@dataclass(frozen=True)
class Posts:
    """The rows of a table.

    Attributes:
        rows: Has a column for each of `ROLES`, blank where the table gave nothing, and one for any
            other input. Its index is the row's number in the source. An `image` is a `PhotoCell`,
            and `objects` has what `read_objects` takes.
        source: The table's name, for messages.
        label_values: For each class, the value that the table has, such as 1 for "1".
        schema: The model's, or else the table's own.
        unread: By name and any given kind, the metadata columns whose kinds are yet to be found.
    """

    rows: pd.DataFrame
    source: str
    label_values: Mapping[str, Label] = field(default_factory=dict)
    schema: Schema = field(default_factory=Schema)
    unread: Mapping[tuple[str, Any], pd.Series] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, position: int) -> str:
        return f"{self.source}, row {self.rows.index[position]}"

    def select(self, keep: np.ndarray | pd.Series | Sequence[int]) -> Posts:
        """`keep` marks the posts, or has their positions."""
        return replace(self, rows=self.rows.iloc[np.asarray(keep)])

    def label_lists(self) -> list[list[str]]:
        """The classes of each post, which must be labelled."""
        several = self.schema.several_labels
        return [split_labels(label) if several else [label] for label in self.rows["label"]]


def whole_texts(rows: pd.DataFrame) -> pd.Series:
    """Each post's texts as one, by which it is told from other posts."""
    fields = [role for role in rows if kind_of(role) == "text"]
    if len(fields) == 1:
        return rows["text"]
    texts = [" ".join(filter(None, own)) for own in rows[fields].to_numpy()]
    return pd.Series(texts, rows.index, dtype=object)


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
    posts = _joined(chunks)
    if not labelled:
        return posts
    rows, source, schema = posts.rows, posts.source, posts.schema
    is_typed = isinstance(table, pd.DataFrame) or has_types(Path(table))
    if layout.labels:
        keys = read_keys(table, layout)
        rows["label"] = apply_label_files(rows["label"], keys, layout, source, has_types=is_typed)
    rows["label"], values, several_labels = labelling.read_labels(
        rows["label"], source, layout.schema, layout.label_separator, has_types=is_typed
    )
    rows["split"] = split_names(posts)
    if layout.schema is None:
        several_photos = any(isinstance(cell, tuple) for cell in rows["image"])
        schema = layout.table_schema(several_photos=several_photos, several_labels=several_labels)
    if posts.unread:
        schema = labelling.with_metadata_kinds(schema, dict(posts.unread), source)
        rows["metadata"] = labelling.metadata_values(schema, [*posts.unread.values()], source)
    return Posts(rows.astype(object), source, values, schema)


def _with_photo_files(posts: Posts, folder: Path) -> Posts:
    def in_files(row: int, cell: PhotoCell) -> PhotoCell:
        photos = list(photos_in(cell))
        for number, photo in enumerate(photos):
            if isinstance(photo, bytes):
                folder.mkdir(parents=True, exist_ok=True)
                path = folder / f"row-{row}-{number + 1}"
                path.write_bytes(photo)
                photos[number] = str(path)
        return as_cell(photos)

    images = pd.Series([in_files(*item) for item in posts.rows["image"].items()], dtype=object)
    # Without the copy, the other columns would keep alive the array that has the bytes.
    return replace(posts, rows=posts.rows.assign(image=images.to_numpy()).copy())


def _joined(chunks: Iterable[Posts]) -> Posts:
    parts = list(chunks)
    unread = {name: pd.concat(part.unread[name] for part in parts) for name in parts[0].unread}
    return replace(parts[0], rows=pd.concat(part.rows for part in parts), unread=unread)


def table_frames(table: Table, layout: Layout) -> tuple[Iterator[pd.DataFrame], str, Path]:
    """The table in pieces with all its columns, its name, and where its photos' paths start."""
    # The header is known by a column that the model needs.
    key_roles = ["text"] if "text" in layout.reads else ["text", "label", "image"]
    key_columns = [name for role in key_roles for name in layout.names(role)]
    flag = column_flag(key_roles[-1])
    if isinstance(table, pd.DataFrame):
        find_column(table, "DataFrame", key_columns, flag)
        return iter([table.reset_index(drop=True)]), "DataFrame", Path()
    path = Path(table).expanduser()
    frames = table_chunks(path, key_columns=key_columns, encoding=layout.encoding, flag=flag)
    return frames, str(path), path.parent


def read_keys(table: Table, layout: Layout) -> PostKeys:
    """They come from the cells as the table has them, whichever of those a model reads."""
    frames, source, folder = table_frames(table, layout)
    parts: list[dict[str, str]] = []
    ids: list[str] = []
    for frame in frames:
        roles = ["id", "label", "split", *layout.roles_of("text")]
        found = {role: find_column(frame, source, layout.names(role), None) for role in roles}
        named = {role: column for role, column in found.items() if column is not None}
        photo_columns = _photo_columns(frame, source, layout)
        blanks = [""] * len(frame)
        own_ids = read_cells(named["id"], source, "id").tolist() if "id" in named else blanks
        photos = _photo_cells(photo_columns, source, folder) if photo_columns else blanks
        texts = frame[[column.name for role, column in named.items() if kind_of(role) == "text"]]
        others = frame.drop(columns=[column.name for column in [*named.values(), *photo_columns]])
        for post_id, own_texts, cell, own_others in zip(
            own_ids, texts.to_numpy(object), photos, others.to_numpy(object), strict=True
        ):
            parts.append(key_parts(post_id, own_texts, photos_in(cell), own_others))
        ids += own_ids
    return PostKeys(parts, ids)


def post_chunks(
    table: Table, layout: Layout, *, labelled: bool, keep: Sequence[str] = ()
) -> Iterator[Posts]:
    """Photo paths are relative to a file's folder, or for a DataFrame to the working directory.

    Labels are left as the file has them.
    """
    frames, source, folder = table_frames(table, layout)
    before, index = 0, ObjectIndex(Path(layout.objects).expanduser()) if layout.objects else None
    expects_photos, refusal = "image" in layout.reads and "image" not in layout.columns, None
    schema = layout.schema or Schema()
    for frame in frames:
        rows = _rows(frame, source, layout, labelled, before)
        photo_columns = _photo_columns(frame, source, layout)
        if photo_columns:
            rows["image"] = _photo_cells(photo_columns, source, folder)
        expects_photos = expects_photos and not any(rows["image"])
        if expects_photos and not refusal:
            refusal = _unnamed_photos(frame, source, layout, folder)
        if refusal and not photo_columns:
            raise refusal
        if index:
            if not photo_columns:
                find_column(frame, source, layout.names("id"), "--id-column")
            require_one_photo(Posts(rows, source), "Detected objects are for one photo a post.")
            rows["objects"] = index.find(rows["image" if photo_columns else "id"].tolist())
        rows["image"] = rows["image"].map(partial(_located, folder=folder)).astype(object)
        for name in keep:
            column = find_column(frame, source, [name], "--keep")
            rows[KEPT + name] = ["" if pd.isna(cell) is True else as_text(cell) for cell in column]
        if schema.metadata:
            names = [column["name"] for column in schema.metadata]
            cells = [_metadata_column(frame, source, name) for name in names]
            schema = labelling.with_own_conventions(schema, cells, source)
            rows["metadata"] = labelling.metadata_values(schema, cells, source)
        specs = [split_spec(spec, list(map(str, frame.columns))) for spec in layout.features]
        unread = {spec: _metadata_column(frame, source, spec[0]) for spec in specs}
        yield Posts(rows, source, schema=schema, unread=unread)
        before += len(rows)
    if refusal and expects_photos:  # The table has a column of photos, but it is blank throughout.
        raise refusal
    if index:
        index.check()


def _rows(
    frame: pd.DataFrame, source: str, layout: Layout, labelled: bool, before: int
) -> pd.DataFrame:
    rows = pd.DataFrame("", index=frame.index, columns=list(ROLES), dtype=object)
    rows["id"] = [str(before + number) for number in range(1, len(rows) + 1)]
    for role in ["id", *layout.plain_inputs(), *(["label", "split", "group"] if labelled else [])]:
        flag = column_flag(role) if layout.needs(role) else None
        column = find_column(frame, source, layout.names(role), flag)
        if column is not None:
            is_raw = role == "label"
            rows[role] = (
                column.astype(object) if is_raw else read_cells(column, source, kind_of(role))
            )
    return rows


def _photo_columns(frame: pd.DataFrame, source: str, layout: Layout) -> list[pd.Series]:
    """A model of several such columns needs them all, unless the table has just `image`."""
    names = [layout.names(role)[0] for role in layout.roles_of("image")]
    if "image" in layout.columns or find_column(frame, source, names[:1], None) is not None:
        return [find_column(frame, source, [name], "--image-column") for name in names]
    usual = find_column(frame, source, ["image"], None)
    return [] if usual is None else [usual]


def _photo_cells(columns: list[pd.Series], source: str, folder: Path) -> pd.Series:
    cells = pd.Series(list(zip(*columns, strict=True)), columns[0].index, dtype=object)
    return read_cells(cells, source, "image", lambda some, _: as_cell(named_photos(some, folder)))


def _located(cell: PhotoCell, folder: Path) -> PhotoCell:
    return as_cell(located(photo, folder) for photo in photos_in(cell))


def _metadata_column(frame: pd.DataFrame, source: str, name: str) -> pd.Series:
    return find_column(frame, source, [name], "--feature-column").astype(object)


def without_photos(posts: Posts) -> Posts:
    return replace(posts, rows=posts.rows.assign(image=""))


def require_one_photo(posts: Posts, reason: str) -> None:
    for position, cell in enumerate(posts.rows["image"]):
        if isinstance(cell, tuple):
            raise PoikerasError(f"{posts.where(position)} has {len(cell)} photos. {reason}")


def _unnamed_photos(
    frame: pd.DataFrame, source: str, layout: Layout, folder: Path
) -> PoikerasError | None:
    roles = [*ROLES, *layout.roles_of("text")]
    taken = {column_key(name) for role in roles for name in layout.names(role)}
    others = (column for header, column in frame.items() if column_key(header) not in taken)
    return next(filter(None, (photo_refusal(column, source, folder) for column in others)), None)


def split_names(posts: Posts) -> list[str]:
    names = []
    for position, cell in enumerate(posts.rows["split"]):
        if cell and cell.casefold() not in SPLIT_NAMES:
            raise PoikerasError(
                f"{posts.where(position)}: the split is {cell!r}. Use train, dev or test."
            )
        names.append(SPLIT_NAMES.get(cell.casefold(), ""))
    return names
