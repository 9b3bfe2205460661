"""What callers may rely on, from the embedded server and from TF Serving if it is on the PATH."""

import runpy
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from poikeras.data.photos import read_photo
from poikeras.deploy.client import Client
from tests.deploy.servers import Stock, serving
from tests.support import IMAGES, TEXTS, encoded, picture

SERVING = Path(__file__).parents[2] / "serving"
BINARY = shutil.which("tensorflow_model_server")
REAL = pytest.param("real", marks=pytest.mark.skipif(not BINARY, reason="no TF Serving"))
POST = {"text": ["a"], "image": [""]}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def rest_port():
    return free_port()


@pytest.fixture(scope="module", params=["embedded", REAL])
def address(request, run, rest_port, tmp_path_factory):
    port = free_port()
    base = shutil.copytree(run / "export", tmp_path_factory.mktemp("base") / "models [2027]")
    command = [sys.executable, "-m", "poikeras", "serve", base, "--port", str(port)]
    if request.param == "real":
        command = [BINARY, f"--port={port}", f"--rest_api_port={rest_port}", "--model_name=poi"]
        command += [f"--model_base_path={run / 'export'}", "--enable_batching=true"]
        command += [f"--batching_parameters_file={SERVING / 'config' / 'batching.config'}"]
        command += [f"--monitoring_config_file={SERVING / 'config' / 'monitoring.config'}"]
    with subprocess.Popen(command) as server:
        try:
            Client(f"127.0.0.1:{port}", "poi", retries=12).close()
            yield f"127.0.0.1:{port}"
        finally:
            server.terminate()
    assert server.returncode == 0 or request.param == "real"


@pytest.fixture
def channel(address):
    with grpc.insecure_channel(address) as channel:
        yield channel


def predict(channel, spec, inputs):
    tensors = {name: tf.make_tensor_proto(value) for name, value in inputs.items()}
    request = predict_pb2.PredictRequest(model_spec={"name": "poi"} | spec, inputs=tensors)
    return prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=30)


def test_grpc_gives_the_models_scores(address, expected):
    reply = Client(address, "poi")(text=[text.encode() for text in TEXTS], image=IMAGES)
    np.testing.assert_allclose(reply["scores"], expected, atol=1e-5)
    assert reply["image_status"].tolist() == [b"none", b"ok", b"ok", b"none"]


def test_embeddings(channel, classifier):
    reply = predict(channel, {"signature_name": "embeddings"}, {"text": TEXTS, "image": IMAGES})
    vectors = classifier.embed(pd.DataFrame({"text": TEXTS, "image": IMAGES}))
    np.testing.assert_allclose(tf.make_ndarray(reply.outputs["embedding"]), vectors, atol=1e-5)


def test_bad_bytes_mark_only_their_own_row(address, expected):
    texts = [b"\xff\xfe", b"word " * 200_000, TEXTS[2].encode()]
    reply = Client(address, "poi")(text=texts, image=[b"junk", IMAGES[1][:200], IMAGES[2]])
    assert reply["image_status"].tolist() == [b"unreadable", b"unreadable", b"ok"]
    np.testing.assert_allclose(reply["scores"][2], expected[2], atol=1e-5)


def test_a_photo_that_the_graph_cannot_read(request, channel, export):
    heic = encoded(picture(), "HEIF")
    reply = predict(channel, {}, {"text": ["a"], "image": [heic]}).outputs
    converts = request.node.callspec.params["address"] == "embedded"
    assert reply["image_status"].string_val == [b"ok" if converts else b"unreadable"]
    right = export(text=[b"a"], image=[read_photo(heic) if converts else b""])
    np.testing.assert_allclose(tf.make_ndarray(reply["scores"]), right["scores"], atol=1e-5)


