"""The fast engine, through every interface."""

import io
import shutil
import subprocess
import sys

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import poikeras
from poikeras import PoikerasError
from poikeras.deploy.client import Client
from poikeras.deploy.saved import Export
from poikeras.deploy.server import start_server
from poikeras.encoders import halving
from poikeras.encoders.pretrained import load_text_encoder
from poikeras.engines import conversion, litert, runners
from poikeras.engines.rewrites import rewritten
from poikeras.training.devices import Devices
from tests.support import IMAGES, TEXTS, TWO

POSTS = {"text": TEXTS, "image": IMAGES}


@pytest.fixture(scope="module")
def folder(make, table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("litert") / "run"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(halving, "LEAST_VALUES", 1000)  # The tiny weights count as large.
        make(engine="litert", epochs=8, learning_rate=0.01).fit(table, out=folder)
    return folder


@pytest.fixture(scope="module")
def loaded(folder):
    return poikeras.load(folder, verbose=False)


@pytest.fixture(scope="module")
def fast(folder):
    return Export(folder / "export" / "1")


@pytest.fixture(scope="module")
def plain(folder):
    return Export(folder / "export" / "1", "tensorflow")


@pytest.fixture
def nothing_converted(monkeypatch, tmp_path):
    monkeypatch.setenv("POIKERAS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(runners, "LOADED", {})
    monkeypatch.setattr(litert, "_EXPORTED", {})


def scores_in(text):
    return pd.read_csv(io.StringIO(text)).filter(like="p_").to_numpy()


def test_the_engines_are_close_and_the_plain_one_is_keras(loaded, fast, plain):
    exact = loaded.model_(POSTS).numpy()
    np.testing.assert_allclose(plain(**POSTS)["scores"], exact, atol=1e-5)
    assert 1e-4 < np.abs(fast(**POSTS)["scores"] - exact).max() < 0.05
    assert (fast.engine, fast.outputs) == ("litert", plain.outputs)
    assert fast.identity != plain.identity  # So no job is resumed on the other.


def test_the_report_has_the_scores_that_predicting_gives(cli, folder, loaded, frame, tmp_path):
    stored = pd.read_csv(folder / "predictions.csv")
    posts = frame.set_index("id").loc[stored["id"]]
    posts.to_csv(file := tmp_path / "posts.csv")
    scores = loaded.predict_proba(posts)
    np.testing.assert_allclose(scores, stored.filter(like="p_"), atol=1e-3)
    np.testing.assert_allclose(
        scores_in(cli("predict", folder, "--data", file)[1]), scores, atol=1e-5
    )
    exact = scores_in(cli("predict", folder, "--data", file, "--engine", "tensorflow")[1])
    assert np.abs(exact - scores).max() > 1e-3
    in_python = poikeras.load(folder, engine="tensorflow").predict_proba(posts)
    np.testing.assert_allclose(in_python, exact, atol=1e-5)


def test_a_post_does_not_depend_on_its_batch_mates(fast, frame):
    texts = [*TEXTS, *frame["text"][:60]]
    images = IMAGES * 16
    together = fast(text=texts, image=images)["scores"]
    rng = np.random.default_rng(0)
    for size in (1, 1, 2, 7, 30):
        rows = rng.choice(len(texts), size)
        some = fast(text=[texts[row] for row in rows], image=[images[row] for row in rows])
        np.testing.assert_allclose(some["scores"], together[rows], atol=1e-5)


def test_the_server_answers_as_predict_does(folder, fast):
    server, port, _ = start_server(folder / "export", "poi", host="127.0.0.1", port=0)
    try:
        with Client(f"127.0.0.1:{port}", "poi") as client:
            reply = client(text=[text.encode() for text in TEXTS], image=IMAGES)
    finally:
        server.stop(0)
    np.testing.assert_allclose(reply["scores"], fast(**POSTS)["scores"], atol=1e-6)


def test_an_explanation_is_of_the_same_engine(loaded):
    why = loaded.explain("the pizza was worth the wait")
    scores = loaded.predict_proba(["the pizza was worth the wait", "the was worth the wait"])
    whole, without = scores[:, scores[0].argmax()]
    assert why.scores[why.predicted] == pytest.approx(whole, abs=1e-5)
    assert why.words[1].change == pytest.approx(without - whole, abs=1e-5)


@pytest.mark.usefixtures("nothing_converted")
def test_a_moved_run_converts_nothing_until_its_encoder_is_tuned(folder, tmp_path, capsys):
    moved = poikeras.load(shutil.copytree(folder, tmp_path / "moved"))
    before = moved.embed(TEXTS)
    assert "Converting" not in capsys.readouterr().err
    rng = np.random.default_rng(0)
    for weight in moved.model_.text_encoder.backbone.weights:
        weight.assign(rng.permutation(weight.numpy()))
    after = moved.embed(TEXTS)
    exact = moved.model_.feature_extractor()(
        {"text": tf.constant(TEXTS), "image": tf.fill([4], "")}
    )
    assert np.linalg.norm(after - exact) < 0.1 * np.linalg.norm(before - exact)


@pytest.mark.parametrize("damage", ["changed", "missing"])
def test_a_damaged_encoder_is_refused(cli, folder, tmp_path, damage):
    version = shutil.copytree(folder, tmp_path / "run") / "export" / "1"
    (file,) = version.glob("assets.extra/litert/text_*")
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content) if damage == "changed" else file.unlink()
    with pytest.raises(PoikerasError, match="damaged or incomplete"):
        Export(version)
    assert "damaged or incomplete" in cli("export", tmp_path / "run", "--to", tmp_path / "poi")[2]
    assert not (tmp_path / "poi" / "1").exists()


def test_a_run_of_tensorflow_keeps_it_unless_asked(cli, run, classifier, frame, tmp_path):
    frame[:9].to_csv(file := tmp_path / "posts.csv", index=False)
    assert Export(run / "export" / "1").engine == "tensorflow"
    asked = scores_in(cli("predict", run, "--data", file, "--engine", "litert")[1])
    assert 1e-4 < np.abs(asked - classifier.predict_proba(file)).max() < 0.05
    assert "has only the engine tensorflow" in cli("serve", run / "export", "--engine", "litert")[2]
    assert "Unknown engine 'onnx'" in cli("predict", run, "--text", "a", "--engine", "onnx")[2]


@pytest.mark.usefixtures("preset_engines")
def test_a_gpu_is_used(make, table, folder, monkeypatch):
    monkeypatch.setattr("poikeras.posts.training.visible_devices", lambda: Devices(TWO[:1]))
    assert make(fusion="majority").fit(table).run_.own_engine == "tensorflow"
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: ["a GPU"])
    assert Export(folder / "export" / "1").engine == "tensorflow"


