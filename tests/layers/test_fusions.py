"""Each layer against its equations in NumPy. `test_jax.py` runs this file again on JAX."""

import keras
import numpy as np
import pytest
from scipy.special import expit, softmax

from poikeras import layers

RNG = np.random.default_rng(0)
TOKENS = RNG.normal(size=(3, 5, 6)).astype("float32")
REGIONS = RNG.normal(size=(3, 4, 7)).astype("float32")
TEXT, IMAGE = TOKENS[:, 0], REGIONS[:, 0]
TEXT_MASK = np.arange(5) < np.array([[5], [2], [1]])
IMAGE_MASK = np.arange(4) < np.array([[2], [4], [3]])
POOLED = [layers.Concat, layers.ModalityAttention, layers.Gate, layers.GMU, layers.Voting]
CROSS = [layers.CrossAttention, layers.GatedCrossAttention]


def built(layer):
    """With random biases and statistics too, so that no term of an equation is zero."""
    layer(*inputs_of(type(layer)))
    rng = np.random.default_rng(1)
    for weight in layer.weights:
        low = 0.5 if "variance" in weight.name else -0.5
        weight.assign(rng.uniform(low, low + 1, weight.shape))
    return layer


def inputs_of(kind):
    return (TOKENS, REGIONS) if kind in CROSS else (TEXT, IMAGE)


def dense(layer, x):
    kernel, bias = layer.get_weights()
    return x @ kernel + bias


def close(actual, expected):
    np.testing.assert_allclose(*map(keras.ops.convert_to_numpy, (actual, expected)), atol=1e-5)


def gate(layer, text, image):
    return expit(dense(layer.gate, np.concatenate([text, image], -1)))


def projections(layer, text, image):
    return dense(layer.text_projection, text), dense(layer.image_projection, image)


def both_ways(text, image):
    def attend(queries, values):
        return softmax(queries @ values.T / np.sqrt(values.shape[1]), axis=1) @ values

    return attend(text, image).mean(0) + attend(image, text).mean(0)


def unpadded():
    return [(TOKENS[i][TEXT_MASK[i]], REGIONS[i][IMAGE_MASK[i]]) for i in range(3)]


def test_concat():
    layer = built(layers.Concat())
    close(layer(TEXT, IMAGE), np.hstack([TEXT, dense(layer.image_projection, IMAGE)]))
    assert layer(TEXT, IMAGE).shape == (3, 12)


def test_attention_has_its_softmax_over_the_modalities():
    layer = built(layers.ModalityAttention(8))
    text, image = np.tanh(projections(layer, TEXT, IMAGE))
    share = expit((text - image) @ layer.query.numpy())
    close(layer(TEXT, IMAGE), share * text + (1 - share) * image)


def test_gate():
    layer = built(layers.Gate(8, return_text_share=True))
    z, (text, image) = gate(layer, TEXT, IMAGE), np.tanh(projections(layer, TEXT, IMAGE))
    fused, share = layer(TEXT, IMAGE)
    close(fused, z * text + (1 - z) * image)
    close(share, z.mean(1))


def test_gmu():
    def normalise(norm, x):
        scale, shift, mean, variance = norm.get_weights()
        return scale * (x - mean) / np.sqrt(variance + norm.epsilon) + shift

    layer = built(layers.GMU(8, dropout=0.5))
    inputs = normalise(layer.text_norm, TEXT), normalise(layer.image_norm, IMAGE)
    z, (text, image) = gate(layer, *inputs), np.tanh(projections(layer, *inputs))
    close(layer(TEXT, IMAGE), z * text + (1 - z) * image)
    passes = [keras.ops.convert_to_numpy(layer(TEXT, IMAGE, training=True)) for _ in range(2)]
    assert not np.allclose(*passes)


def test_voting():
    layer = built(layers.Voting(4))
    close(layer(TEXT, IMAGE), softmax(projections(layer, TEXT, IMAGE), axis=-1).mean(0))


def test_cross_attention():
    layer = built(layers.CrossAttention(8))
    expected = [both_ways(*projections(layer, *post)) for post in unpadded()]
    close(layer(TOKENS, REGIONS, text_mask=TEXT_MASK, image_mask=IMAGE_MASK), expected)


@pytest.mark.parametrize("pooled", [{}, {"text_vector": TEXT, "image_vector": IMAGE}])
def test_gated_cross_attention(pooled):
    layer = built(layers.GatedCrossAttention(8))
    expected = []
    for i, post in enumerate(unpadded()):
        z = gate(layer, TEXT[i], IMAGE[i]) if pooled else gate(layer, *(x.mean(0) for x in post))
        text, image = map(np.tanh, projections(layer, *post))
        expected.append(both_ways(z * text, (1 - z) * image))
    close(layer(TOKENS, REGIONS, text_mask=TEXT_MASK, image_mask=IMAGE_MASK, **pooled), expected)


@pytest.mark.parametrize("kind", CROSS)
def test_a_wholly_masked_side_has_no_effect(kind):
    layer, nothing = built(kind(8)), np.zeros((3, 4), bool)
    fused = keras.ops.convert_to_numpy(layer(TOKENS, REGIONS, image_mask=nothing))
    assert np.isfinite(fused).all()
    close(layer(TOKENS, REGIONS + 5, image_mask=nothing), fused)


@pytest.mark.parametrize("kind", CROSS)
def test_keras_masks_are_picked_up(kind):
    ids, regions = keras.Input((None,), dtype="int32"), keras.Input((4, 7))
    fused = kind(8)(keras.layers.Embedding(9, 6, mask_zero=True)(ids), regions)
    model = keras.Model([ids, regions], fused)
    close(model([np.array([[3, 4, 0, 0]]), REGIONS[:1]]), model([np.array([[3, 4]]), REGIONS[:1]]))


@pytest.mark.parametrize("kind", POOLED + CROSS)
def test_inputs_of_the_wrong_rank_are_refused(kind):
    with pytest.raises(ValueError, match=r"Received: text\.shape"):
        kind()(*((TEXT, IMAGE) if kind in CROSS else (TOKENS, REGIONS)))


@pytest.mark.parametrize("kind", POOLED + CROSS)
def test_trains_and_reloads_inside_another_model(kind, tmp_path):
    data = list(inputs_of(kind))
    inputs = [keras.Input(x.shape[1:]) for x in data]
    model = keras.Model(inputs, keras.layers.Dense(1)(kind(name="fusion")(*inputs)))
    before = model.get_layer("fusion").get_weights()
    model.compile("adam", "mse")
    model.train_on_batch(data, np.ones((3, 1)))
    for old, new in zip(before, model.get_layer("fusion").get_weights(), strict=True):
        assert not np.array_equal(old, new)
    model.save(tmp_path / "model.keras")
    close(keras.saving.load_model(tmp_path / "model.keras")(data), model(data))


def test_guided_attention_reads_only_the_real_objects():
    layer = layers.GuidedAttention(8)
    fused = keras.ops.convert_to_numpy(layer(TEXT, REGIONS, image_mask=IMAGE_MASK))
    for row, (_, objects) in enumerate(unpadded()):
        hidden = np.tanh(dense(layer.key, objects) + dense(layer.query, TEXT[row]))
        attended = softmax(hidden @ layer.relevance.numpy()) @ objects
        text, image = np.tanh(projections(layer, TEXT[row], attended))
        close(fused[row], np.hstack([text, image, text * image]))
