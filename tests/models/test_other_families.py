"""Encoders that are not a WordPiece BERT or a CNN, from local folders."""

import io

import keras_hub
import numpy as np
import sentencepiece

import poikeras
from poikeras.deploy.saved import Export
from tests.support import IMAGES, TEXTS


def test_sentence_piece_with_a_tuned_dinov2(make, frame, tmp_path):
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(frame["text"]), model_writer=proto, vocab_size=120, minloglevel=2
    )
    text, image = str(tmp_path / "text"), str(tmp_path / "image")
    keras_hub.tokenizers.XLMRobertaTokenizer(proto.getvalue()).save_to_preset(text)
    keras_hub.models.XLMRobertaBackbone(122, 1, 2, 16, 16).save_to_preset(text)
    shapes = dict.fromkeys(("image_shape", "position_embedding_shape"), (280, 280, 3))
    keras_hub.models.DINOV2Backbone(56, 1, 16, 2, 16, **shapes).save_to_preset(image)
    keras_hub.layers.DINOV2ImageConverter(scale=1 / 255).save_to_preset(image)

    options = {"preset": "paper", "epochs": 1, "learning_rate": 0.01}
    trained = make(text_encoder=text, image_encoder=image, **options).fit(frame)
    posts = {"text": TEXTS, "image": IMAGES}
    # keras-hub by itself keeps tuned positions only if their sum has fallen.
    positions = trained.model_.image_encoder.backbone.embeddings.interpolated_position_embeddings
    positions.assign_add(np.random.default_rng(0).uniform(size=positions.shape))
    trained.save(tmp_path / "run")
    expected = trained.model_(posts)
    assert trained.model_.image_encoder.regions == 16
    np.testing.assert_allclose(poikeras.load(tmp_path / "run").model_(posts), expected, atol=1e-5)
    reply = Export(tmp_path / "run" / "export" / "1")(text=TEXTS, image=IMAGES)
    np.testing.assert_allclose(reply["scores"], expected, atol=1e-5)
