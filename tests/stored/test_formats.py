"""What each released format version wrote must still open, and give the same scores.

An archive holds demo records, a run of tiny random encoders, and its scores for two posts.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import poikeras
from poikeras.deploy.saved import Export
from poikeras.records.reader import Records


@pytest.fixture(scope="module", params=["format-1"])
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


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
