import numpy as np
import pandas as pd
import pytest

from poikeras import PoikerasError
from poikeras.data import tables
from poikeras.data.layout import Layout
from poikeras.deploy.job import predict_table


class Lengths:
    """Scores a post by its text's length, and fails once it has seen `limit` posts."""

    classes, inputs, outputs = ("long", "short"), ("text", "image"), ("scores", "image_status")

    def __init__(self, limit=None):
        self.seen, self.limit = 0, limit

    def __call__(self, text, image):
        if self.seen == self.limit:
            raise KeyboardInterrupt
        self.seen += len(text)
        share = np.array([len(one) / 200 for one in text], np.float32)
        return {"scores": np.stack([share, 1 - share], axis=1)}


@pytest.fixture
def predict(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 20)

    def predict(backend, posts=frame, model="a", out="out.csv", **options):
        posts.to_csv(tmp_path / "in.csv", index=False)
        predict_table(backend, model, tmp_path / "in.csv", Layout(), out=tmp_path / out, **options)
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
