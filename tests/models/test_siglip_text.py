import numpy as np
import pytest

from poikeras.encoders.pretrained import load_image_encoder
from poikeras.encoders.siglip_text import BATCH_SIZE, caption_vectors, has_text_tower
from poikeras.errors import PoikerasError
from tests.tiny_siglip import WIDTH, write_tiny_siglip

# How the vector of "A zoo!" begins in `transformers`, for each version of the tiny checkpoint.
REFERENCE = {1: [0.31424, -1.5963, -0.32988, -0.59158], 2: [0.30184, -1.9604, -0.59704, -0.23654]}


@pytest.fixture
def siglip(tmp_path):
    return write_tiny_siglip(tmp_path)


@pytest.mark.parametrize("version", REFERENCE)
def test_it_equals_the_reference(version, tmp_path):
    vectors = caption_vectors(write_tiny_siglip(tmp_path, version=version), ["A zoo!"])
    np.testing.assert_allclose(vectors[0, :4], REFERENCE[version], atol=1e-4)


def test_captions_are_as_wide_as_photos(siglip):
    encoder = load_image_encoder(siglip, grid=None, tuned=False)
    _, photos = encoder.encode(np.zeros((2, 32, 32, 3), np.uint8))
    captions = caption_vectors(f"siglip2={siglip}", ["a café", ""])
    assert captions.shape == photos.shape
    assert captions.dtype == np.float32
    assert caption_vectors(siglip, []).shape == (0, WIDTH)


def test_a_vector_does_not_depend_on_the_other_captions(siglip):
    others = [f"bar {n}" for n in range(BATCH_SIZE)]
    among_others = caption_vectors(siglip, [*others, "a zoo"])[-1:]
    np.testing.assert_allclose(among_others, caption_vectors(siglip, ["a zoo"]), atol=1e-5)


@pytest.mark.parametrize("version", [1, 2])
def test_case_punctuation_and_length(version, tmp_path):
    captions = ["a zoo", " A  Zoo", "a zoo!", "x" * 62, "x" * 200]
    vectors = caption_vectors(write_tiny_siglip(tmp_path, version=version), captions)
    plain, capitals, punctuated, full, too_long = vectors
    np.testing.assert_allclose(capitals, plain, atol=1e-5)
    np.testing.assert_allclose(too_long, full, atol=1e-5)
    assert np.allclose(punctuated, plain, atol=1e-5) == (version == 1)


def test_other_encoders_have_no_text_tower(siglip, tmp_path):
    assert has_text_tower(siglip)
    (tmp_path / "config.json").write_text('{"model_type": "dinov2"}')
    for name in (siglip, "xception"):
        assert not has_text_tower(name)
        assert caption_vectors(name, ["a zoo"]) is None


@pytest.mark.parametrize("file", ["tokenizer.model", "tokenizer_config.json", "model.safetensors"])
def test_a_damaged_folder_is_refused(file, siglip, tmp_path):
    (tmp_path / file).write_bytes((tmp_path / file).read_bytes()[:40])
    with pytest.raises(PoikerasError):
        caption_vectors(siglip, ["a zoo"])
