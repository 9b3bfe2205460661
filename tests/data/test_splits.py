import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poikeras import PoikerasError
from poikeras.data.layout import Layout
from poikeras.data.posts import read_posts
from poikeras.data.splits import linked_groups, split_posts

LONG = "what a wonderful evening by the lake with old friends"


def posts(**columns):
    size = len(next(iter(columns.values())))
    frame = pd.DataFrame({"text": [f"post {i}" for i in range(size)], "label": "a"} | columns)
    return read_posts(frame, Layout(), labelled=True)


def split(seed=0, **columns):
    return split_posts(posts(**columns), seed).posts.rows


@given(st.lists(st.integers(3, 60), min_size=2, max_size=5), st.integers(0, 99))
def test_places_stay_whole_and_every_class_reaches_every_split(place_counts, seed):
    rng = np.random.default_rng(seed)
    places = [(label, place) for label, n in enumerate(place_counts) for place in range(n)]
    rows = [place for place in places for _ in range(rng.integers(1, 9))]
    result = split(seed, label=[label for label, _ in rows], place_id=list(map(str, rows)))
    assert result.groupby("group")["split"].nunique().max() == 1
    assert (result.groupby("label")["split"].nunique() == 3).all()


def test_the_split_is_stratified_and_follows_its_seed():
    labels = ["a"] * 900 + ["b"] * 100
    rows = split(label=labels)
    counts = pd.crosstab(rows["label"], rows["split"])[["train", "dev", "test"]]
    assert counts.to_numpy().tolist() == [[720, 90, 90], [80, 10, 10]]
    assert rows.equals(split(label=labels))
    assert not rows.equals(split(1, label=labels))


def test_reposts_are_linked():
    texts = [
        f"{LONG} https://t.co/a",
        f"RT @ann: {LONG.upper()} https://t.co/b",
        f"RT @bob: {LONG[:-3]}…",
        "something else",
        "",
        "",
    ]
    assert linked_groups(posts(text=texts).rows).tolist() == [0, 0, 0, 1, 2, 3]


def test_stock_phrases_do_not_chain_places_together():
    rows = posts(text=["Great food", "Great food", LONG, LONG], place_id=list("abcd")).rows
    assert linked_groups(rows).tolist() == [0, 1, 2, 2]


def test_dev_is_taken_from_train_and_test_is_left_alone():
    rows = split(label=["a", "b"] * 60, split=["train"] * 100 + ["test"] * 20)
    assert rows["split"][:100].value_counts().to_dict() == {"train": 90, "dev": 10}
    assert set(rows["split"][100:]) == {"test"}


def test_blank_labels_are_skipped_and_counted():
    result = split_posts(posts(label=["a", "b", " ", None] * 3), 0)
    assert (len(result.posts), result.skipped, result.classes) == (6, 6, ["a", "b"])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"label": ["a"] * 9}, "at least two classes"),
        ({"label": ["a"] * 9 + ["b"] * 2}, "'b' is too small to split"),
        ({"label": list("aaabbb"), "place_id": list("pqrsss")}, "'b' is too small.* 1 group"),
        ({"label": list("aab"), "split": ["train", "dev", "test"]}, "no train rows for 'b'"),
        ({"label": list("ab"), "split": ["train", ""]}, "row 1: the split is blank"),
    ],
)
def test_impossible_splits_are_refused(columns, message):
    with pytest.raises(PoikerasError, match=message):
        split(**columns)
