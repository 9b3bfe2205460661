"""A small server with TF Serving's Predict call and status codes, for tests and light use."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import tensorflow as tf
from grpc import StatusCode
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from poikeras.deploy.saved import SIGNATURE, Export
from poikeras.deploy.versions import latest_version
from poikeras.errors import PoikerasError

MAX_REQUEST_BYTES = 128 * 2**20
MAX_POSTS = 256
WORKERS = 4
MAX_WAITING_CALLS = 64


class Predictions(prediction_service_pb2_grpc.PredictionServiceServicer):
    def __init__(self, export: Export, name: str, version: int) -> None:
        self.export, self.name, self.version = export, name, version

    def Predict(
        self, request: predict_pb2.PredictRequest, context: grpc.ServicerContext
    ) -> predict_pb2.PredictResponse:
        spec = request.model_spec
        other_version = spec.HasField("version") and spec.version.value != self.version
        if spec.name != self.name or other_version or spec.version_label:
            context.abort(
                StatusCode.NOT_FOUND, f"This server has only {self.name!r}, version {self.version}."
            )
        if spec.signature_name not in ("", SIGNATURE):
            context.abort(StatusCode.FAILED_PRECONDITION, f"The only signature is {SIGNATURE}.")
        if problem := self._problem(request):
            context.abort(StatusCode.INVALID_ARGUMENT, problem)

        texts, images = (tf.make_ndarray(request.inputs[name]) for name in ("text", "image"))
        outputs = self.export(texts.tolist(), images.tolist())
        response = predict_pb2.PredictResponse()
        response.model_spec.name, response.model_spec.signature_name = self.name, SIGNATURE
        response.model_spec.version.value = self.version
        for name in request.output_filter or outputs:
            # In the typed fields, where TF Serving puts them and its clients look.
            value, proto = outputs[name], response.outputs[name]
            proto.dtype = tf.as_dtype(value.dtype).as_datatype_enum
            proto.tensor_shape.CopyFrom(tf.TensorShape(value.shape).as_proto())
            field = proto.string_val if value.dtype == object else proto.float_val
            field.extend(value.ravel().tolist())
        return response

    def _problem(self, request: predict_pb2.PredictRequest) -> str | None:
        if set(request.inputs) != set(self.export.inputs):
            return f"The inputs must be text and image. Got {sorted(request.inputs)}."
        if not set(request.output_filter) <= set(self.export.outputs):
            return f"The outputs are {sorted(self.export.outputs)}."
        posts = len(request.inputs["text"].string_val)
        for name, tensor in request.inputs.items():
            shape = [dimension.size for dimension in tensor.tensor_shape.dim]
            if tensor.dtype != tf.string or shape != [posts] or len(tensor.string_val) != posts:
                return (
                    f"Both inputs must be string vectors of one length. {name} has shape {shape}."
                )
        if not 0 < posts <= MAX_POSTS:
            return f"A request holds 1 to {MAX_POSTS} posts. Got {posts}."
        return None


def start_server(base: Path, name: str, *, host: str, port: int) -> tuple[grpc.Server, int, int]:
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
    export = Export(base / str(version))
    export([b""], [b""])  # The first call optimises the graph, and takes seconds.
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(
        Predictions(export, name, version), server
    )
    server.start()
    return server, port, version
