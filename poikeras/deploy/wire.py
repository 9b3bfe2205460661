"""TF Serving's messages."""

from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2

FIELDS = {"O": "string_val", "f": "float_val", "i": "int_val"}


def tensor(value: np.ndarray) -> dict[str, Any]:
    """In the typed fields, where TF Serving puts values and its clients look for them."""
    return {
        "dtype": tf.as_dtype(value.dtype).as_datatype_enum,
        "tensor_shape": {"dim": [{"size": size} for size in value.shape]},
        FIELDS[value.dtype.kind]: value.ravel().tolist(),
    }


def predict_request(model_spec: dict[str, Any], inputs: dict[str, list[bytes]]) -> Any:
    tensors = {name: tensor(np.array(values, dtype=object)) for name, values in inputs.items()}
    return predict_pb2.PredictRequest(model_spec=model_spec, inputs=tensors)
