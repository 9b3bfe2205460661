import json
from pathlib import Path

import pytest

from poikeras import PoikerasError
from poikeras.posts import records as writer
from poikeras.posts.source import read_records


@pytest.fixture
def folder(cli, table, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "POSTS_PER_SHARD", 50)
    assert cli("records", "--data", table, "--out", tmp_path / "records")[0] == 0
    return tmp_path / "records"


def test_records_hold_every_post_unchanged(folder, frame):
    records, found = read_records(folder), {}
    for rows in records.splits.values():
        for row, image in zip(rows, records.values("image", rows), strict=True):
            post = records.rows.iloc[row]
            found[int(post["id"])] = (post["text"], image, records.classes[post["label"]])
    assert found == {
        row.id: (row.text, Path(row.image).read_bytes() if row.image else b"", row.label)
        for row in frame.itertuples()
    }
    train = records.manifest.splits["train"]
    assert len(train.shards) == 3
    assert train.posts == sum(train.classes.values()) == len(records.splits["train"])
    assert train.with_image == records.has("image", records.splits["train"]).sum()


def test_training_on_records_equals_training_on_their_table(folder, table, make):
    assert make().fit(folder).metrics_ == make().fit(table).metrics_


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: b"", lambda data: data * 2]
)
def test_a_damaged_shard_is_named(folder, damage):
    shard = folder / "train-00001.tfrecord"
    shard.write_bytes(damage(shard.read_bytes()))
    with pytest.raises(PoikerasError, match="train-00001"):
        read_records(folder)


def test_a_newer_format_is_refused(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(PoikerasError, match="Upgrade poikeras"):
        read_records(folder)


def test_existing_records_are_not_overwritten(folder, cli, table):
    code, _, error = cli("records", "--data", table, "--out", folder)
    assert code == 1
    assert "already exists" in error


def test_records_go_through_tensorflows_file_systems(cli, table, folder, tmp_path):
    url = (tmp_path / "by-url").as_uri()
    assert cli("records", "--data", table, "--out", url)[0] == 0
    assert read_records(url).digest() == read_records(folder).digest()
    assert "already exists" in cli("records", "--data", table, "--out", url)[2]
    options = ["--fusion", "majority", "--out", tmp_path / "run"]
    counts = [split.classes["Food"] for split in read_records(url).manifest.splits.values()]
    assert sum(counts) == 20
    assert "{:9}{:9}{:9}  Food".format(*counts) in cli("fit", "--data", url, *options)[2]


def test_an_interrupted_build_leaves_nothing(cli, table, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(writer, "serialize", interrupt)
    assert cli("records", "--data", table, "--out", tmp_path / "records")[0] != 0
    assert not list(tmp_path.iterdir())
