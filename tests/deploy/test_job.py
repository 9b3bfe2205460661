import zipfile
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest

from poikeras import PoikerasError
from poikeras.analysis import shares
from poikeras.data import tables, writers
from poikeras.deploy.job import predict_in_chunks
from poikeras.files import stamp, write_json
from poikeras.posts.task import TASK
from poikeras.runs.run import Run
from tests.support import encoded, picture


class Lengths:
    """Scores a post by its text's length, and fails once it has seen `limit` posts."""

    classes, inputs, outputs = ("long", "short"), ("text", "image"), ("scores", "image_status")
    identity = "lengths"

    def __init__(self, limit=None):
        self.seen, self.limit = 0, limit

    def __call__(self, text, image):
        if self.seen == self.limit:
            raise KeyboardInterrupt
        self.seen += len(text)
        share = np.array([len(one) / 200 for one in text], np.float32)
        labels = np.where(share >= 0.5, b"long", b"short")
        return {"scores": np.stack([share, 1 - share], axis=1), "label": labels}


def predict_table(backend, model, table, out, keep=()):
    chunks = partial(TASK.read_queries, backend, table, TASK.configure(), keep=keep)
    predict_in_chunks(backend, model, chunks, out=out)


@pytest.fixture
def predict(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 20)

    def predict(backend, posts=frame, model="a", out="out.csv", **options):
        posts.to_csv(tmp_path / "in.csv", index=False)
        predict_table(backend, model, tmp_path / "in.csv", out=tmp_path / out, **options)
        return (tmp_path / out).read_text()

    return predict


def test_a_killed_job_resumes_and_gives_the_same_file(predict, frame, tmp_path):
    frame.loc[[3, 150], "image"] = "gone.jpg"
    with pytest.raises(KeyboardInterrupt):
        predict(Lengths(limit=60))
    assert not (tmp_path / "out.csv").exists()
    resumed = Lengths()
    assert predict(resumed) == predict(Lengths(), out="whole.csv")
    assert resumed.seen == len(frame) - 60
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table["image_problem"].dropna().index) == [3, 150]
    np.testing.assert_allclose(table["p_long"], frame["text"].map(str.encode).map(len) / 200, 1e-6)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv", "whole.csv"]


@pytest.mark.parametrize("changed", ["posts", "model"])
def test_parts_of_another_job_are_not_used(predict, frame, changed):
    with pytest.raises(KeyboardInterrupt):
        predict(Lengths(limit=60))
    again = Lengths()
    predict(again, **{changed: frame.assign(text="new") if changed == "posts" else "b"})
    assert again.seen == len(frame)


def test_columns_are_carried_through_as_text(predict, frame):
    posts = frame.drop(columns="id").assign(**{"=zip": "007", "note": "=1+1", "predicted": "old"})
    lines = predict(Lengths(), posts, keep=["=zip", "note", "predicted"]).splitlines()
    assert lines[0] == "id,predicted,p_long,p_short,'=zip,note,input_predicted"
    assert lines[-1].startswith("160,short,")
    assert lines[-1].endswith(",007,'=1+1,old")


def test_a_mistake_in_the_last_rows_is_found_before_any_scoring(predict, frame):
    frame.loc[140:, "image"] = "gone.jpg"
    with pytest.raises(PoikerasError, match=r"row 142: .*gone\.jpg: no such file"):
        predict(Lengths(limit=0))


class PhotoSizes(Lengths):
    """Scores a post by its photo alone."""

    def __call__(self, text, image):
        return super().__call__([b"x" * (len(photo) % 200) for photo in image], image)


def test_only_a_model_that_reads_text_needs_a_text_column(predict, frame):
    photos = frame.drop(columns="text")
    assert predict(PhotoSizes(), photos) == predict(PhotoSizes(), frame)
    with pytest.raises(PoikerasError, match="no column 'text'"):
        predict(Lengths(), photos)


def test_a_model_without_photos_ignores_a_column_of_them(predict, frame):
    posts, blind = frame.rename(columns={"image": "photo"}), Lengths()
    blind.outputs = ("scores",)
    assert predict(blind, posts) == predict(blind, frame)
    with pytest.raises(PoikerasError, match="'photo' holds photo paths"):
        predict(Lengths(), posts)


