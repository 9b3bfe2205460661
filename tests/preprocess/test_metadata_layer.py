from datetime import date, timedelta
from types import SimpleNamespace

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from poikeras.data.metadata import MetadataColumn
from poikeras.evidence.metadata import MetadataProbe
from poikeras.inputs.metadata import MetadataInput
from poikeras.preprocess.metadata import MOST_TERMS, NUMBER_WIDTH, MetadataEncoder
from poikeras.records.dataset import Dataset

KINDS = {"price": "number", "city": "category", "day": "date", "tags": "tags"}
ROWS = [
    f"{1.2**n:.3f}\t{'ab'[n % 2]}\t{date(2024, 1, 1) + timedelta(3 * n)}\tsun|t{n % 5}|u{n}"
    for n in range(100)
] + ["", "\t\t", "\t\t\t\texcess", "5"]


def vectors(layer, *strings):
    return layer(tf.constant(strings))["vector"].numpy()


def fitted(kind, cells):
    return MetadataEncoder.fitted(["x"], [kind], [str(cell).encode() for cell in cells])


@pytest.fixture(scope="module")
def data():
    columns = [MetadataColumn(*item) for item in KINDS.items()]
    rows = pd.DataFrame({"metadata": ROWS})
    return Dataset(rows=rows, classes=[], splits={}, content=None, details={"metadata": columns})


@pytest.fixture(scope="module")
def metadata(data):
    one = MetadataInput.create(None, data, {})
    one.adapt(None, data, np.arange(80))
    return one


@pytest.fixture(scope="module")
def graph(metadata):
    return tf.function(metadata.prepare, input_signature=[tf.TensorSpec([None], tf.string)])


def test_training_sees_what_the_graph_computes(data, metadata, graph):
    arrays = [array for _, array in metadata.compute(data, np.arange(len(ROWS)), None)]
    served, cached = graph(ROWS), metadata.collate(arrays)
    np.testing.assert_allclose(cached["vector"], served["vector"], atol=1e-6)
    np.testing.assert_array_equal(cached["present"], served["present"])
    assert cached["present"].tolist()[-4:] == [False, False, False, True]
    assert (metadata.present(np.array(list(map(len, arrays)))) == cached["present"]).all()
    assert metadata.pooled(arrays[0]).shape == (metadata.pooled_width,)
    assert np.square(cached["vector"][:80]).sum(axis=1).mean() == pytest.approx(4, abs=0.2)


FIELDS = st.binary(max_size=8) | st.sampled_from(
    [b"nan", b"1e999", b"-9e99", b"9" * 31, b"9" * 400, b"0000-02-31", b"2024-13-01", b"||", b"."]
)


@given(st.lists(st.lists(FIELDS, max_size=6).map(b"\t".join), max_size=4))
def test_nothing_that_a_client_sends_fails(graph, strings):
    assert np.isfinite(graph(tf.constant(strings, tf.string))["vector"]).all()


def test_numbers_keep_their_order_among_outliers_and_ties():
    city = fitted("number", [*np.linspace(40.4, 40.5, 200).round(6), -62, 1e9])
    ranks = vectors(city, "-1e20", "40.42", "40.45", "40.48", "1e20")[:, 0]
    assert (np.diff(ranks) > 0.3).all()
    assert not np.isin([-62, 1e9], city.knots.numpy()).any()
    counts = fitted("number", [0] * 2000 + [2**n for n in range(20)])
    assert (np.diff(vectors(counts, "0", "30", "30000")[:, 0]) > 0.3).all()


def test_dates_have_only_the_cycles_that_vary():
    days = [date(1999, 12, 1) + timedelta(n) for n in range(120)]
    layer = fitted("date", days)
    assert layer.varying.numpy().tolist() == [[1, 1, 0]]
    found = vectors(layer, *map(str, days))
    assert (np.diff(found[:, :7].argmax(axis=1)) % 7 == 1).all()
    assert (np.diff(found[2:-2, -NUMBER_WIDTH]) > 0).all()


def test_rare_and_unseen_categories_are_other():
    layer = fitted("category", ["a"] * 3 + ["rare"] * 2)
    expected = [[1, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1]]
    assert vectors(layer, "a", "rare", "new", "").tolist() == expected
    assert fitted("tags", [f"t{n // 3}" for n in range(6000)]).width == MOST_TERMS + 2
    assert vectors(fitted("tags", ["a"]), "a|b").tolist() == [[1, 0]]


def test_a_saved_layer_gives_the_same_vectors(metadata, tmp_path):
    strings = keras.Input((), dtype="string")
    keras.Model(strings, metadata.prepare(strings)).save(tmp_path / "model.keras")
    layer = keras.saving.load_model(tmp_path / "model.keras").layers[-1]
    assert layer.names == list(KINDS)
    examples = [*metadata.examples(), ROWS[7].encode()]
    expected = vectors(metadata.metadata_encoder, *examples)
    np.testing.assert_array_equal(vectors(layer, *examples), expected)


def test_each_filled_field_is_a_part(metadata):
    parts = [(part.text, part.without) for part in metadata.parts(b"5\t\t2024-01-01", {}, None)]
    assert parts == [("price: 5", b"\t\t2024-01-01"), ("day: 2024-01-01", b"5")]
    assert metadata.parts(b"\ta\t\t", {}, None)[0].without == b""


def test_the_probe_needs_no_option():
    config = SimpleNamespace(probe_rank=0)
    assert MetadataProbe.for_model(config, {"text": 8}, 2) == []
    (probe,) = MetadataProbe.for_model(config, {"text": 8, "metadata": 10}, 2)
    assert (probe.side, probe.width) == ("metadata", 10)
