import numpy as np
import pytest

from poikeras import PoikerasError
from poikeras.config.posts import PostConfig
from poikeras.encoders.pretrained import load_text_encoder
from poikeras.posts import choices
from poikeras.posts.choices import suited_to_posts
from poikeras.posts.source import open_posts


def opened(frame):
    return open_posts(frame, PostConfig.create(), ["concat"])


@pytest.mark.parametrize(
    ("fusion", "encoder", "expected"),
    [
        ("text", None, (2, 2e-5, 0.1)),
        ("image", "resnet101", (5, 1e-4, 0.2)),
        ("image", "efficientnet", (7, 1e-5, 0.5)),
        ("image", None, (6, 1e-5, 0.5)),
        ("concat", "resnet101", (2, 1e-5, 0.25)),
        ("concat", "hf://timm/efficientnet_b0.ra_in1k", (4, 1e-5, 0.25)),
        ("attention", None, (3, 1e-5, 0.25)),
        ("xatt", None, (3, 1e-5, 0.15)),
        ("gated_xatt", None, (2, 1e-5, 0.05)),
    ],
)
def test_the_papers_recipes(fusion, encoder, expected):
    settings = PostConfig.create(preset="paper", fusion=fusion, image_encoder=encoder)
    assert (settings.epochs, settings.learning_rate, settings.dropout) == expected


def test_the_text_encoder_follows_the_language_unless_it_is_named(frame):
    spanish = frame.assign(
        text=[f"qué rico estaba el café de esta mañana {i}" for i in frame["id"]]
    )
    with opened(frame) as source:
        assert suited_to_posts(PostConfig.create(), source).text_encoder == "e5"
    with opened(spanish) as source:
        assert suited_to_posts(PostConfig.create(), source).text_encoder == "multilingual"
        assert suited_to_posts(PostConfig.create(preset="paper"), source).text_encoder == "mbert"
        assert (
            suited_to_posts(PostConfig.create(text_encoder="bert"), source).text_encoder == "bert"
        )


def test_best_tunes_only_on_enough_posts_or_when_given_epochs(frame, monkeypatch):
    with opened(frame.assign(split=["train"] * 120 + ["dev"] * 40)) as source:
        few = suited_to_posts(PostConfig.create(preset="best", dropout=0.4), source)
        assert (few.tune_text, few.image_encoder, few.dropout) == (False, "siglip", 0.4)
        assert suited_to_posts(PostConfig.create(preset="best", epochs=5), source).tune_text
        monkeypatch.setattr(choices, "TUNED_FROM", 120)
        assert suited_to_posts(PostConfig.create(preset="best"), source).tune_text
        assert not suited_to_posts(
            PostConfig.create(preset="best", fusion="image"), source
        ).tune_text
        assert not suited_to_posts(
            PostConfig.create(preset="best", subset="with-image"), source
        ).tune_text


def test_best_tunes_only_the_top_layers_and_probes_the_frozen_encoder(make, table, tiny):
    classifier = make(preset="best").fit(table)
    before = load_text_encoder(tiny["text_encoder"], pooling="mean", tuned=False)[1].backbone
    after = classifier.model_.text_encoder.backbone
    pairs = [
        (a.get_weights(), b.get_weights()) for a, b in zip(before.layers, after.layers, strict=True)
    ]
    changed = [not all(map(np.array_equal, *pair, strict=True)) for pair in pairs]
    assert changed == [layer in before.transformer_layers for layer in before.layers]
    assert set(classifier.metrics_["mix"]) == {"fusion", "image"}


def test_an_encoder_that_cannot_read_the_posts_is_refused(make, frame):
    with pytest.raises(PoikerasError, match="can't read these posts"):
        make().fit(frame.assign(text=[f"这家餐厅很好吃 {i}" for i in frame["id"]]))


@pytest.mark.parametrize(("column", "advice"), [("text", "image"), ("image", "text")])
def test_a_model_of_a_modality_that_no_post_has_is_refused(make, frame, column, advice):
    with pytest.raises(PoikerasError, match=f"use fusion='{advice}'"):
        make(fusion=column).fit(frame.assign(**{column: ""}))


def test_the_token_limit_follows_the_data_except_in_the_paper(make, frame):
    frame["text"] = "pizza " * 100 + frame["text"]
    fast, paper = (make(fusion="text", preset=p, epochs=1).fit(frame) for p in ("fast", "paper"))
    assert fast.model_.tokenizer.max_tokens > 100
    assert fast.metrics_["tokens"] == {"unknown": 0, "truncated": 0}
    assert paper.model_.tokenizer.max_tokens == 50
    assert paper.metrics_["tokens"]["unknown"] > 0  # Its emoji are not named.
    assert 0.5 < paper.metrics_["tokens"]["truncated"] < 0.6


def test_class_weights_are_balanced(make, frame):
    """With nothing to go on, the paper's recipe gives every class the same score."""
    frame = frame.assign(
        text="same", label=["a", "a", "a", "b"] * 40, split=["train"] * 120 + ["dev"] * 40
    )
    classifier = make(fusion="text", preset="paper", epochs=15, batch_size=120, learning_rate=0.003)
    np.testing.assert_allclose(classifier.fit(frame).predict_proba(frame[:1]), 0.5, atol=0.06)
    np.testing.assert_allclose(
        make(fusion="majority").fit(frame).predict_proba(frame[:1]), [[0.75, 0.25]]
    )


@pytest.mark.parametrize(
    ("subset", "tested_without"), [("with-image", False), ("train-with-image", True)]
)
def test_subsets(make, table, subset, tested_without):
    metrics = make(subset=subset).fit(table).metrics_
    assert metrics["dev"]["without_image"] is None
    assert bool(metrics["test"]["without_image"]) == tested_without
