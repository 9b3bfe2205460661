"""What must hold for every fusion, on a model that has been trained."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from poikeras.catalog import FUSIONS
from poikeras.deploy.saved import Export
from tests.support import IMAGES, OBJECTS, TEXTS

INPUTS = {"text": TEXTS, "image": IMAGES, "objects": OBJECTS}
PRESETS = dict.fromkeys(("text", "image", "gated_xatt", "voting", "guided"), "default")
CASES = [(fusion, PRESETS.get(fusion, "fast")) for fusion in FUSIONS]
CASES += [("gated_xatt", "best"), ("gate", "paper")]


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def classifier(request, make, table, tmp_path_factory):
    fusion, preset = request.param
    classifier = make(fusion=fusion, preset=preset, learning_rate=0.003)
    classifier.folder = tmp_path_factory.mktemp(fusion) / "run"
    classifier.fit(table, out=classifier.folder)
    # The export has the very graph that the classifier would trace for itself.
    classifier.run_.backend = Export(classifier.folder / "export" / "1")
    classifier.posts = {name: INPUTS[name] for name in classifier.model_.input}
    classifier.scores = classifier.model_(classifier.posts).numpy()
    return classifier


def test_scores_are_probabilities_with_empty_text_and_missing_images_too(classifier):
    assert classifier.scores.shape == (4, 8)
    np.testing.assert_allclose(classifier.scores.sum(1), 1, atol=1e-5)


def test_a_post_does_not_depend_on_padding_or_batch_mates(classifier):
    for rows in ([0], [1], [3, 0], [2, 1]):
        batch = {name: [values[row] for row in rows] for name, values in classifier.posts.items()}
        np.testing.assert_allclose(classifier.model_(batch), classifier.scores[rows], atol=1e-5)


@pytest.mark.parametrize("modality", INPUTS)
def test_it_uses_exactly_its_modalities(classifier, modality):
    posts = {k: v[::-1] if k == modality else v for k, v in classifier.posts.items()}
    changed = not np.allclose(classifier.model_(posts), classifier.scores, atol=1e-6, rtol=0)
    assert changed == (modality in FUSIONS[classifier.fusion].columns)


def test_the_keras_file_gives_the_same_scores(classifier):
    model = keras.saving.load_model(classifier.folder / "model.keras")
    tensors = {name: tf.constant(values) for name, values in classifier.posts.items()}
    np.testing.assert_allclose(model(tensors), classifier.scores, atol=1e-6)
    assert model.classes == list(classifier.classes_)
    assert len(model.trainable_weights) == len(classifier.model_.trainable_weights)


def test_the_export_gives_the_same_scores(classifier):
    reply = classifier.run_.backend(**classifier.posts)
    np.testing.assert_allclose(reply["scores"], classifier.scores, atol=1e-5)
    assert {len(value) for value in reply.values()} == {4}
    assert (reply["label"] == reply["classes"][range(4), reply["scores"].argmax(1)]).all()
    assert ("text_share" in reply) == (classifier.fusion in ("gate", "gmu", "gated_xatt"))


def test_cached_features_give_the_scores_of_raw_posts(classifier, frame):
    stored = pd.read_csv(classifier.folder / "predictions.csv")
    scores = classifier.predict_proba(frame.set_index("id").loc[stored["id"]])
    np.testing.assert_allclose(scores, stored.filter(like="p_"), atol=1e-3)


def test_an_explanation_gives_what_removing_a_part_does(classifier, frame):
    post = frame[frame["image"] != ""].iloc[0]
    why, uses = (
        classifier.explain("the pizza 😍", post["image"]),
        FUSIONS[classifier.fusion].columns,
    )
    texts, images = ["the pizza 😍", "the 😍", "the pizza 😍"], [post["image"], post["image"], ""]
    scores = classifier.predict_proba(pd.DataFrame({"text": texts, "image": images}))
    whole, *fewer = scores[:, classifier.model_.classes.index(why.predicted)]
    assert why.scores[why.predicted] == pytest.approx(scores[0].max(), abs=1e-5)
    changes = [why.words[1].change if "text" in uses else 0, why.image_change or 0]
    np.testing.assert_allclose(changes, np.subtract(fewer, whole), atol=1e-5)
    assert bool(why.regions) == ("image" in uses or "objects" in uses)
    if classifier.fusion in ("xatt", "gated_xatt", "guided"):
        assert sum(region.attention for region in why.regions) == pytest.approx(1, abs=1e-4)
    assert why.predicted.replace("&", "&amp;") in why._repr_html_()
