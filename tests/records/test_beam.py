import runpy
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(__file__).parents[2] / "tfrecords"
ONE_PROCESS = ["--direct_num_workers", 1, "--direct_running_mode", "multi_processing"]
TWO_THREADS = ["--direct_num_workers", 2, "--direct_running_mode", "multi_threading"]


@pytest.fixture
def posts(frame, tmp_path):
    frame.loc[5, "image"] = "gone.jpg"
    frame.to_csv(tmp_path / "posts.csv", index=False)
    return tmp_path / "posts.csv"


@pytest.fixture
def script(monkeypatch, capsys):
    """Runs a script in this process, which has TensorFlow already, and returns what it printed."""

    def script(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        capsys.readouterr()
        runpy.run_path(str(FOLDER / name), run_name="__main__")
        return capsys.readouterr()

    return script


@pytest.fixture
def beam(script):
    def beam(*arguments):
        assert "gone.jpg: no such file" in script("beam_job.py", *arguments).err

    return beam


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_beams_records_equal_the_local_ones(cli, beam, script, frame, posts, tmp_path):
    cli("records", "--data", posts, "--out", tmp_path / "local")
    # A worker in another process gets the job only by pickling, as on a cluster.
    beam("records", "--data", posts, "--out", (tmp_path / "beam").as_uri(), *ONE_PROCESS)
    assert contents(tmp_path / "beam") == contents(tmp_path / "local")
    assert len(contents(tmp_path / "beam")) == 4
    printed = script("read_records.py", tmp_path / "beam", "dev").out
    label, text, _ = printed.splitlines()[0].split("\t")
    assert label in set(frame["label"][frame["text"] == text])


def test_a_rich_table_is_described_and_plain_tensorflow_reads_its_records(script, tmp_path):
    labels = [["a", "b"], [], ["b"]] * 10
    table = pd.DataFrame({"name": range(30), "about": "x", "size": [1, 2, 3] * 10, "label": labels})
    table.to_csv(tmp_path / "posts.csv", index=False)
    flags = ["--text-column", "name", "--text-column", "about", "--feature-column", "size"]
    flags += ["--data", tmp_path / "posts.csv", "--out", tmp_path / "beam"]
    assert "size: a number" in script("beam_job.py", "records", *flags).out
    read_split = runpy.run_path(str(FOLDER / "read_records.py"))["read_split"]
    posts, classes = read_split(tmp_path / "beam", "train")
    for post in posts.as_numpy_iterator():
        row = int(post["text"])
        assert [classes[number] for number in post["label"]] == labels[row]
        assert (post["text_2"], float(post["metadata"])) == (b"x", row % 3 + 1)
    assert len(script("read_records.py", tmp_path / "beam", "train").out.splitlines()) == 3


def test_beams_predictions_equal_the_local_ones(cli, beam, run, frame, posts, tmp_path):
    cli("predict", run, "--data", posts, "--keep", "label", "--out", tmp_path / "local.csv")
    frame["image"] = [f"file://{path}" if path.startswith("/") else path for path in frame["image"]]
    frame.to_csv(posts, index=False)
    options = ["--export", run / "export" / "1", "--keep", "label", "--out", tmp_path / "beam"]
    beam("predict", "--data", posts, *options, *TWO_THREADS)
    assert set(contents(tmp_path / "beam")) == {"part-00000.csv", "_SUCCESS"}
    tables = (pd.read_csv(tmp_path / name) for name in ("beam/part-00000.csv", "local.csv"))
    pd.testing.assert_frame_equal(*tables, atol=1e-5)


def test_a_column_flag_is_given_once(script, posts, tmp_path):
    flags = ["--id-column", "text", "--id-column", "label"]
    with pytest.raises(SystemExit, match="--id-column was given 2 times"):
        script("beam_job.py", "records", "--data", posts, "--out", tmp_path / "beam", *flags)
