import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from poikeras import PoikerasError
from poikeras.data.groups import name_groups
from poikeras.data.layout import Layout
from poikeras.data.overview import overlaps_between_splits
from poikeras.data.posts import read_posts
from poikeras.data.splits import split_posts
from tests.support import encoded, exif, picture

LONG = "what a wonderful evening by the lake with old friends"


def posts(**columns):
    size = len(next(iter(columns.values())))
    frame = pd.DataFrame({"text": [f"post {i}" for i in range(size)], "label": "a"} | columns)
    return read_posts(frame, Layout(), labelled=True)


def split(seed=0, by_text=True, **columns):
    return split_posts(posts(**columns), seed, by_text=by_text).posts.rows


def groups(**columns):
    rows = posts(**columns).rows
    return pd.factorize(name_groups(rows, [""] * len(rows)))[0].tolist()


def photos(count):
    return [encoded(picture(seed, (48, 32))) for seed in range(count)]


@given(st.lists(st.integers(3, 60), min_size=2, max_size=5), st.integers(0, 99))
def test_places_stay_whole_and_every_class_reaches_every_split(place_counts, seed):
    rng = np.random.default_rng(seed)
    places = [(label, place) for label, n in enumerate(place_counts) for place in range(n)]
    rows = [place for place in places for _ in range(rng.integers(1, 9))]
    result = split(seed, label=[label for label, _ in rows], place_id=list(map(str, rows)))
    assert result.groupby("group")["split"].nunique().max() == 1
    assert (result.groupby("label")["split"].nunique() == 3).all()


def test_each_class_is_split_about_80_10_10_as_the_seed_draws_it():
    labels = ["a"] * 4500 + ["b"] * 500
    rows = split(label=labels)
    shares = pd.crosstab(rows["label"], rows["split"], normalize="index")[["train", "dev", "test"]]
    np.testing.assert_allclose(shares, [[0.8, 0.1, 0.1]] * 2, atol=0.03)
    assert rows.equals(split(label=labels))
    assert not rows.equals(split(1, label=labels))


