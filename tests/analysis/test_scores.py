"""Scores and their intervals, and how they are printed and shown."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix, f1_score

from poikeras.analysis.display import print_classes, print_scores
from poikeras.analysis.report import render_report
from poikeras.scoring.metrics import against_majority, score_report
from tools import check_intervals as simulation

CLASSES = list("abcde")


def report_of(truth, predicted, classes=CLASSES, **columns):
    scores = np.eye(len(classes), dtype="f4")[predicted]
    columns.setdefault("has_image", np.ones(len(truth), bool))
    return score_report(np.array(truth), scores, classes, **columns)


def page_of(report):
    config = {
        "classes": list(report["classes"]),
        "settings": {"fusion": "majority", "preset": "fast", "seed": 1},
        "data": {"demo": False, "summary": ""},
        "versions": {},
    }
    return render_report(config, {"dev": report, "training": None})


def test_absent_classes_are_left_out_of_the_averages():
    report = report_of([0, 0, 0, 0, 1, 1], [0, 0, 0, 3, 1, 1])
    expected = {"macro_f1": (6 / 7 + 1) / 2, "macro_precision": 1, "macro_recall": 7 / 8}
    for scores in (report, report["with_image"]):
        assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert "<strong>92.9</strong>" in page_of(report)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_the_headline_is_scikit_learns(pairs):
    truth, predicted = np.array(pairs).T
    headline = against_majority(confusion_matrix(truth, predicted, labels=range(4)))
    assert headline["model"]["macro_f1"][0] == pytest.approx(
        f1_score(truth, predicted, labels=np.unique(truth), average="macro")
    )
    assert headline["majority"]["accuracy"][0] == pytest.approx(
        np.bincount(truth).max() / len(truth)
    )


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=1), st.randoms())
def test_a_report_is_plain_json_whatever_the_order_and_the_groups_names(posts, random):
    truth, predicted, groups = np.array(posts).T
    report = report_of(truth, predicted, groups=groups)
    assert json.loads(json.dumps(report, allow_nan=False)) == report
    for scores in report["against_majority"].values():
        assert all(low <= value <= high and low < high for value, low, high in scores.values())

    order = random.sample(range(len(posts)), len(posts))
    names = np.array(random.sample(["park", "zoo", "pier", "bar", "gym"], 5), object)
    assert report_of(truth[order], predicted[order], groups=names[groups[order]]) == report


def test_the_interval_has_the_binomial_width():
    for _, low, high in against_majority(np.array([[400, 100], [100, 400]]))["model"].values():
        assert high - low == pytest.approx(2 * 1.96 * np.sqrt(0.8 * 0.2 / 1000), rel=0.05)


def test_twelve_right_answers_prove_little_and_their_copies_add_nothing():
    truth = np.array([0, 1] * 6)
    intervals = report_of(truth, truth)["intervals"]
    assert intervals["accuracy"] == pytest.approx([0.772, 1], abs=1e-3)
    assert intervals["macro_f1"][0] <= intervals["accuracy"][0]
    copies = report_of(truth.repeat(9), truth.repeat(9), groups=np.arange(12).repeat(9))
    assert copies["intervals"] == intervals


@pytest.mark.parametrize(
    ("classes", "model", "sizes", "correlation"),
    [
        ("2 even", "good", [1] * 10, 0),
        ("8 even", "near-perfect", [1] * 30, 0),
        ("8 even", "weak", [1] * 100, 0),
        ("2, one rare", "neglects rare", [1] * 100, 0),
        ("5, three rare", "good", [1] * 30, 0),
        ("100 even", "fair", [1] * 400, 0),
        ("2 even", "fair", [10] * 12, 1),
        ("8 even", "good", [20] * 50, 0.3),
        ("2 even", "fair", simulation.GROUP_SIZES["60, uneven"], 1),
    ],
)
def test_the_intervals_hold_the_truth(classes, model, sizes, correlation):
    frequencies = simulation.FREQUENCIES[classes]
    rates = simulation.answer_rates(model, frequencies)
    population = simulation.Population(frequencies, rates, np.array(sizes), correlation)
    found = simulation.score_coverage(population, draws=200)
    assert min(value for name, value in found.items() if "width" not in name) >= 0.91


def test_groups_whose_posts_are_unlike_cost_little_width():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=1000)
    predicted = np.where(rng.random(1000) < 0.8, truth, 1 - truth)
    alone, grouped = (
        np.ptp(report_of(truth, predicted, groups=np.arange(1000) // size)["intervals"]["accuracy"])
        for size in (1, 10)
    )
    assert alone <= grouped < 1.3 * alone


def test_posts_without_text_get_a_row(capsys):
    truth, predicted = [0, 1, 0, 1], [0, 1, 1, 1]
    assert report_of(truth, predicted, has_text=np.ones(4, bool))["without_text"] is None
    report = report_of(truth, predicted, has_text=np.array([True, True, False, False]))
    assert (report["without_text"]["posts"], report["without_text"]["accuracy"]) == (2, 0.5)
    assert "dev, without text" in page_of(report)

    print_scores({"test": report}, unit="authors")
    printed = capsys.readouterr().out
    assert re.search(r"test, without text +2 +33\.3 +25\.0 +50\.0 +50\.0", printed)
    assert "test, all authors" in printed
    for low, high in report["intervals"].values():
        assert f"{100 * low:.1f}-{100 * high:.1f}" in printed


def test_classes_are_printed_whole_in_80_columns(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    print_classes(report_of([0, 0, 1], [0, 1, 1], ["[bold]cafe", "z" * 200, "absent"]))
    printed = capsys.readouterr().out
    assert re.search(r"\[bold\]cafe +2 +66\.7 +100\.0 +50\.0", printed)
    assert printed.count("z") == 200
    assert max(map(len, printed.splitlines())) <= 80
    assert "leave out 1 class" in printed


def test_many_classes_give_a_small_page_and_a_short_table(capsys):
    classes = [f"place {number}" for number in range(600)]
    report = report_of([*range(600), 500, 500], [*range(600), 7, 7], classes)
    page = page_of(report)
    assert len(page) < 120 * len(classes)
    assert re.search(r"place 500</th><td[^>]*>place 7</td><td>2</td><td>66\.7<", page)
    print_classes(report)
    printed = capsys.readouterr().out
    assert "place 500 " in printed
    assert len(printed.splitlines()) < 50


def test_a_version_1_report_gets_intervals_from_its_confusion_matrix():
    report = report_of([0, 1] * 6, [0, 1] * 6, has_image=np.zeros(12, bool))
    for key in ("intervals", "against_majority", "independent_posts", "without_text"):
        del report[key]
    del report["without_image"]["intervals"]
    page = page_of(report)
    assert "77.2 to 100.0" in page
    assert "take the posts to be independent" in page
