from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

from poikeras.data.layout import Layout
from poikeras.deploy.export import export_model
from poikeras.deploy.saved import Export
from poikeras.training.devices import Devices, computing_in, policy_for
from poikeras.training.optimizer import FusedAdam
from poikeras.training.presets import PRESETS, Choices
from poikeras.training.run import train
from poikeras.training.source import open_source
from poikeras.training.workspace import open_workspace
from tests.support import IMAGES, TEXTS, TWO


@pytest.fixture
def source(frame):
    """87 training posts in unbalanced classes, which no batch size or device count divides."""
    frame["label"] = frame["label"].where(frame["label"].isin(["Food", "Nightlife Spot"]), "Other")
    frame["split"] = ["train"] * 87 + ["dev"] * 73
    with open_source(frame, Layout()) as source:
        yield source


@pytest.mark.parametrize(
    ("fusion", "preset"), [("gated_xatt", "fast"), ("gmu", "fast"), ("gate", "paper")]
)
def test_two_devices_give_the_weights_of_one(source, tiny, monkeypatch, fusion, preset):
    monkeypatch.setitem(PRESETS, preset, replace(PRESETS[preset], text_dropout=0, image_dropout=0))
    choices = Choices(fusion=fusion, preset=preset, dropout=0, epochs=2, batch_size=9, **tiny)
    choices = replace(choices, learning_rate=1e-3 if preset == "fast" else 1e-4)
    one, two = (train(choices, source, devices=Devices(names)).model for names in ((), TWO))
    assert isinstance(two.trainable_weights[0].value, tf.distribute.DistributedValues)
    for a, b in zip(one.weights, two.weights, strict=True):
        np.testing.assert_allclose(a.numpy(), b.numpy(), atol=1e-4, err_msg=a.path)


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "mixed_float16"])
def test_mixed_precision_on_two_devices_exports_float32(source, tiny, tmp_path, policy):
    with open_workspace(tmp_path / "run") as workspace:
        choices = Choices(preset="best", epochs=3, batch_size=9, **tiny)
        trained = train(choices, source, devices=Devices(TWO, policy), workspace=workspace)
    losses = [row["loss"] for row in trained.metrics["training"]["epochs"]]
    assert losses[-1] < losses[0]
    expected = trained.model({"text": TEXTS, "image": IMAGES})
    export = Export(export_model(trained.model, tmp_path / "models"))
    np.testing.assert_allclose(export(text=TEXTS, image=IMAGES)["scores"], expected, atol=1e-5)
    trained.model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(loaded({"text": TEXTS, "image": IMAGES}), expected, atol=1e-6)

    backbone, ids = loaded.text_encoder.backbone, tf.ones([1, 3], tf.int32)
    inputs = dict.fromkeys(backbone.input, ids)
    with computing_in(policy, [backbone]):
        assert backbone(inputs)["sequence_output"].dtype == policy.removeprefix("mixed_")
    assert backbone(inputs)["sequence_output"].dtype == "float32"


def test_half_precision_needs_tensor_cores():
    policies = [policy_for(capability) for capability in ((6, 1), (7, 5), (9, 0))]
    assert policies == ["float32", "mixed_float16", "mixed_bfloat16"]


def test_fused_adam_is_adam():
    plain, fast, slow = (keras.Variable([1.0, -2.0]) for _ in range(3))
    adam, fused = keras.optimizers.Adam(0.1), FusedAdam([slow], 0.5, learning_rate=0.1)
    for gradient in tf.constant([[0.3, -1.0], [0.1, 2.0], [-0.2, 0.5]]):
        adam.apply([gradient], [plain])
        fused.apply([gradient, gradient], [fast, slow])
    np.testing.assert_allclose(fast.numpy(), plain.numpy(), atol=1e-5)
    np.testing.assert_allclose(slow.numpy(), (plain.numpy() + np.array([1, -2])) / 2, atol=1e-5)
