"""What each released format version wrote must still open, and give the same scores.

An archive holds demo records, a run of tiny random encoders, and its scores.
"""

import io
import json
import shutil
import tarfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import pan2018
import poikeras
from pan2018.records import Records as AuthorRecords
from poikeras.deploy.saved import Export
from poikeras.experiments.folder import read_description, read_result
from poikeras.posts.source import read_records
from poikeras.records.location import Location


def unpack(name, folder):
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return {
        version: unpack(f"format-{version}", tmp_path_factory.mktemp("stored"))
        for version in (1, 2)
    }


@pytest.mark.parametrize(("version", "sizes", "classes"), [(1, [16, 8, 8], 8), (2, [12, 6, 6], 3)])
def test_records(stored, version, sizes, classes):
    records = read_records(stored[version] / "records")
    assert [len(split) for split in records.splits.values()] == sizes
    assert len(records.classes) == classes


@pytest.mark.parametrize("version", [1, 2])
def test_run_folder_and_export(stored, version):
    """From version 2, the posts include one without text, and an empty one."""
    folder = stored[version]
    expected = json.loads((folder / "expected.json").read_text())
    texts, photo = expected["text"], (folder / "photo.png").read_bytes()
    images = [b"", photo, photo, b""][: len(texts)]
    classifier = poikeras.load(folder / "run")
    scores = classifier.model_({"text": texts, "image": images})
    np.testing.assert_allclose(scores, expected["scores"], atol=1e-4)
    reply = Export(folder / "run" / "export" / "1")(text=texts, image=images)
    np.testing.assert_allclose(reply["scores"], expected["scores"], atol=1e-4)
    with mock.patch("poikeras.deploy.export.export_model"):  # The next test exports an old model.
        assert (classifier.save(folder / "again") / "report.html").exists()


def test_an_old_run_is_exported_anew_after_its_own_export(cli, stored):
    base = shutil.copytree(stored[1] / "run" / "export", stored[1] / "base")
    assert cli("export", stored[1] / "run", "--to", base)[0] == 0
    assert (
        "embeddings" in Export(base / "2").signatures.keys() - Export(base / "1").signatures.keys()
    )


def test_a_stored_run_recognises_its_posts(cli, stored):
    arguments = ["evaluate", stored[2] / "run", "--data", stored[2] / "posts.csv", "--json"]
    reports = json.loads(cli(*arguments)[1])
    assert {name: one["posts"] for name, one in reports.items()} == {
        "train": 12,
        "dev": 6,
        "all": 6,
    }


def test_a_stored_experiment_opens(stored):
    folder = stored[2] / "compare"
    assert read_description(folder, {"kind": "compare"})["format_version"] == 2
    (path,) = (folder / "runs").glob("*.json")
    assert read_result(path)["test"]["accuracy"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("preset", ["default", "best"])
def test_runs_with_probes_tuned_layers_and_siglip(preset, tmp_path):
    """These have no export, whose graph depends on none of our code."""
    expected = json.loads((unpack("presets-1", tmp_path) / "expected.json").read_text())
    posts = {"text": expected["text"], "image": [b"", (tmp_path / "photo.png").read_bytes()]}
    scores = poikeras.load(tmp_path / preset).model_(posts)
    np.testing.assert_allclose(scores, expected[preset], atol=1e-4)


def test_a_described_run_of_several_texts_photos_and_labels(cli, tmp_path):
    """Its records have version 2, and the rest version 3."""
    table = unpack("format-3", tmp_path) / "posts.csv"
    expected = pd.read_csv(tmp_path / "expected.csv")
    scores = poikeras.load(tmp_path / "run").predict_proba(table)
    np.testing.assert_allclose(scores, expected.filter(like="p_"), atol=1e-4)
    exported = pd.read_csv(io.StringIO(cli("predict", tmp_path / "run", "--data", table)[1]))
    pd.testing.assert_frame_equal(exported, expected, atol=1e-4)
    records = read_records(tmp_path / "records")
    assert (records.labels.shape, records.schema.more_texts) == ((18, 3), ["text_2"])
    assert read_description(tmp_path / "compare", {"kind": "compare"})["format_version"] == 3


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_author_run_and_its_records(tmp_path, version):
    unpack(f"authors-{version}", tmp_path)
    authors = AuthorRecords(Location(tmp_path / "records")).authors("en")
    assert (len(authors), len(authors.splits["train"])) == (12, 8)
    records = list(
        tf.data.TFRecordDataset(list(map(str, authors.content.shards))).as_numpy_iterator()
    )[8:]
    expected = pd.read_csv(tmp_path / "run" / "predictions.csv").filter(like="p_")
    profiler = pan2018.load(tmp_path / "run")
    np.testing.assert_allclose(profiler.model_({"author": records}), expected, atol=1e-4)
    reply = Export(tmp_path / "run" / "export" / "1")(author=records)
    np.testing.assert_allclose(reply["scores"], expected, atol=1e-4)


def test_a_stored_run_recognises_its_authors(cli, tmp_path):
    corpus = unpack("authors-2", tmp_path) / "corpus" / "train"
    report = json.loads(cli("evaluate", tmp_path / "run", "--data", corpus, "--json")[1])
    assert (report["posts"], report["train"]["posts"]) == (0, 8)


@pytest.mark.parametrize(("engine", "tolerance"), [("litert", 5e-3), ("tensorflow", 1e-4)])
def test_a_run_with_the_fast_engine_and_half_precision(tmp_path, engine, tolerance):
    expected = json.loads((unpack("engine-3", tmp_path) / "expected.json").read_text())
    reply = Export(tmp_path / "run/export/1", engine)(text=expected["text"], image=[b""] * 4)
    np.testing.assert_allclose(reply["scores"], expected[engine], atol=tolerance)
    scores = poikeras.load(tmp_path / "run", engine=engine).predict_proba(expected["text"])
    np.testing.assert_allclose(scores, expected[engine], atol=tolerance)
