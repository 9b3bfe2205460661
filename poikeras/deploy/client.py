"""Calling a served export over gRPC."""

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from poikeras.errors import PoikerasError

DEADLINE_SECONDS = 120


class Client:
    """Stays on the version that first answers it, so that one job never mixes two models."""

    def __init__(self, address: str, model: str) -> None:
        self.address, self.model = address, model
        self._channel = grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)])
        self._stub = prediction_service_pb2_grpc.PredictionServiceStub(self._channel)
        self._version: int | None = None
        reply = self([b""], [b""])
        self.classes: list[str] = [name.decode() for name in reply["classes"][0]]
        self.outputs = set(reply)

    def __call__(self, texts: list[bytes], images: list[bytes]) -> dict[str, np.ndarray]:
        request = predict_pb2.PredictRequest()
        request.model_spec.name = self.model
        if self._version is not None:
            request.model_spec.version.value = self._version
        for name, values in (("text", texts), ("image", images)):
            request.inputs[name].CopyFrom(tf.make_tensor_proto(values, tf.string))
        try:
            response = self._stub.Predict(request, timeout=DEADLINE_SECONDS)
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                raise PoikerasError(f"No server answers at {self.address}.") from error
            raise PoikerasError(
                f"{self.address} answered {error.code().name} for the model {self.model!r}: "
                f"{error.details()}"
            ) from error
        self._version = response.model_spec.version.value
        return {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}
