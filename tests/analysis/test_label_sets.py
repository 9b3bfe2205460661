import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from poikeras.analysis.display import print_classes, print_scores
from poikeras.analysis.report import render_report
from poikeras.analysis.shares import label_set_shares
from poikeras.data.labels import (
    conflict_notice,
    join_labels,
    label_sets,
    refuse_continuous,
    separator_notice,
    split_labels,
)
from poikeras.data.sides import choose_sides, choose_sides_of_sets
from poikeras.errors import PoikerasError
from poikeras.scoring.label_sets import (
    choose_thresholds,
    label_set_macro_f1,
    label_set_reliability,
    label_set_report,
    label_set_temperature,
)

HELD_OUT = {"test": 0.1, "dev": 0.1}


def sets_of(cells, separator=None, **options):
    column = pd.Series(cells, index=range(2, len(cells) + 2), dtype=object)
    joined = label_sets(column, "t.csv", separator, **options)
    return joined and [split_labels(one) if one else None for one in joined]


def calibrated(rows, shares=(0.4, 0.1, 0.03), seed=0):
    draw = np.random.default_rng(seed)
    truth = draw.random((rows, len(shares))) < shares
    return truth, expit(2 * draw.normal(2 * truth - 1) + logit(shares))


def report_of(truth, scores, **options):
    truth, scores = np.array(truth, bool), np.array(scores, float)
    options = {"thresholds": [0.5] * truth.shape[1], "has_image": truth[:, 0]} | options
    return label_set_report(truth, scores, "abc"[: truth.shape[1]], **options)


def test_a_column_of_lists_is_read():
    cells = ["['Food', 'Bar']", ["Bar", "food"], "Food", "[]", " ", np.nan, 1.0, "[deleted]"]
    both = ["Bar", "Food"]
    assert sets_of(cells) == [both, both, ["Food"], [], None, None, ["1"], ["[deleted]"]]
    assert join_labels("bab") == join_labels("ab")


def test_plain_cells_are_sets_only_when_asked():
    assert sets_of(["a; b;", "[deleted]"]) is None
    assert sets_of(["[0,5]", "(5,10]"]) is None
    assert sets_of(["a; b;", "['c;d']"], ";") == [["a", "b"], ["c;d"]]
    assert sets_of(["a"], expected=True) == [["a"]]


@pytest.mark.parametrize("cell", ["['a', 'b", "[a, b]", "[1, 2", "[['a']]", "a|b", {"a": 1}])
def test_a_broken_cell_is_refused_with_its_row(cell):
    with pytest.raises(PoikerasError, match=r"t\.csv, row 3"):
        sets_of(["['a']", cell])


def test_lists_of_indicators_are_refused():
    with pytest.raises(PoikerasError, match="a 0 or a 1 for every class"):
        sets_of(["[0, 1, 1]", "[1, 0, 0]"])


@pytest.mark.parametrize("form", ["0.{}1", "{},37", "{}", "${},000", "1.{:03},50 €"])
def test_continuous_labels_are_refused(form):
    with pytest.raises(PoikerasError, match="continuous numbers"):
        refuse_continuous([form.format(n) for n in range(1, 60)] + ["", "n/a"], "t.csv")


def test_ratings_and_numbered_classes_are_not_continuous():
    codes = [f"{n // 7}.{n % 7}" for n in range(56)]
    for labels in ([], range(1, 6), np.arange(21) / 2, [*range(1600)] * 3, codes * 5):
        refuse_continuous(list(map(str, labels)), "t.csv")


def test_posts_with_different_labels_are_counted():
    assert conflict_notice("112233", "xxyyzz", "ababaa").startswith("2 post(s)")
    assert "--label-separator" in conflict_notice("1234", "xxyy", "abab")
    assert conflict_notice("1234", "xxxx", "abab") is None
    assert conflict_notice("11", "xy", "ab") is None


def test_joined_labels_are_noticed():
    assert "--label-separator '|'" in separator_notice(["a|b", "b|c", "a", "c"])
    assert "--label-separator ','" in separator_notice(["a, b", "b, a"])
    assert separator_notice(["Paris, France", "Lyon, France", "10", "1,000", "10,000"]) is None


