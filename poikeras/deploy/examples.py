"""Made-up requests, stored in an export: to warm a server up, and to check the export's answers."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image
from tensorflow_serving.apis import prediction_log_pb2

from poikeras.data.objects import Objects
from poikeras.deploy.probe import CHECK
from poikeras.deploy.signatures import Model, answer
from poikeras.deploy.wire import predict_request
from poikeras.files import write_json
from poikeras.models.author_model import AuthorModel
from poikeras.records.schema import serialize_author

WARM_UP = "assets.extra/tf_serving_warmup_requests"
TEXTS = [
    "A warm day at the café 😍 #sun @friend https://example.com",
    "",
    "one two three " * 9,
    "ok",
]


def write_examples(model: Model, signatures: list[str], version: Path) -> None:
    photos = [_photo("JPEG"), _photo("PNG"), b"", b"no image"]
    inputs = {"text": [text.encode() for text in TEXTS], "image": photos}
    if isinstance(model, AuthorModel):
        profiles = model.profiles.profiles
        authors = [serialize_author(profile.language, TEXTS, photos) for profile in profiles]
        inputs = {"author": [*authors, serialize_author(profiles[0].language, []), b"no author"]}
    elif model.object_decoder:
        values = np.random.default_rng(0).random((3, 4 + model.object_decoder.width))
        objects = [Objects(values[:count], []).packed() for count in (3, 1, 0)]
        inputs = {"text": inputs["text"], "objects": [*objects, b"no objects"]}
    with tf.device("CPU"):  # As the check computes.
        reply = answer(model, {name: tf.constant(rows) for name, rows in inputs.items()})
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


def _photo(kind: str) -> bytes:
    file = io.BytesIO()
    blocks = np.random.default_rng(0).integers(0, 256, (3, 4, 3), dtype=np.uint8)
    Image.fromarray(blocks).resize((64, 48), Image.Resampling.NEAREST).save(file, kind)
    return file.getvalue()
