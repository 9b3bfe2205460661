import json
import random
import time

import numpy as np
import pandas as pd
import pytest

from poikeras.data.lists import listed_items


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        (["a ", None, np.nan, pd.NA, "", 1.0, 2.5], ["a", "1", "2.5"]),
        ({"b", "a"}, ["a", "b"]),
        (np.array([1.0, 2.0], "float32"), ["1", "2"]),
        (" ['a', nan, None, ' ', 1.0] ", ["a", "1"]),
        ('["a\\/b", null, true]', ["a/b", "True"]),
        ("['a' 'b'\n 'c']", ["a", "b", "c"]),
        ("[ 1. 20.]", ["1", "20"]),
        ("[np.str_('a'), np.int64(2)]", ["a", "2"]),
        ("array(['a', 'b'], dtype='<U1')", ["a", "b"]),
        ("('a',)", ["a"]),
        ("[“a”, „b“, ‘Children’s’]", ["a", "b", "Children’s"]),
        (r"['C:\photos\new.jpg']", [r"C:\photos\new.jpg"]),
        ("[]", []),
        ("set()", []),
    ],
)
def test_lists_are_read(cell, items):
    assert listed_items(cell) == items


@pytest.mark.parametrize(
    "cell",
    [
        "[deleted]",
        "(none)",
        "(1)",
        "(0, 5]",
        "['a', 'b'",
        "[1 ... 9]",
        '{"a": 1}',
        "[",
        "",
        1,
        None,
    ],
)
def test_other_cells_are_no_lists(cell):
    assert listed_items(cell) is None


@pytest.mark.parametrize("cell", [[["a"]], np.eye(2), "['a', ['b']]", '[{"name": "a"}]'])
def test_nested_lists_are_refused(cell):
    with pytest.raises(ValueError, match="inside a list"):
        listed_items(cell)


def test_printed_lists_are_read_back():
    draw = random.Random(0)
    for _ in range(300):
        texts = ("".join(draw.choices("ab ,'\"\\[]“é😀\n\xa0", k=5)) for _ in range(4))
        items = [text.strip() for text in texts if text.strip()][: draw.randrange(5)]
        for text in (json.dumps(items), str(items), str(tuple(items)), str(np.array(items))):
            assert listed_items(text) == items, text


@pytest.mark.parametrize("part", ["[", "'", "“", "” ", "9", " ", "\\", "array(["])
def test_long_broken_cells_are_quick(part):
    start = time.process_time()
    for opening in ("[", "[“", "['", "array(["):
        assert listed_items(f"{opening}{part * 50_000}x]") is None
    assert time.process_time() - start < 1
