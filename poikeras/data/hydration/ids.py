"""The file of ids: reading it, refusing one that a spreadsheet has mangled, and sampling it."""

import hashlib
from pathlib import Path

import pandas as pd

from poikeras.data.layout import Layout
from poikeras.data.posts import Posts, find_column, one_spelling, read_cells, split_names
from poikeras.data.tables import table_chunks
from poikeras.errors import PoikerasError

NAMES = {
    "id": ["id", "tweet_id"],
    "label": ["category_name", "label"],
    "split": ["split"],
    "group": ["place_id"],
}
ADVICE = "Use the original file, or import the column as text."


def read_ids(path: Path, layout: Layout) -> pd.DataFrame:
    """The columns `id`, `label`, `split` and `group`. All but the first may be blank."""
    names = NAMES | {role: [name] for role, name in layout.columns.items() if role in NAMES}
    chunks = table_chunks(
        path, key_columns=names["id"], encoding=layout.encoding, flag="--id-column"
    )
    frame = pd.concat(chunks)
    rows = pd.DataFrame("", index=frame.index, columns=list(NAMES), dtype=object)
    for role in NAMES:
        flag = f"--{role}-column" if role in layout.columns else None
        column = find_column(frame, str(path), names[role][::-1], flag)
        if column is not None:
            rows[role] = read_cells(column, str(path), role)
    if not len(rows):
        raise PoikerasError(f"{path} has no ids.")
    _refuse_mangled(rows["id"].str.removeprefix("'"), path)
    rows["id"] = rows["id"].str.lstrip("'0")
    rows["label"] = one_spelling(rows["label"].tolist())
    rows["split"] = split_names(Posts(rows, str(path)))
    return rows


def _refuse_mangled(ids: pd.Series, path: Path) -> None:
    for row, value in ids[~ids.str.fullmatch("0*[1-9][0-9]{0,18}")].head(1).items():
        raise PoikerasError(
            f"{path}, row {row}: {value[:40]!r} is no tweet id. A spreadsheet may have turned it "
            f"into a number. {ADVICE}"
        )
    # A spreadsheet keeps 15 digits. By chance, one real id in a thousand ends in three zeros.
    long = ids[ids.str.len() >= 18]
    rounded = long[long.str[15:].str.fullmatch("0+")]
    if len(rounded) >= max(min(len(long), 3), 0.01 * len(long), 1):
        raise PoikerasError(
            f"{path}, row {rounded.index[0]}: {rounded.iloc[0]} ends in zeros, as do "
            f"{len(rounded):,} of {len(ids):,} ids. A spreadsheet has rounded them. {ADVICE}"
        )


def sample(rows: pd.DataFrame, size: int) -> pd.DataFrame:
    """In proportion to each class and split. A larger sample holds every smaller one."""
    lots = rows["id"].map(lambda tweet_id: hashlib.sha256(tweet_id.encode()).hexdigest())
    strata = rows.loc[lots.sort_values(kind="stable").index].groupby(["label", "split"])["id"]
    turns = (strata.cumcount() + 0.5) / strata.transform("size")
    return rows.loc[turns.sort_values(kind="stable").index[:size].sort_values()]
