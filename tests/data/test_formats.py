import json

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
