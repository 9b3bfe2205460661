"""The client and the embedded server's limits, around a stand-in for the model."""

import datetime
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

import grpc
import numpy as np
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from tensorflow_serving.apis.prediction_service_pb2_grpc import (
    add_PredictionServiceServicer_to_server,
)

from poikeras import PoikerasError
from poikeras.data.photos import read_photo
from poikeras.deploy import client, server
from poikeras.deploy.client import Client
from tests.deploy.servers import Stock, serving
from tests.support import encoded, picture, python

POST = {"text": [b"a"], "image": [b""]}


class Flaky(server.Service):
    """Each of `troubles` meets one call: a status to fail with, or seconds to wait."""

    def __init__(self, export):
        super().__init__(export, "poi", 1)
        self.troubles = []

    def Predict(self, request, context):
        trouble = self.troubles.pop() if self.troubles else 0
        if isinstance(trouble, grpc.StatusCode):
            context.abort(trouble, "trouble")
        time.sleep(trouble)
        return super().Predict(request, context)


@pytest.fixture
def serve(export, monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 0.001)
    running = grpc.server(ThreadPoolExecutor(2))

    def serve(credentials=None):
        service = Flaky(export)
        add_PredictionServiceServicer_to_server(service, running)
        if credentials:
            port = running.add_secure_port("127.0.0.1:0", credentials)
        else:
            port = running.add_insecure_port("127.0.0.1:0")
        running.start()
        return service, f"localhost:{port}"

    yield serve
    running.stop(0)


def test_retries_are_bounded_and_only_for_what_may_pass(serve):
    service, address = serve()
    caller = Client(address, "poi", retries=2)
    service.troubles = [grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED]
    assert caller(**POST)["scores"].shape == (1, 8)
    for status, left, message in [("UNAVAILABLE", 2, "overloaded"), ("INTERNAL", 4, "INTERNAL")]:
        service.troubles = [grpc.StatusCode[status]] * 5
        with pytest.raises(PoikerasError, match=message):
            caller(**POST)
        assert len(service.troubles) == left


def test_errors_name_the_cause(serve):
    service, address = serve()
    with pytest.raises(PoikerasError, match="NOT_FOUND for the model 'other'"):
        Client(address, "other")
    caller = Client(address, "poi")
    service.version = 2
    with pytest.raises(PoikerasError, match="no longer serves version 1"):
        caller(**POST)
    service.troubles, caller.deadline = [0.5], 0.05
    with pytest.raises(PoikerasError, match=r"no answer within 0\.05 s"):
        caller(**POST)


def test_the_client_converts_photos_for_a_stock_server(export):
    photos = [encoded(picture(), "HEIF"), encoded(picture(), "TIFF")]
    right = export(text=[b"a"] * 2, image=[read_photo(photo) for photo in photos])
    with serving(Stock(export, "poi", 1)) as address, Client(address, "poi") as caller:
        reply = caller(text=[b"a"] * 4, image=[*photos, b"junk", b""])
    assert reply["image_status"].tolist() == [b"ok", b"ok", b"unreadable", b"none"]
    np.testing.assert_allclose(reply["scores"][:2], right["scores"], atol=1e-5)


def test_tls(serve, tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "ca.pem").write_bytes(certificate)
    _, address = serve(grpc.ssl_server_credentials([(secret, certificate)]))
    assert len(Client(address, "poi", ca_file=tmp_path / "ca.pem").classes) == 8
    for options in ({}, {"tls": True}):
        with pytest.raises(PoikerasError, match=r"No server answers.*--ca-file"):
            Client(address, "poi", retries=0, **options)


def test_the_embedded_server_refuses_what_is_too_much(run, export, monkeypatch):
    monkeypatch.setattr(server, "Export", lambda *_: export)
    monkeypatch.setattr(server, "MAX_WAITING_CALLS", 3)
    monkeypatch.setattr(server, "MAX_REQUEST_BYTES", 10_000)
    running, port, _ = server.start_server(run / "export", "poi", host="127.0.0.1", port=0)
    with pytest.raises(PoikerasError, match="port in use"):
        server.start_server(run / "export", "poi", host="127.0.0.1", port=port)
    caller = Client(f"127.0.0.1:{port}", "poi", retries=0)
    with pytest.raises(PoikerasError, match="larger than max"):
        caller(text=[b"a" * 20_000], image=[b""])
    release = threading.Event()
    monkeypatch.setattr(export, "run", lambda *_: release.wait(30) and {})
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(caller, **POST) for _ in range(4)]
        refused = next(as_completed(calls)).exception()
        release.set()
    assert "RESOURCE_EXHAUSTED" in str(refused)
    running.stop(0)


def test_predicting_through_a_server_loads_no_slow_library(serve, table):
    script = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["tensorflow", "keras", "sklearn", "scipy"]))
        import pan2018.queries
        from poikeras.cli import main
        main()
    """
    done = python("-c", script, "predict", "--server", serve()[1], "--data", table)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 161), done.stderr
