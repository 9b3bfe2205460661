"""Files of labels reach the right posts, whatever happened to them and to the table meanwhile."""

import numpy as np
import pandas as pd
import pytest

from poikeras.data.label_files import shown_suspects
from poikeras.data.layout import Layout
from poikeras.data.posts import read_keys, read_posts
from poikeras.data.schema import Schema
from poikeras.data.writers import write_table
from poikeras.errors import PoikerasError

TABLE = pd.DataFrame(
    {"id": ["a", "b", "c"], "text": ["soup", "beer", "café"], "label": ["Food", "Bar", ""]}
)


def labels_of(table, *files, **options):
    return read_posts(table, Layout(labels=files, **options), labelled=True).rows["label"].tolist()


def by_id(**labels):
    return pd.DataFrame({"id": list(labels), "label": list(labels.values())})


def by_key(table, labels, **options):
    return pd.DataFrame({"key": read_keys(table, Layout(**options)).keys(), "label": labels})


def random_table(random, size, start=0):
    """Many posts share a text, a photo's name or both. `note` tells all of them apart."""
    return pd.DataFrame(
        {
            "id": [f"{number:04}" for number in range(start, start + size)],
            "text": random.choice(["", "NA", "=) nice", "a\r\nb ", "café", "12e34"], size),
            "image": random.choice(["", "cats/1.jpg", "dogs/1.jpg", "dogs/2.jpg"], size),
            "note": [f"note {number}" for number in range(start, start + size)],
        }
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("dropped", [[], ["id"], ["note"]])
def test_keys_find_their_posts_in_a_table_that_was_shuffled_and_grew(tmp_path, seed, dropped):
    random = np.random.default_rng(seed)
    first = random_table(random, 40)
    write_table(first.drop(columns=dropped), tmp_path / "first.csv")
    file = by_key(tmp_path / "first.csv", first["note"]).sample(30, random_state=seed)
    later = pd.concat([first, random_table(random, 20, start=40)]).sample(60, random_state=seed)
    expected = later["note"].where(later["note"].isin(file["label"]), "").tolist()
    write_table(later.drop(columns=dropped), tmp_path / "later.csv")
    frame = pd.read_csv(tmp_path / "later.csv")
    frame["image"] = f"{tmp_path}/" + frame["image"]
    for table in (tmp_path / "later.csv", frame):
        for reads in (["text"], ["image"], ["text", "image"]):
            assert labels_of(table, file, reads=reads) == expected


def test_exact_copies_are_told_apart_by_their_order():
    table = pd.DataFrame({"text": ["same", "other", "same"]})
    file = by_key(table, ["A", "B", "C"])
    assert labels_of(table, file) == labels_of(table.assign(new=[1, 2, 3]), file) == [*"ABC"]


def test_a_key_outlives_columns_that_are_named_only_later():
    table = pd.DataFrame({"text": ["a", "b"], "body": ["c", "d"], "photo": ["1.jpg", "2.jpg"]})
    columns = {"text": "text", "text_2": "body", "image": "photo"}
    assert labels_of(table[::-1], by_key(table, ["A", "B"]), columns=columns) == ["B", "A"]


def test_the_label_of_a_deleted_post_does_not_go_to_its_look_alike():
    table = pd.DataFrame({"id": ["a", "b"], "text": ["same", "same"]})
    with pytest.raises(PoikerasError, match="row 0: its key matches no post"):
        labels_of(table[1:], by_key(table, ["A", ""]))


def test_photos_in_the_table_have_the_same_keys_once_they_are_in_files(tmp_path):
    table = pd.DataFrame({"text": ["", ""], "image": [b"one", b"two"]})
    table[::-1].to_parquet(path := tmp_path / "posts.parquet")
    layout = Layout(labels=[by_key(table, ["A", "B"])])
    posts = read_posts(path, layout, labelled=True, photo_folder=tmp_path / "photos")
    assert posts.rows["label"].tolist() == ["B", "A"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252", "mac-roman"])
def test_a_file_survives_a_spreadsheet(tmp_path, encoding):
    file = by_key(TABLE, ["", "food ", "BAR"]).assign(id="1.2E+18", text=TABLE["text"])
    file[::-1].to_csv(tmp_path / "labels.csv", sep=";", index=False, encoding=encoding)
    assert labels_of(TABLE, tmp_path / "labels.csv") == ["Food", "Food", "Bar"]


def test_a_new_class_is_not_guessed_from_an_unknown_encoding(tmp_path):
    by_id(c="Café").to_csv(path := tmp_path / "labels.csv", index=False, encoding="cp1252")
    with pytest.raises(PoikerasError, match="row 2: the file is not UTF-8"):
        labels_of(TABLE, path)
    assert labels_of(TABLE, path, encoding="cp1252")[2] == "Café"


def test_later_files_win_and_each_says_what_it_did(capsys):
    table = TABLE.copy()
    assert labels_of(table, by_id(a="Bar", b="Bar", c="Fod"), by_id(a="", c="Food")) == [
        "Bar",
        "Bar",
        "Food",
    ]
    first, second = capsys.readouterr().err.splitlines()
    assert "1 label(s) added, 1 changed, and 1 left" in first
    assert "new classes: 'Fod' (1)" in first
    assert second.endswith("0 label(s) added, 1 changed, and 0 left as they were.")
    assert table.equals(TABLE)


@pytest.mark.parametrize(
    ("own", "expected"),
    [([1, 2, 2], {"1": 1, "3": 3}), (["01", "02", ""], {"01": "01", "3": "3"})],
)
def test_numbered_classes_keep_the_type_that_the_table_gave_them(own, expected):
    layout = Layout(labels=[by_id(b="1", c=3.0)])
    assert read_posts(TABLE.assign(label=own), layout, labelled=True).label_values == expected


@pytest.mark.parametrize("cell", ["food|Bar", "['Bar', 'Food']", ["Food", "Bar"]])
def test_several_labels(cell):
    expected = ['["Food"]', "[]", '["Bar", "Food"]']
    assert labels_of(TABLE, by_id(b="[]", c=cell)) == expected
    assert labels_of(TABLE, by_id(b="[]", c=cell), label_separator=";") == expected
    with pytest.raises(PoikerasError, match="row 0 has a list of labels, and this model gives one"):
        labels_of(TABLE, by_id(c=cell), schema=Schema())


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("id,label\nz,Bar", "row 2: no post has the id 'z'"),
        ("id,label\nb,Bar", "row 2: 2 posts have the id 'b'"),
        ("id,label\na,Bar\nz,\na,Food", "rows 2 and 4 give one post different labels"),
        ("key,label\n12,Bar", "row 2: '12' is not a key"),
        ("key,label\n,Bar", "row 2: it has a label, but neither"),
        ("id,label\na,['Bar'", "row 2: .* begins like a list"),
        ("id,class\na,Bar", "needs the column `label`"),
        ("text,label\nsoup,Bar", "either `key` or `id`"),
    ],
)
def test_a_bad_row_is_named(tmp_path, file, message):
    (tmp_path / "labels.csv").write_text(file)
    with pytest.raises(PoikerasError, match=f"labels.csv.*{message}"):
        labels_of(TABLE.assign(id=["a", "b", "b"]), tmp_path / "labels.csv")


def test_row_numbers_are_not_taken_for_ids():
    with pytest.raises(PoikerasError, match="the table has no ids"):
        labels_of(TABLE.drop(columns="id"), by_id(**{"1": "Bar"}))


def test_a_table_may_lack_labels_unless_their_column_was_named():
    table = TABLE.drop(columns="label")
    assert labels_of(table, needs_labels=False) == ["", "", ""]
    assert labels_of(table, by_id(b="Bar")) == ["", "Bar", ""]
    for options in ({}, {"needs_labels": False, "columns": {"label": "kind"}}):
        with pytest.raises(PoikerasError, match="--label-column"):
            labels_of(table, **options)


def test_the_suspects_that_a_file_has_shown_are_known():
    file = by_key(TABLE, ["", "Bar", "Bar"]).assign(reason=["suspect", "suspect", "unlabelled"])
    assert shown_suspects(read_keys(TABLE, Layout()), Layout(labels=[file])).tolist() == [0, 1]
