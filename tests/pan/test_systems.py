"""Every fusion is one Keras model, whose scores are those that training measured."""

import json
from functools import cache
from pathlib import Path

import gensim
import keras
import numpy as np
import pandas as pd
import pytest

import pan2018
from pan2018 import neural
from pan2018.presets import SEQUENCE_FUSIONS
from poikeras import PoikerasError
from poikeras.catalog import FUSIONS
from poikeras.records.schema import serialize_author
from poikeras.training.devices import Devices
from tests.pan.support import eagerly, run_table
from tests.support import IMAGES, TWO

VECTORS = Path(gensim.__file__).parent / "test" / "test_data" / "lee_fasttext_new.bin"
OPTIONS = {
    "text": {"text_system": "avg_fast", "word_vectors": {"en": VECTORS}},
    "concat": {"preset": "paper", "text_encoder": None},
    "voting": {"text_system": "encoder"},
    "gate": {"text_system": "mixed_encoder"},
    "gmu": {"dropout": 0},
}

# Each of these raises on a GPU once op determinism is on, as it is in training.
REFUSED_ON_GPU = {"SparseTensorDenseMatMul", "Bincount", "DenseBincount"}


def fit(tiny, demo, fusion, languages=("en",), **options):
    text_system = None if fusion == "concat" else "word_uni"
    options = tiny | {"text_system": text_system, "epochs": 2} | OPTIONS.get(fusion, {}) | options
    profiler = pan2018.AuthorProfiler(fusion=fusion, verbose=False, **options)
    return profiler.fit(demo, languages=languages)


@pytest.fixture(scope="module")
def fitted(tiny, demo):
    """Gives a fusion's profiler, which is trained once."""

    @cache
    def fitted(fusion):
        languages = ["en", "es"] if fusion == "voting" else ["en"]  # These share both encoders.
        with eagerly(fusion in ("gmu", *SEQUENCE_FUSIONS)):
            return fit(tiny, demo, fusion, languages)

    return fitted


@pytest.mark.parametrize(
    "fusion", [name for name in FUSIONS if "objects" not in FUSIONS[name].columns]
)
def test_a_reloaded_model_gives_the_scores_of_training(fitted, demo, fusion, tmp_path):
    profiler = fitted(fusion)
    expected = run_table(profiler, "predictions.csv")
    profiler.model_.save(tmp_path / "model.keras")
    profiler.run_.model = keras.saving.load_model(tmp_path / "model.keras")
    table = profiler.predict(demo / "test", languages=set(expected["language"]))
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=1e-4)
    assert (table["p_cook"].std() > 1e-4) == (fusion != "majority")


@pytest.mark.parametrize("fusion", ["voting", "gmu", "gated_xatt"])
def test_an_author_with_one_modality_gets_that_modalitys_answer(fitted, fusion):
    contents = [(["soup bread"], []), ([" "], [IMAGES[1]]), ([], [b"junk"])]
    reply = fitted(fusion).run_.backend(author=[serialize_author("en", *one) for one in contents])
    writer, photographer, nobody = reply["scores"]
    np.testing.assert_array_equal(writer, reply["text_scores"][0])
    np.testing.assert_array_equal(photographer, reply["image_scores"][1])
    assert 0.5 not in (writer[0], photographer[0])
    np.testing.assert_array_equal(nobody, [0.5, 0.5])


@pytest.mark.parametrize("fusion", ["text", "gate"])
def test_ops_that_a_deterministic_gpu_refuses_stay_on_the_cpu(fitted, fusion):
    graph = fitted(fusion).run_.backend._answer.graph.as_graph_def()
    nodes = [node for function in graph.library.function for node in function.node_def]
    devices = {node.device for node in nodes if node.op in REFUSED_ON_GPU}
    assert devices == {"/device:CPU:0"}


def test_two_devices_give_the_scores_of_one(fitted, tiny, demo, monkeypatch):
    one = run_table(fitted("gmu"), "predictions.csv")["p_cook"]
    monkeypatch.setattr(neural, "visible_devices", lambda: Devices(TWO))
    two = run_table(fit(tiny, demo, "gmu"), "predictions.csv")["p_cook"]
    np.testing.assert_allclose(two, one, atol=1e-4)


def reloaded(profiler, folder, *, version=3):
    """Through a run folder that lacks the export, which is slow to make."""
    config = dict(profiler.run_.config)
    if version < 3:
        always = ("fusion", "preset", "seed", "text_system", "grouped")
        config["settings"] = {name: config["settings"][name] for name in always}
        options, local = config.pop("options"), config.pop("local")
        if version == 2:
            config["settings"] |= options | {"local": local}
    profiler.model_.save(folder / "model.keras")
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "metrics.json").write_text(json.dumps(profiler.metrics_))
    return pan2018.load(folder, verbose=False)


def test_a_loaded_run_trains_again_with_its_own_options(demo, tmp_path):
    options = {"text_encoder": "e5", "image_encoder": "vgg16", "epochs": 7, "dropout": 0.0}
    first = pan2018.AuthorProfiler(fusion="majority", seed=3, verbose=False, **options)
    again = reloaded(first.fit(demo, languages=["en"]), tmp_path).fit(demo, languages=["en"])
    assert again.get_params() == first.get_params()
    assert again.metrics_ == first.metrics_


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize(
    ("fusion", "option"), [("text", "word_vectors"), ("image", "image_encoder")]
)
def test_a_loaded_run_refuses_to_swap_what_was_a_path(
    fitted, demo, tmp_path, fusion, option, version
):
    profiler = reloaded(fitted(fusion), tmp_path, version=version)
    with pytest.raises(PoikerasError, match=f"set_params: .*{option}"):
        profiler.fit(demo)
    assert "/" not in json.dumps(profiler.run_.config["settings"])
