"""Where `predict` may write, and how it shows a single post."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from poikeras.errors import PoikerasError


def show_one(table: Any, classes: Sequence[str], out: Path | None) -> None:
    """`table` holds one row of predictions."""
    from poikeras.data.writers import write_table

    if out:
        write_table(table, out)
        print(f"Wrote 1 prediction(s) to {out}.")
        return
    row = table.iloc[0]
    print(f"Predicted: {row['predicted'] or 'no label'}")
    for name, score in Counter({name: row[f"p_{name}"] for name in classes}).most_common():
        print(f"  {score:.3f}  {name}")
    if "accepted" in row:
        verdict = "yes" if row["accepted"] else "no, it is for a person"
        print(f"Confidence: {row['confidence']:.3f}")
        print(f"Accepted: {verdict}")


def check_destination(out: Path | None, data: Path | None, header: str, kind: str) -> None:
    """An earlier file of this kind may be replaced, but not the input, nor any other file."""
    from poikeras.data.tables import starts_with_header
    from poikeras.data.writers import require_writable

    if out is None:
        return
    if out.exists():
        is_input = data and data.exists() and out.samefile(data)
        if is_input or not out.is_file() or not starts_with_header(out, header):
            raise PoikerasError(f"{out} exists, and is not a file of {kind}. Choose another name.")
    require_writable(out)
