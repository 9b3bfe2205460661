"""Every fusion is one Keras model, whose scores are those that training measured."""

import io
from pathlib import Path

import gensim
import keras
import numpy as np
import pandas as pd
import pytest

import pan2018
from pan2018 import neural
from poikeras.catalog import FUSIONS
from poikeras.training.devices import Devices
from tests.support import TWO

VECTORS = Path(gensim.__file__).parent / "test" / "test_data" / "lee_fasttext_new.bin"
OPTIONS = {
    "text": {"text_system": "avg_fast", "word_vectors": {"en": VECTORS}},
    "concat": {"preset": "paper", "text_encoder": None},
    "voting": {"text_system": "mixed_encoder"},
}


def fit(tiny, demo, fusion, languages=("en",), **options):
    options = (
        tiny | {"text_system": None if fusion == "concat" else "word_uni", "epochs": 3} | options
    )
    profiler = pan2018.AuthorProfiler(fusion=fusion, verbose=False, **options)
    return profiler.fit(demo, languages=languages)


@pytest.mark.parametrize("fusion", [name for name in FUSIONS if not FUSIONS[name].objects])
def test_a_reloaded_model_gives_the_scores_of_training(tiny, demo, fusion, tmp_path):
    languages = ["en", "es"] if fusion == "voting" else ["en"]  # These two share both encoders.
    profiler = fit(tiny, demo, fusion, languages, **OPTIONS.get(fusion, {}))
    expected = pd.read_csv(io.BytesIO(profiler._run.files["predictions.csv"]), dtype={"id": str})
    profiler.model_.save(tmp_path / "model.keras")
    profiler._run.model = keras.saving.load_model(tmp_path / "model.keras")
    table = profiler.predict(demo / "test", languages=languages)
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=1e-4)
    assert (table["p_cook"].std() > 1e-4) == (fusion != "majority")


def test_two_devices_give_the_scores_of_one(tiny, demo, monkeypatch):
    def scores():
        return pd.read_csv(
            io.BytesIO(fit(tiny, demo, "gmu", dropout=0)._run.files["predictions.csv"])
        )["p_cook"]

    one = scores()
    monkeypatch.setattr(neural, "visible_devices", lambda: Devices(TWO))
    np.testing.assert_allclose(scores(), one, atol=1e-4)
