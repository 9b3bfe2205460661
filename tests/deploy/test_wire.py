"""Our copies of the messages, against TensorFlow's and TF Serving's own."""

import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from tensorflow_serving.apis import predict_pb2

from poikeras.deploy import wire
from poikeras.records.schema import serialize, serialize_author
from tests.deploy.servers import as_tensor_content

SHAPES = array_shapes(max_dims=2, min_side=0, max_side=3)


@given(
    arrays(np.float32, SHAPES)
    | arrays(np.int32, SHAPES)
    | arrays(object, SHAPES, elements=st.binary())
)
def test_an_array_survives_the_wire(value):
    sent = predict_pb2.PredictResponse(outputs={"x": wire.tensor(value)})
    received = wire.PredictResponse.pb().FromString(sent.SerializeToString())
    for found in (wire.array(received.outputs["x"]), tf.make_ndarray(sent.outputs["x"])):
        np.testing.assert_array_equal(found, value, strict=True)


@given(
    arrays(np.float32, SHAPES)
    | arrays(np.int32, SHAPES)
    | arrays(object, SHAPES, elements=st.binary() | st.just(b"long\0" * 4000))
)
def test_tensor_content_is_read_as_tensorflow_reads_it(value):
    sent = as_tensor_content(value).SerializeToString()
    by_tensorflow = tf.io.parse_tensor(sent, tf.as_dtype(value.dtype)).numpy()
    for found in (wire.array(wire.Tensor.pb().FromString(sent)), by_tensorflow):
        np.testing.assert_array_equal(found, value, strict=True)


@given(st.text(), st.integers(0, 2**62), st.lists(st.binary()))
def test_a_request_is_tf_servings(name, version, texts):
    fields = wire.predict_request({"name": name, "version": {"value": version}}, {"text": texts})
    sent = wire.PredictRequest.pb()(**fields).SerializeToString()
    assert predict_pb2.PredictRequest.FromString(sent) == predict_pb2.PredictRequest(**fields)


def example(**fields):
    features = {
        name: {"int64_list" if values == [3] else "bytes_list": {"value": values}}
        for name, values in fields.items()
    }
    return tf.train.Example(features={"feature": features}).SerializeToString(deterministic=True)


@given(st.text(), st.lists(st.binary()))
def test_a_record_has_the_bytes_of_tensorflows_example(text, photos):
    image, texts = b"".join(photos), [text.encode()]
    assert serialize({"id": b"a", "text": text.encode(), "image": image, "label": 3}) == example(
        id=[b"a"], text=texts, image=[image], label=[3]
    )
    assert serialize_author("en", [text], photos) == example(
        id=[b""], language=[b"en"], label=[b""], tweets=texts, photos=photos
    )
