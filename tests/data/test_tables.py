import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poikeras import PoikerasError
from poikeras.data.layout import Layout
from poikeras.data.posts import read_posts
from poikeras.data.tables import format_table

CLEAN = 'id,text,label,split\n007,"café, ""hot""",Food,train\n1290000000000000001,NA,Park,dev\n'


@pytest.fixture
def read(tmp_path):
    def read(content, **layout):
        path = tmp_path / "posts.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_posts(path, Layout(**layout), labelled=True).rows

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("café;", "café,"),
        CLEAN.replace(",", "\t").replace("café\t", "café,"),
        CLEAN.replace("id,text,label,split", " ID, Text ,LABEL,Split"),
        "Posts from May\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("dev", " Validation"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    assert read(content)[["id", "text", "label", "split"]].to_numpy().tolist() == [
        ["007", 'café, "hot"', "Food", "train"],
        ["1290000000000000001", "NA", "Park", "dev"],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("tweet,label\nhi,a\n", "no column 'text'.*'tweet'.*--text-column"),
        ("text,kind\nhi,a\n", "no column 'label'.*--label-column"),
        ("text,label,Label\nhi,a,b\n", "several columns named 'label'"),
        ("text,label\nhi,a\nhi, there,a\n", "row 3: 3 cells"),
        ('text,label\nhi,a\n"open,a\nmore,b\n', "row 3: .*double quote"),
        ("text,label,split\nhi,a,holdout\n", "row 2: the split is 'holdout'"),
        ("text,label,photo\nhi,a,1.jpg\n", "'photo' holds photo paths"),
        ("text,label\ncafé,a\n".encode("cp1252"), "--encoding"),
        ("text,label\nhi,a\n".encode("utf-16-le"), "--encoding"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(read, content, message):
    with pytest.raises(PoikerasError, match=message):
        read(content)


def test_other_encodings_and_columns_can_be_named(read):
    rows = read(
        "Tweet,kind\ncafé,a\n".encode("utf-16"),
        encoding="utf-16",
        columns={"text": "tweet", "label": "kind"},
    )
    assert rows[["text", "label"]].to_numpy().tolist() == [["café", "a"]]


def test_spellings_of_a_label_are_one_class(read):
    rows = read("text,label\na,Food\nb,food \nc,Food\nd,1\ne,1.0\nf,1.5\n")
    assert rows["label"].tolist() == ["Food", "Food", "Food", "1", "1", "1.5"]


def test_photo_paths_are_relative_to_the_table(read, tmp_path):
    rows = read("text,label,image\na,x,pics\\1.jpg\nb,x,NA\nc,x,\n")
    assert rows["image"].tolist() == [str(tmp_path / "pics" / "1.jpg"), "", ""]


def test_a_dataframes_gaps_are_blank():
    frame = pd.DataFrame({"text": ["a", None], "label": [1, None], "image": [b"\xff", None]})
    rows = read_posts(frame, Layout(), labelled=True).rows
    assert rows[["text", "label", "image"]].to_numpy().tolist() == [["a", "1", b"\xff"], [""] * 3]


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1))
def test_any_text_survives_a_csv_file(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *((text, "a") for text in texts)])
    rows = read_posts(path, Layout(), labelled=True).rows
    assert rows["text"].tolist() == [text.strip() for text in texts]


def test_written_text_is_never_a_formula():
    cells = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "-1", "plain"]
    written = pd.read_csv(io.StringIO(format_table(pd.DataFrame({"id": cells}))))
    assert written["id"].tolist() == ["'=1+1", "'@SUM(A1)", "'-2+3", "'+cmd", "-1", "plain"]
