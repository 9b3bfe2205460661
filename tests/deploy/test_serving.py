import json
import shutil
import subprocess
import sys

import grpc
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

import poikeras
from poikeras.deploy.client import Client
from poikeras.deploy.server import start_server
from tests.support import IMAGES, TEXTS, python

WITHOUT_POIKERAS = """
import json, sys
sys.modules["poikeras"] = sys.modules["keras_hub"] = None
import tensorflow as tf, tensorflow_text
texts, images = eval(sys.stdin.read())
export = tf.saved_model.load(sys.argv[1])
reply = export.signatures["serving_default"](text=tf.constant(texts), image=tf.constant(images))
print(json.dumps(reply["scores"].numpy().tolist()))
"""


@pytest.fixture(scope="module")
def expected(run):
    return poikeras.load(run).model_({"text": TEXTS, "image": IMAGES}).numpy()


@pytest.fixture(scope="module")
def address(run):
    command = [sys.executable, "-m", "poikeras", "serve", run / "export", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().split()[-1]
        server.terminate()
    assert server.returncode == 0


def test_a_moved_export_runs_without_poikeras(run, expected, tmp_path):
    moved = shutil.copytree(run / "export" / "1", tmp_path / "moved")
    result = python("-c", WITHOUT_POIKERAS, moved, input=repr((TEXTS, IMAGES)))
    np.testing.assert_allclose(json.loads(result.stdout), expected, atol=1e-5)


def test_an_export_holds_each_weight_once(run):
    stored = sum(path.stat().st_size for path in (run / "export/1/variables").iterdir())
    assert stored < 1.2 * 4 * poikeras.load(run).model_.count_params()


def test_grpc_gives_the_models_scores(address, expected):
    assert address.startswith("127.0.0.1:")
    reply = Client(address, "poi")(text=[text.encode() for text in TEXTS], image=IMAGES)
    np.testing.assert_allclose(reply["scores"], expected, atol=1e-5)
    assert reply["image_status"].tolist() == [b"none", b"ok", b"ok", b"none"]


def test_bad_bytes_mark_only_their_own_row(address, expected):
    texts = [b"\xff\xfe", b"word " * 200_000, TEXTS[2].encode()]
    reply = Client(address, "poi")(text=texts, image=[b"junk", IMAGES[1][:200], IMAGES[2]])
    assert reply["image_status"].tolist() == [b"unreadable", b"unreadable", b"ok"]
    np.testing.assert_allclose(reply["scores"][2], expected[2], atol=1e-5)


def test_predict_gives_the_same_file_locally_and_through_the_server(
    cli, run, address, table, tmp_path
):
    for name, source in (("local", [run]), ("remote", ["--server", address, "--model", "poi"])):
        assert cli("predict", *source, "--data", table, "--out", tmp_path / name)[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "local"), pd.read_csv(tmp_path / "remote"))


@pytest.mark.parametrize(
    ("spec", "inputs", "code"),
    [
        ({"name": "other"}, {"text": ["a"], "image": [""]}, "NOT_FOUND"),
        ({"version": {"value": 7}}, {"text": ["a"], "image": [""]}, "NOT_FOUND"),
        ({"signature_name": "x"}, {"text": ["a"], "image": [""]}, "FAILED_PRECONDITION"),
        ({}, {"text": ["a"]}, "INVALID_ARGUMENT"),
        ({}, {"text": ["a"], "image": [""], "extra": [""]}, "INVALID_ARGUMENT"),
        ({}, {"text": ["a", "b"], "image": [""]}, "INVALID_ARGUMENT"),
        ({}, {"text": ["a"], "image": [1.0]}, "INVALID_ARGUMENT"),
        ({}, {"text": ["a"] * 300, "image": [""] * 300}, "INVALID_ARGUMENT"),
    ],
)
def test_status_codes(address, spec, inputs, code):
    tensors = {name: tf.make_tensor_proto(value) for name, value in inputs.items()}
    request = predict_pb2.PredictRequest(model_spec={"name": "poi"} | spec, inputs=tensors)
    with grpc.insecure_channel(address) as channel, pytest.raises(grpc.RpcError) as caught:
        prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=30)
    assert caught.value.code().name == code


def test_a_busy_port_is_refused(run, address):
    with pytest.raises(poikeras.PoikerasError, match="port in use"):
        start_server(run / "export", "poi", host="127.0.0.1", port=int(address.split(":")[1]))


def test_the_clients_errors_name_the_cause(run):
    server, port, _ = start_server(run / "export", "poi", host="127.0.0.1", port=0)
    with pytest.raises(poikeras.PoikerasError, match="NOT_FOUND for the model 'other'"):
        Client(f"127.0.0.1:{port}", "other")
    server.stop(0).wait()
    with pytest.raises(poikeras.PoikerasError, match="No server answers"):
        Client(f"127.0.0.1:{port}", "poi", retries=0)


def test_export_adds_the_next_version(cli, run, tmp_path):
    (tmp_path / "9").mkdir()
    assert cli("export", run, "--to", tmp_path)[0] == 0
    assert poikeras.load(run).export(tmp_path) == tmp_path / "11"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["10", "11", "9"]
