"""What each released format version wrote must still open, and give the same scores.

An archive holds demo records, a run of tiny random encoders, and its scores.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import pan2018
import poikeras
from pan2018.records import Records as AuthorRecords
from poikeras.deploy.saved import Export
from poikeras.records.reader import Records


def unpack(name, folder):
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module", params=["format-1"])
def stored(request, tmp_path_factory):
    return unpack(request.param, tmp_path_factory.mktemp(request.param))


def test_records(stored):
    records = Records(stored / "records")
    assert [len(split) for split in records.splits.values()] == [16, 8, 8]
    assert len(records.classes) == 8


def test_run_folder_and_export(stored):
    expected = json.loads((stored / "expected.json").read_text())
    texts, images = expected["text"], [b"", (stored / "photo.png").read_bytes()]
    classifier = poikeras.load(stored / "run")
    scores = classifier.model_({"text": texts, "image": images})
    np.testing.assert_allclose(scores, expected["scores"], atol=1e-4)
    reply = Export(stored / "run" / "export" / "1")(text=texts, image=images)
    np.testing.assert_allclose(reply["scores"], expected["scores"], atol=1e-4)
    assert (classifier.save(stored / "again") / "report.html").exists()


def test_an_old_export_is_published_and_followed_by_a_new_one(cli, stored):
    assert cli("export", stored / "run", "--to", stored / "base")[0] == 0
    assert poikeras.load(stored / "run").export(stored / "base").name == "2"


@pytest.mark.parametrize("preset", ["default", "best"])
def test_runs_with_probes_tuned_layers_and_siglip(preset, tmp_path):
    """These have no export, whose graph depends on none of our code."""
    expected = json.loads((unpack("presets-1", tmp_path) / "expected.json").read_text())
    posts = {"text": expected["text"], "image": [b"", (tmp_path / "photo.png").read_bytes()]}
    scores = poikeras.load(tmp_path / preset).model_(posts)
    np.testing.assert_allclose(scores, expected[preset], atol=1e-4)


def test_an_author_run_and_its_records(tmp_path):
    unpack("authors-1", tmp_path)
    authors = AuthorRecords(tmp_path / "records").authors("en")
    assert (len(authors), authors.training) == (12, 8)
    records = list(tf.data.TFRecordDataset(authors.shards).as_numpy_iterator())[8:]
    expected = pd.read_csv(tmp_path / "run" / "predictions.csv").filter(like="p_")
    profiler = pan2018.load(tmp_path / "run")
    np.testing.assert_allclose(profiler.model_({"author": records}), expected, atol=1e-4)
    reply = Export(tmp_path / "run" / "export" / "1")(author=records)
    np.testing.assert_allclose(reply["scores"], expected, atol=1e-4)