def test_sets_of_one_label_are_split_as_classes_are():
    labels, groups = np.arange(200) % 7, [str(n // 2) for n in range(200)]
    sides = choose_sides_of_sets(np.eye(7, dtype=bool)[labels][:, :6], groups, HELD_OUT, 1)
    assert np.mean(sides == choose_sides(labels, groups, HELD_OUT, 1)) > 0.95


@pytest.mark.parametrize("seed", range(20))
def test_labels_reach_the_splits_and_groups_stay_whole(seed):
    truth, _ = calibrated(150, np.geomspace(0.3, 0.003, 40), seed)
    groups = np.array([str(n // 2) for n in range(150)])
    sides = choose_sides_of_sets(truth, groups, HELD_OUT, seed)
    assert (sides[::2] == sides[1::2]).all()
    for rows in truth.T[truth.any(axis=0)]:
        assert "train" in sides[rows]
        assert len(set(sides[rows])) == 3 or len(set(groups[rows])) < 6


def test_added_rows_move_few_others():
    truth, _ = calibrated(1100, np.geomspace(0.3, 0.005, 20))
    groups = list(map(str, range(1100)))
    before = choose_sides_of_sets(truth[:1000], groups[:1000], HELD_OUT, 0)
    assert np.mean(before != choose_sides_of_sets(truth, groups, HELD_OUT, 0)[:1000]) < 0.02


def test_thresholds_beat_a_half_on_new_posts():
    thresholds = choose_thresholds(*calibrated(300))
    new = calibrated(3000, seed=1)
    assert report_of(*new, thresholds=thresholds)["macro_f1"] > report_of(*new)["macro_f1"] + 0.03


def test_thresholds_without_examples():
    assert choose_thresholds(np.zeros((0, 2), bool), np.zeros((0, 2))).tolist() == [0.5, 0.5]
    assert (choose_thresholds(np.zeros((50, 2), bool), np.tile([0, 0.01], (50, 1))) >= 0.05).all()


def test_timid_scores_that_rank_well_get_their_due():
    truth, _ = calibrated(400, (0.4, 0.1))
    assert label_set_macro_f1(truth, np.where(truth, 0.55, 0.45)) == 1


def test_the_temperature_undoes_overconfidence():
    truth, scores = calibrated(3000)
    bold = expit(2 * logit(scores))
    assert label_set_temperature(truth, bold) == pytest.approx(2, abs=0.15)
    errors = [label_set_reliability(truth, one)["error"] for one in (scores, bold)]
    assert errors[0] < 0.015 < errors[1]


def test_the_scores_of_a_small_case():
    truth = [[1, 1, 0], [1, 0, 0], [1, 0, 0], [0, 0, 0]]
    report = report_of(truth, [[1, 0, 0], [1, 0, 1], [1, 0, 0], [0, 0, 0]])
    assert (report["macro_f1"], report["micro_f1"], report["accuracy"]) == (0.5, 0.75, 0.5)
    assert report["classes"]["b"]["confusion"] == [[3, 0], [1, 0]]
    fixed = [score[0] for score in report["against_majority"]["majority"].values()]
    assert fixed == pytest.approx([(6 / 7 + 2 / 5) / 2, 0.75, 0.5])


@pytest.mark.parametrize("seed", range(20))
def test_intervals_hold_their_scores_and_have_a_width(seed):
    draw = np.random.default_rng(seed)
    truth = draw.random((draw.integers(1, 9), draw.integers(1, 4))) < draw.choice([0, 0.5, 1])
    scores = truth if seed % 2 else draw.random(truth.shape)
    report = report_of(truth, scores, groups=draw.integers(3, size=len(truth)))
    json.dumps(report, allow_nan=False)
    for name, (low, high) in report["intervals"].items():
        assert low - 1e-9 <= report[name] <= high + 1e-9
        assert high - low > 0.05


def test_copies_in_one_group_do_not_narrow_the_intervals():
    truth, scores = calibrated(100)
    rows = np.arange(100).repeat(5)
    copied = report_of(truth[rows], scores[rows], groups=rows)["intervals"]
    for name, ends in report_of(truth, scores)["intervals"].items():
        assert np.ptp(copied[name]) > 0.9 * np.ptp(ends)


def test_each_labels_share_is_corrected():
    metrics = {"test": report_of(*calibrated(3000), thresholds=[0.2] * 3)}
    _, scores = calibrated(3000, seed=1)
    answers = ["|".join(np.array([*"abc"])[given]) for given in scores >= 0.2]
    table = label_set_shares(Counter(zip("xy" * 1500, answers, strict=True)), metrics, "abc")
    assert (table["group"] + table["class"]).tolist() == ["xa", "xb", "xc", "ya", "yb", "yc"]
    assert (table["posts"] == 1500).all()
    assert table["counted"][0] > 0.5
    assert table["share"].tolist() == pytest.approx([0.4, 0.1, 0.03] * 2, abs=0.04)


def test_the_page_and_the_terminal_show_sets_of_labels(capsys):
    report = report_of(*calibrated(100), thresholds=[0.125] * 3)
    config = {
        "classes": [*"abc"],
        "settings": {"fusion": "majority", "preset": "fast", "seed": 1},
        "data": {"demo": False, "summary": "", "columns": ["<b>: number", "day: date"]},
        "versions": {},
    }
    page = render_report(config, {"dev": report, "training": None})
    assert "&lt;b&gt;: number<br>day: date" in page
    print_scores({"dev": report})
    print_classes(report)
    for shown in (page, capsys.readouterr().out):
        for words in ("Micro F1", "Exact match", "Macro average", "Threshold", "0.125"):
            assert words in shown
        for words in ("Confusion", "commonest class", "Accuracy"):
            assert words not in shown
