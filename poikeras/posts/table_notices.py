"""What a user should know about their table before training starts."""

import numpy as np
import pandas as pd

from poikeras.data import labels, metadata
from poikeras.data.overview import overlaps_between_splits
from poikeras.data.posts import whole_texts
from poikeras.data.splits import SplitPosts


def table_notices(data: SplitPosts) -> list[str]:
    rows, schema = data.posts.rows, data.posts.schema
    notices: list[str | None] = [
        metadata.describe(*pair) for pair in zip(*_metadata_of(data), strict=True)
    ]
    notices += overlaps_between_splits(data)
    if not schema.several_labels:
        names = rows["label"].tolist()
        notices.append(
            labels.conflict_notice(rows["id"].tolist(), whole_texts(rows).tolist(), names)
        )
        notices.append(labels.separator_notice(names))
    if schema.metadata:
        groups = pd.factorize(rows["group"].where(rows["group"] != "", rows.index.astype(str)))[0]
        notices += metadata.giveaway_warnings(*_metadata_of(data), data.indicators(), groups)
    return list(filter(None, notices))


def _metadata_of(data: SplitPosts) -> tuple[list[metadata.MetadataColumn], list[list[str]]]:
    columns = [metadata.MetadataColumn(**column) for column in data.posts.schema.metadata]
    blank = [""] * len(columns)
    fields = [
        value.split("\t") if value else blank for value in data.posts.rows.get("metadata", [])
    ]
    return columns, np.array(fields, object).T.tolist()
