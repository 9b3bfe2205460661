import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import poikeras
from poikeras import PoikerasError
from tests.support import IMAGES, TEXTS


@pytest.fixture(scope="module")
def classifier(run):
    return poikeras.load(run, verbose=False)


def test_the_run_folder(run, tiny, frame):
    assert {path.name for path in run.iterdir()} == {
        *("config.json", "metrics.json", "predictions.csv", "report.html"),
        *("model.keras", "export", "logs"),
    }
    assert json.loads((run / "config.json").read_text())["format_version"] == 2
    predictions = pd.read_csv(run / "predictions.csv")
    assert ("p_" + predictions["predicted"]).equals(predictions.filter(like="p_").idxmax(axis=1))
    f1 = f1_score(frame["label"][predictions["id"]], predictions["predicted"], average="macro")
    assert json.loads((run / "metrics.json").read_text())["test"]["macro_f1"] == pytest.approx(f1)
    for file in filter(lambda path: path.is_file() and "private" not in path.name, run.rglob("*")):
        for private in (tiny["text_encoder"], poikeras.__path__[0], frame["text"][0]):
            assert private.encode() not in file.read_bytes(), file


def test_rows_come_back_in_order(classifier, frame, table):
    scores = classifier.predict_proba(frame)
    np.testing.assert_allclose(classifier.predict_proba(frame[::-1])[::-1], scores, atol=1e-5)
    assert list(classifier.predict(table)) == [classifier.classes_[i] for i in scores.argmax(1)]
    assert classifier.embed(frame).shape == (len(frame), 200)
    raw = {"text": TEXTS, "image": IMAGES}
    np.testing.assert_allclose(
        classifier.predict_proba(pd.DataFrame(raw)), classifier.model_(raw), atol=1e-5
    )


def test_evaluate_agrees_with_training(classifier, run, frame):
    test = frame.iloc[pd.read_csv(run / "predictions.csv")["id"]]
    assert (
        classifier.evaluate(test.assign(label=test["label"].str.upper()))
        == classifier.metrics_["test"]
    )
    with pytest.raises(PoikerasError, match=r"not trained on the label.*'Zoo'"):
        classifier.evaluate(test.assign(label="Zoo"))


def test_a_run_works_after_its_encoders_are_gone_and_it_has_moved(make, tiny, frame, tmp_path):
    copies = {key: shutil.copytree(path, tmp_path / "in" / key) for key, path in tiny.items()}
    frame = frame.rename(columns={"text": "tweet"})
    trained = make(columns={"text": "tweet"}, **copies).fit(frame)
    trained.save(tmp_path / "a")
    shutil.rmtree(tmp_path / "in")
    loaded = poikeras.load((tmp_path / "a").rename(tmp_path / "b"))
    np.testing.assert_allclose(loaded.predict_proba(frame), trained.predict_proba(frame), atol=1e-6)
    loaded.save(tmp_path / "c")
    for name in ("config.json", "metrics.json", "predictions.csv", "report.html"):
        assert (tmp_path / "b" / name).read_bytes() == (tmp_path / "c" / name).read_bytes()


def test_nothing_is_overwritten_unasked(make, run, table, tmp_path):
    folder, majority = shutil.copytree(run, tmp_path / "run"), make(fusion="majority")
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(PoikerasError, match="already holds a run"):
        majority.fit(table, out=folder)
    with pytest.raises(PoikerasError, match="not a run folder"):
        majority.fit(table, out=tmp_path, overwrite=True)
    with pytest.raises(PoikerasError, match="no table"):
        majority.fit("gone.csv", out=folder, overwrite=True)
    assert poikeras.load(folder).choices.fusion == "gated_xatt"
    majority.fit(table, out=folder, overwrite=True)
    assert poikeras.load(folder).choices.fusion == "majority"
    assert (folder / "notes.txt").read_text() == "mine"


def test_labels_stay_text_in_the_report(make, frame, tmp_path):
    frame["label"] = frame["label"].replace("Food", "<script>alert(1)</script>")
    make(fusion="majority").fit(frame, out=tmp_path / "run")
    page = (tmp_path / "run" / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_an_untrained_classifier_says_so(frame):
    with pytest.raises(PoikerasError, match="not trained"):
        poikeras.PostClassifier().predict(frame)
