import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poikeras import PoikerasError
from poikeras.data.layout import Layout
from poikeras.data.posts import read_posts
from poikeras.data.writers import format_table
from tests.support import encoded, picture

CLEAN = 'id,text,label,split\n007,"café, ""hot""",Food,train\n1290000000000000001,NA,Park,dev\n'


@pytest.fixture
def read(tmp_path):
    def read(content, labelled=True, **layout):
        path = tmp_path / "posts.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_posts(path, Layout(**layout), labelled=labelled).rows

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
        "Posts from May\n\n" + CLEAN.replace("\n", "\n \n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("dev", " Validation"),
        "Posts from May,,,\n,,,\n" + CLEAN,
        "Export of id, text, label\n" + CLEAN,
        "Export of id, text, label, split\n" + CLEAN,
        "Export of id, text, label\n" + CLEAN.replace(",", ";").replace("café;", "café,"),
        "Text\nMay, June, July, August\n" + CLEAN,
        CLEAN.replace("train\n", "train\nid,text,label,split\n"),
        CLEAN.replace("train\n", "train\n\ufeffid,text,label,split\n"),
        CLEAN.encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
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
        ("id,tweet,label\n1,hi,photo\n2,yo,text\n3,ok,text\n", "no column 'text'.*'tweet'"),
        (",tweet,label\n0,hi,photo\n1,image,text\n2,ok,text\n", "no column 'text'.*'tweet'"),
        ("tweet,label\nhi,text\nyo,photo\n", "no column 'text'.*'tweet'"),
        ("tweet\nhi\ntext\nyo\n", "no column 'text'.*'tweet'"),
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


def test_thousands_are_not_decimals(read):
    labels = ["10", "1,000", "10,000", "1.000", "1"]
    rows = read("text;label\n" + "".join(f"a;{label}\n" for label in [*labels, "1,0", "10.00"]))
    assert rows["label"].tolist() == [*labels, "1", "10"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_byte_order_mark_is_no_part_of_the_first_column(read, encoding):
    rows = read("\ufeffsplit,text,label\ntest,café,a\n", encoding=encoding)
    assert rows[["split", "text"]].to_numpy().tolist() == [["test", "café"]]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('id\ttext\n1\t"Never\n2\tyo\n\n3\tit is 55"\n', ['"Never', "yo", 'it is 55"']),
        ('text\tid\n"Best" they said\t1\n"yo"\t2\n', ['"Best" they said', '"yo"']),
        ('"text"\t"id"\n"say ""hi"""\t1\n', ['say "hi"']),
        ('text\tid\n"two\nlines"\t1\n', ["two\nlines"]),
        ("text,image\na,\n,\n\nc,\n", ["a", "", "c"]),
        ('text\na, b\n""\n\ntext\n', ["a, b", "", "text"]),
        ("text,kind\ntext,a\nkind,text\n", ["text", "kind"]),
        ("text,kind\ntext,image\n", ["text"]),
        ("text\tkind\nhi\ta\n;text\tb\n", ["hi", ";text"]),
        ("Posts, May 2024\n\ntext,notes\nhi,a\n", ["hi"]),
        ("Text\nid;text\n1;hi\n", ["hi"]),
    ],
)
def test_every_post_is_a_row(read, content, texts):
    rows = read(content, labelled=False)
    assert rows["text"].tolist() == texts
    assert rows["id"].tolist() == [str(number + 1) for number in range(len(texts))]


@pytest.mark.parametrize(
    ("header", "cell", "content"),
    [
        ("file", "scans/1.TIFF", "photo paths"),
        ("file", "no-extension", "photo paths"),
        ("file", ["1.jpg", "2.jpg"], "photo paths"),
        ("file", encoded(picture(), "WEBP"), "photos"),
        ("file", {"bytes": encoded(picture()), "path": None}, "photos"),
        ("link", "https://example.org/1.jpg?size=2", "links to photos"),
        ("link", "https://example.org/media/1?format=png", "links to photos"),
        ("media_url", "https://example.org/media/1", "links to photos"),
    ],
    ids=range(8),
)
def test_photos_under_another_name_are_noticed(header, cell, content, tmp_path):
    (tmp_path / "no-extension").write_bytes(encoded(picture()))
    path = tmp_path / "posts.parquet"
    pd.DataFrame({"text": "a", header: [None] * 3500 + [cell]}).to_parquet(path)
    with pytest.raises(PoikerasError, match=f"'{header}' holds {content}\\."):
        read_posts(path, Layout(), labelled=False)
    assert len(read_posts(path, Layout(reads=["text"]), labelled=False)) == 3501


def test_photos_are_noticed_in_printed_lists_as_pillow_images_and_beside_a_blank_column():
    for columns in ({"pics": "['a/1.jpg']"}, {"pics": [picture()]}, {"pics": "1.jpg", "image": ""}):
        with pytest.raises(PoikerasError, match="'pics' holds photo"):
            read_posts(pd.DataFrame({"text": ["a"]} | columns), Layout(), labelled=False)


def test_a_table_whose_photos_start_late_may_keep_their_links(tmp_path):
    table = pd.DataFrame(
        {"text": "a", "image": [""] * 3000 + ["1.jpg"], "url": "http://a.org/1.jpg"}
    )
    table.to_csv(tmp_path / "posts.csv", index=False)
    assert len(read_posts(tmp_path / "posts.csv", Layout(), labelled=False)) == 3001


@pytest.mark.parametrize("columns", [["text"], ["text", "id"]])
@pytest.mark.parametrize("separator", ",\t")
def test_a_lone_carriage_return_that_pandas_wrote_is_text(tmp_path, columns, separator):
    table = pd.DataFrame({"text": ["a\rb\r\rc", "d\re,\tf", "g"], "id": [1, 2, 3]})[columns]
    table.to_csv(tmp_path / "posts.csv", sep=separator, index=False)
    rows = read_posts(tmp_path / "posts.csv", Layout(), labelled=False).rows
    assert rows["text"].tolist() == table["text"].tolist()


def test_other_links_and_bytes_are_not_taken_for_photos():
    columns = {
        "text": "a",
        "url": ["https://example.org/a", "https://example.org/b", "https://example.org/c.jpg"],
        "profile_image_url": "https://example.org/me.jpg",
        "media_type": "photo",
        "digest": b"\x01\x02",
        "note": "long " * 2000,
    }
    assert len(read_posts(pd.DataFrame(columns), Layout(), labelled=False)) == 3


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