@pytest.mark.usefixtures("preset_engines")
def test_a_tuned_encoder_is_scored_as_it_is_served(make, frame):
    classifier = make(preset="best", fusion="text", epochs=4, learning_rate=0.02).fit(frame)
    stored = pd.read_csv(io.BytesIO(classifier.run_.files["predictions.csv"]))
    posts, scores = frame.set_index("id").loc[stored["id"]], stored.filter(like="p_").to_numpy()
    np.testing.assert_allclose(classifier.predict_proba(posts), scores, atol=1e-5)
    exact = classifier.set_params(engine="tensorflow").predict_proba(posts)
    assert np.abs(exact - scores).max() > 1e-4


@pytest.mark.usefixtures("nothing_converted")
def test_an_encoder_that_litert_gets_wrong_stays_on_tensorflow(tiny, monkeypatch, capsys):
    _, encoder = load_text_encoder(tiny["text_encoder"], pooling="mean", tuned=False)
    monkeypatch.setattr(conversion, "_converted", lambda _: b"no model")
    assert litert.LiteRtEngine().stand_in(encoder) is None
    assert "TensorFlow will run it" in capsys.readouterr().err


def test_the_rewrites_change_no_feature(tiny):
    _, encoder = load_text_encoder(tiny["text_encoder"], pooling="mean", tuned=False)
    scale = encoder.backbone.embeddings_layer_norm.gamma
    scale.assign(np.random.default_rng(0).lognormal(size=scale.shape))
    inputs = tf.constant([[2, 9, 17, 3]]), tf.ones([1, 4], bool)
    with rewritten(encoder):
        inside = encoder.encode(*inputs)[0]
    np.testing.assert_allclose(inside, encoder.encode(*inputs)[0], atol=1e-4)


def test_half_precision_on_disk_loses_nothing(folder, loaded, run):
    assert {weight.dtype for weight in loaded.model_.text_encoder.weights} == {"float32"}
    assert (folder / "model.keras").stat().st_size < (run / "model.keras").stat().st_size - 10_000
    stored = tf.train.load_checkpoint(str(folder / "export/1/variables/variables"))
    assert tf.float16 in stored.get_variable_to_dtype_map().values()
    export = tf.saved_model.load(str(folder / "export" / "1"))
    tensors = {name: tf.constant(values) for name, values in POSTS.items()}
    scores = export.signatures["serving_default"](**tensors)["scores"]
    np.testing.assert_allclose(
        scores, keras.saving.load_model(folder / "model.keras")(POSTS), atol=1e-5
    )


ON_AVX2 = """
import sys, pathlib, numpy as np
from poikeras.engines.runners import TextRunner
assert not np._core._multiarray_umath.__cpu_features__["AVX512F"]
ids = np.arange(96, dtype="int32").reshape(4, 24)
np.save(sys.argv[2], TextRunner("", pathlib.Path(sys.argv[1]).read_bytes())(ids, ids >= 0)[0])
"""


@pytest.mark.skipif(not shutil.which("valgrind"), reason="Valgrind's CPU has AVX2 and no more.")
def test_int8_does_not_saturate_on_a_cpu_with_only_avx2(folder, loaded, tmp_path):
    (file,) = folder.glob("export/1/assets.extra/litert/text_*")
    command = ["valgrind", "-q", "--tool=none", sys.executable, "-c", ON_AVX2]
    subprocess.run([*command, file, tmp_path / "steps.npy"], check=True)
    ids = np.arange(96, dtype="int32").reshape(4, 24)
    here = runners.TextRunner("", file.read_bytes())(ids, ids >= 0)[0]
    exact = loaded.model_.text_encoder(ids, ids >= 0)[0].numpy()
    error, usual = (np.linalg.norm(x - exact) for x in (np.load(tmp_path / "steps.npy"), here))
    assert error < 1.5 * usual
