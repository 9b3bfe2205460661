"""What held-out posts share with another split."""

import numpy as np
import pandas as pd

from poikeras.data.groups import STOCK_PHRASE_LENGTH, telling_keys
from poikeras.data.posts import whole_texts
from poikeras.data.splits import SplitPosts


def overlaps_between_splits(data: SplitPosts) -> list[str]:
    """A line for each of texts, photos and places that held-out posts share with another split."""
    posts, lines = data.posts, []
    rows = posts.rows.assign(text=whole_texts(posts.rows))
    texts, photos = telling_keys(rows, data.photo_keys)
    long_texts = [text if len(text) >= STOCK_PHRASE_LENGTH else "" for text in texts]
    rank = rows["split"].map({"train": 0, "dev": 1, "test": 2}).to_numpy()
    for kind, keys in (("text", long_texts), ("photo", photos), ("place", rows["group"])):
        values = np.array(keys, dtype=object)
        earliest = pd.Series(rank).groupby(pd.factorize(values)[0]).transform("min").to_numpy()
        repeated = np.flatnonzero((rank > earliest) & (values != ""))
        if len(repeated):
            lines.append(
                f"{len(repeated):,} dev or test post(s) share their {kind} with another split, "
                f"which can flatter the scores. The first is {posts.where(int(repeated[0]))}."
            )
    return lines