def test_parts_are_not_used_once_a_photos_bytes_change(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_BYTES", 1)

    def predict(backend, seeds):
        photos = [encoded(picture(seed)) for seed in seeds]
        pd.DataFrame({"text": "a", "image": photos}).to_parquet(tmp_path / "in.parquet")
        predict_table(backend, "a", tmp_path / "in.parquet", out=tmp_path / "out.csv")
        return backend.seen

    for seeds, scored in (([0, 1, 2], 1), ([3, 1, 2], 3)):
        with pytest.raises(KeyboardInterrupt):
            predict(Lengths(limit=2), [0, 1, 2])
        assert predict(Lengths(), seeds) == scored


POSTS = pd.DataFrame(
    {"id": ["007", "1290000000000000001", "3"], "text": ["=1+1", "#N/A", "café, au\tlait"]}
)
READERS = {
    "csv.gz": lambda path: pd.read_csv(path, dtype={"id": str}, keep_default_na=False),
    "TSV": lambda path: pd.read_csv(path, sep="\t", dtype={"id": str}, keep_default_na=False),
    "jsonl": lambda path: pd.read_json(path, lines=True, dtype=False),
    "json": lambda path: pd.read_json(path, dtype=False),
    "parquet": pd.read_parquet,
    "xlsx": lambda path: pd.read_excel(path, dtype=object, keep_default_na=False),
    "xlsm": lambda path: pd.read_excel(path, dtype=object, keep_default_na=False),
}


@pytest.fixture
def command(cli, tmp_path, monkeypatch):
    """Runs `poikeras predict` on `POSTS`, with a run folder whose model is `backend`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tables, "CHUNK_ROWS", 2)
    POSTS.to_csv("in.csv", index=False)
    config = {"task": "poi", "classes": Lengths.classes, "settings": {}, "data": {}, "columns": {}}
    write_json(tmp_path / "run" / "config.json", stamp("run", 1) | config)
    write_json(tmp_path / "run" / "metrics.json", {"dev": {"confusion": [[9, 1], [1, 9]]}})

    def command(backend, *options):
        monkeypatch.setattr(Run, "backend", backend)
        return cli("predict", "run", "--data", "in.csv", *options)

    return command


@pytest.mark.parametrize("kind", READERS)
def test_files_are_written_as_their_names_say(command, kind):
    options = ["--keep", "text", "--out", f"out.{kind}", "--shares", f"shares.{kind}"]
    for _ in ("new", "over the earlier ones"):
        assert command(Lengths(), *options)[0] == 0
    table = READERS[kind](f"out.{kind}")
    escape = "'" if kind in ("csv.gz", "TSV") else ""
    assert table["id"].tolist() == POSTS["id"].tolist()
    assert table["text"].tolist() == [f"{escape}=1+1", *POSTS["text"][1:]]
    assert table["p_long"].tolist() == pytest.approx([0.02, 0.02, 0.07])
    assert READERS[kind](f"shares.{kind}")["counted"].tolist() == [0, 1]
    assert "not a file of predictions" in command(Lengths(), "--out", f"shares.{kind}")[2]
    if kind.startswith("xls"):
        with zipfile.ZipFile(f"out.{kind}") as book:
            assert (b"macroEnabled" in book.read("[Content_Types].xml")) == (kind == "xlsm")


def test_a_workbook_that_has_gained_a_sheet_is_kept(command):
    command(Lengths(), "--out", "out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    book.create_sheet("Notes")
    book.save("out.xlsx")
    assert "not a file of predictions" in command(Lengths(), "--out", "out.xlsx")[2]


@pytest.mark.parametrize(
    ("options", "limit", "message"),
    [
        ("--out out.xls", None, "can't be written under that name"),
        ("--shares out.xlsx.gz", None, "can't be written under that name"),
        ("--out out.xlsx", (writers, "SHEET_ROWS", 3), "at most 2 rows"),
        ("--out out.xlsx", (writers, "CELL_CHARACTERS", 10), "at most 10 characters"),
        ("--shares out.csv", (shares, "MAX_CLASSES", 1), "and 1 classes"),
        ("--shares out.csv --by id", (shares, "MAX_GROUPS", 2), "at most 2 groups"),
        ("--shares out.csv --by id --by text", None, "--by was given 2 times"),
        ("--keep id --keep text", None, "--keep was given 2 times"),
    ],
)
def test_what_cannot_be_written_is_refused_before_scoring(
    command, monkeypatch, tmp_path, options, limit, message
):
    if limit:
        monkeypatch.setattr(*limit)
    code, _, error = command(Lengths(limit=0), *options.split())
    assert (code, sorted(path.name for path in tmp_path.iterdir())) == (1, ["in.csv", "run"])
    assert message in error


def test_shares_of_too_many_classes_of_author_are_refused_before_scoring(command):
    authors = Lengths(limit=0)
    authors.inputs, authors.classes = ["author"], [str(n) for n in range(101)]
    assert "100 classes" in command(authors, "--shares", "out.csv")[2]


@pytest.mark.parametrize(
    ("verb", "flag"),
    [
        ("fit", "--label-column"),
        ("fit", "--group"),
        ("predict run", "--id-column"),
        ("evaluate run --data a", "--label-column"),
        ("records --data a --out b", "--split-column"),
        ("objects --data a", "--id-column"),
        ("hydrate a --out b", "--id-column"),
        ("compare --out b", "--label-column"),
        ("tune --out b", "--label-column"),
    ],
)
def test_a_column_flag_is_given_once(cli, verb, flag):
    code, _, error = cli(*verb.split(), flag, "a", flag, "b")
    assert (code, error) == (1, f"Error: {flag} was given 2 times: 'a', 'b'. Give it once.\n")
