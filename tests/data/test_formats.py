import csv
import json
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from poikeras import PoikerasError
from poikeras.data import json_files, tables
from poikeras.data.layout import Layout
from poikeras.data.overview import overlaps_between_splits
from poikeras.data.posts import read_posts
from poikeras.data.splits import SplitPosts
from poikeras.data.writers import write_table
from tests.support import encoded, picture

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
    "json": lambda frame, path: frame.to_json(path, orient="records", indent=1),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl.xz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
}


def read(table):
    return read_posts(table, Layout(), labelled=True).rows.to_numpy().tolist()


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_reads_as_the_dataframe_does(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 2)
    monkeypatch.setattr(json_files, "BLOCK", 7)
    WRITERS[kind](FRAME, tmp_path / f"posts.{kind}")
    assert read(tmp_path / f"posts.{kind}") == read(FRAME)
    assert read(FRAME)[1] == ["NA", "1", "", "1290000000000000001", "dev", ""]


@pytest.mark.parametrize("kind", ["jsonl", "json", "csv.gz", "jsonl.xz", "parquet", "xlsx"])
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
        ({"Text": [[], ["a"], ["b"]]}, "row 0: the text is a list"),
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
    write_table(pd.DataFrame({"text": texts, "label": "a"}), path)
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
    posts = read_posts(frame.assign(label="a"), Layout(), labelled=True)
    lines = overlaps_between_splits(SplitPosts(posts, ["a"], 0, photo_keys=[""] * len(posts)))
    assert [(line.split()[7], line[-6:]) for line in lines] == [
        ("text", "row 2."),
        ("place", "row 3."),
    ]


@pytest.mark.parametrize("kind", WRITERS)
def test_a_model_without_text_needs_no_text_column(kind, tmp_path):
    path, layout = tmp_path / f"posts.{kind}", Layout(reads=["image"])
    for frame in (FRAME, FRAME.drop(columns="Text")):
        WRITERS[kind](frame, path)
        rows = read_posts(path, layout, labelled=True).rows
        assert rows["text"].tolist() == ["", "", ""]
        assert rows["image"].tolist() == ["/photos/1.jpg", "", ""]


def assert_given(table, expected):
    """Compares as JSON, in which 1, 1.0, "1" and true all differ."""
    posts = read_posts(table, Layout(), labelled=True)
    given = {name: value for name, value in sorted(posts.label_values.items()) if name}
    assert json.dumps(given) == json.dumps(expected)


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


AWKWARD = ["", " ", "text", "NA", "007", "1.0", "=1+1", '"', '""', "\n", "\r", "\t", *",;|\\\x1f"]
CELLS = st.lists(
    st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"), max_size=3), max_size=4
).map("".join)
POSTS = st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6)


def write_with_csv(**dialect):
    def write(frame, path):
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, **dialect).writerows([frame.columns, *frame.to_numpy().tolist()])

    return write


ALL_WRITERS = WRITERS | {
    # By default pandas ends a line with "\n", and then leaves a lone "\r" unquoted.
    "csv": lambda frame, path: frame.to_csv(path, index=False, lineterminator="\r\n"),
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t", lineterminator="\r\n"),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False, quoting=csv.QUOTE_ALL),
    "excel.csv": write_with_csv(),
    "semicolons.csv": write_with_csv(delimiter=";"),
    "pipes.txt": write_with_csv(delimiter="|"),
    "quoted.tsv": write_with_csv(delimiter="\t", quoting=csv.QUOTE_ALL),
}


def storable(cell, kind):
    """Leaves out what the writer can't store, or a rule of ours reads otherwise."""
    if kind == "xlsx":  # openpyxl refuses most control characters, and loses a "\r".
        return "".join(c for c in cell if c in "\t\n" or (c >= " " and c not in "\ufffe\uffff"))
    if kind.endswith("tsv") and "\t" in cell:  # Or both its lines might look like whole rows.
        return cell.replace("\n", "").replace("\r", "")
    return cell


def cells_of(path, names):
    frame = pd.concat(tables.table_chunks(path, key_columns=["text"], encoding="utf-8"))
    # A delimited file may have spaces after its separators.
    return frame[names].map(str.strip).to_numpy().tolist()


