"""Which labels are likeliest to be wrong, by scores from models that never saw them.

A label is taken to be the post's true class, but for a small share that are slips. That share is
fitted together with a calibration of the scores, which gives each label a chance of being wrong.
So a table whose disagreements are no more than its scores lead one to expect has few suspects.
"""

import numpy as np
from scipy import optimize, special

WORTH_A_LOOK = 0.25  # A label with a lower chance of being wrong is not listed.
SMALLEST_SCORE = 1e-7
WIDEST_STEP = 10  # Of a parameter from its prior's mean, so that nothing overflows.
# Priors, each a mean and a standard deviation.
LOG_SHARPNESS = (0.0, 1.0)
LOG_ODDS_OF_SLIP = (-3.5, 1.5)
CLASS_BIAS = (0.0, 2.0)
CLASS_LEANING = (0.0, 0.2)
SLIPS_BETWEEN_LABELS = 0.3  # With several labels, the spread of their log odds of a slip.


def suspect_labels(scores: np.ndarray, labels: np.ndarray, *, several: bool = False) -> np.ndarray:
    """The positions of the labels that are worth a second look, likeliest to be wrong first.

    Args:
        scores: Out-of-fold probabilities, [posts, classes].
        labels: Of the same shape, and true where a post is labelled with a class.
        several: Whether a post may have any number of classes, whose scores are independent.
    """
    chances = chances_of_error(scores, labels, several=several)
    order = np.argsort(-chances, kind="stable")
    return order[chances[order] >= WORTH_A_LOOK]


def chances_of_error(scores: np.ndarray, labels: np.ndarray, *, several: bool) -> np.ndarray:
    """For each post. It is 0 where the scores agree with the label."""
    scores = scores.astype(float)
    if not len(scores):
        return np.zeros(0)
    if not several:
        return _fit(scores, labels.argmax(axis=1), LOG_ODDS_OF_SLIP).chances_of_error()
    choices = [
        (np.column_stack([1 - own, own]), given.astype(int))
        for own, given in zip(scores.T, labels.T, strict=True)
    ]
    # One label's answers say little about its rate of slips, so each borrows from the others.
    usual_rate = np.median([_fit(*choice, LOG_ODDS_OF_SLIP).slip_rate for choice in choices])
    prior = (special.logit(usual_rate), SLIPS_BETWEEN_LABELS)
    return np.max([_fit(*choice, prior).chances_of_error() for choice in choices], axis=0)


def _fit(scores: np.ndarray, given: np.ndarray, slip_prior: tuple[float, float]) -> SlipModel:
    """For a choice of one class a post, whose number `given` has."""
    logits = np.log(scores.clip(SMALLEST_SCORE))
    count = scores.shape[1]
    priors = [LOG_SHARPNESS, slip_prior, *[CLASS_BIAS] * count, *[CLASS_LEANING] * count]
    means, spreads = np.array(priors, float).T

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = SlipModel(parameters, logits, given).loss()
        distances = (parameters - means) / spreads
        return value + distances @ distances / 2, gradient + distances / spreads

    bounds = np.column_stack([means - WIDEST_STEP, means + WIDEST_STEP])
    best = optimize.minimize(loss, means, jac=True, method="L-BFGS-B", bounds=bounds).x
    return SlipModel(best, logits, given)


class SlipModel:
    """The given labels, as a mixture of true classes and of slips that ignore the post.

    Args:
        parameters: The logarithm of the scores' sharpness, the log odds of a slip, a bias for each
            class's score, and how much more often than others each class is given by a slip.
        logits: The logarithms of the scores, [posts, classes].
        given: The number of each post's class.
    """

    def __init__(self, parameters: np.ndarray, logits: np.ndarray, given: np.ndarray) -> None:
        biases, leanings = np.split(parameters[2:], 2)
        self.given, self.rows = given, np.arange(len(given))
        self.sharpened = np.exp(parameters[0]) * logits
        self.truth = special.softmax(self.sharpened + biases, axis=1)
        self.slip_rate = special.expit(parameters[1])
        self.slip_shares = special.softmax(leanings)
        slipped = self.slip_rate * self.slip_shares[given]
        self.likelihoods = (1 - self.slip_rate) * self.truth[self.rows, given] + slipped
        self.is_slip = slipped / self.likelihoods

    def chances_of_error(self) -> np.ndarray:
        """A slip may hit the true class. A label that the scores put first is never in doubt."""
        disagrees = self.sharpened.argmax(axis=1) != self.given
        return self.is_slip * (1 - self.truth[self.rows, self.given]) * disagrees

    def loss(self) -> tuple[float, np.ndarray]:
        """The negative log likelihood, and its gradient by the parameters."""
        by_logit = self.truth.copy()
        by_logit[self.rows, self.given] -= 1
        by_logit *= (1 - self.is_slip)[:, None]
        slips = np.bincount(self.given, self.is_slip, len(self.slip_shares))
        gradient = [
            (by_logit * self.sharpened).sum(),
            (self.slip_rate - self.is_slip).sum(),
            *by_logit.sum(axis=0),
            *(slips.sum() * self.slip_shares - slips),
        ]
        return -np.log(self.likelihoods).sum(), np.array(gradient)
