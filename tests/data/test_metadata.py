import json
from dataclasses import asdict
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poikeras.data.metadata import (
    MetadataColumn,
    canonical_cells,
    describe,
    giveaway_warnings,
    infer_column,
    split_spec,
    with_own_convention,
)
from poikeras.data.workbooks import Uncomputed
from poikeras.errors import PoikerasError


def series(cells):
    return pd.Series(cells, index=range(2, len(cells) + 2), dtype=object)


def read(cells, kind=None, name="x"):
    column = infer_column(name, kind, series(cells), "a.csv")
    assert MetadataColumn(**json.loads(json.dumps(asdict(column)))) == column
    return column.kind, canonical_cells(column, series(cells), "a.csv")


def test_a_spec_has_a_name_and_perhaps_a_kind():
    headers = ["zip", "a:date"]
    assert split_spec("zip", headers) == ("zip", None)
    assert split_spec("zip:category", headers) == ("zip", "category")
    assert split_spec("a:date", headers) == ("a:date", None)
    assert split_spec("a:date:date-dmy", headers) == ("a:date", "date-dmy")
    with pytest.raises(PoikerasError, match="Unknown kind 'nummer'"):
        split_spec("zip:nummer", headers)


@pytest.mark.parametrize(
    "cells",
    [
        [1234567.5, Decimal("-0.120"), np.int64(1000), None],
        ["1,234,567.50", "-12%", "$1,000", "n/a"],
        ["1.234.567,5", "-12 %", "1.000 €", "#NV"],
        ["1\u202f234\u202f567,5", "−0,12", "1,00E+03", "-"],
        ["CHF 1’234’567.50", "(0.12)", "1'000", pd.NA],
        ["₹12,34,567.5", "-$.12", "1e3", np.nan],
    ],
)
def test_numbers_read_alike_in_any_locale(cells):
    assert read(cells) == ("number", ["1234567.5", "-0.12", "1000", ""])


@pytest.mark.parametrize(
    "cells",
    [
        [pd.Timestamp("2024-12-31 18:05"), date(2024, 3, 2), pd.NaT],
        [datetime(2024, 12, 31, 18, 5, tzinfo=UTC), np.datetime64("2024-03-02"), None],
        ["2024-12-31T19:05:00.250+01:00", "2024/3/2", "NA"],
        ["31/12/2024 18:05", "02/03/2024", ""],
        ["12/31/24 6:05 PM", "3/2/24 12:00 AM", ""],
        ["31.12.2024, 18:05:00", "2.3.2024", "null"],
        ["Dec 31, 2024 at 6:05 p.m.", "Saturday, March 2nd, 2024", ""],
        ["Tue Dec 31 13:05:00 -0500 2024", "Sat, 02 Mar 2024 00:00:00 GMT", ""],
        ["31-déc-24 18:05", "2. März 2024", ""],
    ],
)
def test_dates_read_alike_in_any_spelling(cells):
    assert read(cells) == ("date", ["2024-12-31T18:05:00", "2024-03-02", ""])


@pytest.mark.parametrize(
    "cells", [[True, np.False_], ["TRUE", "FALSE"], ["WAHR", "FALSCH"], ["Yes", "no"], ["t", "f"]]
)
def test_booleans_are_categories(cells):
    assert read(cells) == ("category", ["true", "false"])


@pytest.mark.parametrize(
    "cells",
    [
        [["Sun", "lake"], np.array(["sun"]), ["sun", "Old  town"], ["lake"], []],
        ['["Sun", "lake"]', "['sun']", "['sun' 'old town']", "['lake']", "[]"],
        *([f"Sun{by}lake", "sun", f"sun{by}old town", "lake", ""] for by in ("|", ";", ", ")),
    ],
)
def test_tags_read_alike_as_lists_or_joined(cells):
    assert read(cells) == ("tags", ["lake|sun", "sun", "old town|sun", "lake", ""])


def test_a_category_may_have_a_comma():
    assert read(["Paris, France", "Rome, Italy"] * 20)[0] == "category"


