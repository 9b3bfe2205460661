import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.support import python

FOLDER = Path(__file__).parents[2] / "tfrecords"
WORKERS = ["--direct_num_workers", 2, "--direct_running_mode"]


@pytest.fixture
def posts(frame, tmp_path):
    frame.loc[5, "image"] = "gone.jpg"
    frame.to_csv(tmp_path / "posts.csv", index=False)
    return tmp_path / "posts.csv"


def beam(*arguments):
    result = python(FOLDER / "beam_job.py", *arguments)
    assert result.returncode == 0, result.stderr
    assert "gone.jpg: no such file" in result.stderr


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_beams_records_equal_the_local_ones(cli, frame, posts, tmp_path):
    cli("records", "--data", posts, "--out", tmp_path / "local")
    beam(
        "records",
        "--data",
        posts,
        "--out",
        (tmp_path / "beam").as_uri(),
        *WORKERS,
        "multi_processing",
    )
    assert contents(tmp_path / "beam") == contents(tmp_path / "local")
    assert len(contents(tmp_path / "beam")) == 4
    alone = shutil.copy(FOLDER / "read_records.py", tmp_path)
    label, text, _ = python(alone, tmp_path / "beam", "dev").stdout.splitlines()[0].split("\t")
    assert label in set(frame["label"][frame["text"] == text])


def test_beams_predictions_equal_the_local_ones(cli, run, frame, posts, tmp_path):
    cli("predict", run, "--data", posts, "--keep", "label", "--out", tmp_path / "local.csv")
    frame["image"] = [f"file://{path}" if path.startswith("/") else path for path in frame["image"]]
    frame.to_csv(posts, index=False)
    options = ["--export", run / "export" / "1", "--keep", "label", "--out", tmp_path / "beam"]
    beam("predict", "--data", posts, *options, *WORKERS, "multi_threading")
    assert set(contents(tmp_path / "beam")) == {"part-00000.csv", "_SUCCESS"}
    tables = (pd.read_csv(tmp_path / name) for name in ("beam/part-00000.csv", "local.csv"))
    pd.testing.assert_frame_equal(*tables, atol=1e-5)
