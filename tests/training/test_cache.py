"""Which posts a fit encodes."""

import shutil

import keras_hub
import pandas as pd
import pytest

from poikeras.inputs.photos import PhotoInput
from poikeras.inputs.text import TextInput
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