@pytest.mark.parametrize("kind", ALL_WRITERS)
@settings(max_examples=20)
@given(posts=POSTS, names=st.sampled_from([["text", "label"], ["label", "text"], ["text"]]))
def test_any_posts_come_back_whole_and_in_order(kind, tmp_path_factory, posts, names):
    path = tmp_path_factory.getbasetemp() / f"any.{kind}"
    frame = pd.DataFrame(posts, columns=["text", "label"])[names].map(storable, kind=kind)
    ALL_WRITERS[kind](frame, path)
    expected = frame.map(str.strip)
    assert cells_of(path, names) == expected.to_numpy().tolist()
    rows = read_posts(path, Layout(), labelled=False).rows
    assert rows["text"].tolist() == expected["text"].tolist()


@pytest.mark.parametrize("kind", ["csv.gz", "jsonl", "json", "parquet", "xlsx"])
@settings(max_examples=10)
@given(posts=POSTS)
def test_what_we_write_reads_back_in_every_format(kind, tmp_path_factory, posts):
    path = tmp_path_factory.getbasetemp() / f"ours.{kind}"
    frame = pd.DataFrame([*posts, ("'=a _x000D_", "a\r\x00b")], columns=["text", "label"])
    write_table(frame, path)
    assert cells_of(path, ["text", "label"]) == frame.map(str.strip).to_numpy().tolist()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.json", '[{"text": "a"}, 3]', "row 2: not a JSON object"),
        ("p.json", '[{"text": "a"}]\n[{"text": "b"}]', "row 2: more follows"),
        ("p.json", "[ ]", "is empty"),
        ("p.csv.gz", "text\nplain\n", "not a whole .gz file"),
        ("p.csv.zip", "", "unpack it"),
    ],
)
def test_files_that_hold_no_table_are_refused(name, content, message, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(PoikerasError, match=message):
        read(tmp_path / name)


def workbook_with_formula(path, formula, kind, result):
    """Its one label is a formula, stored as a spreadsheet stores it. openpyxl can't do that."""
    pd.DataFrame({"text": ["hi"], "label": [1]}).to_excel(path, index=False)
    with zipfile.ZipFile(path) as book:
        files = {name: book.read(name) for name in book.namelist()}
    cell = f'<c r="B2" t="{kind}"><f>{formula}</f><v>{result}</v></c>'.encode()
    with zipfile.ZipFile(path, "w") as book:
        for name, data in files.items():
            book.writestr(name, data.replace(b'<c r="B2" t="n"><v>1</v></c>', cell))
    return path


@pytest.mark.parametrize(
    ("formula", "kind", "result", "label"),
    [
        ('IF(C2,"good","")', "str", "good", "good"),
        ('IF(C2,"good","")', "str", "", ""),
        ("VLOOKUP(A2,D:E,2,0)", "e", "#N/A", ""),
        ("C2*1", "n", "0", "0"),
        (") nice", "e", "#NAME?", "=) nice"),
        (") nice", "n", "0", "=) nice"),
    ],
)
def test_a_formula_gives_its_result(formula, kind, result, label, tmp_path):
    assert read(workbook_with_formula(tmp_path / "p.xlsx", formula, kind, result))[0][1] == label


def test_a_formula_that_was_never_run_is_no_class(tmp_path):
    with pytest.raises(PoikerasError, match="row 2: the label is a formula with no stored result"):
        read(workbook_with_formula(tmp_path / "p.xlsx", 'IF(C2,"good","")', "n", ""))


def test_a_workbooks_header_is_neither_a_title_nor_a_post(tmp_path):
    path, header = tmp_path / "p.xlsx", ["text", "label"]
    pd.DataFrame([["Text", None], header, ["a", "x"], header, ["b", "y"]]).to_excel(
        path, header=False, index=False
    )
    assert [row[0] for row in read(path)] == ["a", "b"]
    pd.DataFrame({"tweet": ["a", "b"], "label": ["text", "photo"]}).to_excel(path)
    with pytest.raises(PoikerasError, match="no column 'text'"):
        read(path)


def test_photos_as_bytes_need_not_fill_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_BYTES", 200_000)
    photo = encoded(picture())
    photos = [photo + bytes([number % 256]) * 20_000 for number in range(600)]
    path = tmp_path / "p.parquet"
    pd.DataFrame({"text": "a", "label": "x", "image": photos}).to_parquet(path)
    tracemalloc.start()
    posts = read_posts(path, Layout(), labelled=True, photo_folder=tmp_path / "photos")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < sum(map(len, photos)) / 3
    assert [Path(image).read_bytes() for image in posts.rows["image"]] == photos
