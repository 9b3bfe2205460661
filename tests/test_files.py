import json

from hypothesis import given
from hypothesis import strategies as st

from poikeras.files import write_json

TEXT = st.text('a"\\\n[],: é', max_size=4)
PLAIN = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT
NESTED = st.recursive(
    PLAIN, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=8
)


@given(NESTED)
def test_json_comes_back_as_it_was_written(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "content.json"
    write_json(path, content)
    assert json.loads(path.read_bytes()) == content


def test_a_matrix_takes_a_line_a_row(tmp_path):
    write_json(tmp_path / "metrics.json", {"confusion": [[1, 0], [0, 2]]})
    expected = '{\n  "confusion": [\n    [1,0],\n    [0,2]\n  ]\n}\n'
    assert (tmp_path / "metrics.json").read_text() == expected