def test_callers_at_the_same_time_get_their_own_answers(address, expected):
    client = Client(address, "poi")

    def one(row):
        return client(text=[TEXTS[row].encode()], image=[IMAGES[row]])["scores"][0]

    with ThreadPoolExecutor(8) as pool:
        scores = list(pool.map(one, [0, 1, 2, 3] * 10))
    np.testing.assert_allclose(scores, np.tile(expected, (10, 1)), atol=1e-5)


def test_predict_gives_the_same_file_locally_and_through_the_server(
    cli, run, address, table, tmp_path
):
    for name, source in (("local", [run]), ("remote", ["--server", address, "--model", "poi"])):
        assert cli("predict", *source, "--data", table, "--out", tmp_path / name)[0] == 0
    local = pd.read_csv(tmp_path / "local", dtype={"id": str})
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "remote", dtype={"id": str}), local, atol=1e-5
    )
    with Client(address, "poi") as client:
        pd.testing.assert_frame_equal(client.predict(table), local, check_dtype=False, atol=1e-5)


@pytest.mark.parametrize(
    ("spec", "inputs", "code"),
    [
        ({"name": "other"}, POST, "NOT_FOUND"),
        ({"version": {"value": 7}}, POST, "NOT_FOUND"),
        ({"signature_name": "x"}, POST, "FAILED_PRECONDITION"),
        ({}, {"text": ["a"]}, "INVALID_ARGUMENT"),
        ({}, POST | {"extra": [""]}, "INVALID_ARGUMENT"),
        ({}, POST | {"text": ["a", "b"]}, "INVALID_ARGUMENT"),
        ({}, POST | {"image": [1.0]}, "INVALID_ARGUMENT"),
        ({}, {"text": ["a"] * 300, "image": [""] * 300}, "INVALID_ARGUMENT"),
    ],
)
def test_status_codes(channel, spec, inputs, code):
    with pytest.raises(grpc.RpcError) as caught:
        predict(channel, spec, inputs)
    assert caught.value.code().name == code


def test_metadata_and_status(channel):
    metadata = prediction_service_pb2_grpc.PredictionServiceStub(channel).GetModelMetadata
    status = model_service_pb2_grpc.ModelServiceStub(channel).GetModelStatus

    def requests(name, field="signature_def"):
        spec = {"model_spec": {"name": name}}
        ask = get_model_metadata_pb2.GetModelMetadataRequest(**spec, metadata_field=[field])
        return ask, get_model_status_pb2.GetModelStatusRequest(**spec)

    signatures = get_model_metadata_pb2.SignatureDefMap()
    metadata(requests("poi")[0]).metadata["signature_def"].Unpack(signatures)
    assert set(signatures.signature_def["embeddings"].inputs) == {"text", "image"}
    (version,) = status(requests("poi")[1]).model_version_status
    assert (version.version, version.state) == (1, version.AVAILABLE)
    failures = [
        *zip((metadata, status), requests("other"), strict=True),
        (metadata, requests("poi", "x")[0]),
    ]
    for (call, request), code in zip(
        failures, ["NOT_FOUND", "NOT_FOUND", "INVALID_ARGUMENT"], strict=True
    ):
        with pytest.raises(grpc.RpcError) as caught:
            call(request)
        assert caught.value.code().name == code


def test_the_example_clients(
    request, address, rest_port, export, expected, tmp_path, monkeypatch, capsys
):
    photo = tmp_path / "photo"
    photo.write_bytes(IMAGES[2])
    with serving(Stock(export, "poi", 1)) as filling_tensor_content:
        calls = [("grpc_client.py", address), ("grpc_client.py", filling_tensor_content)]
        if request.node.callspec.params["address"] == "real":
            calls.append(("rest_client.py", f"127.0.0.1:{rest_port}"))
        for script, server in calls:
            monkeypatch.setattr(sys, "argv", [script, server, TEXTS[2], str(photo)])
            runpy.run_path(str(SERVING / script))
            label, score = capsys.readouterr().out.split("\t")
            assert label == export.classes[expected[2].argmax()]
            assert float(score) == pytest.approx(expected[2].max(), abs=1e-5)
