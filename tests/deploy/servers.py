"""Servers in the test's own process, whose model can be changed under a client."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import tensorflow as tf
from google.protobuf.internal.encoder import _VarintBytes
from tensorflow_serving.apis import predict_pb2
from tensorflow_serving.apis.prediction_service_pb2_grpc import (
    add_PredictionServiceServicer_to_server,
)

from poikeras.deploy import server
from poikeras.deploy.backend import BATCH_ROWS


def as_tensor_content(values):
    """Strings are their lengths as varints, and then their bytes. A test has TensorFlow agree."""
    tensor = tf.make_tensor_proto(values, tf.as_dtype(values.dtype))
    content = values.tobytes()
    if values.dtype == object:
        content = b"".join([*(_VarintBytes(len(value)) for value in values.flat), *values.flat])
    return type(tensor)(
        dtype=tensor.dtype, tensor_shape=tensor.tensor_shape, tensor_content=content
    )


@contextmanager
def serving(service):
    """Yields the address."""
    running = grpc.server(ThreadPoolExecutor(2))
    add_PredictionServiceServicer_to_server(service, running)
    port = running.add_insecure_port("127.0.0.1:0")
    running.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        running.stop(0)


class Stock(server.Service):
    """Like TF Serving, it converts no photo and has a largest batch. It fills `tensor_content`."""

    def Predict(self, request, context):
        signature = request.model_spec.signature_name or "serving_default"
        if signature not in self.export.signatures:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "Serving signature key not found.")
        inputs = {name: list(tensor.string_val) for name, tensor in request.inputs.items()}
        if max(map(len, inputs.values())) > BATCH_ROWS:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "Larger than the largest batch.")
        reply = predict_pb2.PredictResponse()
        for name, values in self.export.run(signature, inputs).items():
            reply.outputs[name].CopyFrom(as_tensor_content(values))
        return reply
