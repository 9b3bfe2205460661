"""The order of suspect labels and of posts to label, on made-up scores and vectors."""

import numpy as np
import pytest
from scipy import optimize, special

from poikeras.analysis import next_posts
from poikeras.analysis.next_posts import joined_vectors, posts_to_label
from poikeras.analysis.suspects import SlipModel, suspect_labels


def labelled_posts(random, several, sharpness):
    """Calibrated scores, and labels that are drawn from them."""
    logits = sharpness * random.normal(size=(1000, 4))
    if several:
        return special.expit(logits), logits + random.logistic(size=logits.shape) > 0
    drawn = logits + random.gumbel(size=logits.shape)
    return special.softmax(logits, axis=1), drawn == drawn.max(axis=1, keepdims=True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("several", [False, True])
def test_changed_labels_come_first_and_a_clean_table_lists_few(seed, several):
    scores, labels = labelled_posts(np.random.default_rng(seed), several, sharpness=8)
    assert len(suspect_labels(scores, labels, several=several)) < 20
    changed = labels.copy()
    changed[:100] = np.roll(labels[:100], 1, axis=1)
    suspects = suspect_labels(scores, changed, several=several)
    assert 60 < len(suspects) < 160
    assert np.mean(suspects[:50] < 100) >= 0.9


@pytest.mark.parametrize("several", [False, True])
def test_scores_that_know_nothing_or_agree_accuse_no_label(several):
    _, labels = labelled_posts(np.random.default_rng(0), several, sharpness=1)
    assert not len(suspect_labels(np.full(labels.shape, 0.25), labels, several=several))
    assert not len(suspect_labels(labels.astype(float), labels, several=several))
    assert not len(suspect_labels(labels[:0], labels[:0], several=several))


def test_the_gradient_is_that_of_the_loss():
    random = np.random.default_rng(0)
    scores, labels = labelled_posts(random, False, sharpness=2)

    def loss(parameters):
        return SlipModel(parameters, np.log(scores), labels.argmax(axis=1)).loss()

    point = random.normal(size=10)
    numeric = optimize.approx_fprime(point, lambda parameters: loss(parameters)[0])
    np.testing.assert_allclose(loss(point)[1], numeric, atol=1e-3)


def unit_vectors(vectors):
    return joined_vectors([(vectors, np.ones(len(vectors), bool))])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("several", [False, True])
def test_each_post_comes_once_and_a_longer_list_starts_alike(monkeypatch, seed, several):
    monkeypatch.setattr(next_posts, "CANDIDATES", 20)
    monkeypatch.setattr(next_posts, "PICKS_A_ROUND", 7)
    random = np.random.default_rng(seed)
    originals = random.integers(60, size=300)
    noise = 0.01 * random.normal(size=(300, 32))
    vectors = unit_vectors(random.normal(size=(60, 32))[originals] + noise)
    arguments = random.dirichlet(np.ones(3), 280), vectors[20:], vectors[:20], np.array([15, 5, 0])
    every = posts_to_label(*arguments, 1000, several=several, seed=seed)
    assert sorted(originals[20:][every]) == sorted(set(originals) - set(originals[:20]))
    for count in (1, 7, 10):
        first = posts_to_label(*arguments, count, several=several, seed=seed)
        assert first.tolist() == every[:count].tolist()


@pytest.mark.parametrize(
    ("scores", "counts", "expected"),
    [
        ([[0.98, 0.01, 0.01], [0.5, 0.5, 0], [0.01, 0.98, 0.01]], [9, 9, 9], {1}),
        ([[0.6, 0.4, 0], [0.4, 0.6, 0], [0, 0.4, 0.6]], [200, 200, 1], {2}),
        ([[0.5, 0.5, 0]] * 3, [9, 9, 9], {0, 1, 2}),
    ],
    ids=["uncertain", "rare", "varied"],
)
def test_the_topics_of_the_first_three(scores, counts, expected):
    topics, random = np.arange(90) % 3, np.random.default_rng(0)
    vectors = np.eye(64)[topics] + random.normal(size=(90, 64)) / 8
    picks = posts_to_label(np.array(scores)[topics], vectors, vectors[:0], np.array(counts), 3)
    assert set(topics[picks]) == expected


def test_posts_that_are_all_alike_give_one():
    vectors, scores = unit_vectors(np.ones((5, 4))), np.full((5, 2), 0.5)
    assert len(posts_to_label(scores, vectors, vectors[:0], np.zeros(2), 3)) == 1
    assert len(posts_to_label(scores, vectors, vectors[:1], np.zeros(2), 3)) == 0
