"""Which posts a fit encodes."""

import shutil

import keras_hub
import numpy as np
import pandas as pd
import pytest

from poikeras.config.posts import PostConfig
from poikeras.inputs.photos import PhotoInput
from poikeras.inputs.text import TextInput
from poikeras.posts.source import open_posts
from poikeras.records.dataset import NO_LABEL
from poikeras.training.devices import Devices
from poikeras.training.encoding import encode, load_inputs
from poikeras.training.head_fitting import fit_head
from tests.support import encoded, picture


@pytest.fixture
def computed(make, tmp_path, monkeypatch):
    """Fits with a cache of this test's own, and returns how many texts and photos it encoded."""
    monkeypatch.setenv("POIKERAS_CACHE", str(tmp_path / "cache"))
    counts = {}
    for kind in (TextInput, PhotoInput):

        def counted(self, data, rows, engine, compute=kind.compute):
            counts[self.column] = data.has(self.column, rows).sum()
            return compute(self, data, rows, engine)

        monkeypatch.setattr(kind, "compute", counted)

    def computed(posts, **options):
        counts.update(text=0, image=0)
        classifier = make(**{"fusion": "concat", "epochs": 1} | options).fit(posts)
        if not options:
            classifier.predict(posts[:3].assign(text="new"))
        return counts["text"], counts["image"]

    return computed


def test_only_what_is_new_is_encoded(computed, frame, tiny, tmp_path):
    assert computed(frame) == (frame["text"].nunique(), (frame["image"] != "").sum())
    relabelled = frame.assign(label=frame["id"] % 2).sample(frac=1, random_state=0)
    assert computed(relabelled, fusion="gate", seed=1, split_seed=1) == (0, 0)

    new = frame[:2].assign(text=["new", "pizza " * 200], image=[encoded(picture()), ""])
    unlabelled = frame[:1].assign(text="unread", label="", image=[encoded(picture(1))])
    assert computed(pd.concat([new, unlabelled, frame]), seed=1) == (2, 1)

    folder = str(shutil.copytree(tiny["text_encoder"], tmp_path / "edited"))
    backbone = keras_hub.models.Backbone.from_preset(folder)
    backbone.weights[0].assign(backbone.weights[0] * 2)
    backbone.save_to_preset(folder)
    assert computed(frame, fusion="text", text_encoder=folder) == (frame["text"].nunique(), 0)


def test_a_tuned_encoders_token_limit_is_no_part_of_the_key(computed, frame):
    options = {"fusion": "text", "preset": "best"}
    computed(frame, **options)
    frame.loc[:39, "text"] += " pizza" * 100  # These raise the limit.
    assert computed(frame, **options) == (frame["text"][:40].nunique(), 0)


def test_heads_are_fitted_to_any_rows_of_one_encoding(frame, tiny, monkeypatch):
    frame.loc[150:, "label"] = ""
    config = PostConfig.create(fusion="concat", epochs=6, learning_rate=0.02, **tiny)
    with open_posts(frame, config, ["concat"]) as posts:
        assert (posts.labels == NO_LABEL).tolist() == [False] * 150 + [True] * 10
        inputs = load_inputs(config, posts, Devices())
        everything = encode(config, posts, inputs, np.arange(len(posts)))
        assert (everything.stores["image"].lengths > 0).tolist() == (frame["image"] != "").tolist()
        for kind in (TextInput, PhotoInput):
            monkeypatch.setattr(kind, "compute", None)
        for held_out in np.split(np.arange(150), 3)[:2]:
            train = np.setdiff1d(np.arange(150), held_out)
            model = fit_head(config, everything, train, devices=Devices()).model
            raw = {name: list(posts.values(name, held_out)) for name in ("text", "image")}
            assert np.mean(model(raw).numpy().argmax(axis=1) == posts.labels[held_out]) > 0.3
