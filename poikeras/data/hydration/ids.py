"""The file of ids: reading it, refusing one that a spreadsheet has mangled, and sampling it."""

import hashlib
import math
from decimal import Decimal
from pathlib import Path

import pandas as pd
from scipy.special import bdtrc

from poikeras.data.cells import find_column, read_cells
from poikeras.data.labels import one_spelling
from poikeras.data.layout import Layout, column_flag
from poikeras.data.posts import Posts, split_names
from poikeras.data.tables import table_chunks
from poikeras.errors import PoikerasError

NAMES = {
    "id": ["id", "tweet_id"],
    "label": ["category_name", "label"],
    "split": ["split"],
    "group": ["place_id"],
}
ADVICE = "Use the original file, or import the column as text."
LONG_DIGITS = 18  # In shorter ids, rounding can't be told from chance.
SEQUENCE = 4096  # An id's last 12 bits count the tweets of one millisecond, and are often 0.


def read_ids(path: Path, layout: Layout) -> pd.DataFrame:
    """The columns `id`, `label`, `split` and `group`. All but the first may be blank.

    Args:
        path: A table of tweet ids.
        layout: Its encoding, and any columns' names that are not among `NAMES`.
    """
    names = NAMES | {role: [name] for role, name in layout.columns.items() if role in NAMES}
    chunks = table_chunks(
        path, key_columns=names["id"], encoding=layout.encoding, flag="--id-column"
    )
    frame = pd.concat(chunks)
    rows = pd.DataFrame("", index=frame.index, columns=list(NAMES), dtype=object)
    for role in NAMES:
        flag = column_flag(role) if role in layout.columns else None
        column = find_column(frame, str(path), names[role][::-1], flag)
        if column is not None:
            rows[role] = read_cells(column, str(path), role)
    rows = rows[(rows != "").any(axis=1)]  # A spreadsheet leaves rows of empty cells.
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
    long = ids[ids.str.lstrip("0").str.len() >= LONG_DIGITS].drop_duplicates()
    rounded = _rounded([int(value) for value in long])
    if any(rounded):
        suspects = long[rounded]
        raise PoikerasError(
            f"{path}, row {suspects.index[0]}: {suspects.iloc[0]} has lost its last digits, as "
            f"have {len(suspects):,} of {len(ids):,} ids. A spreadsheet or a program has rounded "
            f"them, and they now name other tweets, or none. {ADVICE}"
        )


def _rounded(ids: list[int]) -> list[bool]:
    """Marks the ids that look rounded, if more of them look so than chance would explain."""
    if not ids:
        return []
    # A 64-bit float holds one id in every `step`. pandas prints that one, and JavaScript the
    # shortest number that stands for it.
    step = len(ids) / sum(1 / math.ulp(value) for value in ids)
    is_float = [value == int(float(value)) for value in ids]
    is_shortest = [value == Decimal(repr(float(value))) for value in ids]
    # A real id whose sequence is 0 is a float too, so this sign counts only if all have it.
    if all(is_float) and len(ids) >= 10:
        return is_float
    signs = [
        ([value % 1000 == 0 for value in ids], 0.008),  # A spreadsheet keeps 15 or 16 digits.
        ([value % SEQUENCE != 0 and value == int(float(value)) for value in ids], 1 / step),
        (is_shortest, 2 / step),
    ]
    for has_sign, chance in signs:
        by_luck = bdtrc(sum(has_sign) - 1, len(ids), chance)  # That as many have it, or more.
        if by_luck < (0.01 if all(has_sign) else 0.0001):
            return has_sign
    return []


def sample(rows: pd.DataFrame, size: int) -> pd.DataFrame:
    """Picks `size` of the `rows`, in proportion to each class and split.

    A larger sample holds every smaller one.
    """
    digests = rows["id"].map(lambda tweet_id: hashlib.sha256(tweet_id.encode()).hexdigest())
    strata = rows.loc[digests.sort_values(kind="stable").index].groupby(["label", "split"])["id"]
    quantiles = (strata.cumcount() + 0.5) / strata.transform("size")
    return rows.loc[quantiles.sort_values(kind="stable").index[:size].sort_values()]
