"""The few tests that download the encoders of `fast` and `default`."""

import numpy as np
import pytest
import tensorflow as tf

import poikeras
from poikeras.deploy.saved import Export
from poikeras.encoders.pretrained import load_text_encoder
from poikeras.preprocess.tokens import Tokenizer
from tests.support import IMAGES, TEXTS

pytestmark = pytest.mark.weights

# From the `transformers` tokenizer of sentence-transformers/all-MiniLM-L6-v2.
REFERENCE_IDS = {
    "Café ÜBER Straße": [7668, 19169, 2358, 27807],
    "so good😍 ❤️ ♥": [2061, 100, 100, 1625],
    "中国菜！ラーメン": [1746, 1799, 100, 1986, 1731, 30265, 30252, 30263],
    "한국": [1469, 30006, 30021, 29991, 30014, 30020],
    "مطعم Привет": [1295, 29828, 29830, 22192, 1194, 16856, 10325, 25529, 15290, 22919],
    "ΟΔΟΣ": [1169, 29722, 29730, 29733],
    "a\u200bb\xa0$5.99 “hi”": [11113, 1002, 1019, 1012, 5585, 1523, 7632, 1524],
}


def test_token_ids_equal_the_references():
    vocabulary, _ = load_text_encoder("minilm", pooling="mean", tuned=False)
    pieces = Tokenizer(vocabulary, 64).pieces(tf.constant(list(REFERENCE_IDS)))
    assert pieces.to_list() == list(REFERENCE_IDS.values())


@pytest.fixture
def optimised_graphs():
    """As users have them. The other tests go without."""
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})
    yield
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


@pytest.mark.usefixtures("few_labels")
def test_the_built_in_descriptions_classify_without_labels_and_better_with_some(frame):
    frame = frame[frame["image"] == ""]  # The others' texts may be vague.
    classifier = poikeras.PostClassifier(classes="poi", fusion="text", preset="fast")
    without = classifier.fit().score(frame, frame["label"])
    assert without > 0.7
    assert classifier.fit(frame).metrics_["cross_validation"]["accuracy"] > without


@pytest.mark.usefixtures("optimised_graphs", "preset_engines")
@pytest.mark.parametrize("preset", ["fast", "default"])
def test_a_preset_learns_the_demo_from_both_modalities(preset, frame, tmp_path):
    frame["split"] = ["train"] * 128 + ["dev"] * 16 + ["test"] * 16
    classifier = poikeras.PostClassifier(preset=preset).fit(frame, out=tmp_path / "run")
    assert classifier.metrics_["test"]["accuracy"] > 0.8
    assert classifier.metrics_["tokens"]["unknown"] == 0
    scores = classifier.model_({"text": TEXTS, "image": IMAGES}).numpy()
    assert classifier.classes_[scores[0].argmax()] == "Food"
    for engine, tolerance in (("tensorflow", 1e-4), (None, 0.05)):
        export = Export(tmp_path / "run" / "export" / "1", engine)
        together = export(text=TEXTS, image=IMAGES)["scores"]
        np.testing.assert_allclose(together, scores, atol=tolerance)
        for row in range(len(TEXTS)):
            alone = export(text=[TEXTS[row]], image=[IMAGES[row]])["scores"]
            np.testing.assert_allclose(alone[0], together[row], atol=1e-4)
    assert len(list(tmp_path.glob("run/export/1/assets.extra/litert/*.tflite"))) == 2