@pytest.mark.parametrize(
    ("cells", "cause", "kind", "first"),
    [
        (["1,234", "5,678"], "row 2.*x:number-point or x:number-comma", "number-comma", "1.234"),
        (["1/2/2024", "3/4/2024"], "row 2.*x:date-dmy or x:date-mdy", "date-mdy", "2024-01-02"),
        (["01", "2", "many"], "row 4: 'many'.*as a number.*x:category", "category", "1"),
        ([f"u{n}" for n in range(30)], "row 2.*distinct.*x:category", "category", "u0"),
        ([10**17 + n for n in range(30)], "distinct.*x:number", "number", "1" + "0" * 17),
    ],
)
def test_an_ambiguous_column_names_its_override(cells, cause, kind, first):
    with pytest.raises(PoikerasError, match=cause):
        read(cells)
    assert read(cells, kind)[1][0] == first


@pytest.mark.parametrize(
    ("cells", "kind", "cause"),
    [
        (["1.5", "2,5"], None, "row 3.*decimal comma, but '1.5' in row 2"),
        (["31/1/2024", "1/31/2024"], None, "row 3.*month first"),
        (["1.5"], "number-comma", "row 2.*not a number with a decimal comma"),
        ([1, 2, float("inf")], None, "row 4"),
        (["2024-02-30"], "date", "as a date"),
        (["2024-02-03 10:00 EST"], "date", "as a date"),
        (["Dec 31"], "date", "as a date"),
        (["", None], None, "blank in every row"),
        ([["a", "b"]], "category", "is a list"),
        (["['a', 'b"], "tags", "starts as a list"),
        ([{"a": 1}], None, "row 2.*an object"),
        ([Uncomputed("=A1")], None, "formula"),
    ],
)
def test_what_cannot_be_read_is_refused(cells, kind, cause):
    with pytest.raises(PoikerasError, match=cause):
        read(cells, kind)


def test_a_table_to_predict_may_prove_its_own_convention():
    def predicted(column, *cells):
        return canonical_cells(column, series(cells), "b.csv")

    trained = MetadataColumn("x", "number", "point")
    assert predicted(trained, "1,234") == ["1234"]
    assert predicted(trained, "1,234", "2,5") == ["1.234", "2.5"]
    assert predicted(with_own_convention(trained, series(["2,5"]), "b.csv"), "1,234") == ["1.234"]
    with pytest.raises(PoikerasError, match=r"b\.csv, row 3: 'free'"):
        predicted(trained, "1", "free")
    with pytest.raises(PoikerasError, match="no other cell settles"):
        predicted(MetadataColumn("x", "number"), "1,234")


@given(st.decimals(-(10**9), 10**9, places=2))
def test_a_number_survives_both_marks(number):
    english = f"{number:,}"
    german = english.translate(str.maketrans(",.", ".,"))
    assert read([english]) == read([german]) == read([number])
    assert Decimal(read([number])[1][0]) == number


@given(st.text(), st.sampled_from(["number", "date", "category", "tags"]))
def test_any_text_gives_one_field_or_a_message(text, kind):
    try:
        (cell,) = canonical_cells(MetadataColumn("x", kind), series([text]), "a.csv")
    except PoikerasError:
        return
    assert "\t" not in cell
    assert len(cell.splitlines()) <= 1


def test_a_description_is_one_line():
    line = describe(MetadataColumn("price", "number", "comma"), ["1.5", "", "20", "3"])
    assert line == "price: a number, with a decimal comma, from 1.5 to 20, 25% blank"


def test_only_columns_that_tell_the_label_are_named():
    random = np.random.default_rng(0)
    labels = random.integers(0, 3, 600)
    cells = {
        ("recoded", "category"): [f"c{label}" for label in labels],
        ("score", "number"): [str(label + random.random()) for label in labels],
        ("partial", "tags"): [f"a|t{n}" if random.random() < 0.65 else "a" for n in labels],
        ("useful", "number"): [str(label + random.normal()) for label in labels],
        ("id", "category"): [f"u{row}" for row in range(600)],
        ("blank", "tags"): [""] * 600,
    }
    columns = [MetadataColumn(*key) for key in cells]
    warnings = giveaway_warnings(columns, list(cells.values()), np.eye(3, dtype=bool)[labels])
    assert [warning.split("'")[1] for warning in warnings] == ["recoded", "score", "partial"]


def test_rows_of_one_group_do_not_vouch_for_each_other():
    groups = np.arange(600) // 10
    labels = np.random.default_rng(0).random((60, 4))[groups] < 0.4
    arguments = [MetadataColumn("place", "category")], [list(map(str, groups))], labels
    assert giveaway_warnings(*arguments)
    assert not giveaway_warnings(*arguments, groups)
