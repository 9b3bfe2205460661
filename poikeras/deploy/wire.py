"""The parts of TF Serving's messages that a client uses, under TF Serving's field numbers.

Its own generated modules import all of TensorFlow, which takes seconds.
"""

import io
import math
from typing import Any

import numpy as np
import proto
from google.protobuf.wrappers_pb2 import Int64Value
from proto import BYTES, FLOAT, INT32, INT64, MESSAGE, STRING, Field, MapField, RepeatedField

__protobuf__ = proto.module(package=__name__)

SERVICE = "/tensorflow.serving.PredictionService"
# By TensorFlow's number for a type: NumPy's type, and the field that holds the values.
TYPES = {1: (np.float32, "float_val"), 3: (np.int32, "int_val"), 7: (np.object_, "string_val")}


class Dimension(proto.Message):
    size = Field(INT64, number=1)


class Shape(proto.Message):
    dim = RepeatedField(Dimension, number=2)


class Tensor(proto.Message):
    dtype = Field(INT32, number=1)
    tensor_shape = Field(Shape, number=2)
    tensor_content = Field(BYTES, number=4)
    float_val = RepeatedField(FLOAT, number=5)
    int_val = RepeatedField(INT32, number=7)
    string_val = RepeatedField(BYTES, number=8)


class ModelSpec(proto.Message):
    name = Field(STRING, number=1)
    version = Field(Int64Value, number=2)
    signature_name = Field(STRING, number=3)


class PredictRequest(proto.Message):
    model_spec = Field(ModelSpec, number=1)
    inputs = MapField(STRING, MESSAGE, number=2, message=Tensor)


class PredictResponse(proto.Message):
    outputs = MapField(STRING, MESSAGE, number=1, message=Tensor)


class TensorInfo(proto.Message):
    dtype = Field(INT32, number=2)


class Signature(proto.Message):
    inputs = MapField(STRING, MESSAGE, number=1, message=TensorInfo)
    outputs = MapField(STRING, MESSAGE, number=2, message=TensorInfo)


class Signatures(proto.Message):
    signature_def = MapField(STRING, MESSAGE, number=1, message=Signature)


class PackedSignatures(proto.Message):
    """An `Any`, whose bytes read as the message that they hold."""

    value = Field(Signatures, number=2)


class MetadataRequest(proto.Message):
    model_spec = Field(ModelSpec, number=1)
    metadata_field = RepeatedField(STRING, number=2)


class MetadataResponse(proto.Message):
    model_spec = Field(ModelSpec, number=1)
    metadata = MapField(STRING, MESSAGE, number=2, message=PackedSignatures)


CALLS = {
    "Predict": (PredictRequest.pb(), PredictResponse.pb()),
    "GetModelMetadata": (MetadataRequest.pb(), MetadataResponse.pb()),
}


def tensor(value: np.ndarray) -> dict[str, Any]:
    """A `Tensor`'s fields for an array. The values go in the typed field, as with TF Serving."""
    dtype = next(number for number, (kind, _) in TYPES.items() if value.dtype == kind)
    return {
        "dtype": dtype,
        "tensor_shape": {"dim": [{"size": size} for size in value.shape]},
        TYPES[dtype][1]: value.ravel().tolist(),
    }


def array(message: Any) -> np.ndarray:
    """A `Tensor`'s values, from its typed field or from `tensor_content`. A server fills either."""
    kind, field = TYPES[message.dtype]
    shape = [dimension.size for dimension in message.tensor_shape.dim]
    content = message.tensor_content
    if not content:
        values = list(getattr(message, field))
    elif kind is np.object_:
        values = _strings(content, math.prod(shape))
    else:
        return np.frombuffer(content, kind).reshape(shape).copy()
    return np.array(values, kind).reshape(shape)


def _strings(content: bytes, count: int) -> list[bytes]:
    """TensorFlow writes every string's length as a varint, and then all their bytes."""
    stream = io.BytesIO(content)
    lengths = [_varint(stream) for _ in range(count)]
    return [stream.read(length) for length in lengths]


def _varint(stream: io.BytesIO) -> int:
    """Seven bits a byte, the lowest first. A byte's top bit says that another follows."""
    (octet,) = stream.read(1)
    return octet if octet < 128 else octet - 128 + 128 * _varint(stream)


def predict_request(model_spec: dict[str, Any], inputs: dict[str, list[bytes]]) -> dict[str, Any]:
    """The fields of a `PredictRequest`.

    Args:
        model_spec: The fields of a `ModelSpec`.
        inputs: Each input's name, and its string for each example.
    """
    tensors = {name: tensor(np.array(values, dtype=object)) for name, values in inputs.items()}
    return {"model_spec": model_spec, "inputs": tensors}
