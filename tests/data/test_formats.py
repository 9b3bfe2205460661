import json
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poikeras import PoikerasError
from poikeras.data import tables
from poikeras.data.layout import Layout
from poikeras.data.overview import crossings
from poikeras.data.posts import read_posts

FRAME = pd.DataFrame(
    {
        "ID": ["007", "1290000000000000001", "3"],
        "Text": ['café, "hot"\nand cold', "NA", "=) so good"],
        "label": [1, 1.0, None],
        "image": ["/photos/1.jpg", None, ""],
        "split": ["train", "val", "test"],
    }
)
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t"),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
}


def read(table):
    return read_posts(table, Layout(), labelled=True).rows.to_numpy().tolist()


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_reads_as_the_dataframe_does(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 2)
    WRITERS[kind](FRAME, tmp_path / f"posts.{kind}")
    assert read(tmp_path / f"posts.{kind}") == read(FRAME)
    assert read(FRAME)[1] == ["NA", "1", "", "1290000000000000001", "dev", ""]


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "xlsx"])
def test_a_cut_off_file_is_named(kind, tmp_path):
    path = tmp_path / f"posts.{kind}"
    WRITERS[kind](FRAME, path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(PoikerasError, match=f"posts.{kind}(, row 3: broken| is not a whole)"):
        read(path)


def test_json_keeps_long_ids_and_late_columns(tmp_path):
    lines = [{"id": 1290000000000000001, "text": "a"}, {"text": "b", "label": True}]
    (tmp_path / "p.jsonl").write_text("\n\n".join(map(json.dumps, lines)))
    assert [row[:4] for row in read(tmp_path / "p.jsonl")] == [
        ["a", "", "", "1290000000000000001"],
        ["b", "True", "", ""],
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ID": 1.29e18}, "row 0: the id 1.29e.18 .* lost digits"),
        ({"Text": "a" * 200_000}, "row 0: the text has more than 131,072"),
        ({"label": [[], ["a"], ["b"]]}, "row 0: the label is a list"),
    ],
)
def test_cells_that_cannot_be_right_are_refused(change, message):
    with pytest.raises(PoikerasError, match=message):
        read(FRAME.assign(**change))


def test_excel_takes_the_one_sheet_with_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    posts = book.create_sheet("Posts")
    for row in (["text", "label"], ["hi", 2]):
        posts.append(row)
    book.save(tmp_path / "p.xlsx")
    assert read(tmp_path / "p.xlsx")[0][:2] == ["hi", "2"]
    book.copy_worksheet(posts)
    book.save(tmp_path / "p.xlsx")
    with pytest.raises(PoikerasError, match="a table on each of 'Posts', 'Posts Copy'"):
        read(tmp_path / "p.xlsx")


@given(st.lists(st.text("'=@-+1a \"\r\n,").map(str.strip), min_size=1))
def test_a_written_table_reads_back_as_it_was(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    tables.write_table(pd.DataFrame({"text": texts, "label": "a"}), path)
    assert [row[0] for row in read(path)] == texts
    assert not pd.read_csv(path, dtype=str)["text"].fillna("").str.match("[=@]").any()


def test_what_crosses_splits_is_counted():
    text = "a text that is long enough to be a repost"
    frame = pd.DataFrame(
        {
            "text": [text, "ok", f"RT @a: {text}", "ok"],
            "place_id": ["p", "q", "", "q"],
            "split": ["train", "dev", "test", "test"],
        }
    )
    lines = crossings(read_posts(frame.assign(label="a"), Layout(), labelled=True))
    assert [(line.split()[7], line[-6:]) for line in lines] == [
        ("text", "row 2."),
        ("place", "row 3."),
    ]


@pytest.mark.parametrize("kind", WRITERS)
def test_a_model_without_text_needs_no_text_column(kind, tmp_path):
    path, layout = tmp_path / f"posts.{kind}", Layout(reads_text=False)
    for frame in (FRAME, FRAME.drop(columns="Text")):
        WRITERS[kind](frame, path)
        rows = read_posts(path, layout, labelled=True).rows
        assert rows["text"].tolist() == ["", "", ""]
        assert rows["image"].tolist() == ["/photos/1.jpg", "", ""]


def assert_given(table, expected):
    """Compares as JSON, in which 1, 1.0, "1" and true all differ."""
    posts = read_posts(table, Layout(), labelled=True)
    assert json.dumps(posts.labels_as_given()) == json.dumps(expected)
    first = replace(posts, rows=posts.rows.copy()).select(posts.rows["label"] == min(expected))
    assert first.labels_as_given() == {min(expected): expected[min(expected)]}


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("labels", [[1, 20], [False, True], [0.5, 1.5], ["007", "1"], ["1", "a"]])
def test_labels_are_known_as_they_were_given(kind, labels, tmp_path):
    WRITERS[kind](pd.DataFrame({"text": "a", "label": labels}), tmp_path / f"posts.{kind}")
    assert_given(tmp_path / f"posts.{kind}", {str(label): label for label in labels})


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["1", "2", None], {"1": "1", "2": "2"}),
        (pd.Categorical([1, 2, 2]), {"1": 1, "2": 2}),
        (pd.array([1, 2, None], "Int64"), {"1": 1, "2": 2}),
        (pd.Series([np.int8(1), np.True_, 2.0], dtype=object), {"1": 1, "2": 2.0, "True": True}),
        (["Bar ", "bar", "Bar "], {"Bar": "Bar "}),
        (pd.to_datetime(["2020-01-02"]).date, {"2020-01-02": "2020-01-02"}),
    ],
)
def test_a_dataframes_labels_become_plain_values(labels, expected):
    assert_given(pd.DataFrame({"label": labels}).assign(text="a"), expected)
