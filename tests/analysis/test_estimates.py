from unittest.mock import DEFAULT, Mock

import numpy as np
import pytest
from scipy.special import softmax

from poikeras.analysis import unmixing
from poikeras.analysis.shares import class_shares, held_out_confusion
from poikeras.scoring.calibration import fit_temperature, reliability, tempered
from poikeras.scoring.metrics import score_report
from tools import check_intervals as simulation

# A model that, like one trained with class weights, gives the rare class too often.
RATES = np.array([[0.7, 0.1, 0.2], [0.1, 0.7, 0.2], [0.1, 0.1, 0.8]])


@pytest.mark.parametrize("truth", [[0.6, 0.35, 0.05], [0.1, 0.1, 0.8], [0.0, 0.5, 0.5]])
def test_shares_are_recovered_when_the_classes_frequencies_shift(truth):
    rng, covered, errors, counted = np.random.default_rng(0), [], [], []
    for _ in range(20):
        confusion = rng.multinomial([900, 450, 150], RATES)
        seen = rng.multinomial(3000, truth @ RATES)
        counts = {("", name): n for name, n in zip("abc", seen, strict=True)}
        table = class_shares(counts, confusion, "abc")
        covered += list((table["low"] - 1e-3 <= truth) & (truth <= table["high"]))
        errors += list(abs(table["share"] - truth))
        counted += list(abs(table["counted"] - truth))
    assert np.mean(covered) >= 0.88
    assert np.mean(errors) < min(0.04, np.mean(counted) / 2)


def shares_of(seen, confusion):
    classes = [f"class {number}" for number in range(len(seen))]
    counts = {("", name): posts for name, posts in zip(classes, seen, strict=True)}
    return class_shares(counts, np.array(confusion), classes)


def test_a_weak_models_shares_are_solved_to_the_end():
    rates = np.array([[0.53, 0.47], [0.47, 0.53]])
    table = shares_of((1e6 * np.array([0.97, 0.03]) @ rates).round(), 1e6 * rates)
    assert table["share"].tolist() == [0.97, 0.03]
    assert 0 < table["low"][1] < 0.03 < table["high"][1] < 0.06


def test_a_model_that_makes_no_mistake_leaves_the_counts_alone():
    table = shares_of([900, 70, 30], 10 * np.eye(3))
    np.testing.assert_allclose(table["share"], table["counted"], atol=2e-3)


def test_rounding_errors_do_not_keep_the_solver_going(monkeypatch):
    solver = Mock(wraps=unmixing.nnls)
    monkeypatch.setattr(unmixing, "nnls", solver)
    for rare in range(30, 70):
        solver.reset_mock()
        solver.side_effect = [DEFAULT] * 20  # It raises when called more often.
        table = shares_of([10_000 - rare, rare], [[207, 0], [0, 193]])
        assert table["share"][1] == pytest.approx(rare / 10_000, abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_no_other_shares_are_likelier(seed):
    rng = np.random.default_rng(seed)
    rates = rng.dirichlet(np.ones(2 + seed), 2 + seed)
    seen = rng.multinomial(1000, rng.dirichlet(np.ones(2 + seed)))
    table = shares_of(seen, 1e6 * rates)
    assert table["share"].sum() == pytest.approx(1, abs=1e-3)
    assert table["share"].between(table["low"], table["high"]).all()
    # At the peak, the likelihood doesn't rise towards any class.
    slopes = rates @ (seen / seen.sum() / (table["share"].to_numpy() @ rates))
    assert slopes.max() < 1.001


@pytest.mark.parametrize(
    ("seen", "confusion"),
    [([5000, 5000], [[50, 50], [50, 50]]), ([10_000, 0], [[80, 0], [20, 0]])],
    ids=["guesses", "always the commonest"],
)
def test_a_useless_model_rules_out_no_share(seen, confusion):
    table = shares_of(seen, confusion)
    assert (table["low"].tolist(), table["high"].tolist()) == ([0, 0], [1, 1])


def test_a_class_that_was_never_held_out_may_have_any_share():
    table = shares_of([700, 300, 0], [[90, 10, 0], [10, 90, 0], [0, 0, 0]])
    assert (table["low"].max(), table["high"][2]) == (0, 1)


@pytest.mark.parametrize(
    ("model", "classes", "last", "groups", "size", "corpus", "widest"),
    [
        ("weak", 2, 0.03, 4000, 1, 10_000, 0.2),
        ("weak", 5, 0, 50, 1, 10_000, 1),
        ("fair", 5, 0.03, 1000, 1, 10_000, 0.1),
        ("near-perfect", 2, 0.03, 400, 1, 10, 0.35),
        ("never the last", 5, 0.9, 1000, 1, 10_000, 0.9),
        ("fair", 2, 0.03, 30, 10, 10_000, 0.45),
    ],
)
def test_the_shares_intervals_hold_the_truth(model, classes, last, groups, size, corpus, widest):
    frequencies = np.full(classes, 1 / classes)
    rates = simulation.answer_rates(model, frequencies)
    held_out = simulation.Population(frequencies, rates, np.full(groups, size), correlation=1)
    shares = simulation.uneven_shares(classes, last)
    found = simulation.share_coverage(held_out, shares, corpus, draws=120)
    assert min(found["first"], found["last"]) >= 0.91
    assert found["width"] <= widest


def test_copies_of_a_held_out_post_count_once():
    truth, predicted = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [8, 2, 2, 8], axis=1)
    report = score_report(
        truth.repeat(5),
        np.eye(2)[predicted.repeat(5)],
        "ab",
        has_image=np.ones(100, bool),
        groups=np.arange(20).repeat(5),
    )
    np.testing.assert_allclose(held_out_confusion({"dev": report}), [[8, 2], [2, 8]])
    version_1 = {"confusion": report["confusion"]}
    assert held_out_confusion({"dev": version_1}).tolist() == [[40, 10], [10, 40]]


@pytest.mark.parametrize("distortion", [0.5, 1, 3])
def test_the_temperature_undoes_a_distortion(distortion):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1.5, (5000, 4))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    scores = softmax(distortion * logits, axis=1)
    temperature = fit_temperature(truth, scores)
    assert temperature == pytest.approx(distortion, rel=0.08)
    assert reliability(truth, tempered(scores, temperature))["error"] < 0.025
    assert (reliability(truth, scores)["error"] > 0.1) == (distortion != 1)


def test_a_few_right_answers_do_not_make_it_certain():
    scores = np.array([[0.8, 0.2], [0.2, 0.8]] * 4)
    assert 0.8 < tempered(scores, fit_temperature(scores.argmax(axis=1), scores)).max() < 0.97
