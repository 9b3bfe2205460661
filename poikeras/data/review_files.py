"""The file that `review` writes for a person to edit, which `label_files` then reads."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from poikeras.data.cells import as_text
from poikeras.data.headers import column_key
from poikeras.data.links import is_data_uri
from poikeras.data.tables import unwrapped
from poikeras.data.writers import require_writable, write_table
from poikeras.errors import PoikerasError


def with_own_columns(
    listed: pd.DataFrame, frames: Iterable[pd.DataFrame], positions: np.ndarray
) -> pd.DataFrame:
    """`listed`, and after its columns the table's own, as text.

    Args:
        listed: A row for each of `positions`.
        frames: The table, in pieces.
        positions: Of the listed posts in the table.
    """
    parts, before = [], 0
    for frame in frames:
        numbered = frame.set_axis(range(before, before + len(frame)))
        parts.append(numbered[numbered.index.isin(positions)].astype(object))
        before += len(frame)
    own = pd.concat(parts).loc[positions]
    columns, taken = {}, set(map(column_key, listed.columns))
    for header, cells in own.items():
        texts = ["" if _holds_bytes(cell) else _shown(cell) for cell in cells]
        if not any(texts) and any(map(_holds_bytes, cells)):
            continue
        name = str(header)
        while column_key(name) in taken:
            name = f"input_{name}"
        taken.add(column_key(name))
        columns[name] = texts
    return pd.concat([listed, pd.DataFrame(columns, listed.index, dtype=object)], axis=1)


def _holds_bytes(cell: object) -> bool:
    cell = unwrapped(cell)
    if isinstance(cell, list | tuple | np.ndarray):
        return any(map(_holds_bytes, cell))
    return isinstance(cell, bytes | Image.Image) or (isinstance(cell, str) and is_data_uri(cell))


def _shown(cell: object) -> str:
    return "" if pd.isna(cell) is True else as_text(unwrapped(cell))


def require_new_file(path: Path) -> None:
    if path.exists() or path.is_symlink():
        raise PoikerasError(f"{path} exists, and may hold somebody's labels. Choose another name.")
    require_writable(path)


def write_review(table: pd.DataFrame, path: Path) -> None:
    """It replaces no file, not even one that was made while the posts were being scored."""
    require_new_file(path)
    write_table(table, path)
