import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import confusion_matrix, f1_score

from poikeras.analysis.shares import class_shares
from poikeras.calibration import fit_temperature, reliability, tempered
from poikeras.metrics import against_majority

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


def test_the_interval_has_the_binomial_width():
    _, low, high = against_majority(np.array([[400, 100], [100, 400]]))["model"]["accuracy"]
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(0.8 * 0.2 / 1000), rel=0.12)
