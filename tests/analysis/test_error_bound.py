import numpy as np
import pytest
from scipy import special, stats

from poikeras.scoring.error_bound import ErrorCounts, confidence_of, errors_by_confidence
from poikeras.scoring.label_sets import label_set_report

DRAWS = 60
ALLOWED_MISSES = stats.binom.ppf(0.95, DRAWS, 0.05)  # A 95% bound may miss this often by chance.


def answers(rng, groups, size):
    """The chance that each is right, whether it is wrong, and its group. A group ends alike."""
    chance = special.expit(rng.normal(1.5, 1.5, groups))
    is_wrong = rng.random(groups) > chance
    return [np.repeat(values, size) for values in (chance, is_wrong, np.arange(groups))]


def simulate(size=1, stated=lambda chance: chance, knows_groups=True):
    """The true error rate among the accepted, and the share accepted, in each of many draws."""
    rng = np.random.default_rng(0)
    population = answers(rng, 20_000, 1)[0]
    found = np.zeros((DRAWS, 2))
    for draw in range(DRAWS):
        chance, is_wrong, groups = answers(rng, 400, size)
        groups = groups if knows_groups else np.arange(len(groups))
        counts = ErrorCounts.count(stated(chance), is_wrong, groups)
        if (place := counts.lowest_safe(0.15)) is not None:
            accepted = stated(population) >= counts.thresholds[place]
            found[draw] = 1 - population[accepted].mean(), accepted.mean()
    return found.T


@pytest.mark.parametrize(
    "options",
    [{}, {"size": 8}, {"stated": lambda chance: chance**0.01}, {"stated": lambda c: c / 3}],
    ids=["independent", "groups", "too sure", "too doubtful"],
)
def test_the_bound_holds_and_much_is_accepted(options):
    errors, shares = simulate(**options)
    assert np.sum(errors > 0.15) <= ALLOWED_MISSES
    assert shares.mean() > 0.4


def test_the_bound_would_fail_if_groups_were_ignored():
    errors, _ = simulate(size=8, knows_groups=False)
    assert np.sum(errors > 0.15) > ALLOWED_MISSES


def test_scores_that_rank_backwards_accept_nothing():
    assert not simulate(stated=lambda chance: 1 - chance)[1].any()


@pytest.mark.parametrize(("posts", "errors"), [(28, 0), (29, 0), (100, 4), (100, 5)])
def test_one_threshold_is_the_exact_binomial_test(posts, errors):
    counts = ErrorCounts.count(np.full(posts, 0.9), np.arange(posts) < errors, np.arange(posts))
    assert (counts.lowest_safe(0.1) == 0) == (stats.binom.cdf(errors, posts, 0.1) <= 0.05)


def test_the_record_is_small_and_leaves_out_empty_posts():
    rng = np.random.default_rng(0)
    scores, is_wrong = rng.dirichlet([1, 1], 5000), np.zeros(5000, bool)
    details = {"groups": np.arange(5000), "has_content": np.arange(5000) >= 1000}
    assert errors_by_confidence(scores, is_wrong, **details)["posts"][-1] == 5000  # By metadata.
    scores[:1000] = [0.99, 0.01]
    record = errors_by_confidence(scores, is_wrong, **details)
    assert record["posts"][-1] == 4000
    assert len(record["posts"]) <= 40


def test_with_several_labels_the_whole_set_must_be_right():
    scores, thresholds = np.array([[0.9, 0.3], [0.9, 0.1]]), [0.5, 0.2]
    assert confidence_of(scores, thresholds) == pytest.approx([0.9 * 0.3, 0.9 * 0.9])
    truth = np.array([[True, False], [True, False]])
    report = label_set_report(
        truth, scores, "ab", thresholds=thresholds, has_image=np.ones(2, bool)
    )
    assert report["errors_by_confidence"]["errors"] == [1]