def share_that_stays(size, classes, has_places, seed):
    rng = np.random.default_rng(seed)
    numbers = np.arange(size + size // 10)
    places = rng.integers(0, size // 2, len(numbers)) if has_places else numbers
    table = pd.DataFrame({"text": [f"post {n}" for n in numbers], "label": places % classes})
    table = table.assign(place_id=places) if has_places else table
    before = split(seed, **table[:size].to_dict("list")).set_index("text")["split"]
    grown = table.sample(frac=1, random_state=seed)
    after = split(seed, **grown.to_dict("list")).set_index("text")["split"]
    return (after[before.index[before == "test"]] == "test").mean()


@pytest.mark.parametrize("has_places", [False, True])
@pytest.mark.parametrize("classes", [2, 8])
def test_test_posts_stay_when_rows_are_added_and_shuffled(classes, has_places):
    assert min(share_that_stays(1000, classes, has_places, seed) for seed in range(5)) >= 0.9
    # Of 30 test posts, one place that moves can be a tenth.
    assert np.mean([share_that_stays(300, classes, has_places, seed) for seed in range(10)]) >= 0.9


def test_a_group_that_would_swamp_a_held_out_split_is_trained_on():
    places = ["big"] * 60 + list(range(140))
    for seed in range(20):
        sides = split(seed, label=["a"] * 100 + ["b"] * 100, place_id=places)["split"]
        assert set(sides[:60]) == {"train"}


def test_reposts_are_linked():
    texts = [
        f"{LONG} https://t.co/a",
        f"RT @ann: {LONG.upper()} https://t.co/b",
        f"RT @bob: {LONG[:-3]}…",
        "something else",
        "",
        "",
    ]
    assert groups(text=texts) == [0, 0, 0, 1, 2, 3]
    assert groups(text=texts, id=[""] * 6) == [0, 0, 0, 1, 2, 3]


def test_stock_phrases_do_not_chain_places_together():
    texts = ["Great food", "Great food", LONG, LONG]
    assert groups(text=texts, place_id=list("abcd")) == [0, 1, 2, 2]


def test_texts_of_one_very_long_word_are_split():
    """A search that was quadratic in a word's length would take minutes on these."""
    texts = ["a" * 130_000 + " b...", "rt " * 40_000, "rt @" + "a" * 130_000]
    assert groups(text=texts) == [0, 1, 2]


def test_copies_of_a_photo_stay_on_one_side_whatever_their_name_size_or_format(tmp_path):
    copies = []
    for seed in range(40):
        original = picture(seed, (192, 128))
        (path := tmp_path / f"{seed}.jpg").write_bytes(encoded(original))
        sideways = original.transpose(Image.Transpose.ROTATE_90)
        copies += [
            str(path),
            path.read_bytes(),
            encoded(original.resize((90, 60)), "PNG"),
            encoded(sideways, quality=60, exif=exif(Orientation=6)),
        ]
    data = split_posts(posts(image=copies, label=np.arange(160) // 80), 0)
    assert pd.factorize(np.array(data.photo_keys))[0].tolist() == np.repeat(range(40), 4).tolist()
    assert data.posts.rows["split"].groupby(np.arange(160) // 4).nunique().max() == 1
    assert not overlaps_between_splits(data)


def test_a_class_of_look_alikes_is_split_and_frees_no_other_copies():
    alike = [encoded(picture(99), quality=quality) for quality in (70, 80, 90)]
    copies = [encoded(picture(n // 2), quality=80 + n % 2) for n in range(120)]
    data = split_posts(posts(image=alike + copies, label=["rare"] * 3 + ["common"] * 120), 0)
    sides = data.posts.rows["split"].to_numpy()
    assert len(set(sides[:3])) == 3
    assert (sides[3::2] == sides[4::2]).all()
    assert overlaps_between_splits(data)[0].startswith("2 dev or test post(s) share their photo")


def test_a_given_split_that_parts_copies_of_a_file_is_named(tmp_path):
    for name in ("a.jpg", "b.jpg"):
        (tmp_path / name).write_bytes(photos(1)[0])
    images = [str(tmp_path / "a.jpg"), "", str(tmp_path / "b.jpg")]
    table = posts(image=images, label=list("aba"), split=["train", "train", "dev"])
    (line,) = overlaps_between_splits(split_posts(table, 0))
    assert line.startswith("1 dev or test post(s) share their photo")


@pytest.mark.parametrize(
    "columns",
    [
        {"image": photos(1) * 200},
        {"image": photos(1) * 100 + photos(100)},
        {"image": photos(2) * 100},  # One for each class.
        {"image": photos(1) * 200, "text": [""] * 200},
        {"image": photos(200), "text": ["Check this out, all of you!"] * 200},
        {"place_id": list(range(200)), "text": ["Check this out, all of you!"] * 200},
    ],
)
def test_a_placeholder_or_a_stock_caption_does_not_chain_the_table(columns):
    data = split_posts(posts(label=["a", "b"] * 100, **columns), 0)
    assert not overlaps_between_splits(data)
    sides = data.posts.rows["split"]
    for half in (sides[:100], sides[100:]):
        assert 0.6 < (half == "train").mean() < 0.95


def test_a_photo_on_most_of_a_rare_class_is_no_placeholder():
    images, labels = photos(1) * 6 + [b""] * 204, ["rare"] * 10 + ["a", "b"] * 100
    for seed in range(5):
        assert split(seed, image=images, label=labels)["split"][:6].nunique() == 1


def test_a_viral_post_is_no_placeholder():
    texts = [f"RT @fan{n}: {LONG}" for n in range(40)] + [f"post {n}" for n in range(160)]
    assert len(set(groups(text=texts, label=["a", "b"] * 100)[:40])) == 1


def test_texts_link_no_posts_for_a_model_of_photos():
    columns = {"image": photos(6), "text": ["one", "two"] * 3, "label": ["a", "b"] * 3}
    assert split(by_text=False, **columns)["split"].value_counts().tolist() == [2, 2, 2]
    with pytest.raises(PoikerasError, match="too small to split"):
        split(**columns)


def test_dev_is_taken_from_train_and_test_is_left_alone():
    rows = split(label=["a", "b"] * 60, split=["train"] * 100 + ["test"] * 20)
    assert set(rows["split"][:100]) == {"train", "dev"}
    assert 5 <= (rows["split"] == "dev").sum() <= 18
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
