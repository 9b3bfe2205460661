"""A small server with TF Serving's gRPC calls and status codes, for tests and light use."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
import tensorflow as tf
from grpc import StatusCode
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from poikeras.deploy import wire
from poikeras.deploy.saved import Export
from poikeras.deploy.versions import SIGNATURE, latest_version
from poikeras.errors import PoikerasError
from poikeras.inputs.columns import converted_inputs

MAX_REQUEST_BYTES = 128 * 2**20
MAX_ROWS = 256
WORKERS = 4
MAX_WAITING_CALLS = 64


class Service(
    prediction_service_pb2_grpc.PredictionServiceServicer,
    model_service_pb2_grpc.ModelServiceServicer,
):
    def __init__(self, export: Export, name: str, version: int) -> None:
        self.export, self.name, self.version = export, name, version
        self._spec = {"name": name, "version": {"value": version}}

    def Predict(self, request: Any, context: grpc.ServicerContext) -> Any:
        self._require_model(request, context)
        signature = request.model_spec.signature_name or SIGNATURE
        if signature not in self.export.signatures:
            context.abort(
                StatusCode.FAILED_PRECONDITION,
                f"The signatures are {sorted(self.export.signatures)}.",
            )
        if problem := _problem(request, self.export.signatures[signature]):
            context.abort(StatusCode.INVALID_ARGUMENT, problem)
        inputs = {name: list(tensor.string_val) for name, tensor in request.inputs.items()}
        outputs = self.export.run(signature, converted_inputs(inputs, self.export.outputs))
        return predict_pb2.PredictResponse(
            model_spec=self._spec | {"signature_name": signature},
            outputs={name: wire.tensor(outputs[name]) for name in request.output_filter or outputs},
        )

    def GetModelMetadata(self, request: Any, context: grpc.ServicerContext) -> Any:
        if set(request.metadata_field) != {"signature_def"}:
            context.abort(StatusCode.INVALID_ARGUMENT, "The only metadata field is signature_def.")
        self._require_model(request, context)
        response = get_model_metadata_pb2.GetModelMetadataResponse(model_spec=self._spec)
        signatures = get_model_metadata_pb2.SignatureDefMap(signature_def=self.export.signatures)
        response.metadata["signature_def"].Pack(signatures)
        return response

    def GetModelStatus(self, request: Any, context: grpc.ServicerContext) -> Any:
        self._require_model(request, context)
        status = {"version": self.version, "state": "AVAILABLE", "status": {}}
        return get_model_status_pb2.GetModelStatusResponse(model_version_status=[status])

    def _require_model(self, request: Any, context: grpc.ServicerContext) -> None:
        if not request.HasField("model_spec"):
            context.abort(StatusCode.INVALID_ARGUMENT, "The request has no model_spec.")
        spec = request.model_spec
        if spec.version_label:
            context.abort(StatusCode.INVALID_ARGUMENT, "This server has no version labels.")
        if spec.name != self.name or (
            spec.HasField("version") and spec.version.value != self.version
        ):
            context.abort(
                StatusCode.NOT_FOUND, f"This server has only {self.name!r}, version {self.version}."
            )


def _problem(request: Any, signature: Any) -> str | None:
    if set(request.inputs) != set(signature.inputs):
        return f"The inputs must be {sorted(signature.inputs)}. Got {sorted(request.inputs)}."
    if not set(request.output_filter) <= set(signature.outputs):
        return f"The outputs are {sorted(signature.outputs)}."
    rows = max(len(tensor.string_val) for tensor in request.inputs.values())
    for name, tensor in request.inputs.items():
        shape = [dimension.size for dimension in tensor.tensor_shape.dim]
        if tensor.dtype != tf.string or shape != [rows] or len(tensor.string_val) != rows:
            return f"The inputs must be string vectors of one length. {name} has shape {shape}."
    if not 0 < rows <= MAX_ROWS:
        return f"A request holds 1 to {MAX_ROWS} rows. Got {rows}."
    return None


def start_server(
    base: Path, name: str, *, host: str, port: int, engine: str | None = None
) -> tuple[grpc.Server, int, int]:
    """Serves the newest version under `base`. Returns the server, its port and that version."""
    version = latest_version(base)
    if version is None:
        raise PoikerasError(
            f"{base} has no numbered version. Give the folder that `poikeras export --to` wrote, "
            "or a run's export folder."
        )
    server = grpc.server(
        ThreadPoolExecutor(WORKERS),
        maximum_concurrent_rpcs=MAX_WAITING_CALLS,
        # With gRPC's default, a second server would share a busy port, and half of its calls.
        options=[("grpc.max_receive_message_length", MAX_REQUEST_BYTES), ("grpc.so_reuseport", 0)],
    )
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    try:
        port = server.add_insecure_port(address)
    except RuntimeError:
        raise PoikerasError(f"Can't listen on {address}. Is the port in use?") from None
    export = Export(base / str(version), engine)
    export(**{name: [b""] for name in export.inputs})  # The first call takes seconds.
    service = Service(export, name, version)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(service, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(service, server)
    server.start()
    return server, port, version
