"""The files in serving/ parse, and agree with each other and with the client."""

import json
import re
from functools import cache
from pathlib import Path

import yaml
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    wrappers_pb2,
)
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from poikeras.deploy.backend import BATCH_ROWS

SERVING = Path(__file__).parents[2] / "serving"
COUNT = {"type_name": f".{wrappers_pb2.Int64Value.DESCRIPTOR.full_name}"}
# The tensorflow-serving-api wheel leaves these messages out, so the fields that we set are
# declared here, by the names and types in TF Serving's source.
MESSAGES = {
    "BatchingParameters": dict.fromkeys(
        ["max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "num_batch_threads"],
        COUNT,
    ),
    "PrometheusConfig": {"enable": {"type": "TYPE_BOOL"}, "path": {"type": "TYPE_STRING"}},
    "MonitoringConfig": {"prometheus_config": {"type_name": ".PrometheusConfig"}},
}


@cache
def declarations():
    file = descriptor_pb2.FileDescriptorProto(name="serving_settings.proto", syntax="proto3")
    file.dependency.append(wrappers_pb2.DESCRIPTOR.name)
    for message, fields in MESSAGES.items():
        numbered = [{"name": k, "number": n} | v for n, (k, v) in enumerate(fields.items(), 1)]
        file.message_type.add(name=message, field=numbered)
    return descriptor_pool.Default().AddSerializedFile(file.SerializeToString())


def declared(name):
    return message_factory.GetMessageClass(declarations().message_types_by_name[name])()


def parse(name, message):
    return text_format.Parse((SERVING / "config" / f"{name}.config").read_text(), message)


def test_a_batch_holds_what_the_client_sends():
    assert parse("batching", declared("BatchingParameters")).max_batch_size.value >= BATCH_ROWS


def test_the_image_compose_and_kubernetes_agree():
    dockerfile = (SERVING / "Dockerfile").read_text().replace("\\\n", "")
    flags = dict(
        flag.split("=") for flag in json.loads(re.search("ENTRYPOINT (.*)", dockerfile)[1])[1:]
    )
    assert all(
        (SERVING / path[1:]).is_file() for flag, path in flags.items() if flag.endswith("_file")
    )
    (model,) = parse("models", ModelServerConfig()).model_config_list.config
    assert f"COPY --from=model . {model.base_path}\n" in dockerfile
    ports = [int(flags["--port"]), int(flags["--rest_api_port"])]

    (service,) = yaml.safe_load((SERVING / "compose.yaml").read_text())["services"].values()
    assert service["ports"] == [f"127.0.0.1:{port}:{port}" for port in ports]
    assert service["volumes"][0].split(":")[1] == model.base_path

    deployment, _, scaler = yaml.safe_load_all((SERVING / "kubernetes.yaml").read_text())
    pod = deployment["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    assert [port["containerPort"] for port in container["ports"]] == ports
    assert container["readinessProbe"]["httpGet"]["path"] == f"/v1/models/{model.name}/metadata"
    prometheus = parse("monitoring", declared("MonitoringConfig")).prometheus_config
    assert pod["metadata"]["annotations"]["prometheus.io/path"] == prometheus.path
    assert scaler["spec"]["scaleTargetRef"]["name"] == deployment["metadata"]["name"]
