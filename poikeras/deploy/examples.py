"""Made-up requests, stored in an export: to warm a server up, and to check the export's answers."""

import base64
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from poikeras.deploy.probe import CHECK
from poikeras.deploy.wire import predict_request
from poikeras.files import write_json
from poikeras.models.base import ServedModel

WARM_UP = "assets.extra/tf_serving_warmup_requests"


def write_examples(model: ServedModel, signatures: list[str], version: Path) -> None:
    inputs = model.example_inputs()
    with tf.device("CPU"):  # As the check computes.
        reply = model.serve({name: tf.constant(rows) for name, rows in inputs.items()})
    check: dict[str, Any] = {
        "inputs": {k: [base64.b64encode(row).decode() for row in v] for k, v in inputs.items()},
        "outputs": {
            name: values.numpy().tolist()
            for name, values in reply.items()
            if values.dtype != tf.string
        },
    }
    write_json(version / CHECK, check)
    with tf.io.TFRecordWriter(str(version / WARM_UP)) as writer:
        for signature in signatures:
            for rows in (slice(1), slice(None)):
                some = {name: values[rows] for name, values in inputs.items()}
                request = predict_request({"signature_name": signature}, some)
                log = prediction_log_pb2.PredictionLog(predict_log={"request": request})
                writer.write(log.SerializeToString())
