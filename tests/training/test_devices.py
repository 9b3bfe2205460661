import os
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf

from poikeras.config.posts import PRESETS, PostConfig
from poikeras.deploy.export import export_model
from poikeras.deploy.saved import Export
from poikeras.posts.source import open_posts
from poikeras.posts.training import train
from poikeras.training import devices
from poikeras.training.batches import Batches
from poikeras.training.devices import Devices, computing_in, policy_for
from poikeras.training.optimizer import FusedAdam
from poikeras.training.steps import Scorer, Updater
from poikeras.training.workspace import open_workspace
from tests.support import IMAGES, TEXTS, TWO, python


@pytest.fixture
def source(frame):
    """87 training posts in unbalanced classes, which no batch size or device count divides."""
    frame["label"] = frame["label"].where(frame["label"].isin(["Food", "Nightlife Spot"]), "Other")
    frame["split"] = ["train"] * 87 + ["dev"] * 73
    with open_posts(frame, PostConfig.create(), ["concat"]) as source:
        yield source


@pytest.mark.parametrize(
    ("fusion", "preset"), [("gated_xatt", "fast"), ("gmu", "fast"), ("gate", "paper")]
)
def test_two_devices_give_the_weights_of_one(source, tiny, monkeypatch, fusion, preset):
    monkeypatch.setitem(PRESETS, preset, PRESETS[preset] | {"text_dropout": 0, "image_dropout": 0})
    choices = PostConfig.create(
        fusion=fusion, preset=preset, dropout=0, epochs=2, batch_size=9, **tiny
    )
    choices = choices.change(learning_rate=1e-3 if preset == "fast" else 1e-4)
    one, two = (train(choices, source, devices=Devices(names)).model for names in ((), TWO))
    assert isinstance(two.trainable_weights[0].value, tf.distribute.DistributedValues)
    for a, b in zip(one.weights, two.weights, strict=True):
        np.testing.assert_allclose(a.numpy(), b.numpy(), atol=1e-4, err_msg=a.path)


@pytest.mark.parametrize(
    ("policy", "fusion"), [("mixed_bfloat16", "gated_xatt"), ("mixed_float16", "text")]
)
def test_mixed_precision_on_two_devices_exports_float32(source, tiny, tmp_path, policy, fusion):
    with open_workspace(tmp_path / "run") as workspace:
        choices = PostConfig.create(fusion=fusion, preset="best", epochs=3, batch_size=9, **tiny)
        trained = train(choices, source, devices=Devices(TWO, policy), workspace=workspace)
    losses = [row["dev_loss"] for row in trained.metrics["training"]["epochs"]]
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


def test_an_overflow_on_the_second_device_skips_the_step():
    class Posts(Batches):
        def sides(self, positions):
            values = np.array([[1], [3], [1e5]], np.float32)  # The last is too large for float16.
            return {"text": {"vector": values[positions]}}

    def vote(features, training):
        logits = tf.cast(features["text"]["vector"], tf.float16) * tf.cast(weight.value, tf.float16)
        return {"logits": tf.cast(logits, tf.float32)[:, None]}

    strategy = Devices(TWO).strategy(2)
    with strategy.scope():
        weight = keras.Variable([0.0, 0.0])
        optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(1.0), initial_scale=8)
        optimizer.build([weight])
    head = SimpleNamespace(vote=vote, target="one_label")
    model = SimpleNamespace(head=head, trainable_weights=[weight], encode=lambda x, training: x)
    update = Updater(Scorer(model, np.ones(2, np.float32), 2), optimizer, strategy)
    steps = update(Posts(np.zeros(3, int), np.zeros(3)), np.array([[0, 2], [0, 1]]))
    next(steps)
    assert weight.numpy().tolist() == [0, 0]
    assert optimizer.dynamic_scale.numpy() == 4
    next(steps)
    assert weight.numpy().tolist() == [1, -1]  # The mean gradient of the values 1 and 3.


@pytest.mark.parametrize(
    ("has_driver", "visible", "said"),
    [
        (False, "0", "Device: the CPU.\n"),
        (True, "", "Device: the CPU, since CUDA_VISIBLE_DEVICES hides"),
        (True, "0", "has an NVIDIA driver, but TensorFlow sees NO GPU"),
    ],
)
def test_a_fit_names_its_device(
    make, table, tmp_path, capsys, monkeypatch, has_driver, visible, said
):
    monkeypatch.setattr(devices, "NVIDIA_DRIVER", table if has_driver else tmp_path / "absent")
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: [])
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: [])
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    make(fusion="majority", verbose=True).fit(table)
    assert said in capsys.readouterr().err


@pytest.mark.parametrize(("own", "used"), [(None, "true"), ("false", "false")])
def test_gpu_memory_grows_unless_the_user_says_otherwise(own, used):
    name = "TF_FORCE_GPU_ALLOW_GROWTH"
    environment = {key: value for key, value in (os.environ | {name: own}).items() if value}
    script = f"import os, poikeras; print(os.environ[{name!r}])"
    assert python("-c", script, env=environment).stdout.strip() == used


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
