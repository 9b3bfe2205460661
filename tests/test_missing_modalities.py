"""Posts, splits and tables that lack a text or a photo."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import poikeras
from poikeras import PoikerasError
from poikeras.inputs.average_image import GREY, AverageImage
from poikeras.scoring.calibration import reliability
from tests.support import encoded, picture

WORDS = {"a": "pizza", "b": "hike", "c": "flight"}
COLOURS = {"a": (220, 40, 40), "b": (40, 220, 40), "c": (40, 40, 220)}


def noisy_posts(count, seed):
    """The text always tells the class, and the photo only four times in five."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(list(WORDS), count, p=[0.5, 0.3, 0.2])
    shown = np.where(rng.random(count) < 0.7, labels, rng.choice(list(WORDS), count))
    photos = [
        Image.blend(
            Image.new("RGB", (32, 32), COLOURS[name]), picture(1000 * seed + n, (32, 32)), 0.3
        )
        for n, name in enumerate(shown)
    ]
    texts = [f"{WORDS[label]} {seed} {n}" for n, label in enumerate(labels)]
    return pd.DataFrame({"text": texts, "image": map(encoded, photos), "label": labels})


@pytest.fixture(scope="module")
def complete(make):
    """A fusion that has never seen a post without its text or its photo."""
    table = noisy_posts(400, seed=0).assign(split=["train"] * 300 + ["dev"] * 100)
    return make(epochs=4, learning_rate=0.01).fit(table), table[table["split"] == "train"]


@pytest.mark.parametrize(("blank", "least", "most"), [("text", 0.72, 0.88), ("image", 0.95, 1)])
def test_one_modality_alone_is_used_in_full_and_calibrated(complete, blank, least, most):
    classifier, new = complete[0], noisy_posts(300, seed=1).assign(**{blank: ""})
    scores, truth = (
        classifier.predict_proba(new),
        np.searchsorted(classifier.classes_, new["label"]),
    )
    assert least <= np.mean(scores.argmax(axis=1) == truth) <= most
    assert reliability(truth, scores)["error"] < 0.1
    row = "without_text" if blank == "text" else "without_image"
    assert classifier.evaluate(new)[row]["posts"] == 300


def test_an_empty_post_gets_the_classes_frequencies(complete):
    classifier, train = complete
    frequencies = train["label"].value_counts(normalize=True).sort_index()
    posts = {"text": ["", " \n", ""], "image": [b"", b"", b"no photo"]}
    np.testing.assert_allclose(classifier.model_(posts), [frequencies] * 3, atol=1e-6)


def holey_table(rng):
    """Two to four posts a class in each split. A split may lack every text, or every photo."""
    rows = []
    for split in ("train", "dev", "test"):
        texts, photos = rng.choice([0, 0.3, 1], 2)
        for label in rng.permutation(["a", "b"] * rng.integers(1, 4)):
            text = f"{WORDS[label]} {len(rows)}" if rng.random() < texts else ""
            photo = encoded(picture(len(rows))) if rng.random() < photos else b""
            rows.append((text, photo, label, split))
    return pd.DataFrame(rows, columns=["text", "image", "label", "split"])


def assert_trains(classifier, table):
    train = table[table["split"] == "train"]
    if not any(train["text"]) and not any(train["image"]):
        with pytest.raises(PoikerasError, match="no training post has"):
            classifier.fit(table)
        return
    metrics = classifier.fit(table).metrics_
    assert metrics["test"]["posts"] == sum(table["split"] == "test")
    assert np.isfinite(metrics["calibration"]["after"]["error"])
    assert bool(classifier.model_.tokenizer) == any(train["text"])
    assert hasattr(classifier.model_, "decoder") == any(train["image"])


@pytest.mark.parametrize(
    ("preset", "seed"), [("default", 5), ("best", 1), ("fast", 9), ("paper", 3), ("default", 11)]
)
def test_any_modality_may_be_missing_from_any_split(make, preset, seed):
    assert_trains(make(preset=preset, epochs=1), holey_table(np.random.default_rng(seed)))


def test_one_training_photo_and_none_in_dev_give_a_model_that_does_not_show_it(make):
    table = pd.DataFrame(
        {
            "text": ["pizza", "lake", "tacos", "hike"],
            "image": [encoded(picture()), b"", b"", b""],
            "label": ["a", "b"] * 2,
            "split": ["train", "train", "dev", "dev"],
        }
    )
    classifier = make(preset="default", epochs=1).fit(table)
    dev = classifier.metrics_["dev"]
    assert (dev["with_image"], dev["without_image"]["posts"]) == (None, 2)
    assert (classifier.model_.image_encoder.average_image.numpy() == GREY).all()


@pytest.mark.parametrize(
    ("different", "copies", "is_mean"), [(300, 0, True), (20, 0, False), (300, 60, False)]
)
def test_the_average_image_is_kept_only_if_no_photo_shows_in_it(different, copies, is_mean):
    photos = np.random.default_rng(0).integers(0, 256, (different, 32, 32, 3), np.uint8)
    photos, average = np.concatenate([photos, photos[[0] * copies]]), AverageImage(32)
    for batch in np.array_split(photos, 20):
        average.add(batch)
    np.testing.assert_allclose(average.pixels(), photos.mean(axis=0) if is_mean else GREY, 1e-6)


def test_a_table_without_photos_gives_a_text_model_and_says_so(make, frame, capsys):
    classifier = make(epochs=1, verbose=True).fit(frame[["text", "label"]])
    assert (
        "No training post has a photo, so this run trains --fusion text" in capsys.readouterr().err
    )
    assert classifier.model_.head.fusion == "text"


def test_a_model_of_photos_needs_no_text_column(make, frame):
    photos = frame.loc[frame["image"] != "", ["image", "label"]]
    classifier = make(fusion="image", epochs=1).fit(photos)
    assert len(classifier.predict(photos[["image"]])) == len(photos)
    assert classifier.evaluate(photos)["posts"] == classifier.metrics_["test"]["posts"]
    with pytest.raises(PoikerasError, match="no column 'text'"):
        poikeras.PostClassifier().fit(photos)
