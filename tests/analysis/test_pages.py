import html
import json
import re

import numpy as np
import pandas as pd
import pytest

from poikeras.analysis import gallery
from poikeras.analysis.explanation import Explanation, Part
from poikeras.posts.source import read_records


def test_the_report_has_its_sections_and_holds_no_post(run, frame):
    report = (run / "report.html").read_text()
    for section in ("Always the commonest class", "Text and image", "Reliability", "Training"):
        assert section in report
    assert not [text for text in frame["text"] if text in html.unescape(report)]
    assert "://" not in report


def test_the_stored_calibration_is_that_of_the_model(run, classifier):
    calibration = json.loads((run / "metrics.json").read_text())["calibration"]
    assert classifier.model_.head.temperature == calibration["temperature"] != 1
    bins = pd.DataFrame(calibration["after"]["bins"])
    stated = np.average(bins["confidence"], weights=bins["posts"])
    assert stated == pytest.approx(
        pd.read_csv(run / "predictions.csv").filter(like="p_").max(axis=1).mean()
    )


def test_the_posts_that_the_image_set_right(cli, table, tmp_path):
    cli("records", "--data", table, "--out", tmp_path / "records")
    records = read_records(tmp_path / "records")
    rows = records.splits["test"]
    truth = np.array(records.classes)[records.labels[rows]]
    page = gallery.set_right(records, rows, truth, {"text": np.full(len(rows), "?"), "gate": truth})
    assert page.count("<img") == page.count("text said") == records.has("image", rows).sum()


def test_explain_keeps_text_as_text_and_replaces_only_its_own_page(cli, run, frame, tmp_path):
    photo, out = frame["image"].max(), tmp_path / "why.html"
    for text in ("first", "<script>alert(1)</script> {{ 7 * 7 }} pizza"):
        assert cli("explain", run, "--text", text, "--image", photo, "--out", out)[0] == 0
    assert "<script>" not in out.read_text()
    assert "&lt;script&gt;" in out.read_text()
    out.write_text("mine")
    assert "is not an explanation" in cli("explain", run, "--text", "a", "--out", out)[2]


def test_each_words_attention_is_that_of_its_tokens(classifier):
    # Without their spaces the pieces are the same, since punctuation always stands alone.
    apart, joined = (
        classifier.explain(text).words for text in ("the pizza ! hike", "the pizza! hike")
    )
    assert joined[1].attention == pytest.approx(apart[1].attention + apart[2].attention)
    assert joined[2].attention == pytest.approx(apart[3].attention)
    long = classifier.explain("pizza " * 100)
    assert len(long.words) == 62
    assert "read the last 38 words" in long._repr_html_()


@pytest.mark.parametrize(("probed", "shades"), [(False, [0.44, 0]), (True, [0, 0.5])])
def test_words_are_shaded_by_attention_unless_probes_bypass_it(probed, shades):
    words = [Part(0.9, 0.01, "the"), Part(0.1, -0.4, "pizza")]
    page = Explanation({"Food": 1.0}, None, {}, {"text": words}, {}, b"", probed)._repr_html_()
    found = re.findall(r'"word" style="background: rgba\(.*?([\d.]+)\)', page)
    assert list(map(float, found)) == shades
    assert ("Blue marks attention" in page) != probed


def test_shares_by_a_column(cli, run, classifier, frame, tmp_path):
    frame["city"] = ["=north", "south "] * (len(frame) // 2)
    frame.to_csv(tmp_path / "posts.csv", index=False)
    options = ["--data", tmp_path / "posts.csv", "--out", tmp_path / "out.csv"]
    assert "95% interval" in cli("predict", run, *options)[1]
    assert cli("predict", run, *options, "--shares", tmp_path / "s.csv", "--by", "city")[0] == 0
    table = pd.read_csv(tmp_path / "s.csv")
    assert table.groupby("group")["posts"].first().to_dict() == {"'=north": 80, "south": 80}
    np.testing.assert_allclose(table["share"], classifier.shares(frame, by="city")["share"])
