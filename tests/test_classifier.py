import html
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, f1_score

import poikeras
from poikeras import PoikerasError
from poikeras.analysis.report import render_report
from poikeras.runs import folder as run_folder
from tests.support import IMAGES, TEXTS


def test_the_run_folder(run, tiny, frame):
    assert {path.name for path in run.iterdir()} == {
        *("config.json", "metrics.json", "predictions.csv", "report.html"),
        *("model.keras", "export", "logs", "splits.csv", "fingerprints.npz"),
    }
    assert json.loads((run / "config.json").read_text())["format_version"] == 3
    predictions = pd.read_csv(run / "predictions.csv")
    assert ("p_" + predictions["predicted"]).equals(predictions.filter(like="p_").idxmax(axis=1))
    f1 = f1_score(frame["label"][predictions["id"]], predictions["predicted"], average="macro")
    assert json.loads((run / "metrics.json").read_text())["test"]["macro_f1"] == pytest.approx(f1)


def test_no_file_of_a_run_holds_a_post_or_a_local_path(run, tiny, frame):
    contents = [path.read_bytes() for path in run.rglob("*") if path.is_file()]
    for archive in map(zipfile.ZipFile, (run / "model.keras", run / "fingerprints.npz")):
        contents += map(archive.read, archive.namelist())
    everything = b"".join(contents)
    texts = [
        *frame["text"],
        *map(html.escape, frame["text"]),
        tiny["text_encoder"],
        *poikeras.__path__,
    ]
    assert not [text for text in texts if text.encode() in everything]
    assert not [
        path for path in frame["image"] if path and Path(path).read_bytes()[-99:] in everything
    ]
    assert b"data:image/jpeg" not in everything


def test_rows_come_back_in_order(classifier, frame, table):
    scores = classifier.predict_proba(frame)
    np.testing.assert_allclose(classifier.predict_proba(frame[::-1])[::-1], scores, atol=1e-5)
    assert list(classifier.predict(table)) == [classifier.classes_[i] for i in scores.argmax(1)]
    assert classifier.embed(frame).shape == (len(frame), 200)
    raw = {"text": TEXTS, "image": IMAGES}
    np.testing.assert_allclose(
        classifier.predict_proba(pd.DataFrame(raw)), classifier.model_(raw), atol=1e-5
    )


@pytest.mark.usefixtures("empty_exports")
def test_a_run_works_after_its_encoders_are_gone_and_it_has_moved(make, tiny, frame, tmp_path):
    copies = {key: shutil.copytree(path, tmp_path / "in" / key) for key, path in tiny.items()}
    frame = frame.rename(columns={"text": "tweet"}).assign(label=frame["id"] % 8 * 5)
    trained = make(
        fusion="concat", columns={"text": "tweet"}, split_seed=3, encoding="cp1252", **copies
    ).fit(frame)
    trained.save(tmp_path / "a")
    shutil.rmtree(tmp_path / "in")
    loaded = poikeras.load((tmp_path / "a").rename(tmp_path / "b"))
    np.testing.assert_allclose(loaded.predict_proba(frame), trained.predict_proba(frame), atol=1e-6)
    assert (list(loaded.classes_), loaded.split_seed) == ([0, 10, 15, 20, 25, 30, 35, 5], 3)
    assert loaded.encoding == "utf-8-sig"  # The training file's says nothing of the next one.
    loaded.save(tmp_path / "c")
    assert set(loaded.run_.files) == set(run_folder.DATA_FILES) - {run_folder.OUT_OF_FOLD}
    for name in ("config.json", "metrics.json", "report.html", *loaded.run_.files):
        assert (tmp_path / "b" / name).read_bytes() == (tmp_path / "c" / name).read_bytes()


def test_a_loaded_run_is_fitted_again_only_with_its_own_encoders(run, tiny, table):
    with pytest.raises(PoikerasError, match=r"load or set_params: text_encoder .*, image_encoder"):
        poikeras.load(run).fit(table)
    assert poikeras.load(run, **tiny).text_encoder == tiny["text_encoder"]


@pytest.mark.parametrize("labels", [[0, 1], ["0", "1"], [False, True], [1.0, 2.0]], ids=str)
def test_labels_come_back_as_they_were_given(make, frame, labels):
    frame["label"] = [labels[1], labels[1], labels[1], labels[0]] * 40
    predicted = make(fusion="majority").fit(frame[["text", "label"]]).predict(frame[["text"]])
    assert accuracy_score(frame["label"], predicted) == np.mean(predicted == frame["label"]) == 0.75
    assert type(predicted.tolist()[0]) is type(labels[1])


def test_nothing_is_overwritten_unasked(make, run, table, tmp_path):
    folder, majority = shutil.copytree(run, tmp_path / "run"), make(fusion="majority")
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(PoikerasError, match="already holds a run"):
        majority.fit(table, out=folder)
    with pytest.raises(PoikerasError, match="not a run folder"):
        majority.fit(table, out=tmp_path, overwrite=True)
    with pytest.raises(PoikerasError, match="no table"):
        majority.fit("gone.csv", out=folder, overwrite=True)
    assert poikeras.load(folder).fusion == "gated_xatt"
    majority.fit(table, out=folder, overwrite=True)
    assert poikeras.load(folder).fusion == "majority"
    assert (folder / "notes.txt").read_text() == "mine"


def test_labels_stay_text_in_the_report(make, frame):
    frame["label"] = frame["label"].replace("Food", "<script>alert(1)</script>")
    trained = make(fusion="majority").fit(frame).run_
    page = render_report(trained.config, trained.metrics)
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_an_untrained_classifier_says_so(frame):
    with pytest.raises(PoikerasError, match="not trained"):
        poikeras.PostClassifier().predict(frame)
