"""Corpora in which few authors, or none, have tweets or photos."""

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import pan2018
from poikeras import PoikerasError
from tests.pan.support import add_author, run_table
from tests.support import encoded, picture

KINDS = st.sampled_from(["both", "text", "photo", "nothing"])


def write_authors(corpus, kinds, start=0):
    for number, kind in enumerate(kinds, start):
        label = ("cook", "hiker")[number % 2]
        tweets = [f"{label} again, day {number}"] if kind in ("both", "text") else []
        photos = [encoded(picture(number))] if kind in ("both", "photo") else []
        add_author(corpus, f"a{number}f", label, tweets, photos)


def fit(tiny, corpus, **options):
    options = {"image_encoder": tiny["image_encoder"], "text_system": "word_uni"} | options
    return pan2018.AuthorProfiler(**options, epochs=1, verbose=False).fit(corpus)


@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@example(["text"] * 6 + ["photo"] * 6, ["both"], "concat", "default")
@example(["photo"] * 8, ["text", "nothing"], "concat", "paper")
@given(
    st.lists(KINDS, min_size=4, max_size=14),
    st.lists(KINDS, min_size=1, max_size=3),
    st.sampled_from(["concat", "voting", "text", "image"]),
    st.sampled_from(["default", "paper"]),
)
def test_any_modality_may_be_missing(tiny, tmp_path_factory, train, test, fusion, preset):
    corpus = tmp_path_factory.mktemp("missing")
    write_authors(corpus / "train", train)
    write_authors(corpus / "test", test, start=100)
    enough_text = fusion != "image" and sum(kind in ("both", "text") for kind in train) > 8
    enough_photos = fusion != "text" and sum(kind in ("both", "photo") for kind in train) >= 5
    try:
        profiler = fit(tiny, corpus, fusion=fusion, preset=preset)
    except PoikerasError:
        assert not enough_text
        assert not enough_photos
        return
    scores = run_table(profiler, "predictions.csv").filter(like="p_")
    np.testing.assert_allclose(scores.sum(axis=1), np.ones(len(test)), atol=1e-3)


def test_a_few_authors_photos_leave_no_trace_in_the_model(tiny, tmp_path):
    write_authors(tmp_path, ["both"] * 2 + ["text"] * 10)
    for number in range(6):  # One picture counts once, however many post it.
        add_author(tmp_path, f"same{number}", "cook", [f"cook {number}"], [encoded(picture(99))])
    (profile,) = fit(tiny, tmp_path, preset="paper").model_.profiles.profiles
    assert (profile.fusion, profile.photos) == ("text", None)
    assert not profile.average_photo.numpy().any()


def test_a_few_authors_tweets_are_not_encoded_into_the_model(tiny, tmp_path):
    write_authors(tmp_path, ["text"] + ["nothing"] * 7)
    with pytest.raises(PoikerasError, match="needs 5 training authors with their own tweets"):
        fit(tiny, tmp_path, fusion="text", text_system="encoder", text_encoder=tiny["text_encoder"])
