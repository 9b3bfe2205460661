import keras
import numpy as np
import pytest
import tensorflow as tf

from poikeras import PoikerasError
from poikeras.encoders.pretrained import load_image_encoder, load_text_encoder
from poikeras.inputs import average_image
from tests.support import IMAGES, TEXTS, encoded, picture


@pytest.fixture
def model(run):
    return keras.saving.load_model(run / "model.keras")


def test_to_the_head_no_image_means_the_average_image(model):
    average = picture(size=(32, 32))
    model.image_encoder.set_average_image(np.asarray(average, np.float32))
    images = tf.constant([b"", encoded(average, "PNG")])
    posts = {"text": tf.constant(["brunch"] * 2), "image": images}
    scores = model.head(model.encode(model.prepare(posts)))["scores"]
    np.testing.assert_allclose(scores[0], scores[1], atol=0.01)


def test_the_average_image_is_the_mean_of_the_training_photos_alone(make, frame, monkeypatch):
    monkeypatch.setattr(average_image, "LEAST_PHOTOS", 1)  # So few would give plain grey.
    frame["split"] = ["train"] * 80 + ["dev"] * 80
    model = make(fusion="image", epochs=1).fit(frame).model_
    files = [tf.io.read_file(path) for path in frame["image"][:80] if path]
    expected = model.decoder(tf.stack(files))[0].numpy().mean(0)
    np.testing.assert_allclose(model.image_encoder.average_image, expected, atol=1e-3)


@pytest.mark.parametrize(("tuned", "expected"), [(False, [1]), (True, [2, 1])])
def test_posts_without_an_image_are_not_encoded(tiny, monkeypatch, tuned, expected):
    encoder, seen = load_image_encoder(tiny["image_encoder"], grid=2, tuned=tuned), []
    encode = encoder.encode
    monkeypatch.setattr(encoder, "encode", lambda x: seen.append(len(x)) or encode(x))
    for present in ([False, True, False], [False] * 3):
        regions, _ = encoder(tf.zeros([3, 32, 32, 3], tf.uint8), tf.constant(present))
        assert regions.shape == (3, 4, 64)
    assert seen == expected


def test_a_failed_load_is_an_error_and_never_random_weights(tmp_path, tiny):
    (tmp_path / "weights.h5").write_text("not weights")
    for name in (str(tmp_path), f"xception={tmp_path}/weights.h5", tiny["text_encoder"]):
        with pytest.raises(PoikerasError, match="image encoder"):
            load_image_encoder(name, grid=None, tuned=False)
    with pytest.raises(PoikerasError, match="not a text encoder"):
        load_text_encoder(tiny["image_encoder"], pooling="mean", tuned=False)


@pytest.mark.filterwarnings("ignore:Gradients do not exist")
def test_a_trained_model_can_be_tuned_on_new_labels(model, tmp_path):
    features = model.feature_extractor()
    model.text_encoder.trainable = model.image_encoder.trainable = True
    new = keras.Model(features.input, keras.layers.Dense(2, "softmax")(features.output))
    new.compile(keras.optimizers.Adam(1e-3), "sparse_categorical_crossentropy")
    posts = {"text": tf.constant(TEXTS), "image": tf.constant(IMAGES)}
    before = [e.backbone.get_weights()[0] for e in (model.text_encoder, model.image_encoder)]
    new.fit(tf.data.Dataset.from_tensors((posts, [0, 1, 1, 0])), epochs=3, shuffle=False, verbose=0)
    for old, encoder in zip(before, (model.text_encoder, model.image_encoder), strict=True):
        assert not np.array_equal(old, encoder.backbone.get_weights()[0])
    new.save(tmp_path / "new.keras")
    np.testing.assert_allclose(keras.saving.load_model(tmp_path / "new.keras")(posts), new(posts))


def test_keras_predict_takes_lists(classifier):
    model, posts = classifier.model_, {"text": TEXTS, "image": IMAGES}
    np.testing.assert_allclose(
        model.predict(posts, batch_size=3, verbose=0), model(posts), atol=1e-5
    )
