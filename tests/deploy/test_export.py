import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

import poikeras
from poikeras.deploy import checks, probe
from poikeras.deploy.versions import INFO
from tests.support import IMAGES, TEXTS, python

WITHOUT_POIKERAS = """
import gc, json, sys
gc.disable()
sys.modules["poikeras"] = sys.modules["keras_hub"] = None
import tensorflow as tf, tensorflow_text
texts, images = eval(sys.stdin.read())
export = tf.saved_model.load(sys.argv[1])
reply = export.signatures["serving_default"](text=tf.constant(texts), image=tf.constant(images))
print(json.dumps(reply["scores"].numpy().tolist()))
"""


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "copy")


@pytest.fixture(scope="module")
def majority(make, table):
    return make(fusion="majority").fit(table)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_moved_export_runs_without_poikeras(copy, expected):
    result = python("-c", WITHOUT_POIKERAS, copy / "export" / "1", input=repr((TEXTS, IMAGES)))
    np.testing.assert_allclose(json.loads(result.stdout), expected, atol=1e-5)


def test_an_export_holds_each_weight_once_and_nothing_private(run, classifier, frame, tiny):
    model = classifier.model_
    stored = sum(path.stat().st_size for path in (run / "export/1/variables").iterdir())
    assert stored < 1.2 * 4 * (model.count_params() - model.image_encoder.backbone.count_params())
    names = " ".join(
        node.name
        for f in checks._read_graph(run / "export/1").graph_def.library.function
        for node in f.node_def
    )
    assert "Conv2D" in names or "convolution" in names
    assert "batchnorm/Rsqrt" not in names
    content = b"".join(path.read_bytes() for path in (run / "export").rglob("*") if path.is_file())
    private = [
        f"{Path.home()}/",
        str(run),
        str(Path(__file__).parents[2]),
        *tiny.values(),
        *frame["text"],
    ]
    assert not [text for text in private if text.encode() in content]


def test_the_warm_up_requests_can_be_answered(run, export):
    signatures = set()
    for record in tf.data.TFRecordDataset(run / "export/1/assets.extra/tf_serving_warmup_requests"):
        request = prediction_log_pb2.PredictionLog.FromString(record.numpy()).predict_log.request
        inputs = {name: list(tensor.string_val) for name, tensor in request.inputs.items()}
        assert export.run(request.model_spec.signature_name, inputs)["image_status"][0] == b"ok"
        signatures.add(request.model_spec.signature_name)
    assert signatures == {"serving_default", "embeddings"}


def test_export_adds_the_next_version(cli, run, majority, tmp_path):
    (tmp_path / "9").mkdir()
    assert cli("export", run, "--to", tmp_path)[0] == 0
    assert majority.export(tmp_path, allow_change=True) == tmp_path / "11"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["10", "11", "9"]


@pytest.mark.usefixtures("replayed_exports")
def test_an_export_with_other_scores_is_not_published(cli, copy, tmp_path):
    edit(copy / "export/1/assets.extra/check.json", outputs={"scores": [[0.125] * 8] * 4})
    assert "differ from the trained model's" in cli("export", copy, "--to", tmp_path / "base")[2]
    assert not list((tmp_path / "base").iterdir())


def test_other_classes_or_another_signature_need_asking_for(cli, majority, run, copy):
    with pytest.raises(poikeras.PoikerasError, match="the output embedding of embeddings"):
        majority.export(copy / "export")
    edit(copy / "export" / "1" / INFO, classes=["a", "b"])
    assert "not 'a', 'b'" in cli("export", run, "--to", copy / "export")[2]
    assert "export/2" in cli("export", run, "--to", copy / "export", "--allow-change")[1]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: tf.ensure_shape(tf.py_function(abs, [x], tf.float32), [None]), "EagerPyFunc"),
        (tf.function(lambda x: x + 1, jit_compile=True), "needs XLA"),
        (tf.reduce_sum, "not the first dimension of the output y"),
    ],
)
def test_what_the_server_cannot_run_is_refused(tmp_path, function, message):
    signature = tf.function(lambda x: {"y": function(x)}, [tf.TensorSpec([None])], autograph=False)
    with pytest.raises(poikeras.PoikerasError, match=message):
        checks.publish(
            tmp_path, lambda draft: tf.saved_model.save(tf.Module(), str(draft), signature)
        )


def test_a_full_disk_is_a_plain_error_and_leaves_no_draft(majority, tmp_path, monkeypatch):
    def fill_the_disk(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "No space left on device")

    monkeypatch.setattr(tf.saved_model, "save", fill_the_disk)
    with pytest.raises(poikeras.PoikerasError, match="failed: No space left on device"):
        majority.export(tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_text_ops_are_found_under_their_macos_names(tmp_path, monkeypatch):
    ops = tmp_path / "python" / "ops"
    ops.mkdir(parents=True)
    for name in ("__init__.py", "_normalize_ops.dylib"):
        (ops / name).touch()
    package = SimpleNamespace(origin=tmp_path / "__init__.py")
    monkeypatch.setattr(probe, "find_spec", lambda _: package)
    assert probe.text_op_libraries() == [ops / "_normalize_ops.dylib"]
