"""python grpc_client.py HOST:PORT TEXT [PHOTO]. It needs only tensorflow-serving-api."""

import sys
from pathlib import Path

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

address, text, *photo = sys.argv[1:]
post = {"text": text.encode(), "image": Path(photo[0]).read_bytes() if photo else b""}
inputs = {
    name: {"dtype": "DT_STRING", "tensor_shape": {"dim": [{"size": 1}]}, "string_val": [value]}
    for name, value in post.items()
}
request = predict_pb2.PredictRequest(model_spec={"name": "poi"}, inputs=inputs)
with grpc.insecure_channel(address) as channel:
    reply = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=30)
# This reads the typed fields, and `tensor_content`, which a server may be set to fill.
label, scores = (
    tf.io.parse_tensor(reply.outputs[name].SerializeToString(), dtype).numpy()
    for name, dtype in (("label", tf.string), ("scores", tf.float32))
)
print(label[0].decode(), scores.max(), sep="\t")
